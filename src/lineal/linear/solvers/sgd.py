"""Gradient descent, SGD and mini-batch descent, as textbooks define them.

Each step is `W -= learning_rate * gradient`, with the gradient of the mean loss over a batch plus the whole
penalty. The rate is constant, X is used as it is, and the rows are shuffled afresh for each epoch.
"""

import numpy as np

from lineal import progress
from lineal.errors import LinealError
from lineal.linear.arrays import Array, backward, cast, forward, like, namespace, to_numpy, total, transposed
from lineal.linear.objective import Iterate, Objective
from lineal.linear.precondition.cost_model import pass_cost
from lineal.linear.rows.blocks import DualPoint
from lineal.linear.solvers import driver
from lineal.linear.solvers.stopping import Goal, History, Proof, Solution, prove

# Tightening the bound may always spend about a tenth of a second, and needs at least so many iterations.
_FREE_COST, _LEAST_ITERATIONS = 1e10, 10


def safe_learning_rate(objective: Objective, batch_size: int) -> float:
    """One over the largest curvature that a batch's objective is likely to have."""
    spectrum, (n, d) = objective.spectrum, objective.rows.shape
    axes = spectrum.axes(min(4, d), False, objective.rows.template.dtype)
    widest = float(axes.variances[0]) * float(axes.scale[0]) ** 2
    noise = spectrum.total_variance * max(1 / batch_size - 1 / n, 0)
    size = widest + total(spectrum.mean**2) + objective.fit_intercept + noise
    smoothness = objective.loss.smoothness(objective.rows.n_classes)
    return 1 / (smoothness * size + 2 * objective.penalty.quadratic + 1e-300)


def _full_step(at: Iterate, rate: float) -> Array:
    """The objective's points and gradients are for centred rows; the step is for the rows as they are."""
    objective, gradient = at.objective, to_numpy(at.gradient)
    weights, bias = objective.coefficients(at.point)
    by_weight = gradient[:, :-1] + gradient[:, -1:] * to_numpy(objective.spectrum.centre)
    weights -= rate * (by_weight + objective.penalty.gradient(weights))
    return cast(objective.point(weights, bias - rate * gradient[:, -1]), at.point.dtype)


def _epoch(objective: Objective, point: Array, order: np.ndarray, batch_size: int, rate: float) -> Array:
    xp, rows, loss, penalty = namespace(point), objective.rows, objective.loss, objective.penalty
    weights, bias = (like(part, point) for part in objective.coefficients(point))
    columns, bias = transposed(weights), bias[:, None]
    labels = like(rows.labels[order].T, point, xp.int64)
    sizes = np.minimum(len(order) - np.arange(len(order)) // batch_size * batch_size, batch_size)
    shares = like(rate * rows.weights[order] * len(order) / sizes, point)
    for first in range(0, len(order), batch_size):
        batch = slice(first, min(first + batch_size, len(order)))
        X = rows.take(order[batch])
        scores = forward(X, columns)
        scores += bias
        gradient = loss.targets.gradient_(loss.evaluate(scores, labels[..., batch])[1], labels[..., batch])
        gradient *= shares[batch]
        if penalty.absolute:
            columns -= rate * penalty.gradient(columns)
        else:
            columns *= 1 - 2 * rate * penalty.quadratic
        columns -= backward(gradient, X).T
        if objective.fit_intercept:
            bias -= xp.sum(gradient, axis=1, keepdims=True)
    return cast(objective.point(to_numpy(columns).T, to_numpy(bias)[:, 0]), point.dtype)


def _prove(objective: Objective, point: Array, value: float, duals: DualPoint, epochs: int) -> Proof:
    """A bound from a poor point is loose, so the default solver tightens it where that is affordable."""
    tol = objective.loss.tolerance
    iterations = max(2 * (epochs - _LEAST_ITERATIONS), int(_FREE_COST / pass_cost(objective.rows)))
    if iterations < _LEAST_ITERATIONS or not objective.penalty.reg:
        return prove(objective, point, value, duals, tol)
    with progress.reporting(None):
        better = driver.solve(objective, point, Goal(tol, iterations)).proof
    assert better is not None
    return prove(objective, point, value, None, tol, better.certificate.bound)


def _rise(objective: Objective, value: float, rate: float, batch_size: int) -> str:
    safe = safe_learning_rate(objective, batch_size)
    return f"the objective rose to {value:.3g}. Lower the learning rate from {rate:.3g} to about {safe:.2g}"


def solve(
    objective: Objective,
    point: Array,
    rate: float,
    batch_size: int,
    seeds: list[tuple[int, int]],
    certify: bool,
) -> Solution:
    """Run one epoch for each seed."""
    objective, history, used = objective.caching(), History(), np.flatnonzero(objective.rows.weights)
    at = objective.evaluate(point) if batch_size >= len(used) else None
    initial = objective.value_at_zero()
    value = at.value if at else objective.value(point) if namespace(point).any(point != 0) else initial
    history.record(value)
    ceiling = max(value, initial)
    with progress.task("Descending", len(seeds)) as advance, np.errstate(over="ignore", invalid="ignore"):
        for epoch, seed in enumerate(seeds, 1):
            if at:
                at = objective.evaluate(_full_step(at, rate))
                point, scorer, value = at.point, at.scorer, at.value
            else:
                point = _epoch(
                    objective, point, np.random.default_rng(seed).permutation(used), batch_size, rate
                )
                value = objective.value(point, scorer := objective.scorer(point))
            if not value <= 100 * ceiling:
                raise LinealError(
                    f"Training diverged in epoch {epoch}: {_rise(objective, value, rate, batch_size)}."
                )
            history.record(value)
            advance(1)
    shortfall = _rise(objective, value, rate, batch_size) if value > 1.1 * ceiling else None
    solution = Solution(point, None, history, shortfall=shortfall, learning_rate=rate)
    return (
        solution.with_proof(_prove(objective, point, value, scorer.duals, len(seeds)))
        if certify
        else solution
    )
