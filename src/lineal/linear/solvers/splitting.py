"""Restarted splitting, for a problem on which descent crawls because it is close to a linear programme.

It takes thousands of rounds, but they need no line search, and all classes share one matrix inverse. A step
is a run of rounds from one anchor. Between steps, rows clear of their margins are set aside and the rhos are
rebalanced, as in PDLP (Applegate and others 2021).
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from lineal._support.parallel import slices
from lineal.linear.arrays import Array, cast, column_dot, forward, like, to_numpy, transposed
from lineal.linear.losses import Loss, Sigmoid, Softmax
from lineal.linear.objective import Iterate, Objective, Smoothing, Terms
from lineal.linear.precondition.cost_model import pass_cost
from lineal.linear.rows.blocks import ArrayRows, Block, block_height, columns_of
from lineal.linear.solvers.reflections import CorneredScores, SmoothScores, WeightSide, run_rounds

_MOST_BYTES = 2**30
# What a solve is taken to cost. Less for a hinge under L1, where descent seldom wins, and more for a smooth
# loss, where it seldom loses.
_USUAL_STEPS, _USUAL_ROUNDS, _ROUNDS_UNDER_L1, _ROUNDS_IF_SMOOTH = 12, 1000, 300, 2000
# A step's rounds: this share of all before it, within these limits.
_GROWTH, _LEAST_ROUNDS, _MOST_ROUNDS = 1 / 3, 50, 2000
# Steps in which the gap may fail to narrow.
_PATIENCE = 20
# An objective this many times the best has run away. A hinge's leaps and recovers; Newton's method does not.
_RUNAWAY, _RUNAWAY_WITH_CORNERS = 10, 1e12
# Rounds in float32 can diverge if the features are more nearly dependent than this.
_FLOAT32_CONDITION = 1e6
# The scores' first rho, in units of the loss's curvature, and the weights' as a share of that.
_FIRST_RHO, _WEIGHTS_SHARE = 0.06, 0.1
# After the first rounds, a row is set aside once it is clear of each margin by this share of it.
_CLEARANCE, _ROUNDS_ON_ALL_ROWS = 0.3, 100
# Aiming at a slightly weaker L1 penalty leaves the duals feasible for the real one. It may cost this share of
# the tolerance, and be this much weaker.
_EASING_SHARE, _MOST_EASING = 0.3, 0.2


def cost(objective: Objective) -> float:
    """Of a whole solve, in the cost model's operations; infinite where this method does not apply."""
    rows, loss, penalty, (n, d) = objective.rows, objective.loss, objective.penalty, objective.rows.shape
    fits = isinstance(rows, ArrayRows) and 24 * d * (n + d) + 64 * n * rows.n_classes <= _MOST_BYTES
    suited = loss.box or (isinstance(loss, Softmax | Sigmoid) and penalty.absolute)
    if not (fits and suited and penalty.reg) or rows.mapped:
        return math.inf
    rounds = _ROUNDS_IF_SMOOTH if not loss.box else _ROUNDS_UNDER_L1 if penalty.absolute else _USUAL_ROUNDS
    return rounds * _round_cost(objective) + _USUAL_STEPS * 4 * d * d * (n + 3 * d)


def _round_cost(objective: Objective) -> float:
    return pass_cost(objective.rows) + 4 * objective.rows.n_classes * objective.rows.shape[1] ** 2


@dataclass(frozen=True)
class _GivenDuals(Smoothing):
    """The dual variables are each block's state."""

    width: float | None
    has_multipliers = True

    def evaluate(self, loss: Loss, scores: Array, block: Block) -> tuple[Terms, Array]:
        duals = cast(block.state, scores.dtype)
        lower = column_dot(duals, loss.targets.margins_(scores + 0, block.labels)) - loss.conjugate(duals)
        exact = loss.evaluate(scores, block.labels)[0]
        return Terms(exact, exact, exact - lower), duals


def _rebalanced(rho: float, dual_change: float, primal_change: float) -> float:
    """Half way to the ratio of the distances that the two have moved, which are given squared."""
    ratio = math.sqrt(max(dual_change, 1e-100) / max(primal_change, 1e-100)) / rho
    return rho * min(max(ratio, 0.1), 10.0) ** 0.5


