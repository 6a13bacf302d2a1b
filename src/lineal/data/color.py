"""Every pixel format to 8-bit RGB: deep samples are scaled, and what is transparent shows white."""

import numpy as np
from PIL import ExifTags, Image

from lineal.errors import DataError

_OVERSHOOT = 0.25  # resampling and sharpening leave float images a little outside 0..1


def to_rgb(image: Image.Image) -> Image.Image:
    """`image` itself if it is already opaque RGB."""
    if image.mode == "F" or image.mode.startswith("I"):
        image = _to_eight_bits(image)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image, mask=image)
    return canvas


def scale_transparent_color(image: Image.Image, bits: int) -> None:
    """Pillow scales the samples of a PNG of this depth to 8 bits, but not its transparent colour."""
    color = image.info["transparency"]
    if image.mode == "L" and color < 2**bits:
        image.info["transparency"] = color * 255 // (2**bits - 1)
    elif image.mode == "RGB" and bits == 16:
        image.info["transparency"] = tuple(sample >> 8 for sample in color)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "F":
        white, slack = 1, _OVERSHOOT
    else:
        white, slack = 2 ** min(tags.get(ExifTags.Base.BitsPerSample, [16])[0], 16) - 1, 0.0
    low, high = values.min(), values.max()
    if not (low >= -slack and high <= white + slack):
        raise DataError(f"its values run from {low:g} to {high:g}; scale them to lie between 0 and {white}")
    grey = (values * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
    if image.mode != "F" and tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        grey = 255 - grey  # zero is white; Pillow inverts such a TIFF only up to 8 bits
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)
