"""The rounds of Peaceman-Rachford splitting, with Halpern's anchor (Chen, Sun, Yuan, Zhang and Zhao 2024).

The scores and the weights are separate unknowns (Parikh and Boyd 2014). A *round* reflects them in the
proximal operators of the loss and of the penalty, and then in the subspace where the two agree. Every unknown
here is a change from the anchor, so float32's rounding shrinks as the anchor nears the optimum.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
from numpy.typing import DTypeLike

from lineal._support.parallel import map_blocks
from lineal.linear.arrays import backward, column_dot, forward, transposed
from lineal.linear.losses import Loss
from lineal.linear.rows.blocks import Block

# Newton's method can cycle on a function with corners. After so many steps, every other one bisects.
_NEWTON_STEPS, _MOST_STEPS = 4, 80


class ScoreSide(ABC):
    """Some rows, with a column of ones. `moves` is the change in their duals, divided by `rho`."""

    def __init__(self, loss: Loss, block: Block, scores: np.ndarray, rho: float, dtype: DTypeLike) -> None:
        """The block's state is its dual variables at the anchor, where it has these scores."""
        self._X, self._weights = block.X.astype(dtype), block.weights.astype(dtype)
        self._labels, self._targets = block.labels, loss.targets
        self._reflected = self.moves = forward(self._X, np.zeros((block.X.shape[1], len(scores)), dtype))
        self._prepare(loss, scores, block.state, rho)

    def _stored(self, values: np.ndarray) -> np.ndarray:
        """In the working precision, and laid out in memory as the scores are."""
        return np.add(values, 0, out=np.empty_like(self._reflected))

    @abstractmethod
    def _prepare(self, loss: Loss, scores: np.ndarray, duals: np.ndarray, rho: float) -> None: ...

    @abstractmethod
    def _prox(self, state: np.ndarray) -> np.ndarray:
        """The moves that the loss's proximal operator makes."""

    def reflect(self, columns: np.ndarray, share: float) -> np.ndarray:
        """Reflect the scores of `columns`, less a `share` of the last reflection. Gives the result's pull."""
        state = forward(self._X, columns)
        state -= share * self._reflected
        self.moves = self._prox(state)
        state -= self._targets.gradient_(2 * self.moves, self._labels)
        self._reflected = state
        return backward(state * self._weights, self._X)


class SmoothScores(ScoreSide):
    """The loss is taken to be its quadratic model at the anchor, so the rounds make one Newton step."""

    def _prepare(self, loss: Loss, scores: np.ndarray, duals: np.ndarray, rho: float) -> None:
        own = loss.evaluate(scores + 0, self._labels)[1]
        self._offset = self._stored(self._targets.gradient_((own - duals) / rho, self._labels))
        # A row's Hessian over rho is `diag(u sum(v) + v sum(u)) - u v' - v u'`. Woodbury inverts one plus it.
        u, v = (part / rho**0.5 for part in loss.couplings(own, self._labels))
        gain = 1 / (1 + u * v.sum(axis=0) + v * u.sum(axis=0))[: len(scores)]
        u, v = u[: len(scores)], v[: len(scores)]
        uu, vv, rest = column_dot(u * gain, u), column_dot(v * gain, v), 1 - column_dot(u * gain, v)
        self._gain = self._stored(gain)
        gain = gain / (rest * rest - uu * vv)
        self._reads = [self._stored(part) for part in (u, v)]
        self._writes = [self._stored(gain * part) for part in (vv * u + rest * v, rest * u + uu * v)]

    def _prox(self, state: np.ndarray) -> np.ndarray:
        scores = self._gain * (state - self._offset)
        moves = state - scores
        for read, write in zip(self._reads, self._writes, strict=True):
            moves -= column_dot(read, scores) * write
        return self._targets.mask_(self._targets.gradient_(moves, self._labels), self._labels)


