"""The problem as solvers see it: values and gradients at a point, block by block, in the working precision.

A point is one (K, d + 1) array: the weights, and then the bias of the *centred* rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lineal.linear.arrays import Array, affine, cast, dot, like, namespace, to_numpy, total, transposed
from lineal.linear.certificate import Problem
from lineal.linear.losses import Loss
from lineal.linear.precondition.spectrum import Spectrum
from lineal.linear.rows.blocks import Block, DualPoint
from lineal.linear.rows.devices import tensor_cores

# The bias of a class that has no weight: it never wins, and its scores stay finite.
_ABSENT_BIAS = -1000.0
_CACHE_BYTES = 2**29


class Terms(NamedTuple):
    """A number for each row, or their weighted sums. The last four are an augmented Lagrangian's."""

    exact: Any
    #: The loss with its corners smoothed: what a line search lowers.
    smooth: Any
    #: The part of the duality gap that is due to the smoothing.
    slack: Any = 0.0
    #: `width/2 |a - multipliers|^2`.
    drift: Any = 0.0
    dual_sum: Any = 0.0
    dual_squares: Any = 0.0


class Smoothing:
    """How a solver sees a loss. This base class leaves it as it is."""

    #: Whether blocks keep multipliers as their state.
    has_multipliers = False
    #: An augmented Lagrangian's, for the next one to go on from.
    width: float | None = None

    def evaluate(self, loss: Loss, scores: Array, block: Block) -> tuple[Terms, Array]:
        losses, duals = loss.evaluate(scores, block.labels)
        return Terms(losses, losses), duals

    def curvature(self, loss: Loss, duals: Array, labels: Array) -> Array:
        return loss.curvature(duals + 0, labels)

    def couplings(self, loss: Loss, duals: Array, labels: Array) -> tuple[Array, Array]:
        return loss.couplings(duals + 0, labels)


@dataclass(frozen=True, eq=False)
class Scorer:
    """All that a block needs to score itself at one point. This, and not the objective, goes to a cluster."""

    loss: Loss
    smoothing: Smoothing
    columns: Array
    bias: Array
    origin: Array
    #: The dual variables that each block last had, and the key of the scorer that gave them.
    cache: dict[int, tuple[object, Array]] | None
    key: object = field(default_factory=object)

    def read(self, block: Block) -> Array:
        return block.read(self.columns.dtype, self.origin)

    def scores(self, X: Array) -> Array:
        return affine(X, self.columns, self.bias)

    def evaluate(self, X: Array, block: Block) -> tuple[Terms, Array]:
        terms, duals = self.smoothing.evaluate(self.loss, self.scores(X), block)
        if self.cache is not None:
            self.cache[block.start] = self.key, duals
        return terms, duals

    def duals(self, block: Block, X: Array = None) -> Array:
        key, duals = (self.cache or {}).get(block.start, (None, None))
        return duals if key is self.key else self.evaluate(self.read(block) if X is None else X, block)[1]

    def curvature(self, X: Array, block: Block) -> Array:
        """The weighted diagonal of each row's Hessian in its scores."""
        return block.weighted(self.smoothing.curvature(self.loss, self.duals(block, X), block.labels))

    def value(self, block: Block) -> tuple[float]:
        return (block.total(self.evaluate(self.read(block), block)[0].exact),)

    def gradient_and_terms(self, block: Block) -> tuple[Any, ...]:
        X = self.read(block)
        terms, duals = self.evaluate(X, block)
        return *self.loss.pull_back(duals, X, block), *map(block.total, terms)


def _on_tensor_cores[R](function: Callable[[Block], R], block: Block) -> R:
    with tensor_cores():
        return function(block)


