"""Seeded image files for the tests of reading and extraction."""

import struct
import zlib

import numpy as np
from PIL import Image


def noise(seed=0, size=(12, 10)):
    return np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8)


def smooth(seed=0, size=(200, 160)):
    """A picture that lossy formats keep well, and that no flip or turn leaves the same."""
    return np.asarray(Image.fromarray(noise(seed, (4, 3))).resize(size, Image.Resampling.BICUBIC))


def save(path, picture=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = noise() if picture is None else picture
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(path, **options)
    return path


def png(width, height, rows, bits=8, kind=2, extra=()):
    """A PNG from its filtered rows, written without Pillow."""
    header = struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, 0)
    data = zlib.compress(rows)
    chunks = [(b"IHDR", header), *extra, (b"IDAT", data[:5]), (b"IDAT", data[5:]), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4) for name, body in chunks
    )


def distance(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()
