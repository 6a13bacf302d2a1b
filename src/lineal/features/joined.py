"""Several representations side by side."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import numpy as np

from lineal.data.dataset import Recipe
from lineal.data.decode import Images, as_images
from lineal.errors import LinealError
from lineal.features import extraction
from lineal.features.base import Representation
from lineal.features.extraction import Extraction
from lineal.features.survey import evenly_spaced

_SAMPLE = 128


class Joined(Representation):
    """The features of each of `parts` in turn, each part scaled so that its covariance has a norm of 1.

    Neither a longer part nor one with larger numbers then swamps another. `fit` sets `parts_`, and measures
    `scales_` on 128 evenly spaced images. Each part is cached on its own, before scaling.
    """

    name = "joined"

    def __init__(self, parts: Sequence[Representation]) -> None:
        self.parts = parts

    def fit(self, images: Images, y: Any = None, cache: bool = False) -> Self:
        from sklearn.base import clone

        if not self.parts or any(
            isinstance(p, Joined) or not isinstance(p, Representation) for p in self.parts
        ):
            raise LinealError("Joined takes one flat list of representations, such as [Gist(), Hog()].")
        images = as_images(images)
        self.parts_ = [clone(part).fit(images, y) for part in self.parts]
        self.decoding_ = self.parts_[0].decoding_
        self._start()
        windows = list(extraction.stream(self.parts_, evenly_spaced(images, _SAMPLE), cache))
        self.scales_ = np.ones(len(self.parts_))
        for index, pieces in enumerate(zip(*windows, strict=True)):
            if blocks := [piece.features for piece in pieces if len(piece.kept)]:
                features = np.concatenate(blocks)
                centred = features - features.mean(axis=0, dtype=np.float64)
                self.scales_[index] = (np.linalg.norm(centred @ centred.T / len(centred)) or 1.0) ** -0.5
        return self

    def stream(self, images: Images, cache: bool = True) -> Generator[Extraction]:
        self._start()
        with closing(extraction.stream(self.parts_, as_images(images), cache)) as windows:
            for pieces in windows:
                scaled = [
                    p.features * np.float32(scale) for p, scale in zip(pieces, self.scales_, strict=True)
                ]
                yield replace(pieces[0], features=np.hstack(scaled))

    def _start(self) -> None:
        self._require_fitted()
        for part in self.parts_:
            part._start()

    def _state(self) -> Recipe:
        self._require_fitted()
        recipes = [part._recipe() for part in self.parts_]
        arrays = {f"{i}.{name}": array for i, (_, own) in enumerate(recipes) for name, array in own.items()}
        return {"parts": [recipe for recipe, _ in recipes], "scales": self.scales_.tolist()}, arrays

    @classmethod
    def from_fitted(cls, parts: list[Representation], scales: Sequence[float]) -> Self:
        joined = cls(parts)
        joined.parts_, joined.scales_ = parts, np.array(scales, float).reshape(len(parts))
        return joined

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "parts_")
