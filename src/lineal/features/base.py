"""What every representation shares: the transformer interface, and the hooks that a new one fills in."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

from lineal.data.dataset import Recipe
from lineal.data.decode import Images
from lineal.features import extraction
from lineal.features.extraction import Allocate, Extraction

T = TypeVar("T")


class Representation(TransformerMixin, BaseEstimator):
    """Images to vectors of one length. Images are paths, PIL images or uint8 arrays.

    A subclass gives `name` and `_prepare`, and overrides the other hooks as it needs. `_prepare` and
    `_compute` run on one thread per core at once, with BLAS held to one thread. An image's features
    must not depend on the rest of its batch.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raised by any change to the numbers, so that old caches and model files are not misread."""
    default_preprocess: ClassVar[str] = "center"

    def fit(self, images: Images, y: Any = None) -> Self:
        """Learn what the representation takes from the training images, if anything."""
        self._learn(extraction.as_images(images))
        return self

    def transform(self, images: Images) -> np.ndarray:
        """Float32 features, (n, d). An image that cannot be read raises `DataError`."""
        return self.extract(images, cache=False, strict=True).features

    def extract(
        self, images: Images, cache: bool = True, out: Allocate | None = None, strict: bool = False
    ) -> Extraction:
        """The features of the images that can be read, and the reason for each that cannot.

        `out` makes the (n, d) array to fill, such as a memory map. `strict` raises at the first bad image.
        """
        self._start()
        return extraction.extract(self, extraction.as_images(images), cache, out, strict)

    def _learn(self, images: Images) -> None:
        """Set fitted attributes; `_sample` reads the images."""

    def _start(self) -> None:
        """Check settings and load what the hooks below need. Runs on the caller's thread, at each use."""

    def _min_side(self) -> int | None:
        """The shortest side that `_prepare` needs, so that a large JPEG can be decoded smaller."""
        return None

    def _prepare(self, image: Image.Image) -> Any:
        """One upright RGB image, which must not be changed, to its input for `_compute`."""
        raise NotImplementedError

    def _batch_size(self) -> int:
        """The most images that `_compute` gets at once."""
        return 8

    def _compute(self, batch: Sequence[Any]) -> np.ndarray:
        """Prepared images to (len(batch), d) features."""
        return np.stack(batch).reshape(len(batch), -1)

    def _state(self) -> Recipe:
        """All that the numbers depend on: it is saved in model files and keys the cache."""
        return self.get_params(), {}

    @classmethod
    def _restore(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of `_state`."""
        return cls(**settings)

    def _sample(self, images: Images, count: int, function: Callable[[Image.Image], T]) -> Iterator[T]:
        """`function` of up to `count` evenly spaced images, in order, leaving out the unreadable."""
        return extraction.sample(images, count, function, self._min_side())

    def __sklearn_is_fitted__(self) -> bool:
        """Most representations learn nothing; one that does checks for itself in `_start`."""
        return True