class Splitting:
    """Its anchor is a point, the loss's dual variables and the L1 penalty's slope, in float64 on the host."""

    def __init__(self, start: Iterate, tol: float) -> None:
        objective, rows = start.objective, start.objective.rows
        width = objective.smoothing.width
        assert isinstance(rows, ArrayRows)
        self._objective = replace(objective, cache=None, tf32=False)
        self._tol, self._box, self._smoothing = tol, objective.loss.box, _GivenDuals(width)
        centred = to_numpy(rows.X) - to_numpy(objective.spectrum.centre)
        self._X = np.column_stack([centred, np.ones(len(centred))])
        self._labels, self._point = rows.labels.T, to_numpy(start.point).astype(float)
        self._duals = np.hstack([to_numpy(part) for part in rows.map(start.scorer.duals)], dtype=float)
        absolute, spread = objective.penalty.absolute, np.sqrt(to_numpy(objective.spectrum.variance))
        self._slope = -to_numpy(start.gradient)[:, :-1].astype(float).clip(-absolute, absolute)
        #: The weights' rho for each feature is in proportion to this.
        self._shape = spread * np.median(spread) * bool(absolute)
        curvature = 1 / ((width or 0.0) + self._box.softness) if self._box else min(start.value, 1.0) / 4
        self._rho, self._weights_rho = _FIRST_RHO * curvature, _WEIGHTS_SHARE * _FIRST_RHO * curvature
        self._aside, self._kept = np.zeros((2, rows.shape[0]), bool)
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
        return self.at.value < (_RUNAWAY_WITH_CORNERS if self._box else _RUNAWAY) * self.answer.value

    def _rows_in_play(self, scores: np.ndarray) -> np.ndarray:
        """A row that crosses a margin while it is set aside stays in play for good, so that none cycles."""
        playing = weighted = self._objective.rows.weights > 0
        if self._box and self._rounds >= _ROUNDS_ON_ALL_ROWS:
            targets, margin = self._objective.loss.targets, self._box.margin
            worst = targets.margins_(scores + 0, self._labels, (1 + _CLEARANCE) * margin).max(axis=0)
            self._kept |= self._aside & (worst > _CLEARANCE * margin)
            playing = ((worst > 0) | self._duals.any(axis=0) | self._kept) & weighted
        self._aside = ~(playing if playing.any() else weighted)
        return np.flatnonzero(~self._aside)

    def _weight_side(self, rho: np.ndarray, dtype: DTypeLike) -> WeightSide | None:
        penalty, weights = self._objective.penalty, self._point[:, :-1]
        if not penalty.absolute:
            return None
        easing = _EASING_SHARE * self._tol * self.answer.value / (penalty.value(weights) + 1e-300)
        eased = penalty.absolute * (1 if penalty.quadratic else 1 - min(easing, _MOST_EASING))
        return WeightSide(eased, weights, self._slope, rho, dtype)

    def _invert(self, scaled: np.ndarray, ridge: np.ndarray) -> tuple[list[np.ndarray], DTypeLike]:
        """Factors of the matrix that makes scores and weights agree, and the precision that rounds need."""
        held = 0.0 if self._objective.fit_intercept else 1e100  # Without a bias, nothing may move it.
        gram, ridge = scaled.T @ scaled, np.append(ridge, held)
        inverse = np.linalg.inv(gram + np.diag(ridge + 1e-14 * gram.diagonal()))
        if (inverse.diagonal() * gram.diagonal()).max() < _FLOAT32_CONDITION:
            return [inverse], np.float32
        # The Gram matrix squares the condition number, and loses directions that a weak penalty lets count.
        damping = np.diag(np.sqrt(ridge + 1e-22 * gram.diagonal()))
        root = np.linalg.inv(np.linalg.qr(np.vstack([scaled, damping]), "r"))
        return [root, root.T], np.float64

    def _run(self, rounds: int) -> np.ndarray:
        """Move the anchor, and rebalance the rhos. Gives the point with exact zeros."""
        objective, rho, weights_rho = self._objective, self._rho, self._weights_rho * self._shape
        loss, ridge = objective.loss, 2 * objective.penalty.quadratic
        scores = forward(self._X, transposed(self._point))
        rows = self._rows_in_play(scores)
        X, shares = self._X[rows], objective.rows.weights[rows]
        labels, scores, duals = (values[..., rows] for values in (self._labels, scores, self._duals))
        pull = -loss.targets.gradient_(duals * shares, labels) @ X
        pull[:, :-1] -= self._slope + ridge * self._point[:, :-1]
        scaled = X * np.sqrt(shares)[:, None]
        inverse, dtype = self._invert(scaled, (weights_rho + ridge) / rho)
        kind = CorneredScores if self._box else SmoothScores
        parts = [
            kind(loss, Block(X[p], p.start, labels[..., p], shares[p], duals[:, p]), scores[:, p], rho, dtype)
            for p in slices(len(rows), block_height(X, len(duals)))
        ]
        side = self._weight_side(weights_rho, dtype)
        change = run_rounds(rounds, parts, side, weights_rho / rho, pull / rho, inverse, dtype).astype(float)

        moves = rho * np.hstack([part.moves for part in parts], dtype=float)
        self._duals = self._duals.copy()  # The last iterate keeps its own.
        moved = np.where(duals + moves > 1e-6 * duals, duals + moves, 0)
        self._duals[:, rows] = moved.clip(max=self._box.cap if self._box else 1)
        moves = loss.targets.gradient_(moves, labels)
        self._rho = _rebalanced(rho, column_dot(moves, moves) @ shares, np.sum((scaled @ change.T) ** 2))
        anchor, self._point = self._point, self._point + change
        if side is None:
            return self._point
        self._slope += side.moves * weights_rho
        self._rebalance_weights(side.moves.astype(float), change[:, :-1])
        return np.column_stack([side.thresholded(anchor[:, :-1]), self._point[:, -1]])

    def _rebalance_weights(self, moves: np.ndarray, change: np.ndarray) -> None:
        """A rho below the ratio of the slope's size to the weights' leaves the slope no way to move."""
        moved, changed, slope, weights = (
            column_dot(values, values) @ self._shape
            for values in (self._weights_rho * moves, change, self._slope / self._shape, self._point[:, :-1])
        )
        least = math.sqrt(slope / weights) if weights else 0.0
        self._weights_rho = max(_rebalanced(self._weights_rho, moved, changed), least)

    def _stretched(self, point: np.ndarray) -> np.ndarray:
        """Where classes separate, a slightly longer point clears the margins that this one just misses."""
        if not (box := self._box):
            return point
        objective, scores = self._objective, forward(self._X, transposed(point))
        shortfalls = objective.loss.targets.margins_(scores, self._labels, box.margin)
        classes, rows = np.nonzero(shortfalls > 0)
        margins, shares = shortfalls[None, classes, rows] - box.margin, objective.rows.weights[rows]

        def value(scale: float) -> float:
            loss = box.value((box.margin + scale * margins).clip(0)) @ shares
            return float(loss + objective.penalty.value(scale * point[:, :-1]))

        return point * min([1.0, *(1 + np.geomspace(self._tol / 10, 1, 30))], key=value)

    def _measure(self, point: np.ndarray) -> None:
        """The gap is the certificate's, but for its repair of the dual variables."""
        objective, duals = self._objective, like(self._duals, self._objective.spectrum.centre)
        resumed = objective.resumed(self._smoothing, partial(columns_of, duals))
        self.at = at = resumed.evaluate(like(point, duals))
        self.answer = min(self.answer, at, key=lambda iterate: iterate.value)
        scale = objective.penalty.feasible_scale(gradient := at.gradient[:, :-1])
        conjugate = objective.loss.conjugate(scale * self._duals) @ objective.rows.weights
        self._gaps.append(abs(1 + (conjugate + objective.penalty.conjugate(gradient)) / self.answer.value))
