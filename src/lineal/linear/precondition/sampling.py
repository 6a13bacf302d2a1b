"""Importance sampling of rows for each class, in proportion to the curvature in that class's score.

This is the threshold sampling of Duffield, Lund and Thorup (2005).
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lineal.linear.arrays import Array, like, namespace, take, to_numpy
from lineal.linear.objective import Iterate, Scorer
from lineal.linear.rows.blocks import Block


@dataclass(frozen=True)
class ImportanceSample:
    #: The projection of each row that any class drew.
    coordinates: Array
    #: For each class, its rows in `coordinates` and the mass that each stands for, padded with no mass.
    places: np.ndarray
    masses: np.ndarray
    #: For each class, the mass that stands for rows that were not drawn.
    guessed: np.ndarray

    def centred(self, classes: slice, centres: Array) -> Array:
        """Centred rows (classes, draws, rank), scaled so that their Gram matrix estimates the curvature."""
        width = max(np.count_nonzero(self.masses[classes], axis=1).max(), 1)
        sample = take(self.coordinates, self.places[classes, :width])
        sample -= centres[:, None, :]
        sample *= like(np.sqrt(self.masses[classes, :width, None]), sample)
        return sample


def _draw(threshold: Array, projection: Array, seed: int, scorer: Scorer, block: Block) -> tuple[Any, ...]:
    """Keep (class k, row i) with probability `h_ik / threshold_k`, to stand for at least a threshold."""
    X = scorer.read(block)
    curvature = scorer.curvature(X, block)
    xp, n = namespace(X), X.shape[0]
    # One random number a row, for all classes, so that they mostly draw the same rows.
    uniform = like(np.random.default_rng([seed, block.start]).random(n), X)
    pairs = to_numpy(xp.nonzero(xp.reshape(curvature > threshold[:, None] * uniform, (-1,)))[0])
    classes, rows = np.divmod(pairs, n)
    used = np.bincount(rows, minlength=n) > 0
    masses = to_numpy(take(xp.reshape(curvature, (-1,)), pairs))
    return classes, np.cumsum(used)[rows] - 1, masses, take(X, np.flatnonzero(used)) @ projection.T


def sample_rows(at: Iterate, threshold: Array, projection: Array) -> ImportanceSample:
    """A threshold of zero draws every row that has any curvature."""
    xp, objective, n_classes = namespace(at.point), at.objective, at.point.shape[0]
    draw = partial(_draw, threshold, projection, objective.spectrum.seed, at.scorer)
    classes, rows, masses, coordinates = zip(*objective.map(draw), strict=True)
    starts = np.cumsum([0] + [part.shape[0] for part in coordinates[:-1]])
    owners = np.concatenate(classes).astype(np.min_scalar_type(n_classes))
    order, counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=n_classes)
    filled = np.arange(counts.max(initial=1)) < counts[:, None]
    places, exact = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
    places[filled] = np.concatenate([part + start for part, start in zip(rows, starts, strict=True)])[order]
    exact[filled] = np.concatenate(masses)[order]
    stands_for = np.maximum(exact, to_numpy(threshold)[:, None]) * filled
    # The padding needs a row to point at, even if none was drawn.
    joined = xp.concat([*coordinates, xp.zeros_like(projection[:, :1].T)])
    return ImportanceSample(joined, places, stands_for, (stands_for - exact).sum(axis=1))
