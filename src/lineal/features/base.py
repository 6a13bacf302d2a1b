"""What every representation shares: the transformer interface, and the hooks that a new one fills in."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any, ClassVar, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

from lineal._support.out_of_core import allocate
from lineal.data.dataset import Recipe
from lineal.data.decode import Images, as_images
from lineal.errors import DataError
from lineal.features import extraction, remote
from lineal.features.extraction import Extraction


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

    def fit(self, images: Images, y: Any = None, cache: bool = False) -> Self:
        """Learn what the representation takes from the training images, if anything.

        With `cache`, any features that are computed on the way go through the feature cache.
        """
        self._learn(as_images(images))
        return self

    def transform(self, images: Images) -> np.ndarray:
        """Float32 features, (n, d). An image that cannot be read raises `DataError`."""
        return self.extract(images, cache=False, strict=True).features

    def extract(self, images: Images, cache: bool = True, strict: bool = False) -> Extraction:
        """The features of the images that can be read, and the reason for each that cannot.

        `strict` raises at the first bad image. If none can be read, the features are (0, 0).
        """
        images = as_images(images)
        features, kept, digests = np.empty((0, 0), np.float32), [np.empty(0, int)], [np.empty(0, np.uint64)]
        skipped: list[tuple[str, str]] = []
        filled = computed = 0
        with closing(self.pieces(images, cache)) as pieces:
            for piece in pieces:
                if strict and piece.skipped:
                    raise DataError("Cannot read {}: {}.".format(*piece.skipped[0]))
                skipped += piece.skipped
                computed += piece.computed
                if len(piece.kept):
                    if not filled:
                        features = allocate((len(images), piece.features.shape[1]), np.float32)
                    features[filled : (filled := filled + len(piece.kept))] = piece.features
                    kept.append(piece.kept)
                    digests.append(piece.digests)
        return Extraction(features[:filled], np.concatenate(kept), np.concatenate(digests), skipped, computed)

    def pieces(self, images: Images, cache: bool = True) -> Generator[Extraction, None, None]:
        """`stream`, on the cluster if the job has one."""
        return remote.stream(self, images, cache) if remote.client.get() else self.stream(images, cache)

    def stream(self, images: Images, cache: bool = True) -> Generator[Extraction, None, None]:
        """`extract` a few hundred images at a time, in order, for more features than fit in memory."""
        self._start()
        with closing(extraction.stream([self], as_images(images), cache)) as windows:
            yield from (piece for (piece,) in windows)

    def _learn(self, images: Images) -> None:
        """Set fitted attributes; `survey` reads the images."""

    def _start(self) -> None:
        """Check settings and load what the hooks below need. Runs on the caller's thread, at each use."""

    def _min_side(self) -> int | None:
        """The shortest side that `_prepare` needs, so that a large JPEG can be decoded smaller."""
        return None

    def _prepare(self, image: Image.Image) -> Any:
        """One upright RGB image, which must not be changed, to its input for `_compute`."""
        raise NotImplementedError

    def _length_hint(self) -> int:
        """About how many features there are, where that can be so many that fewer images should be held."""
        return 0

    def _batch_size(self) -> int:
        """The most images that `_compute` gets at once."""
        return 8

    def _compute(self, batch: Sequence[Any]) -> np.ndarray:
        """Prepared images to (len(batch), d) features."""
        return np.stack(batch).reshape(len(batch), -1)

    def _compute_stack(self, pictures: np.ndarray) -> np.ndarray | None:
        """The same features for small images, (n, height, width, 3), if that is quicker than the cache."""
        return None

    def _state(self) -> Recipe:
        """All that the numbers depend on: it is saved in model files and keys the cache."""
        return self.get_params(), {}

    @classmethod
    def _restore(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of `_state`."""
        return cls(**settings)

    def _recipe(self) -> Recipe:
        settings, arrays = self._state()
        return {"name": self.name, "version": self.version, "settings": settings}, arrays

    def __sklearn_is_fitted__(self) -> bool:
        """Most representations learn nothing; one that does checks for itself in `_start`."""
        return True
