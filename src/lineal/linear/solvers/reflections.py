"""The rounds of Peaceman-Rachford splitting, with Halpern's anchor (Chen, Sun, Yuan, Zhang and Zhao 2024).

The scores and the weights are separate unknowns (Parikh and Boyd 2014). A *round* reflects them in the
proximal operators of the loss and of the penalty, and then in the subspace where the two agree. Every unknown
here is a change from the anchor, so float32's rounding shrinks as the anchor nears the optimum.
"""

from functools import partial

import numpy as np

from lineal._support.parallel import map_blocks
from lineal.linear.arrays import backward, forward, transposed
from lineal.linear.losses import Loss

# Newton's method can cycle on a function with corners. After so many steps, every other one bisects.
_NEWTON_STEPS, _MOST_STEPS = 4, 80


class ScoreSide:
    """Some rows, with a column for the bias. `moves` is the change in their duals, divided by `rho`."""

    def __init__(
        self,
        loss: Loss,
        X: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        shortfalls: np.ndarray,
        duals: np.ndarray,
        rho: float,
    ) -> None:
        box = loss.box
        assert box is not None
        self._X, self._weights = X.astype(np.float32), weights.astype(np.float32)
        self._labels, self._targets = labels, loss.targets
        self._reflected = forward(self._X, np.zeros((X.shape[1], len(duals)), np.float32))
        # All are laid out in memory as the product is.
        self._offset, self._least, self._most, self.moves = (np.zeros_like(self._reflected) for _ in range(4))
        self._offset[...] = shortfalls - box.softness * duals
        self._least[...] = -duals / rho
        self._most[...] = self._targets.mask_(np.minimum((box.cap - duals) / rho, 1e30), labels)
        self._gain, self._rise = 1 / (1 + box.softness * rho), np.zeros_like(self._weights)

    def reflect(self, columns: np.ndarray, share: float) -> np.ndarray:
        """Reflect the scores of `columns`, less a `share` of the last reflection. Gives the result's pull."""
        state = forward(self._X, columns)
        self._reflected *= share
        state -= self._reflected
        margins = self._targets.margins_(state.copy("K"), self._labels)
        margins += self._offset
        self.moves = self._prox(margins)
        state -= self._targets.gradient_(2 * self.moves, self._labels)
        self._reflected = state
        return backward(state * self._weights, self._X)

    def _clipped(self, margins: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        if self._gain != 1:
            margins *= self._gain
        return np.minimum(np.maximum(margins, least, out=margins), most, out=margins)

    def _prox(self, margins: np.ndarray) -> np.ndarray:
        """A row's own score rises by the sum of its moves, which lowers its margins. Solve for that rise."""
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

    def __init__(self, absolute: float, weights: np.ndarray, slope: np.ndarray, rho: np.ndarray) -> None:
        self._weights, self._least, self._most = (
            values.astype(np.float32)
            for values in (weights, (-absolute - slope) / rho, (absolute - slope) / rho)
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
    parts: list[ScoreSide],
    weights: WeightSide | None,
    stiffness: np.ndarray,
    pull: np.ndarray,
    inverse: np.ndarray,
) -> np.ndarray:
    """The change in the point. Each projection is `inverse` times the anchor's `pull` and both sides'.

    `stiffness` is the weights' rho as a multiple of the scores'.
    """
    change, pull, stiffness = (values.astype(np.float32) for values in (0 * pull, pull, stiffness))
    for count in range(rounds):
        share = count / (count + 1)  # The rest goes to the anchor, where every change is zero.
        doubled = 2 * share * change
        reflect = partial(ScoreSide.reflect, columns=transposed(doubled), share=share)
        pulls = sum(map_blocks(reflect, parts, pull), pull)
        if weights:
            pulls[:, :-1] += stiffness * weights.reflect(doubled[:, :-1], share)
        change = (pulls @ inverse).astype(np.float32)
    return change
