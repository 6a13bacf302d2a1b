"""The training objective `F(W, b) = sum_i w_i L_i + penalty(W)`, evaluated block by block.

A point is one (K, d + 1) array: the weights, then the bias of the *centred* rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from lineal.linear.arrays import Array, backward, cast, column_dot, dot, forward, like, namespace
from lineal.linear.geometry import Geometry
from lineal.linear.losses import Loss, MarginLoss, StandIn, score_gradient_
from lineal.linear.penalties import Penalty
from lineal.linear.rows import Block, Rows

R = TypeVar("R")


@dataclass(frozen=True)
class Scorer:
    """All that a block needs to score itself. This, and not the objective, travels to a cluster."""

    loss: Loss
    stand_in: StandIn | None
    columns: Array
    bias: Array
    shift: Array

    def read(self, block: Block) -> Array:
        return block.read(self.columns.dtype, self.shift)

    def scores(self, X: Array) -> Array:
        scores = forward(X, self.columns)
        scores += self.bias
        return scores

    def evaluate(self, X: Array, block: Block) -> tuple[Array, Array, Array]:
        """Each row's smooth loss, its slopes, and its exact loss."""
        if self.stand_in and isinstance(self.loss, MarginLoss):
            anchor = None if block.state is None else cast(block.state, X.dtype)
            return self.loss.soften(self.scores(X), block.labels, anchor, self.stand_in)
        losses, slopes = self.loss.evaluate(self.scores(X), block.labels)
        return losses, slopes, losses

    def curvature(self, X: Array, block: Block) -> Array:
        slopes = self.evaluate(X, block)[1]
        if self.stand_in and isinstance(self.loss, MarginLoss):
            return self.loss.curvature(slopes, block.labels, self.stand_in.width)
        return self.loss.curvature(slopes, block.labels)

    def slopes(self, block: Block) -> Array:
        return self.evaluate(self.read(block), block)[1]


def weighted_total(values: Array, block: Block) -> float:
    return dot(cast(values, block.weights.dtype), block.weights)


def pull_back(per_score: Array, X: Array, block: Block) -> tuple[Array, Array]:
    """Weighted sums over the rows, for the weights and for the bias. Overwrites `per_score`."""
    per_score *= cast(block.weights, X.dtype)
    return backward(per_score, X), namespace(X).sum(per_score, axis=1)


def _loss(scorer: Scorer, block: Block) -> tuple[float]:
    return (weighted_total(scorer.evaluate(scorer.read(block), block)[2], block),)


def _loss_and_gradient(scorer: Scorer, block: Block) -> tuple[Any, ...]:
    X = scorer.read(block)
    smooth, slopes, exact = scorer.evaluate(X, block)
    per_row = [smooth]
    if scorer.stand_in:
        per_row += [exact, scorer.loss.conjugate(slopes), namespace(X).sum(slopes, axis=0), column_dot(slopes, slopes)]
    totals = [weighted_total(values, block) for values in per_row]
    return (*pull_back(score_gradient_(slopes, block.labels), X, block), *totals)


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
    stand_in: StandIn | None = None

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
        xp = namespace(point)
        bias = point[:, -1:] - point[:, :-1] @ cast(self.centre_after(point.dtype), point.dtype)[:, None]
        columns = xp.reshape(xp.reshape(point[:, :-1].T, (-1,)), (-1, self.n_classes))
        return Scorer(self.loss, self.stand_in, columns, bias, self._shift(point.dtype) if self.geometry.distant else None)

    def map(self, function: Callable[[Scorer, Block], R], point: Array) -> Iterator[R]:
        return self.rows.map(partial(function, self.scorer(point)))

    def sum(self, function: Callable[[Scorer, Block], tuple[Any, ...]], point: Array) -> list[Any]:
        return self.rows.sum(partial(function, self.scorer(point)))

    def centred(self, by_feature: Array, by_class: Array, dtype: Any) -> Array:
        """The sums that `pull_back` would have given on centred rows."""
        return by_feature - by_class[:, None] * self.centre_after(dtype)

    def value(self, point: Array) -> float:
        return float(self.sum(_loss, point)[0]) + self.penalty.value(point[:, :-1])

    def evaluate(self, point: Array) -> Evaluation:
        xp = namespace(point)
        by_feature, by_class, smooth, *more = self.sum(_loss_and_gradient, point)
        gradient = xp.zeros_like(point)
        gradient[:, :-1] = cast(self.centred(by_feature, by_class, point.dtype), point.dtype)
        if self.fit_intercept:
            gradient[:, -1] = cast(by_class, point.dtype)
        penalty = self.penalty.value(point[:, :-1])
        if not self.stand_in:
            return Evaluation(point, smooth + penalty, smooth + penalty, gradient)
        exact, conjugate, slopes, squares = more
        # The loss as the slopes see it, which is its lower bound in the dual.
        seen = dot(gradient, point) - conjugate
        drift = seen + (self.stand_in.margin - 1) * slopes - smooth
        return Evaluation(point, exact + penalty, smooth + penalty, gradient, max(exact - seen, 0.0), drift, squares / slopes if slopes else 0.0)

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
