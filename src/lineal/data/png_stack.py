"""Decode many small PNGs of one size in a single call.

Pillow spends most of its time on a 32 x 32 PNG in Python and in inflating one short row at a time. So each
file is inflated whole, and the still filtered rows of all of them are decoded as one tall image.
"""

import struct
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

Layout = tuple[str, int, int]
"""Pillow's mode, the width and the height."""

_START = b"\x89PNG\r\n\x1a\n\x00\x00\x00\x0dIHDR"
_MODES = {b"\x08\x00\x00\x00\x00": "L", b"\x08\x02\x00\x00\x00": "RGB"}  # 8 bits, not interlaced
_NO_EFFECT = {b"bKGD", b"cHRM", b"gAMA", b"iCCP", b"pHYs", b"sBIT", b"sRGB", b"tIME"}
_SHORT_TEXT = 64  # bytes: a date or a program's name, too short to hold an orientation
_pair = struct.Struct(">II").unpack_from
_chunk = struct.Struct(">I4s").unpack_from


def filtered_rows(data: bytes, max_pixels: int) -> tuple[Layout, bytes] | None:
    """The inflated pixel data of a plain, whole PNG; None for any file that needs the general decoder."""
    mode = _MODES.get(data[24:29])
    if mode is None or not data.startswith(_START) or zlib.crc32(data[12:29]).to_bytes(4) != data[29:33]:
        return None
    width, height = _pair(data, 16)
    if not 0 < width * height <= max_pixels:
        return None
    try:
        rows = zlib.decompress(_pixel_chunks(data))
    except (struct.error, zlib.error):
        return None
    return ((mode, width, height), rows) if len(rows) == height * (1 + width * len(mode)) else None


def _pixel_chunks(data: bytes) -> bytes:
    """The joined IDAT chunks, or nothing if another chunk could change the picture."""
    parts, position = [], 33
    while True:
        length, kind = _chunk(data, position)
        if kind == b"IDAT":
            parts.append(data[position + 8 : position + 8 + length])
        elif kind == b"IEND":
            return b"".join(parts)
        elif kind not in _NO_EFFECT and not (kind == b"tEXt" and length < _SHORT_TEXT):
            return b""
        position += 12 + length


def unfilter(layout: Layout, images: Sequence[bytes]) -> np.ndarray:
    """RGB pictures, (n, height, width, 3), from `filtered_rows`. Raises ValueError if any is damaged."""
    mode, width, height = layout
    # A filter takes the row above an image's first to be black, so a black row goes before each image.
    black = bytes(1 + width * len(mode))
    stored = zlib.compress(black.join([b"", *images]), level=0)
    tall = Image.frombytes(mode, (width, len(images) * (height + 1)), stored, "zip", mode)
    pixels = np.asarray(tall if mode == "RGB" else tall.convert("RGB"))
    return np.ascontiguousarray(pixels.reshape(len(images), height + 1, width, 3)[:, 1:])
