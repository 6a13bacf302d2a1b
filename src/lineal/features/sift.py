"""A bag of visual words over SIFT descriptors."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from PIL import Image

from lineal import progress
from lineal.data.dataset import Recipe
from lineal.data.decode import Images
from lineal.errors import DataError, LinealError, ModelFileError
from lineal.features import survey
from lineal.features.descriptor import Descriptor, check_range, resized
from lineal.features.local_sift import CELL, Patches, dense_sift, keypoint_sift, opencv
from lineal.features.vocabulary import COMPONENTS, Vocabulary

ENCODINGS = ("vlad", "histogram")
MAX_WORDS = 4096
_SCALES = (1, 2**-0.5, 1 / 2, 2**-1.5)
_MAX_ASPECT = 16
_SAMPLE_IMAGES = 300
_SAMPLE_DESCRIPTORS = 45_000


class Sift(Descriptor):
    """RootSIFT descriptors, encoded against a k-means vocabulary over a spatial pyramid.

    The grey image keeps its shape and is scaled to the area of `size` (left as None: 64 to 256 squared, to
    suit the images). Descriptors come from a dense grid at four scales, or with `keypoints` from OpenCV's
    detector. `fit` learns `vocabulary_` from at most 45,000 descriptors of 300 evenly spaced images.

    For each word and region, `encoding="histogram"` gives a count, and `"vlad"` adds 64 sums of residuals.
    The pyramid's `levels` have 1, 2 x 2, 4 x 4... regions. Left as None, `words` grows with the size: at
    256 pixels it is 64 for VLAD and 1,024 for histograms.
    """

    name = "sift"
    sides = (64, 128, 256)
    limits: ClassVar = {"levels": (1, 4), "random_state": (0, 2**32 - 1)}

    def __init__(
        self,
        size: int | tuple[int, int] | None = None,
        words: int | None = None,
        encoding: str = "vlad",
        levels: int = 2,
        keypoints: bool = False,
        random_state: int = 0,
    ) -> None:
        self.size = size
        self.words = words
        self.encoding = encoding
        self.levels = levels
        self.keypoints = keypoints
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        if self.encoding not in ENCODINGS:
            raise LinealError(f"Unknown encoding {self.encoding!r}. Choose {' or '.join(ENCODINGS)}.")
        if self.words is not None:
            check_range("words", self.words, 1, MAX_WORDS)
        if self.keypoints:
            opencv()

    def _start(self) -> None:
        self._require_fitted("has no vocabulary")
        super()._start()

    def _learn(self, images: Images) -> None:
        super()._learn(images)
        each = _SAMPLE_DESCRIPTORS // np.clip(len(images), 1, _SAMPLE_IMAGES)
        rng = np.random.default_rng(self.random_state)
        with progress.task("Learning visual words"):
            found = survey.sample(images, _SAMPLE_IMAGES, self._min_side(), self._patches, self.decoding_)
            sample = [descriptors[rng.permutation(len(descriptors))[:each]] for descriptors, _ in found]
            if not sample:
                raise DataError("Sift cannot learn a vocabulary: none of the sampled images can be read.")
            if not any(map(len, sample)):
                raise DataError(
                    "The sampled images have no SIFT keypoints. Use dense SIFT (keypoints=False)."
                )
            words = self.words or min(self._side() // 4, 64) * (1 if self.encoding == "vlad" else 16)
            self.vocabulary_ = Vocabulary.learn(np.concatenate(sample), words, self.random_state)

    def _side(self) -> int:
        return round(np.sqrt(np.prod(self._working_size())))

    def _patches(self, image: Image.Image) -> Patches:
        stretch = np.sqrt(np.clip(image.width / image.height, 1 / _MAX_ASPECT, _MAX_ASPECT))
        full = self._side() * np.array([stretch, 1 / stretch])
        sizes = [tuple(np.maximum(np.rint(full * scale), 4 * CELL).astype(int).tolist()) for scale in _SCALES]
        grey = resized(image.convert("L"), sizes[0])
        if self.keypoints:
            return keypoint_sift(grey)
        found = [dense_sift(resized(Image.fromarray(grey), size)) for size in sizes]
        return Patches(*(np.concatenate(parts) for parts in zip(*found, strict=True)))

    def _prepare(self, image: Image.Image) -> np.ndarray:
        """Every image has its own shape, so the whole work is done here, one image at a time."""
        return self.vocabulary_.encode(self._patches(image), self.encoding == "vlad", self.levels)

    def _length_hint(self) -> int:
        per_word = 1 + COMPONENTS * (self.encoding == "vlad")
        return len(self.vocabulary_.words) * per_word * (4**self.levels // 3)

    def _compute(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(batch)

    def _state(self) -> Recipe:
        self._require_fitted()
        return super()._state()[0], dict(vars(self.vocabulary_))

    @classmethod
    def _restore(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        sift = cls(**settings)
        mean, axes, words = arrays["mean"], arrays["axes"], arrays["words"]
        if (mean.shape, axes.shape, words.shape[1:]) != ((128,), (128, COMPONENTS), (COMPONENTS,)):
            raise ModelFileError("The saved SIFT vocabulary is damaged: its arrays have the wrong shapes.")
        sift.vocabulary_ = Vocabulary(mean, axes, words)
        return sift

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "vocabulary_")
