"""Where the rows lie: their centre, their spread and their leading principal axes.

None of this changes the optimum, only how fast it is reached, so all the `n_fits` on one data set share it.
Each answer depends only on what is asked, so no fit changes what another gets.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from lineal._support import out_of_core
from lineal._support.parallel import map_blocks, slices
from lineal.errors import DataError
from lineal.linear.arrays import (
    Array,
    cast,
    clip_,
    column_dot,
    dot,
    inverse_cholesky,
    like,
    namespace,
    to_numpy,
    total,
)
from lineal.linear.rows.blocks import Block, Rows, add_up

_SAMPLE_BYTES = 100 * 2**20
# A mean this many variances out would cost float32 scores about two of their seven digits.
_DISTANT = 1e3


@dataclass(frozen=True)
class Axes:
    """Orthonormal directions (rank, d), largest variance first, for features divided by `scale`."""

    directions: Array
    variances: Array
    #: The variance that the directions leave out: of each feature, or one for all if standardised; or None.
    rest: Array
    scale: Array

    @property
    def rank(self) -> int:
        return int(self.directions.shape[0])


def _weighted_sum(dtype: Any, block: Block) -> tuple[Array]:
    return (cast(block.weights, dtype) @ block.read(dtype),)


def _check_block(block: Block) -> None:
    out_of_core.require_finite(to_numpy(block.X), block.start)


def require_finite(rows: Rows) -> None:
    list(rows.map(_check_block))


def draw_rows(weights: np.ndarray, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows, spread evenly over the weights, and the share of them that each stands for."""
    chosen = np.flatnonzero(weights)
    if len(chosen) <= size:
        return chosen, weights[chosen]
    marks = (np.arange(size) + np.random.default_rng(seed).random(size)) / size
    drawn = np.searchsorted(np.cumsum(weights), marks).clip(max=len(weights) - 1)
    chosen, counts = np.unique(drawn, return_counts=True)
    return chosen, counts / size


