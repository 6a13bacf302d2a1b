"""Gradient descent, SGD and mini-batch descent, as textbooks define them.

Each step is `W -= learning_rate * gradient`, with the gradient of the mean loss over a batch plus the whole
penalty. The rate is constant, X is used as it is, and the rows are shuffled afresh for each epoch.
"""

import math
from dataclasses import replace

import numpy as np

from lineal import progress
from lineal.errors import LinealError
from lineal.linear.budget import Budget
from lineal.linear.certificate import lower_bound, relative_gap
from lineal.linear.losses import score_gradient_
from lineal.linear.objective import Objective
from lineal.linear.rows.arrays import Array, backward, cast, forward, like, namespace, total, transposed
from lineal.linear.solvers import certified
from lineal.linear.solvers.solution import Goal, History, Solution


def safe_learning_rate(objective: Objective, batch_size: int) -> float:
    """One over the largest curvature that a batch's objective is likely to have."""
    geometry, n = objective.geometry, objective.rows.shape[0]
    axes = geometry.axes(min(4, objective.rows.shape[1]), False, objective.rows.template.dtype)
    widest = float(axes.variances[0]) * float(axes.scale[0]) ** 2
    size = (
        widest
        + total(geometry.mean**2)
        + objective.fit_intercept
        + geometry.spread * max(1 / batch_size - 1 / n, 0)
    )
    return 1 / (
        objective.loss.stiffness(objective.n_classes) * size + 2 * objective.penalty.quadratic + 1e-300
    )


def _full_step(objective: Objective, point: Array, gradient: Array, rate: float) -> Array:
    """The objective's points and gradients are for centred rows; the step is for the rows as they are."""
    weights, bias = objective.coefficients(point)
    gradient = cast(gradient, weights.dtype)
    by_weight = (
        gradient[:, :-1] + gradient[:, -1:] * objective.geometry.centre + objective.penalty.gradient(weights)
    )
    return cast(objective.point(weights - rate * by_weight, bias - rate * gradient[:, -1]), point.dtype)


def _epoch(objective: Objective, point: Array, order: np.ndarray, batch_size: int, rate: float) -> Array:
    xp, rows, penalty = namespace(point), objective.rows, objective.penalty
    weights, bias = (cast(part, point.dtype) for part in objective.coefficients(point))
    columns, bias = transposed(weights), bias[:, None]
    labels = like(rows.labels[order], point, xp.int64)
    sizes = np.minimum(len(order) - np.arange(len(order)) // batch_size * batch_size, batch_size)
    shares = like(rate * rows.weights[order] * len(order) / sizes, point)
    for first in range(0, len(order), batch_size):
        batch = slice(first, min(first + batch_size, len(order)))
        X = rows.take(order[batch])
        scores = forward(X, columns)
        scores += bias
        gradient = score_gradient_(objective.loss.evaluate(scores, labels[batch])[1], labels[batch])
        gradient *= shares[batch]
        if penalty.absolute:
            columns -= rate * penalty.gradient(columns)
        else:
            columns *= 1 - 2 * rate * penalty.quadratic
        columns -= backward(gradient, X).T
        if objective.fit_intercept:
            bias -= xp.sum(gradient, axis=1, keepdims=True)
    return cast(objective.point(cast(columns.T, xp.float64), cast(bias[:, 0], xp.float64)), point.dtype)


def _bound(objective: Objective, point: Array, epochs: int) -> float:
    """A bound from a rough point is loose, so the default solver tightens it where that is affordable."""
    iterations = max(
        2 * epochs - 20, int(1e10 / Budget(objective.geometry, objective.n_classes, 4, False).one_pass)
    )
    if iterations < 10:
        return lower_bound(objective, point)
    with progress.reporting(None):
        better = certified.solve(objective, point, Goal(objective.loss.tolerance, iterations))
    return better.value * (1 - better.gap)


def _rise(objective: Objective, value: float, rate: float, batch_size: int) -> str:
    safe = safe_learning_rate(objective, batch_size)
    return f"the objective rose to {value:.3g}. Lower the learning rate from {rate:.3g} to about {safe:.2g}"


def solve(
    objective: Objective,
    start: Array,
    rate: float,
    batch_size: int,
    seeds: list[tuple[int, int]],
    certify: bool,
) -> Solution:
    """Run one epoch for each seed."""
    epochs = len(seeds)
    objective, history = replace(objective, stand_in=None), History()
    used = np.flatnonzero(objective.rows.weights)
    full = batch_size >= len(used)
    initial = objective.loss.value(np.zeros((1, objective.n_classes)), [0])
    at = objective.evaluate(start) if full else None
    point, value = (
        start,
        at.value if at else objective.value(start) if namespace(start).any(start != 0) else initial,
    )
    history.record(value, math.nan)
    ceiling = max(value, initial)
    with progress.task("Descending", epochs) as advance, np.errstate(over="ignore", invalid="ignore"):
        for epoch, seed in enumerate(seeds, 1):
            if at:
                at = objective.evaluate(_full_step(objective, point, at.gradient, rate))
                point, value = at.point, at.value
            else:
                point = _epoch(
                    objective, point, np.random.default_rng(seed).permutation(used), batch_size, rate
                )
                value = objective.value(point)
            if not value <= 100 * ceiling:
                raise LinealError(
                    f"Training diverged in epoch {epoch}: {_rise(objective, value, rate, batch_size)}."
                )
            history.record(value, math.nan)
            advance(1)
    gap = relative_gap(value, _bound(objective, point, epochs)) if objective.penalty and certify else math.nan
    history.columns["gap"][-1] = gap
    shortfall = _rise(objective, value, rate, batch_size) if value > 1.1 * ceiling else None
    return Solution(point, value, gap, epochs, history, objective, shortfall)
