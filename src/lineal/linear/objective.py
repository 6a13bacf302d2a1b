"""The training objective `F(W, b) = sum_i w_i L_i + penalty(W)`, evaluated block by block.

A point is one (K, d + 1) array: the weights, then the bias of the *centred* rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from lineal.linear.geometry import Geometry
from lineal.linear.losses import Barrier, Loss, MarginLoss, StandIn, couple, score_gradient_
from lineal.linear.penalties import Penalty
from lineal.linear.rows.arrays import Array, backward, cast, dot, forward, like, namespace, transposed
from lineal.linear.rows.blocks import Block, Rows
from lineal.linear.rows.devices import tensor_cores

R = TypeVar("R")


@dataclass(frozen=True)
class Scorer:
    """All that a block needs to score itself. This, and not the objective, travels to a cluster."""

    loss: Loss
    stand_in: StandIn | Barrier | None
    columns: Array
    bias: Array
    shift: Array

    def read(self, block: Block) -> Array:
        return block.read(self.columns.dtype, self.shift)

    def scores(self, X: Array) -> Array:
        scores = forward(X, self.columns)
        scores += self.bias
        return scores

    def evaluate(self, X: Array, block: Block) -> tuple[Array, ...]:
        """The slopes and each row's loss; with a stand-in, all the fields of `Softened`."""
        if isinstance(self.stand_in, Barrier) and isinstance(self.loss, MarginLoss):
            return self.loss.round_off(self.scores(X), block.labels, self.stand_in)
        if isinstance(self.stand_in, StandIn) and isinstance(self.loss, MarginLoss):
            anchor = None if block.state is None else cast(block.state, X.dtype)
            return self.loss.soften(self.scores(X), block.labels, anchor, self.stand_in)
        return self.loss.evaluate(self.scores(X), block.labels)[::-1]

    def curvature(self, X: Array, block: Block) -> Array:
        slopes = self.evaluate(X, block)[0]
        if isinstance(self.stand_in, StandIn) and isinstance(self.loss, MarginLoss):
            return self.loss.curvature(slopes, block.labels, self.stand_in.width)
        return self.loss.curvature(slopes, block.labels)

    def couplings(self, X: Array, block: Block) -> tuple[Array, Array]:
        slopes = self.evaluate(X, block)[0]
        if isinstance(self.stand_in, Barrier) and isinstance(self.loss, MarginLoss):
            return self.loss.barrier_couplings(slopes, block.labels, self.stand_in)
        if isinstance(self.stand_in, StandIn) and isinstance(self.loss, MarginLoss):
            return couple(self.loss.curvature(slopes, block.labels, self.stand_in.width), block.labels)
        return self.loss.couplings(slopes, block.labels)

    def slopes(self, block: Block) -> Array:
        return self.evaluate(self.read(block), block)[0]


def weighted_total(values: Array, block: Block) -> float:
    return dot(cast(values, block.weights.dtype), block.weights)


def pull_back(per_score: Array, X: Array, block: Block) -> tuple[Array, Array]:
    """Weighted sums over the rows, for the weights and for the bias. Overwrites `per_score`."""
    per_score *= cast(block.weights, X.dtype)
    return backward(per_score, X), namespace(X).sum(per_score, axis=1)


def _loss(scorer: Scorer, block: Block) -> tuple[float]:
    return (weighted_total(scorer.evaluate(scorer.read(block), block)[1], block),)


def _loss_and_gradient(scorer: Scorer, block: Block) -> tuple[Any, ...]:
    X = scorer.read(block)
    slopes, *per_row = scorer.evaluate(X, block)
    totals = [weighted_total(values, block) for values in per_row]
    return (*pull_back(score_gradient_(slopes, block.labels), X, block), *totals)


def _roughly(function: Callable[[Block], R], block: Block) -> R:
    with tensor_cores():
        return function(block)


@dataclass(frozen=True)
class Evaluation:
    point: Array
    #: F at the point.
    value: float
    #: F with a margin loss replaced by its stand-in: what a line search lowers.
    smooth: float
    #: The gradient of the smooth loss alone.
    gradient: Array
    #: The part of the duality gap that is due to the stand-in.
    slack: float = 0.0
    #: The stand-in's `width/2 |a - anchor|^2`.
    drift: float = 0.0
    #: The size of the stand-in's slopes where they are not zero: `sum a^2 / sum a`.
    typical_slope: float = 0.0


