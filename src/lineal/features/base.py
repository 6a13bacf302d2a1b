"""What every representation shares: the transformer interface, and the hooks that a new one fills in."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from PIL import Image

from lineal import progress
from lineal._support.out_of_core import allocate
from lineal.data.dataset import Recipe
from lineal.data.decode import Images, as_images, learn_decoding
from lineal.errors import DataError
from lineal.features import extraction, remote
from lineal.features.extraction import Extraction
from lineal.features.extractor import Extractor
from lineal.features.transformer import Transformer


class Representation(Extractor, Transformer):
    """Images to vectors of one length. Images are paths, PIL images or uint8 arrays.

    A subclass gives `name` and `_prepare`, and overrides the other hooks, here and in `Extractor`, as it
    needs.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raised by any change to the numbers, so that old caches and model files are not misread."""
    default_preprocess: ClassVar[str] = "center"

    def fit(self, images: Images, y: Any = None, cache: bool = False) -> Self:
        """Learn what the representation takes from the training images, if anything.

        With `cache`, any features that are computed on the way go through the feature cache.
        """
        images = as_images(images)
        self.decoding_ = learn_decoding(images)
        self._learn(images)
        return self

    def transform(self, images: Images) -> np.ndarray:
        """Float32 features, (n, d). An image that cannot be read raises `DataError`."""
        return self._as_output(self.extract(images, strict=True).features, images)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The class's name with each feature's position, as in hog0, hog1."""
        with progress.reporting(None):
            blank = self.extract([Image.new("RGB", (32, 32))], cache=False, strict=True)
        return self._feature_names(blank.features.shape[1])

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

    def pieces(self, images: Images, cache: bool = True) -> Generator[Extraction]:
        """`stream`, on the cluster if the job has one."""
        if remote.client.get():
            return remote.stream(partial(self.extract, cache=cache), images)
        return self.stream(images, cache)

    def stream(self, images: Images, cache: bool = True) -> Generator[Extraction]:
        """`extract` a few hundred images at a time, in order, for more features than fit in memory."""
        self._start()
        with closing(extraction.stream([self], as_images(images), cache)) as windows:
            yield from (piece for (piece,) in windows)

    def _learn(self, images: Images) -> None:
        """Set fitted attributes; `survey` reads the images."""

    def _start(self) -> None:
        """Check settings and load what the other hooks need. Runs on the caller's thread, at each use."""

    def _state(self) -> Recipe:
        """All that the numbers depend on: it is saved in model files and keys the cache."""
        return self.get_params(), {}

    @classmethod
    def _restore(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of `_state`."""
        return cls(**settings)

    def _recipe(self) -> Recipe:
        settings, arrays = self._state()
        recipe = {"name": self.name, "version": self.version, "settings": settings}
        return recipe | {"decoding": self.decoding_.to_json()}, arrays
