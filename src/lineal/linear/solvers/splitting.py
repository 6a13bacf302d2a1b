"""Restarted splitting, for a hinge on which descent crawls because it is close to a linear programme.

It takes thousands of rounds, but they need no line search, and all classes share one matrix inverse. A step
is a run of rounds from one anchor. Between steps, rows clear of their margins are set aside and the rhos are
rebalanced, as in PDLP (Applegate and others 2021).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lineal._support.parallel import slices
from lineal.linear.arrays import Array, column_dot, forward, like, to_numpy, transposed
from lineal.linear.objective import Iterate, Objective
from lineal.linear.precondition.cost_model import pass_cost
from lineal.linear.rows.blocks import ArrayRows
from lineal.linear.solvers.augmented_lagrangian import AugmentedLagrangian
from lineal.linear.solvers.reflections import ScoreSide, WeightSide, run_rounds

_MOST_BYTES = 2**30
# What a solve is taken to cost. Under L1 it costs more, but is understated because descent seldom wins there.
_USUAL_ROUNDS, _ROUNDS_UNDER_L1, _USUAL_STEPS = 1000, 300, 12
# A step's rounds: this share of all before it, within these limits.
_GROWTH, _LEAST_ROUNDS, _MOST_ROUNDS = 1 / 3, 50, 2000
# Steps in which the gap may fail to narrow.
_PATIENCE = 20
# These three were tuned on CIFAR-100 embeddings. The scores' first rho, in units of the smoothed loss's
# curvature, and the weights' as a share of that.
_FIRST_RHO, _WEIGHTS_SHARE = 0.06, 0.1
# After the first rounds, a row is set aside once it is clear of each margin by this share of it.
_CLEARANCE, _ROUNDS_ON_ALL_ROWS = 0.3, 100
# Aiming at a slightly weaker L1 penalty leaves the duals feasible for the real one. It may cost this share of
# the tolerance, and be this much weaker.
_EASING_SHARE, _MOST_EASING = 0.3, 0.2


def cost(objective: Objective) -> float:
    """Of a whole solve, in the cost model's operations; infinite where this method does not apply."""
    rows, (n, d) = objective.rows, objective.rows.shape
    fits = isinstance(rows, ArrayRows) and 24 * d * (n + d) + 64 * n * rows.n_classes <= _MOST_BYTES
    if not (fits and not rows.mapped and objective.loss.box and objective.penalty.reg):
        return math.inf
    rounds = _ROUNDS_UNDER_L1 if objective.penalty.absolute else _USUAL_ROUNDS
    return rounds * _round_cost(objective) + _USUAL_STEPS * 4 * d * d * (n + 3 * d)


def _round_cost(objective: Objective) -> float:
    return pass_cost(objective.rows) + 4 * objective.rows.n_classes * objective.rows.shape[1] ** 2


@dataclass(frozen=True)
class _GivenDuals(AugmentedLagrangian):
    """The dual variables are the multipliers as they stand. The width is kept for a later descent."""

    def duals(self, shortfalls: Array, multipliers: Array) -> Array:
        return multipliers + 0


def _rebalanced(rho: float, dual_change: float, primal_change: float) -> float:
    """Half way to the ratio of the distances that the two have moved, which are given squared."""
    ratio = ((dual_change + 1e-300) / (primal_change + 1e-300)) ** 0.5 / rho
    return rho * min(max(ratio, 0.1), 10.0) ** 0.5


