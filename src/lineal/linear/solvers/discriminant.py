"""A first step by linear discriminant analysis: softmax's optimum if classes are Gaussians of one shape.

It costs about a pass, and saves the first few steps, in which the curvature changes too fast to be modelled.
"""

from functools import partial
from typing import Any

import numpy as np

from lineal.linear.arrays import (
    Array,
    cast,
    clip_,
    forward,
    less_class_mean,
    like,
    namespace,
    sum_by_class,
    to_numpy,
    transposed,
)
from lineal.linear.objective import Objective
from lineal.linear.precondition.cost_model import CostModel
from lineal.linear.precondition.spectrum import Axes, draw_rows
from lineal.linear.rows.blocks import Block

# The variance added to each feature, in units of `reg` times the classes. Anything from 4 to 16 serves.
_RIDGE = 8.0
# The class means are credited with at most this share of the variance along any direction.
_MOST_EXPLAINED = 0.7
# Real classes have heavier tails than Gaussians, so the scores are scaled down, by about one of these.
_SCALES = np.array([1 / 6, 1 / 6**0.5, 1.0])
_SAMPLED_ROWS = 1000


def applies(objective: Objective, start: Array) -> bool:
    """To a ridged fit from no weights. With a few rows a class, the means are too noisy to help."""
    ridged = objective.penalty.reg and not objective.penalty.absolute
    if not (ridged and objective.fit_intercept and objective.loss.targets.shift_invariant):
        return False
    return not namespace(start).any(start[:, :-1] != 0) and not CostModel(objective, start).is_few_shot()


def _class_sums(n_classes: int, dtype: Any, origin: Array, block: Block) -> tuple[Array]:
    X = block.read(dtype, origin)
    return (sum_by_class(X.T, block.labels, cast(block.weights, dtype), n_classes).T,)


def first_step(objective: Objective, zero: Array) -> Array:
    """The point that it leads to, from the class means and the preconditioner's first axes."""
    rows, xp, dtype = objective.rows, namespace(zero), zero.dtype
    shares = rows.class_shares()[:, None]
    (sums,) = objective.sum(partial(_class_sums, rows.n_classes, dtype, objective.origin(dtype)))
    sums -= like(shares, sums) * objective.centre(dtype)
    means = cast(sums / like(shares + 1e-300, sums), dtype)
    axes = objective.spectrum.axes(CostModel(objective, zero).plan(0).rank, False, dtype)
    ridge = _RIDGE * objective.penalty.quadratic * rows.n_classes
    weights = _discriminants(means, like(shares, means), axes, ridge)
    point = xp.concat([weights, -xp.vecdot(weights, means)[:, None] / 2], axis=1)
    priors = xp.asarray(zero, copy=True)
    priors[:, -1] += like(np.log(np.where(rows.absent, 1, shares[:, 0])), zero)
    return less_class_mean(_best_scale(objective, point, priors[:, -1:]) * point + priors)


def _discriminants(means: Array, shares: Array, axes: Axes, ridge: float) -> Array:
    """The means times the inverse of the covariance within classes: all of it, less that of the means."""
    xp, unit = namespace(means), float(axes.scale[0]) ** 2
    spread = (unit * axes.variances + ridge) ** 0.5
    white = along = means @ axes.directions.T
    if axes.rest is not None:
        white = xp.concat([along, means - along @ axes.directions], axis=1)
        spread = xp.concat([spread, (unit * axes.rest + ridge) ** 0.5])
    white = white / spread
    _, lengths, directions = xp.linalg.svd(white * shares**0.5, full_matrices=False)
    explained = clip_(lengths * lengths, 0.0, _MOST_EXPLAINED)
    white = (white + (white @ directions.T * (explained / (1 - explained))) @ directions) / spread
    along, rest = white[:, : axes.rank], white[:, axes.rank :]
    if axes.rest is None:
        return along @ axes.directions
    return (along - rest @ axes.directions.T) @ axes.directions + rest


def _best_scale(objective: Objective, point: Array, priors: Array) -> float:
    """Where a parabola through the objective at each of the scales is lowest, on a sample of the rows."""
    rows, spectrum, weights = objective.rows, objective.spectrum, point[:, :-1]
    chosen, shares = draw_rows(rows.weights, _SAMPLED_ROWS, spectrum.seed)
    X = cast(rows.take(chosen), point.dtype)
    X -= cast(spectrum.centre, point.dtype)
    scores = forward(X, transposed(weights)) + point[:, -1:]
    labels, penalty = like(rows.labels[chosen], X, namespace(X).int64), objective.penalty.value(weights)
    low, middle, high = (
        to_numpy(objective.loss.evaluate(scale * scores + priors, labels)[0]) @ shares + scale**2 * penalty
        for scale in _SCALES.tolist()
    )
    rung = (low - high) / max(2 * (low - 2 * middle + high), abs(low - high) / 1.5, 1e-300)
    return float(_SCALES[1] * (_SCALES[2] / _SCALES[1]) ** rung)
