"""One run of a comparison: features learned from its shots, a model, its figures, and the k-NN baseline."""

import warnings
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import xxhash

from lineal import progress
from lineal._support.out_of_core import allocate, take_rows
from lineal.data import Dataset
from lineal.errors import LinealWarning
from lineal.features.base import Representation
from lineal.features.cache import FeatureCache, recipe_key
from lineal.training.compare.draws import Design, Draw, images_at
from lineal.training.compare.measuring import by_neighbours, measure
from lineal.training.compare.statistics import jackknife
from lineal.training.fitting import train
from lineal.training.metrics import Scored
from lineal.training.samples import Sample
from lineal.training.settings import TrainingSettings
from lineal.version import __version__


@dataclass(frozen=True, eq=False)
class RunFigures:
    """`knn` and `scores` are in the chosen metric; `scores` is a row from `jackknife`.

    `top1` is NaN with several labels an image.
    """

    top1: float
    knn: float
    reg: float
    scores: np.ndarray

    def packed(self) -> np.ndarray:
        """The bytes of the float64 figures, as the float32 vector that the cache holds."""
        return np.array([self.top1, self.knn, self.reg, *self.scores]).view(np.float32)

    @classmethod
    def unpacked(cls, vector: np.ndarray) -> Self:
        top1, knn, reg, *scores = vector.view(np.float64).tolist()
        return cls(top1, knn, reg, np.array(scores))


class Embedder:
    """The features that one representation has given so far, so that no image is embedded twice.

    They are dropped when a fit changes the representation, as a new vocabulary does.
    """

    def __init__(self, representation: Representation | None, cache: bool) -> None:
        self.representation, self._cache = representation, cache
        self._tables: dict[tuple[int, str], tuple[bytes, np.ndarray, np.ndarray]] = {}

    def fit(self, sample: Sample, rows: np.ndarray) -> bytes:
        """Learn from these rows alone. Returns a hash of what the features now depend on."""
        if self.representation is None:
            return b""
        return _identity(self.representation.fit(images_at(sample, rows), cache=self._cache))

    def features(self, sample: Sample, rows: np.ndarray) -> np.ndarray:
        whole: Any = self.representation
        if whole is None:
            return take_rows(sample.features, rows)
        if not hasattr(whole, "parts_"):
            return self._of_part(0, whole, sample, rows)
        parts = enumerate(zip(whole.parts_, whole.scales_, strict=True))
        return np.hstack(
            [self._of_part(i, part, sample, rows) * np.float32(scale) for i, (part, scale) in parts]
        )

    def of_all(self, sample: Sample) -> np.ndarray:
        self.fit(sample, rows := np.arange(len(sample.split)))
        return self.features(sample, rows)

    def _of_part(self, index: int, part: Representation, sample: Sample, rows: np.ndarray) -> np.ndarray:
        place, identity = (index, sample.role), _identity(part)
        if place not in self._tables or self._tables[place][0] != identity:
            self._tables[place] = identity, np.zeros(len(sample.split), bool), np.empty(0)
        _, known, table = self._tables[place]
        if len(new := rows[~known[rows]]):
            found = part.extract(images_at(sample, new), self._cache, strict=True).features
            table = table if table.size else allocate((len(known), found.shape[1]), np.float32)
            table[new], known[new] = found, True
            self._tables[place] = identity, known, table
        return take_rows(table, rows)


def _identity(representation: Representation) -> bytes:
    recipe = representation._recipe()
    return recipe_key(recipe) + repr(recipe[0].get("decoding")).encode()


def run(
    design: Design, draw: Draw, embedder: Embedder, settings: TrainingSettings, scoring: Any
) -> RunFigures:
    """A finished run is kept in the feature cache, under a hash of all that it depends on."""
    settings = replace(settings, random_state=draw.seed)
    state = xxhash.xxh3_128(embedder.fit(design.train, draw.train))
    state.update(repr((__version__, scoring, settings, design.blocks.max())).encode())
    for sample, rows in ((design.train, draw.train), (design.test, draw.test)):
        columns = sample.digests, sample.split.labels, sample.groups
        state.update(repr([column[rows].tolist() for column in columns if column is not None]).encode())
    state.update(design.blocks[draw.test].tobytes())
    with closing(FeatureCache(settings.cache and isinstance(scoring, str))) as cache:
        if found := cache.get([key := state.digest()]):
            return RunFigures.unpacked(found[key][1])
        figures = _measure(design, draw, embedder, settings, scoring)
        cache.put(key, 0, figures.packed())
    return figures


def _measure(
    design: Design, draw: Draw, embedder: Embedder, settings: TrainingSettings, scoring: Any
) -> RunFigures:
    X, X_test = embedder.features(design.train, draw.train), embedder.features(design.test, draw.test)
    split = replace(replace(design.train.split, features=None).take(draw.train), images=None, features=X)
    if embedder.representation is not None and settings.preprocess is None:
        settings = replace(settings, preprocess=embedder.representation.default_preprocess)
    with warnings.catch_warnings(), progress.reporting(None):
        warnings.simplefilter("ignore", LinealWarning)  # That few shots leave little to hold out is expected.
        model = train(Dataset(split), settings).model
    y = design.test.targets(model.classes)[draw.test]
    scored = Scored(design.test.split, X_test, y, model.scores(X_test), decision=model.decision)
    baseline = by_neighbours(X, design.train.targets(model.classes)[draw.train], scored)
    return RunFigures(
        top1=np.nan if model.multi_label else measure("top1", scored),
        knn=measure(scoring, baseline),
        reg=model.record.reg,
        scores=jackknife(
            partial(measure, scoring, scored), design.blocks[draw.test], design.blocks.max() + 1
        ),
    )