@dataclass(frozen=True)
class Objective:
    rows: Rows
    geometry: Geometry
    n_classes: int
    loss: Loss
    penalty: Penalty
    fit_intercept: bool
    stand_in: StandIn | Barrier | None = None
    #: Whether passes run on tensor cores. What they give can steer a solver, but proves nothing.
    rough: bool = False

    def zeros(self) -> Array:
        return like(np.zeros((self.n_classes, self.rows.shape[1] + 1)), self.rows.template)

    def centre_after(self, dtype: Any) -> Array:
        """The part of the centre that `Scorer.read` leaves in the rows, in float64."""
        centre = self.geometry.centre
        return centre - cast(self._shift(dtype), centre.dtype) if self.geometry.distant else centre

    def _shift(self, dtype: Any) -> Array:
        xp = namespace(self.geometry.centre)
        return cast(self.geometry.centre, xp.result_type(dtype, self.rows.template.dtype))

    def scorer(self, point: Array) -> Scorer:
        bias = point[:, -1:] - point[:, :-1] @ cast(self.centre_after(point.dtype), point.dtype)[:, None]
        columns = transposed(point[:, :-1])
        return Scorer(
            self.loss,
            self.stand_in,
            columns,
            bias,
            self._shift(point.dtype) if self.geometry.distant else None,
        )

    def _at(self, function: Callable[[Scorer, Block], R], point: Array) -> Callable[[Block], R]:
        bound = partial(function, self.scorer(point))
        return partial(_roughly, bound) if self.rough else bound

    def map(self, function: Callable[[Scorer, Block], R], point: Array) -> Iterator[R]:
        return self.rows.map(self._at(function, point))

    def sum(self, function: Callable[[Scorer, Block], tuple[Any, ...]], point: Array) -> list[Any]:
        return self.rows.sum(self._at(function, point))

    def centred(self, by_feature: Array, by_class: Array, dtype: Any) -> Array:
        """The sums that `pull_back` would have given on centred rows."""
        return by_feature - by_class[:, None] * self.centre_after(dtype)

    def value(self, point: Array) -> float:
        return float(replace(self, stand_in=None).sum(_loss, point)[0]) + self.penalty.value(point[:, :-1])

    def evaluate(self, point: Array) -> Evaluation:
        xp = namespace(point)
        by_feature, by_class, smooth, *more = self.sum(_loss_and_gradient, point)
        gradient = xp.zeros_like(point)
        gradient[:, :-1] = cast(self.centred(by_feature, by_class, point.dtype), point.dtype)
        if self.fit_intercept:
            gradient[:, -1] = cast(by_class, point.dtype)
        penalty = self.penalty.value(point[:, :-1])
        if not more:
            return Evaluation(point, smooth + penalty, smooth + penalty, gradient)
        exact, slack, drift, sums, squares = more
        return Evaluation(
            point,
            exact + penalty,
            smooth + penalty,
            gradient,
            max(slack, 0.0),
            drift,
            squares / sums if sums else 0.0,
        )

    def anchored(self, point: Array, stand_in: StandIn) -> "Objective":
        """The next stand-in for a margin loss, anchored at the present slopes."""
        return replace(self, rows=self.rows.with_state(self.scorer(point).slopes), stand_in=stand_in)

    def coefficients(self, point: Array) -> tuple[Array, Array]:
        """W and b for the rows as they were given, in float64, with biases that sum to zero."""
        xp = namespace(point)
        point = xp.astype(point, xp.float64)
        bias = point[:, -1] - point[:, :-1] @ self.geometry.centre
        return xp.asarray(point[:, :-1], copy=True), bias - xp.mean(bias)

    def point(self, weights: Array, bias: Array) -> Array:
        """The inverse of `coefficients`."""
        xp = namespace(weights)
        return xp.concat([weights, (bias + weights @ self.geometry.centre)[:, None]], axis=1)