class CorneredScores(ScoreSide):
    """The exact proximal operator of a hinge. With less, the rounds diverge."""

    def _prepare(self, loss: Loss, scores: np.ndarray, duals: np.ndarray, rho: float) -> None:
        box = loss.box
        assert box is not None
        shortfalls = self._targets.margins_(scores + 0, self._labels, box.margin)
        self._offset, self._least = (
            self._stored(shortfalls - box.softness * duals),
            self._stored(-duals / rho),
        )
        self._most = self._stored(
            self._targets.mask_(np.minimum((box.cap - duals) / rho, 1e30), self._labels)
        )
        self._gain, self._rise = 1 / (1 + box.softness * rho), np.zeros_like(self._weights)

    def _clipped(self, margins: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        if self._gain != 1:
            margins *= self._gain
        return np.minimum(np.maximum(margins, least, out=margins), most, out=margins)

    def _prox(self, state: np.ndarray) -> np.ndarray:
        """A row's own score rises by the sum of its moves, which lowers its margins. Solve for that rise."""
        margins = self._targets.margins_(state.copy("K"), self._labels)
        margins += self._offset
        least, most, rise = self._least, self._most, self._rise
        if not self._targets.shift_invariant:
            return self._clipped(margins, least, most)
        moves = part = self._clipped(margins - rise, least, most)
        rows, excess = np.arange(len(rise)), part.sum(axis=0) - rise
        low, high = np.minimum(rise, rise + excess), np.maximum(rise, rise + excess)
        precision = 1e-5 * float(abs(rise + excess).mean())
        for count in range(_MOST_STEPS):
            slope = 1 + self._gain * ((part > least) & (part < most)).sum(axis=0, dtype=rise.dtype)
            bisect = count >= _NEWTON_STEPS and count % 2
            rise = (low + high) / 2 if bisect else (rise + excess / slope).clip(low, high)
            part = self._clipped(margins - rise, least, most)
            if count:
                moves[:, rows], self._rise[rows] = part, rise
            else:
                moves, self._rise = part, rise
            excess = part.sum(axis=0) - rise
            if not len(left := np.flatnonzero(abs(excess) > slope * (precision + 1e-6 * abs(rise)))):
                break
            rows, rise, excess, low, high = (values[left] for values in (rows, rise, excess, low, high))
            low, high = np.where(excess > 0, rise, low), np.where(excess < 0, rise, high)
            margins, part, least, most = (values[:, left] for values in (margins, part, least, most))
        return moves


class WeightSide:
    """`moves` is the change in the slope of `absolute |W|`, divided by each feature's `rho`."""

    def __init__(
        self, absolute: float, weights: np.ndarray, slope: np.ndarray, rho: np.ndarray, dtype: DTypeLike
    ) -> None:
        self._weights, self._least, self._most = (
            values.astype(dtype) for values in (weights, (-absolute - slope) / rho, (absolute - slope) / rho)
        )
        self._state = self.moves = self._reflected = np.zeros_like(self._weights)

    def reflect(self, weights: np.ndarray, share: float) -> np.ndarray:
        self._state = weights - share * self._reflected
        self.moves = np.minimum(np.maximum(self._weights + self._state, self._least), self._most)
        self._reflected = self._state - 2 * self.moves
        return self._reflected

    def thresholded(self, anchor: np.ndarray) -> np.ndarray:
        """The weights themselves, with exact zeros."""
        return np.where(self._weights + self._state == self.moves, 0.0, anchor + (self._state - self.moves))


def run_rounds(
    rounds: int,
    parts: Sequence[ScoreSide],
    weights: WeightSide | None,
    stiffness: np.ndarray,
    pull: np.ndarray,
    inverse: Sequence[np.ndarray],
    dtype: DTypeLike,
) -> np.ndarray:
    """The change in the point. A projection is `inverse`'s factors on the anchor's `pull` and both sides'.

    `stiffness` is the weights' rho as a multiple of the scores'.
    """
    change, pull, stiffness = (values.astype(dtype) for values in (0 * pull, pull, stiffness))
    for count in range(rounds):
        share = count / (count + 1)  # The rest goes to the anchor, where every change is zero.
        doubled = 2 * share * change
        reflect = partial(ScoreSide.reflect, columns=transposed(doubled), share=share)
        pulls = sum(map_blocks(reflect, parts, pull), pull)
        if weights:
            pulls[:, :-1] += stiffness * weights.reflect(doubled[:, :-1], share)
        change = reduce(np.matmul, inverse, pulls).astype(dtype)
    return change
