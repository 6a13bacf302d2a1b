"""The image formats that lineal reads, known by their first bytes."""

import io
import re
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from lineal.errors import DataError

SIGNATURE_LENGTH = 32
_lifting_limit = threading.Lock()

# Naming each decoder keeps out those that start another program, as Pillow's EPS decoder does.
_DECODERS = [
    (re.compile(signature, re.DOTALL), decoder)
    for signature, decoder in {
        rb"\xff\xd8\xff": "PIL.JpegImagePlugin.JpegImageFile",
        rb"\x89PNG\r\n\x1a\n": "PIL.PngImagePlugin.PngImageFile",
        rb"RIFF....WEBP": "PIL.WebPImagePlugin.WebPImageFile",
        rb"....ftyp(.{4})*?avi[fs]": "PIL.AvifImagePlugin.AvifImageFile",
        rb"....ftyp(he[iv][cxms]|m[is]f1)": "pillow_heif.HeifImageFile",
        rb"II[*+]\x00|MM\x00[*+]": "PIL.TiffImagePlugin.TiffImageFile",
        rb"GIF8[79]a": "PIL.GifImagePlugin.GifImageFile",
        rb"BM.{13}\x00\x00\x00": "PIL.BmpImagePlugin.BmpImageFile",
        rb"P[1-6]\s+[#\d]": "PIL.PpmImagePlugin.PpmImageFile",
        rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51": "PIL.Jpeg2KImagePlugin.Jpeg2KImageFile",
    }.items()
]

RAW_SUFFIXES = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw")
JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")
IMAGE_SUFFIXES = (
    *(*JPEG_SUFFIXES, ".png", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".tif", ".tiff", ".gif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k"),
    # Pictures that cannot be read are listed too, so that they are reported and not passed over.
    *(".dcm", ".eps", ".exr", ".jxl", ".psd", ".svg", ".tga", *RAW_SUFFIXES),
)


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def decoder_name(data: bytes) -> str | None:
    """The decoder for a file that starts with `data`, if it is an image."""
    start = data[:SIGNATURE_LENGTH]
    return next((decoder for signature, decoder in _DECODERS if signature.match(start)), None)


def read_header(data: bytes) -> Image.Image:
    """An image whose size is known and whose pixels are not yet decoded.

    `Image.open` is not used: its pixel limit is global to the process, and refuses a phone's largest photos.
    """
    if not data:
        raise DataError("the file is empty")
    if (name := decoder_name(data)) is None:
        raise DataError("not a JPEG, PNG, HEIC, AVIF, WebP, TIFF, GIF, BMP, PNM or JPEG 2000 image")
    try:
        image = _decoder(name)(io.BytesIO(data))
    except Image.DecompressionBombError:
        if not name.endswith("JpegImageFile"):
            raise
        image = _large_jpeg(name, data)
    image.file_bytes = data  # for `read_stored`; Pillow lets go of its file once it has decoded it
    return image


def _large_jpeg(name: str, data: bytes) -> Any:
    """Pillow 13 applies its limit to a JPEG's header too. It is lifted for just that, which holds no pixels.

    lineal's own limit is checked before any are decoded.
    """
    with _lifting_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return _decoder(name)(io.BytesIO(data))
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def check_png(data: bytes) -> None:
    """Pillow's decoder passes over the checksums of the pixel data."""
    file = io.BytesIO(data)
    file.seek(len(b"\x89PNG\r\n\x1a\n"))
    try:
        PngImagePlugin.ChunkStream(file).verify()
    except SyntaxError as error:
        cut_off = file.tell() >= len(data)
        raise DataError(
            "the file is " + ("cut off" if cut_off else "damaged: a checksum is wrong")
        ) from error


def raw_modes(header: Any) -> list[str]:
    """Pillow's names for the layout of each tile of a PNG or TIFF that is not decoded yet."""
    tiles = header.tile if header.format in ("PNG", "TIFF") else []
    return [tile.args if isinstance(tile.args, str) else tile.args[0] for tile in tiles]


def read_stored(data: bytes, change: Callable[[str], str] = str) -> np.ndarray:
    """A PNG's or TIFF's samples, read under changed `raw_modes` and never divided by alpha."""
    image: Any = read_header(data)
    modes = [change(mode.replace("RGBa", "RGBA")) for mode in raw_modes(image)]
    image.tile = [
        tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
        for tile, mode in zip(image.tile, modes, strict=True)
    ]
    return np.asarray(image)


@cache
def _decoder(name: str) -> type:
    module, _, kind = name.rpartition(".")
    return getattr(import_module(module), kind)