class Spectrum:
    def __init__(self, rows: Rows, centred: bool, seed: int, n_fits: int = 1) -> None:
        xp = namespace(rows.template)
        self.rows, self.seed, self.n_fits = rows, seed, n_fits
        with np.errstate(invalid="ignore", over="ignore"):
            (self.mean,) = rows.sum(partial(_weighted_sum, rows.template.dtype))
        if not xp.all(xp.isfinite(self.mean)):
            require_finite(rows)
        sample = self._sample(max(256, 2**18 // rows.shape[1]), xp.float64)
        variance = column_dot(sample, sample)
        self.total_variance = total(variance)
        self.variance = self._floored(variance)
        offset = total(self.mean * self.mean)
        if not np.isfinite(self.total_variance + offset):
            raise DataError("The features are too large to square in float64. Scale them down.")
        #: What the rows are measured from: with a bias, their mean.
        self.centre = self.mean if centred else xp.zeros_like(self.mean)
        #: Whether the centre is so far out that it must be subtracted before a product, not after it.
        self.distant = centred and bool(xp.any(self.mean * self.mean > _DISTANT * self.variance))
        self._axes: dict[tuple[int, bool, Any], Axes] = {}

    def _floored(self, variance: Array) -> Array:
        """A feature that is constant in a sample may well vary elsewhere."""
        typical = total(variance) / variance.shape[0] or 1.0
        return namespace(variance).where(variance > 1e-12 * self.mean * self.mean, variance, 1e-2 * typical)

    def _sample(self, size: int, dtype: Any) -> Array:
        """Centred rows, scaled so that their Gram matrix estimates the covariance."""
        chosen, shares = draw_rows(self.rows.weights, size, self.seed)
        sample = cast(self.rows.take(chosen), dtype)
        sample -= cast(self.mean, dtype)
        sample *= like(np.sqrt(shares)[:, None], sample)
        return sample

    @cached_property
    def dimension(self) -> float:
        """The effective dimension: `(sum v)^2 / sum v^2` over a sample's axes."""
        sample = self._sample(192, namespace(self.mean).float64)
        gram = sample @ sample.T / (dot(sample, sample) or 1.0)
        return 1 / (dot(gram, gram) or 1.0)

    def sample_size(self, rank: int) -> int:
        n, d = self.rows.shape
        return min(n, max(min(max(16 * rank, 256), _SAMPLE_BYTES // (4 * d)), 2 * rank))

    def axes(self, rank: int, standardised: bool, dtype: Any) -> Axes:
        """The leading principal axes, of the features as they are or in units of their spread."""
        if (key := (rank, standardised, dtype)) not in self._axes:
            self._axes[key] = self._find_axes(*key)
        return self._axes[key]

    def _find_axes(self, rank: int, standardised: bool, dtype: Any) -> Axes:
        xp = namespace(self.mean)
        sample = self._sample(self.sample_size(rank), dtype)
        variance = self._floored(cast(column_dot(sample, sample), xp.float64))
        if standardised:
            # A feature that is seldom far from its mean would otherwise be blown up into wild outliers.
            scale = xp.sqrt(clip_(variance + 0, 0.3 * float(xp.sort(variance)[variance.shape[0] // 2])))
        else:
            scale = xp.full_like(variance, float(xp.mean(variance)) ** 0.5)
        sample /= cast(scale, dtype)
        variance = cast(variance / (scale * scale), dtype)
        parts = [
            sample[part, :]
            for part in slices(sample.shape[0], max(2**26 // (rank * sample.shape[1]), sample.shape[0] // 4))
        ]
        span = None if rank == sample.shape[1] else self._leading_span(parts, rank)
        (gram,) = add_up(map_blocks(partial(_gram, span), parts, sample))
        values, vectors = xp.linalg.eigh(gram)
        directions = cast(xp.flip(vectors.T, axis=0), dtype)
        values = cast(
            clip_(xp.flip(values), float(xp.finfo(dtype).eps) ** 2 * float(values[-1]) + 1e-30), dtype
        )
        if span is None:
            return Axes(xp.asarray(directions, copy=True), values, None, cast(scale, dtype))
        directions = directions @ span
        rest = xp.maximum(variance - values @ (directions * directions), 1e-4 * variance)
        # What is left has variances from about the last axis's down to zero. To overstate them is safer.
        rest *= max(float(values[-1]) / float(xp.mean(rest)), 1.0)
        return Axes(
            directions, values, xp.mean(rest, keepdims=True) if standardised else rest, cast(scale, dtype)
        )

    def _leading_span(self, parts: list[Array], rank: int) -> Array:
        """The randomised range finder of Halko, Martinsson and Tropp (2011), with one power iteration."""
        rng = np.random.default_rng(self.seed)
        mixed = [(like(rng.random((rank, part.shape[0]), np.float32) - 0.5, part), part) for part in parts]
        (span,) = add_up(map_blocks(lambda pair: (pair[0] @ pair[1],), mixed, self.mean))
        span = cast(_orthonormal(span), parts[0].dtype)
        (grown,) = add_up(map_blocks(lambda part: ((span @ part.T) @ part,), parts, span))
        return cast(_orthonormal(grown), parts[0].dtype)


def _gram(span: Array, part: Array) -> tuple[Array]:
    coordinates = part if span is None else part @ span.T
    return (coordinates.T @ coordinates,)


def _orthonormal(vectors: Array) -> Array:
    """Gram-Schmidt by way of Cholesky. A row that depends on those before it comes out near zero."""
    xp = namespace(vectors)
    gram = vectors @ vectors.T
    identity = xp.eye(gram.shape[0], dtype=gram.dtype, device=gram.device)
    return inverse_cholesky(gram + identity * (1e-13 * total(gram * identity) + 1e-100)) @ vectors
