"""The method of multipliers (Hestenes 1969; Rockafellar 1976), for losses with corners.

The loss's maximum over its dual variables `a` gains the term `-width/2 |a - multipliers|^2`, which makes it
smooth. Once the multipliers are the optimal dual variables, it has the loss's own minimiser, at any width.
"""

from dataclasses import dataclass, field, replace

from lineal.linear.arrays import Array, cast, clip_, column_dot, namespace
from lineal.linear.losses import Box, Loss
from lineal.linear.objective import Objective, Smoothing, Terms
from lineal.linear.rows.blocks import Block
from lineal.linear.solvers.descent import Descent
from lineal.linear.solvers.stopping import Goal

# A wide smoothing is easy to minimise but moves the multipliers slowly. The width is steered by its *reach*:
# the change of margin that takes a typical dual variable to zero, whether classes overlap or separate.
# These values were tuned on Fashion-MNIST, CIFAR-10 and CIFAR-100 embeddings.
_FIRST_REACH, _LEAST_REACH, _MOST_REACH = 0.6, 0.05, 1.0
# An inner problem of so many steps was hard, and the reach grows; at the second count it is left unfinished.
_HARD_STEPS, _MOST_STEPS = 10, 40
# The multipliers are updated once what is left to gain is this share of the drift (Rockafellar's criterion).
_INNER_ACCURACY = 0.2


@dataclass(frozen=True)
class AugmentedLagrangian(Smoothing):
    """The multipliers are each block's state, or zero."""

    box: Box
    width: float = field()
    #: Aiming a little past the margin leaves the rows that rest on it clear of the real one.
    extra_margin: float
    has_multipliers = True

    def evaluate(self, loss: Loss, scores: Array, block: Block) -> tuple[Terms, Array]:
        box, width = self.box, self.width
        shortfalls = loss.targets.margins_(scores, block.labels, box.margin)
        duals = shortfalls + self.extra_margin
        duals *= 1 / (width + box.softness)
        multipliers = None if block.state is None else cast(block.state, duals.dtype)
        if multipliers is not None:
            duals += multipliers * (width / (width + box.softness)) if box.softness else multipliers
        duals = loss.targets.mask_(clip_(duals, 0.0, box.cap), block.labels)
        moved = duals if multipliers is None else duals - multipliers
        drift = width / 2 * column_dot(moved, moved)
        sums, squares = namespace(duals).sum(duals, axis=0), column_dot(duals, duals)
        lower = column_dot(duals, shortfalls) - box.softness / 2 * squares
        exact = box.value(clip_(shortfalls, 0.0))
        return Terms(
            exact, lower + self.extra_margin * sums - drift, exact - lower, drift, sums, squares
        ), duals

    def curvature(self, loss: Loss, duals: Array, labels: Array) -> Array:
        return loss.targets.curvature_(self.box.second_derivative(duals, self.width), labels)


def _first_width(objective: Objective, box: Box) -> float:
    """One that still bends at W = 0. Where classes separate, the duals are as small as the penalty's pull."""
    (n, d), penalty, variance = objective.rows.shape, objective.penalty, objective.spectrum.total_variance
    if penalty.absolute:
        separable = (variance / d) ** 0.5 / (n * penalty.absolute)
    else:
        separable = variance / (2 * n * penalty.quadratic) if penalty.reg else 0.0
    return max(2.0 * (1 if box.softness else box.margin), separable) - box.softness


class MethodOfMultipliers(Descent):
    """Descends on the augmented Lagrangian, and updates its multipliers and its width as they fall due."""

    def __init__(self, objective: Objective, start: Array, goal: Goal) -> None:
        box, width = objective.loss.box, objective.smoothing.width
        assert box is not None
        width = _first_width(objective, box) if width is None else width
        self._smoothing = AugmentedLagrangian(box, width, box.margin * goal.tol / 6)
        self._reach, self._inner_steps = _FIRST_REACH, 0
        super().__init__(replace(objective, smoothing=self._smoothing), start, goal)

    def _move(self) -> bool:
        moved = not self._update_is_due() and super()._move()
        if not moved:
            self._update()
            # The next update may move the multipliers, even if the point stays.
            moved = super()._move() or (self._has_slack() and self.at.terms.drift > 1e-24 * self.at.value)
        self._inner_steps += 1
        return moved

    def _has_slack(self) -> bool:
        return bool(self.at.terms.slack > self._goal.tol * self.at.value / 2)

    def _update_is_due(self) -> bool:
        solved = self.remaining < _INNER_ACCURACY * self.at.terms.drift or self._inner_steps >= _MOST_STEPS
        return bool(self._inner_steps) and self._has_slack() and solved

    def _update(self) -> None:
        at, box = self.at, self._smoothing.box
        # A step that gains little may only be badly preconditioned, so the gradient must agree.
        settled = not at.objective.penalty.quadratic or at.smooth_gap < 30 * at.terms.drift
        hard = self._inner_steps >= _HARD_STEPS
        if hard:
            self._reach = min(1.2 * self._reach, _MOST_REACH)
        elif self._inner_steps <= 1 and settled:
            self._reach = max(0.8 * self._reach, _LEAST_REACH)
        now, squares = self._smoothing.width + box.softness, at.terms.dual_squares
        wanted = self._reach * box.margin * at.terms.dual_sum / squares if squares else now
        width = max(min(max(wanted, now if hard else 0.7 * now), 4 * now) - box.softness, 0.0)
        self._smoothing, self._inner_steps = replace(self._smoothing, width=width), 0
        self.at = self._evaluate(at.objective.resumed(self._smoothing, at.scorer.duals), at.point)
