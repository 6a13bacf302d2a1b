"""Wide data under a sparse penalty: most features keep no weight, so solve on a few at a time.

As in Blitz (Johnson and Guestrin 2015), each round takes the features that have weight and those of largest
gradient. The certificate is always the whole problem's, from the round's dual variables.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from lineal.linear.arrays import Array, cast, like, namespace, to_numpy
from lineal.linear.objective import Iterate, Objective, Scorer
from lineal.linear.precondition.spectrum import Spectrum
from lineal.linear.rows.blocks import ArrayRows, Block, DualPoint
from lineal.linear.solvers import driver
from lineal.linear.solvers.stopping import Goal, History, Solution, prove

_LEAST_SIZE = 64
# Past this share of the features, a working set saves less than its rounds cost.
_MOST_SHARE = 0.6
# The first rounds only look for the features, at a loose tolerance.
_LOOSE_TOL, _LOOSE_ROUNDS = 1e-2, 25
_MOST_COPIED_VALUES = 2**27


def applies(objective: Objective) -> bool:
    (n, d), rows = objective.rows.shape, objective.rows
    copyable = isinstance(rows, ArrayRows) and (not rows.mapped or n * d <= _MOST_COPIED_VALUES)
    return d >= max(2 * n, 4 * _LEAST_SIZE) and copyable and bool(objective.penalty.absolute)


def _largest(point: Array) -> np.ndarray:
    return np.abs(to_numpy(point)[:, :-1]).max(axis=0)


def _pull_back(duals: DualPoint, scorer: Scorer, block: Block) -> tuple[Array, Array]:
    X = scorer.read(block)
    return scorer.loss.pull_back(cast(duals(block), X.dtype), X, block)


def _widened(at: Iterate, whole: Objective, point: Array) -> tuple[Iterate, DualPoint]:
    """A part's iterate as one of the whole problem, and its dual variables."""
    duals = at.objective.rows.gathered(at.scorer.duals)
    whole = whole.resumed(at.objective.smoothing, duals)
    scorer = whole.scorer(point)
    by_feature, by_class = whole.sum(partial(_pull_back, duals, scorer))
    gradient = whole.gradient(by_feature, by_class, point.dtype)
    return replace(at, objective=whole, point=point, scorer=scorer, gradient=gradient), duals


def _solve_part(
    whole: Objective, features: np.ndarray, start: Array, goal: Goal, history: History
) -> tuple[Solution, Array]:
    """The solution on some of the features, and its point among them all."""
    assert isinstance(whole.rows, ArrayRows)
    xp, X = namespace(start), whole.rows.X
    rows = whole.rows.with_features(xp.take(X, like(features, X, xp.int64), axis=1))
    if any(whole.rows.map(lambda block: block.state is not None)):
        rows = rows.with_state(whole.rows.gathered(lambda block: block.state))
    part = replace(whole, rows=rows, spectrum=Spectrum(rows, whole.fit_intercept, whole.spectrum.seed))
    coef, intercept = whole.coefficients(start)
    solution = driver.solve(
        part, cast(part.point(coef[:, features], intercept), rows.template.dtype), goal, history
    )
    coef[:] = 0
    coef[:, features], intercept = part.coefficients(solution.point)
    return solution, cast(whole.point(coef, intercept), solution.point.dtype)


def solve(objective: Objective, start: Array, goal: Goal) -> Solution:
    """Loose rounds find the features, and may drop some. Later ones only add, so they end."""
    history, point, loose_rounds = History(), start, _LOOSE_ROUNDS
    pull, kept = _largest(objective.evaluate(start).gradient), _largest(start) > 0
    while (size := kept.sum() + max(int(kept.sum()), _LEAST_SIZE)) < _MOST_SHARE * len(pull):
        features = np.sort(np.argsort(-np.where(kept, np.inf, pull), kind="stable")[:size])
        wanted = replace(goal, tol=0.8 * goal.tol)
        if loose_rounds:
            wanted = Goal(max(wanted.tol, _LOOSE_TOL), goal.max_iter, certify=False, interior_point=False)
        solution, point = _solve_part(objective, features, point, wanted, history)
        assert solution.witness is not None
        history.columns["gap"] = [math.nan] * len(history.columns["gap"])  # They bound only the part.
        at, duals = _widened(solution.witness, objective, point)
        objective, gap, pull = at.objective, at.estimated_gap(goal.tol), _largest(at.gradient)
        solution = replace(solution, point=point, proof=None, witness=at)
        if wanted.certify:
            value = history.columns["objective"][-1]
            solution = solution.with_proof(prove(objective, point, value, duals, goal.tol))
            gap = solution.gap
        if gap <= goal.tol and wanted.certify == goal.certify:
            return replace(solution, shortfall=None)
        if solution.shortfall and not loose_rounds:
            return solution
        kept = _largest(point) > 0
        if loose_rounds:
            loose_rounds = loose_rounds - 1 if gap > 2 * _LOOSE_TOL and not solution.shortfall else 0
        elif np.delete(pull, features).max() > objective.penalty.absolute:
            kept[features] = True
        else:
            break
    return driver.solve(objective, point, goal, history)
