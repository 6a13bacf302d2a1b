"""What GIST, SIFT and HOG share: checked settings, and a working size that follows the images."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from lineal.data.dataset import Recipe
from lineal.data.decode import Images
from lineal.errors import LinealError
from lineal.features.base import Representation
from lineal.features.survey import sample

MIN_SIDE, MAX_SIDE = 16, 1024
_SAMPLE = 64


class Descriptor(Representation):
    """A representation that resizes each image to `size`, a side or (width, height), and then describes it.

    With `size=None`, `fit` sets `size_` from the median shorter side of 64 evenly spaced images: the first
    of `sides` that is as long, or else the last. Unfitted, that rule is applied to each image on its own.
    """

    sides: ClassVar[tuple[int, ...]]
    limits: ClassVar[dict[str, tuple[int, int]]]
    """The range of each whole-number setting."""
    size: int | tuple[int, int] | None

    def check_settings(self) -> None:
        """Raise LinealError for settings that cannot be used."""
        self._given_size()
        for name, (low, high) in self.limits.items():
            check_range(name, getattr(self, name), low, high)

    def _start(self) -> None:
        self.check_settings()

    def _learn(self, images: Images) -> None:
        self.check_settings()
        self.size_ = None
        if self.size is None:
            sides = sample(images, _SAMPLE, self._min_side(), lambda image: min(image.size))
            shorter = sorted(sides) or [MAX_SIDE]
            self.size_ = self._working_size(shorter[len(shorter) // 2])

    def _given_size(self) -> tuple[int, int] | None:
        """The size that the settings or `fit` have fixed."""
        if self.size is None:
            return getattr(self, "size_", None)
        sides: Any = self.size if isinstance(self.size, tuple | list) else (self.size, self.size)
        if len(sides) != 2:
            raise LinealError(f"size must be a side or (width, height), not {self.size!r}.")
        width, height = (check_range("size", side, MIN_SIDE, MAX_SIDE) for side in sides)
        return width, height

    def _working_size(self, shorter_side: int = MAX_SIDE) -> tuple[int, int]:
        side = next((side for side in self.sides if side >= shorter_side), self.sides[-1])
        return self._given_size() or (side, side)

    def _min_side(self) -> int:
        return max(self._working_size())

    def _compute(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        if len({image.shape for image in batch}) > 1:
            return np.concatenate([self._describe(image[None]) for image in batch])
        return self._describe(np.stack(batch))

    def _describe(self, images: np.ndarray) -> np.ndarray:
        """A stack of prepared images to (n, d) features."""
        raise NotImplementedError

    def _state(self) -> Recipe:
        settings = {name: np.asarray(value).tolist() for name, value in self.get_params().items()}
        size = self._given_size()
        return settings | {"size": size and list(size)}, {}


def check_range(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise LinealError(f"{name} must be a whole number from {low} to {high}, not {value!r}.")
    return int(value)


def resized(band: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """A grey image at `size` (bilinear), in float32 so that rounding adds no false gradients."""
    factors = [max(have // (4 * want), 1) for have, want in zip(band.size, size, strict=True)]
    box = (0, 0, band.width / factors[0], band.height / factors[1])
    return np.asarray(
        band.reduce((factors[0], factors[1])).convert("F").resize(size, Image.Resampling.BILINEAR, box)
    )
