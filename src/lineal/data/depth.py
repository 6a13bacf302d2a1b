"""Samples of more than 8 bits: read them whole, find the range that a set uses, and scale it to 0..255."""

import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from lineal.data import formats
from lineal.errors import DataError

Range = tuple[int, int]
"""The sample values that show as black and as white."""

_OVERSHOOT = 0.25  # resampling and sharpening leave float images a little outside 0..1
_HOT_PIXELS = 1e-4  # the share of samples at each end that may be a sensor's faults
_SENSOR_BITS = (8, 10, 12, 14, 16)
_NARROW = 1 / 8  # a set that spans less of its bits, as thermal images do, would keep under 32 grey levels
_DEEP_LAYOUT = re.compile(r"(RGB[AaX]*|[RGBA]);16[BLN]")
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def is_deep_color(header: Image.Image) -> bool:
    """Whether this is a 16-bit colour PNG or TIFF, of which Pillow reads the high bytes alone."""
    layouts = formats.raw_modes(header)
    return bool(layouts) and all(map(_DEEP_LAYOUT.fullmatch, layouts))


def color_samples(data: bytes) -> np.ndarray:
    """All 16 bits of a deep colour file. Told the opposite byte order, Pillow reads the low bytes."""
    high = formats.read_stored(data)
    low = formats.read_stored(data, lambda layout: layout[:-1] + _OTHER_BYTE[layout[-1]])
    return high.astype(np.uint16) << 8 | low


def extremes(samples: np.ndarray) -> Range:
    """The darkest and the brightest value of an image, apart from a few stray samples."""
    low, high = np.quantile(samples, [_HOT_PIXELS, 1 - _HOT_PIXELS], method="nearest")
    return int(low), int(high)


def range_of_set(ranges: Sequence[Range]) -> Range | None:
    """One range for images with these `extremes`; None where each file's whole range serves."""
    if not ranges:
        return None
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if not 0 <= low < high < 2**16:
        return None
    white = next(2**bits - 1 for bits in _SENSOR_BITS if high < 2**bits)
    if high - low < _NARROW * white:
        margin = (high - low) // 4  # for the images that were not looked at
        return max(low - margin, 0), high + margin
    return None if white == 2**16 - 1 else (0, white)


def scaled(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    """As uint8. A picture that would be mostly white is of another kind than the range was made for."""
    levels = (samples - np.float32(black)) * np.float32(255 / (white - black))
    if 2 * np.count_nonzero(levels > 255 * (1 + _OVERSHOOT)) > levels.size:
        raise DataError(
            f"its values reach {samples.max():g}, but those of the training images end at {white:g}"
        )
    return levels.round().clip(0, 255).astype(np.uint8)


def grey_in_eight_bits(image: Image.Image, known: Range | None) -> Image.Image:
    """A deep grey image as mode L. Floats run from 0 to 1, and integers over the `known` range."""
    values = np.asarray(image)
    tags: Any = getattr(image, "tag_v2", {})
    if image.mode == "F":
        white, slack, known = 1, _OVERSHOOT, None
    else:
        white, slack = 2 ** min(tags.get(ExifTags.Base.BitsPerSample, [16])[0], 16) - 1, 0.0
    low, high = values.min(), values.max()
    if not (low >= -slack and high <= white + slack):
        raise DataError(f"its values run from {low:g} to {high:g}; scale them to lie between 0 and {white}")
    grey = scaled(values, *known or (0, white))
    if image.mode != "F" and tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        grey = 255 - grey  # zero is white; Pillow inverts such a TIFF only up to 8 bits
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)
