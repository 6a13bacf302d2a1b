"""How a photo becomes a network's input: its size and any centre crop."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from PIL import Image

from lineal.errors import LinealError

MAX_SIDE = 1280
STRIP = 8
FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}  # by Pillow's numbers


@dataclass(frozen=True)
class View:
    """The user's wishes for a framing. `size` is (width, height), and a `resize` implies a crop."""

    size: tuple[int, int] | None = None
    resize: int | None = None
    crop: bool = False

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Files of format 1 hold one side, and always crop."""
        size = fields["size"] and width_and_height(fields["size"])
        return cls(size, fields["resize"], fields.get("crop", True))


@dataclass(frozen=True)
class Framing:
    """Resize, then cut out the central `size`, a (width, height).

    A `resize` of one number is the new length of the shorter side; a pair is the new (width, height).
    """

    size: tuple[int, int] = (224, 224)
    resize: int | tuple[int, int] = 256
    resample: str = "bicubic"

    def __post_init__(self) -> None:
        sides = (*self.size, *self._least)
        if len(sides) != 4 or not all(type(side) is int and 0 < side <= MAX_SIDE for side in sides):
            raise LinealError(
                f"size and resize must be whole numbers from 1 to {MAX_SIDE}, "
                f"not {self.size} and {self.resize}."
            )
        if any(have < need for have, need in zip(self._least, self.size, strict=True)):
            raise LinealError(f"resize={self.resize} is smaller than the model's input, {self.size}.")
        if self.resample not in FILTERS.values():
            raise LinealError(f"The filter must be nearest, bilinear or bicubic, not {self.resample!r}.")

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, after JSON has made lists of the tuples."""
        values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        return cls(**values)

    @property
    def _least(self) -> tuple[int, int]:
        return self.resize if isinstance(self.resize, tuple) else (self.resize, self.resize)

    @property
    def min_side(self) -> int:
        """An image whose sides are this long is never enlarged."""
        return max(self._least)

    def changed(self, view: View) -> Self:
        """A model's own framing, as the user wants it. A new size keeps the share that a crop removes."""
        size = view.size or self.size
        if view.resize is not None:
            return replace(self, size=size, resize=view.resize)
        if not view.crop:
            return replace(self, size=size, resize=size)
        width, height = (round(a * b / c) for a, b, c in zip(self._least, size, self.size, strict=True))
        keeps_shape = isinstance(self.resize, int)
        return replace(self, size=size, resize=max(width, height) if keeps_shape else (width, height))

    def resized(self, size: tuple[int, int]) -> tuple[int, int]:
        """The (width, height) of an image of `size` before the crop."""
        if isinstance(self.resize, tuple):
            return self.resize
        return size[0] * self.resize // min(size), size[1] * self.resize // min(size)

    def apply(self, image: Image.Image) -> Image.Image:
        """The pixels that the `transformers` image processors give."""
        width, height = self.resized(image.size)
        left, top = (width - self.size[0]) // 2, (height - self.size[1]) // 2
        box = left, top, left + self.size[0], top + self.size[1]
        resample = Image.Resampling[self.resample.upper()]
        if width * height <= STRIP * self.min_side**2:
            return image.resize((width, height), resample).crop(box)
        # Enlarging all of a long strip could fill the memory. Its middle alone differs only in rounding.
        x0, x1 = (x * image.width / width for x in box[::2])
        y0, y1 = (y * image.height / height for y in box[1::2])
        return image.resize(self.size, resample, (x0, y0, x1, y1))

    def pixels(self, image: Image.Image) -> np.ndarray:
        return np.asarray(self.apply(image))


def width_and_height(size: Any) -> tuple[int, int]:
    """From a side, a pair, or the dict that `transformers` writes."""
    if isinstance(size, dict):
        return size["width"], size["height"]
    width, height = size if isinstance(size, list | tuple) else (size, size)
    return width, height