@dataclass(frozen=True)
class Objective(Problem):
    spectrum: Spectrum
    smoothing: Smoothing = field(default_factory=Smoothing)
    #: Whether passes multiply in TF32, which can steer a solver but is too coarse for its last steps.
    tf32: bool = False
    #: With this, the latest dual variables are kept, and the preconditioner and the certificate reuse them.
    cache: dict[int, tuple[object, Array]] | None = None

    def caching(self) -> Objective:
        small = self.rows.has_room(self.rows.n_classes, _CACHE_BYTES)
        return replace(self, cache={} if small else None)

    def zeros(self) -> Array:
        """The point of no weights. A class with no rows starts out of the running, and so stays there."""
        point = np.zeros((self.rows.n_classes, self.rows.shape[1] + 1))
        point[self.rows.absent, -1] = _ABSENT_BIAS
        return like(point, self.rows.template)

    def value_at_zero(self) -> float:
        return self.loss.value(np.zeros(self.rows.n_classes), np.zeros_like(self.rows.labels[0]))

    def origin(self, dtype: Any) -> Array:
        """What is subtracted from rows as they are read: their centre if that is far out, and else None."""
        centre, precision = self.spectrum.centre, self.rows.template.dtype
        return (
            cast(centre, namespace(centre).result_type(dtype, precision)) if self.spectrum.distant else None
        )

    def centre(self, dtype: Any) -> Array:
        """The centre of the rows as they are read, in float64."""
        centre = self.spectrum.centre
        return centre - cast(self.origin(dtype), centre.dtype) if self.spectrum.distant else centre

    def scorer(self, point: Array) -> Scorer:
        weights = point[:, :-1]
        bias = point[:, -1:] - weights @ cast(self.centre(point.dtype), point.dtype)[:, None]
        return Scorer(
            self.loss, self.smoothing, transposed(weights), bias, self.origin(point.dtype), self.cache
        )

    def map[R](self, function: Callable[[Block], R]) -> Iterator[R]:
        return self.rows.map(partial(_on_tensor_cores, function) if self.tf32 else function)

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> list[Any]:
        return self.rows.sum(partial(_on_tensor_cores, function) if self.tf32 else function)

    def centred(self, by_feature: Array, by_class: Array, dtype: Any) -> Array:
        """The sums that `Block.pull_back` would have given on centred rows."""
        return by_feature - by_class[:, None] * self.centre(dtype)

    def value(self, point: Array, scorer: Scorer | None = None) -> float:
        return float(self.sum((scorer or self.scorer(point)).value)[0]) + self.penalty.value(point[:, :-1])

    def gradient(self, by_feature: Array, by_class: Array, dtype: Any) -> Array:
        """Shaped like a point, from the sums of `Block.pull_back`."""
        parts = self.centred(by_feature, by_class, dtype), by_class[:, None] * float(self.fit_intercept)
        return namespace(by_class).concat([cast(part, dtype) for part in parts], axis=1)

    def evaluate(self, point: Array) -> Iterate:
        scorer = self.scorer(point)
        by_feature, by_class, *sums = self.sum(scorer.gradient_and_terms)
        gradient = self.gradient(by_feature, by_class, point.dtype)
        terms, penalty = Terms(*sums), self.penalty.value(point[:, :-1])
        return Iterate(self, point, scorer, terms.exact + penalty, terms.smooth + penalty, gradient, terms)

    def resumed(self, smoothing: Smoothing, duals: DualPoint) -> Objective:
        """This objective under another's smoothing, with its dual variables as any multipliers."""
        rows = self.rows.with_state(duals) if smoothing.has_multipliers else self.rows
        return replace(self, rows=rows, smoothing=smoothing)

    def coefficients(self, point: Array, dtype: Any = np.float64) -> tuple[np.ndarray, np.ndarray]:
        """W and b for the rows as they were given, on the host. The bias makes up for W's rounding."""
        host = to_numpy(point)
        coef = np.array(host[:, :-1], dtype, order="C")
        intercept = host[:, -1] - coef @ to_numpy(self.spectrum.centre)
        if self.fit_intercept and self.loss.targets.shift_invariant:
            intercept -= intercept[~self.rows.absent].mean()
        return coef, intercept.astype(dtype)

    def point(self, coef: np.ndarray, intercept: np.ndarray) -> Array:
        """The inverse of `coefficients`, in float64."""
        centre = self.spectrum.centre
        return like(np.column_stack([coef, intercept + coef @ to_numpy(centre)]), centre)

    def start_near(self, coef: np.ndarray, intercept: np.ndarray) -> Array:
        """A start from any model. Descent cannot move what the loss does not see, so that is removed here."""
        absent, point = self.rows.absent, to_numpy(self.point(coef, intercept * self.fit_intercept))
        if self.loss.targets.shift_invariant:
            free = slice(-1, None) if self.penalty.absolute else slice(None)
            point[:, free] -= point[~absent, free].mean(axis=0)
        point[absent] = to_numpy(self.zeros())[absent]
        return like(point, self.rows.template)


@dataclass(frozen=True)
class Iterate:
    """A point, and what one pass over the rows found there."""

    objective: Objective
    point: Array
    scorer: Scorer
    #: F at the point.
    value: float
    #: F with the loss smoothed.
    smooth: float
    #: The gradient of the smoothed loss, without the penalty.
    gradient: Array
    terms: Terms

    @cached_property
    def smooth_gap(self) -> float:
        """An estimate of the smoothed problem's F - D that costs no pass. The bias's share is a guess."""
        bias = self.gradient[:, -1]
        imbalance = bias.shape[0] * dot(bias, bias) / self.value
        return self.objective.penalty.gap(self.point[:, :-1], self.gradient[:, :-1], self.value) + imbalance

    def estimated_gap(self, tol: float) -> float:
        """Without a penalty there is no gap; this is then the largest gradient, in each feature's units."""
        spectrum, slack = self.objective.spectrum, max(self.terms.slack, 0.0)
        if self.objective.penalty.reg:
            return (self.smooth_gap + slack) / self.value
        xp = namespace(self.point)
        scale = xp.sqrt(spectrum.variance + (spectrum.mean - spectrum.centre) ** 2)
        largest = float(xp.max(abs(cast(self.gradient[:, :-1], xp.float64)) / scale))
        return max(largest, total(abs(self.gradient[:, -1]))) + slack / max(self.value, tol)
