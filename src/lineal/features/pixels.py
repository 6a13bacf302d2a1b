"""The pixels themselves."""

from collections.abc import Generator, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from PIL import Image

from lineal.data import decode
from lineal.data.dataset import Recipe
from lineal.data.decode import Images, as_images
from lineal.errors import LinealError
from lineal.features.base import Representation
from lineal.features.extraction import Extraction
from lineal.features.survey import choose_color, evenly_spaced, shared_size

DEFAULT_SIZE = (32, 32)
MAX_KEPT_PIXELS = 64 * 64
MAX_SIDE = 512
_SAMPLE = 256


class Pixels(Representation):
    """The image resized, row by row with R, G and B interleaved, divided by 255.

    `size` is a side or (width, height); the whole image is resized to it (bicubic), without cropping.
    Left as None, it is the images' own size if they share one of at most 64 x 64 pixels, and otherwise 32.
    `color=False` gives one grey value a pixel; left as None, that is chosen if the images are all grey.
    `fit` makes both choices: `size_` from 256 evenly spaced images, and `color_` from every one.
    """

    name = "pixels"

    def __init__(self, size: int | tuple[int, int] | None = None, color: bool | None = None) -> None:
        self.size = size
        self.color = color

    def stream(self, images: Images, cache: bool = True) -> Generator[Extraction]:
        """Unfitted, colour is kept unless turned off, and a size left open is chosen for these images."""
        if hasattr(self, "size_"):
            return super().stream(images, cache)
        images = as_images(images)
        fitted = Pixels(self.size, self.color is None or self.color).fit(images)
        fitted.decoding_ = self.decoding_
        return fitted.stream(images, cache)

    def _learn(self, images: Images) -> None:
        size = None if self.size is None else _width_and_height(self.size)
        self.size_ = size or shared_size(evenly_spaced(images, _SAMPLE), MAX_KEPT_PIXELS) or DEFAULT_SIZE
        self.color_ = choose_color(self.color, images, self._min_side(), self.decoding_)

    def _min_side(self) -> int:
        """Small sizes get a wide margin, so that an exported model, which resizes the whole image, agrees."""
        side = max(self.size_)
        return max(side * 3 // 2, min(8 * side, 256))

    def _prepare(self, image: Image.Image) -> np.ndarray:
        image = image.resize(self.size_, Image.Resampling.BICUBIC)
        return np.asarray(image if self.color_ else image.convert("L"))

    def _length_hint(self) -> int:
        return 3 * self.size_[0] * self.size_[1]

    def _batch_size(self) -> int:
        return 4

    def _compute(self, batch: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        return np.asarray(batch).reshape(len(batch), -1) / np.float32(255)

    def _compute_stack(self, pictures: np.ndarray) -> np.ndarray | None:
        count, height, width, _ = pictures.shape
        if np.prod(self.size_) > decode.SMALL_PIXELS:
            return None  # too much memory for every thread to hold at once
        if (width, height) != self.size_:
            return self._compute([self._prepare(Image.fromarray(picture)) for picture in pictures])
        if not self.color_:
            pictures = np.asarray(Image.fromarray(pictures.reshape(-1, width, 3)).convert("L"))
        return self._compute(pictures.reshape(count, -1))

    def _state(self) -> Recipe:
        if not hasattr(self, "size_"):
            return self.get_params(), {}
        return {"size": list(self.size_), "color": self.color_}, {}

    @classmethod
    def _restore(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        pixels = cls(**settings)
        return pixels if None in (pixels.size, pixels.color) else pixels.fit([])


def _width_and_height(size: Any) -> tuple[int, int]:
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2 or not all(isinstance(side, Integral) and int(side) >= 1 for side in sides):
        raise LinealError(f"size must be a positive whole number or (width, height), not {size!r}.")
    if sides[0] * sides[1] > MAX_SIDE**2:
        raise LinealError(
            f"size {size!r} is over the limit of {MAX_SIDE} x {MAX_SIDE} pixels. Choose a smaller one."
        )
    return int(sides[0]), int(sides[1])