class Splitting:
    """Its anchor is a point, the loss's dual variables and the L1 penalty's slope, in float64 on the host."""

    def __init__(self, start: Iterate, tol: float) -> None:
        objective, smoothing = start.objective, start.objective.smoothing
        assert isinstance(smoothing, AugmentedLagrangian) and isinstance(objective.rows, ArrayRows)
        self._objective, self._tol, self._box = replace(objective, cache=None, tf32=False), tol, smoothing.box
        self._smoothing = _GivenDuals(smoothing.box, smoothing.width, 0.0)
        X, absolute = to_numpy(objective.rows.X), objective.penalty.absolute
        bias = np.full(len(X), float(objective.fit_intercept))
        self._X = np.column_stack([X - to_numpy(objective.spectrum.centre), bias])
        self._labels = objective.rows.labels.T
        self._point = to_numpy(start.point).astype(float)
        self._duals = np.hstack(
            [to_numpy(part) for part in objective.rows.map(start.scorer.duals)], dtype=float
        )
        self._slope = -to_numpy(start.gradient)[:, :-1].astype(float).clip(-absolute, absolute)
        spread = np.sqrt(to_numpy(objective.spectrum.variance))
        #: The weights' rho for each feature is in proportion to this.
        self._shape = spread * np.median(spread) * bool(absolute)
        self._rho = _FIRST_RHO / (smoothing.width + smoothing.box.softness)
        self._weights_rho = _WEIGHTS_SHARE * self._rho
        self.at = self.answer = start
        self._rounds, self._gaps, self.spent = 0, [math.inf], 0.0

    def estimated_gap(self) -> float:
        """A step costs far more than a proof, so no earlier failure should put one off."""
        return self._gaps[-1] if self._gaps[-1] > self._tol else 0.0

    def step(self) -> bool:
        if len(self._gaps) > _PATIENCE and not min(self._gaps[-_PATIENCE:]) < min(self._gaps[:-_PATIENCE]):
            return False
        rounds = int(min(max(_GROWTH * self._rounds, _LEAST_ROUNDS), _MOST_ROUNDS))
        point = self._run(rounds)
        self._rounds += rounds
        self.spent += rounds * _round_cost(self._objective)
        self._measure(self._stretched(point))
        return True

    def _shortfalls(self, point: np.ndarray) -> np.ndarray:
        scores = forward(self._X, transposed(point))
        return self._objective.loss.targets.margins_(scores, self._labels, self._box.margin)

    def _rows_in_play(self, shortfalls: np.ndarray) -> np.ndarray:
        near = self._objective.loss.targets.mask_(shortfalls > -_CLEARANCE * self._box.margin, self._labels)
        weighted = self._objective.rows.weights > 0
        playing = (near | (self._duals > 0)).any(axis=0) & weighted
        return np.flatnonzero(playing if playing.any() and self._rounds >= _ROUNDS_ON_ALL_ROWS else weighted)

    def _weight_side(self, rho: np.ndarray) -> WeightSide | None:
        penalty, weights = self._objective.penalty, self._point[:, :-1]
        if not penalty.absolute:
            return None
        easing = _EASING_SHARE * self._tol * self.at.value / (penalty.value(weights) + 1e-300)
        eased = penalty.absolute * (1 if penalty.quadratic else 1 - min(easing, _MOST_EASING))
        return WeightSide(eased, weights, self._slope, rho)

    def _run(self, rounds: int) -> np.ndarray:
        """Move the anchor, and rebalance the rhos. Gives the point with exact zeros."""
        objective, rho, weights_rho = self._objective, self._rho, self._weights_rho * self._shape
        loss, ridge = objective.loss, 2 * objective.penalty.quadratic
        shortfalls = self._shortfalls(self._point)
        rows = self._rows_in_play(shortfalls)
        X, shares = self._X[rows], objective.rows.weights[rows]
        labels, shortfalls, duals = (values[..., rows] for values in (self._labels, shortfalls, self._duals))
        height = max(min(2**17 // len(duals), -(-len(rows) // 2)), 2**24 // self._point.size)
        parts = [
            ScoreSide(loss, X[p], labels[..., p], shares[p], shortfalls[:, p], duals[:, p], rho)
            for p in slices(len(rows), height)
        ]
        side = self._weight_side(weights_rho)
        pull = -loss.targets.gradient_(duals * shares, labels) @ X
        pull[:, :-1] -= self._slope + ridge * self._point[:, :-1]
        X *= np.sqrt(shares)[:, None]
        gram = X.T @ X
        inverse = np.linalg.inv(gram + np.diag(np.append((weights_rho + ridge) / rho, 1e-9)))
        change = run_rounds(rounds, parts, side, weights_rho / rho, pull / rho, inverse).astype(float)

        moves = rho * np.hstack([part.moves for part in parts], dtype=float)
        self._duals = self._duals.copy()  # The last iterate keeps its own.
        self._duals[:, rows] = np.where(duals + moves > 1e-6 * duals, duals + moves, 0).clip(
            max=self._box.cap
        )
        moves = loss.targets.gradient_(moves, labels)
        self._rho = _rebalanced(rho, column_dot(moves, moves) @ shares, np.vdot(change @ gram, change))
        anchor, self._point = self._point, self._point + change
        if side is None:
            return self._point
        self._slope += side.moves * weights_rho
        moved = (
            float(column_dot(part, part) @ self._shape)
            for part in (self._weights_rho * side.moves.astype(float), change[:, :-1])
        )
        self._weights_rho = _rebalanced(self._weights_rho, *moved)
        return np.column_stack([side.thresholded(anchor[:, :-1]), self._point[:, -1]])

    def _stretched(self, point: np.ndarray) -> np.ndarray:
        """Where classes separate, a slightly longer point clears the margins that this one just misses."""
        box, shortfalls = self._box, self._shortfalls(point)
        classes, rows = np.nonzero(shortfalls > 0)
        margins, shares = shortfalls[None, classes, rows] - box.margin, self._objective.rows.weights[rows]

        def value(scale: float) -> float:
            loss = box.value((box.margin + scale * margins).clip(0)) @ shares
            return float(loss + self._objective.penalty.value(scale * point[:, :-1]))

        return point * min([1.0, *(1 + np.geomspace(self._tol / 10, 1, 30))], key=value)

    def _measure(self, point: np.ndarray) -> None:
        objective, box, duals = self._objective, self._box, like(self._duals, self._objective.spectrum.centre)
        resumed = objective.resumed(
            self._smoothing, lambda block: duals[:, block.start : block.start + block.X.shape[0]]
        )
        self.at = self.answer = at = resumed.evaluate(like(point, duals))
        scale = objective.penalty.feasible_scale(gradient := at.gradient[:, :-1])
        conjugate = (
            box.softness / 2 * scale**2 * at.terms.dual_squares - box.margin * scale * at.terms.dual_sum
        )
        self._gaps.append(abs(1 + (conjugate + objective.penalty.conjugate(gradient)) / at.value))
