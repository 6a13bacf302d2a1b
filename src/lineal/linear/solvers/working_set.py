"""Wide data under a penalty with an absolute part: most features keep no weight, so solve on a few at a time.

Each round takes the features that have weight and those that the gradient pulls hardest. The bound is always
the whole problem's, from the slopes that proved the round's.
"""

import math
from dataclasses import replace

import numpy as np

from lineal.linear.certificate import expected_gap, lower_bound, relative_gap
from lineal.linear.geometry import Geometry
from lineal.linear.objective import Objective
from lineal.linear.rows.arrays import Array, cast, like, namespace, to_numpy
from lineal.linear.rows.blocks import ArrayRows, Rows
from lineal.linear.solvers import certified
from lineal.linear.solvers.solution import Goal, History, Solution

_LEAST_SIZE = 64
_ROUGH_TOL = 1e-2
_ROUGH_ROUNDS = 25


def applies(objective: Objective) -> bool:
    n, d = objective.rows.shape
    wide = d >= max(2 * n, 4 * _LEAST_SIZE)
    # A part is a copy in memory, which a large file might not allow.
    copyable = not objective.rows.mapped or n * d <= 2**27
    return wide and copyable and bool(objective.penalty.absolute) and isinstance(objective.rows, ArrayRows)


def _with_state_of(rows: Rows, source: Rows) -> Rows:
    """The two have the same rows, in blocks of other heights."""
    states = list(source.map(lambda block: block.state))
    if states[0] is None:
        return rows.relabelled(rows.labels, rows.weights)
    state = namespace(states[0]).concat(states, axis=1)
    return rows.with_state(lambda block: state[:, block.start : block.start + block.X.shape[0]])


class _Part:
    """The problem on some of the features."""

    def __init__(self, whole: Objective, features: np.ndarray) -> None:
        assert isinstance(whole.rows, ArrayRows)
        xp = namespace(whole.rows.X)
        self._whole, self._features = whole, features
        X = xp.take(whole.rows.X, like(features, whole.rows.X, xp.int64), axis=1)
        rows = ArrayRows(X, whole.rows.labels, whole.rows.weights)
        geometry = Geometry(rows, whole.fit_intercept, whole.geometry.seed)
        self.objective = replace(whole, rows=_with_state_of(rows, whole.rows), geometry=geometry)

    def narrow(self, point: Array) -> Array:
        weights, bias = self._whole.coefficients(point)
        weights = like(to_numpy(weights)[:, self._features], weights)
        return cast(self.objective.point(weights, bias), self._whole.rows.template.dtype)

    def widen(self, objective: Objective, point: Array) -> tuple[Objective, Array]:
        """The whole problem with this objective's stand-in, and the point with the same scores."""
        weights, bias = self.objective.coefficients(point)
        wide = np.zeros((objective.n_classes, self._whole.rows.shape[1]))
        wide[:, self._features] = to_numpy(weights)
        rows = _with_state_of(self._whole.rows, objective.rows)
        whole = replace(self._whole, rows=rows, stand_in=objective.stand_in)
        return whole, cast(whole.point(like(wide, weights), bias), point.dtype)


def _largest(point: Array) -> np.ndarray:
    return np.abs(to_numpy(point)[:, :-1]).max(axis=0)


def _check(part: _Part, solution: Solution, certify: bool) -> tuple[float, np.ndarray]:
    """The whole problem's gap, proved or estimated, and how hard the gradient pulls each feature."""
    assert solution.witness
    whole, point = part.widen(*solution.witness)
    at = whole.evaluate(point)
    if certify:
        return relative_gap(solution.value, lower_bound(whole, point)), _largest(at.gradient)
    return (expected_gap(whole, at) + at.slack) / at.value, _largest(at.gradient)


def _choose(kept: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """The kept features, and as many again of those that are pulled hardest."""
    size = kept.sum() + max(kept.sum(), _LEAST_SIZE)
    return np.sort(np.argsort(-np.where(kept, np.inf, pull), kind="stable")[:size])


def solve(objective: Objective, start: Array, goal: Goal) -> Solution:
    """Rough rounds find the features, and may drop some. Later ones only add, so they end."""
    history, point, rough_rounds = History(), start, _ROUGH_ROUNDS
    pull, kept = _largest(objective.evaluate(start).gradient), _largest(start) > 0
    while len(features := _choose(kept, pull)) < 0.6 * len(pull):
        part, wanted = _Part(objective, features), replace(goal, tol=0.8 * goal.tol)
        if rough_rounds:
            wanted = Goal(max(wanted.tol, _ROUGH_TOL), goal.max_iter, certify=False, newton=False)
        solution = certified.solve(part.objective, part.narrow(point), wanted, history)
        objective, point = part.widen(solution.objective, solution.point)
        done, (gap, pull) = solution.iterations, _check(part, solution, wanted.certify)
        history.columns["gap"] = [math.nan] * done + [gap if wanted.certify else math.nan]
        reached = gap <= goal.tol and wanted.certify == goal.certify
        if reached or (solution.shortfall and not rough_rounds):
            shortfall = None if reached else solution.shortfall
            return Solution(
                point, solution.value, history.columns["gap"][-1], done, history, objective, shortfall
            )
        kept = _largest(point) > 0
        if rough_rounds:
            rough_rounds = rough_rounds - 1 if gap > 2 * _ROUGH_TOL and done < goal.max_iter else 0
        elif np.delete(pull, features).max() > objective.penalty.absolute:
            kept[features] = True
        else:
            break
    return certified.solve(objective, point, goal, history)
