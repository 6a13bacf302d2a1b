"""Seeded image files for the tests of reading and extraction."""

import struct
import zlib

import numpy as np
from PIL import Image, ImageCms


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


def deep_png(samples):
    """16-bit RGB or RGBA, which Pillow cannot write."""
    height, width, bands = samples.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    return png(width, height, rows, bits=16, kind=2 if bands == 3 else 6)


def swapped_profile():
    """sRGB with its red and green primaries exchanged: an RGB profile whose effect is known exactly."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
