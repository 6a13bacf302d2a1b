"""When and how a margin loss's stand-in is renewed: the outer loop of the method of multipliers."""

from dataclasses import replace

from lineal.linear.certificate import expected_gap
from lineal.linear.losses import MarginLoss, StandIn
from lineal.linear.objective import Evaluation, Objective


def _inverse_slope(objective: Objective) -> float:
    """If the classes separate, the slopes need only balance the penalty, and are about one over this."""
    (n, d), penalty, spread = objective.rows.shape, objective.penalty, objective.geometry.spread
    if penalty.absolute:
        return (spread / d) ** 0.5 / (n * penalty.absolute)
    return spread / (2 * n * penalty.quadratic) if penalty else 0.0


class Softening:
    """A wide stand-in is easy to minimise but moves its anchor slowly; a narrow one is the reverse.

    The width is steered by its *reach*, the change of margin that takes a typical slope to zero, which means
    the same whether the classes overlap (slopes near 1) or separate (slopes near 0).
    """

    def __init__(self, loss: MarginLoss, tol: float) -> None:
        self._softness, self._tol = loss.softness, tol
        self._reach = 0.6
        self.steps = 0

    def first(self, objective: Objective) -> Objective:
        """The objective with a stand-in: the one it has from an earlier solve, or one that bends at W = 0."""
        if isinstance(objective.stand_in, StandIn):
            width = objective.stand_in.width
        else:
            width = max(2.0, _inverse_slope(objective)) - self._softness
        return replace(objective, stand_in=StandIn(width, margin=1 + self._tol / 6))

    def is_due(self, at: Evaluation, remaining: float) -> bool:
        """Whether to renew, when about `remaining` is still to be gained on the present stand-in."""
        if not self.steps or at.slack <= 0.5 * self._tol * at.value:
            return False
        return remaining < 0.2 * at.drift or self.steps >= 40

    def is_moving(self, at: Evaluation) -> bool:
        """Whether the next renewal will move the anchor, even if the point stays."""
        return at.drift > 1e-24 * at.value and at.slack > self._tol * at.value / 2

    def renew(self, objective: Objective, at: Evaluation) -> Objective:
        assert isinstance(objective.stand_in, StandIn)
        # A step that gains little may only be badly preconditioned, so the gradient must agree.
        settled = not objective.penalty.quadratic or expected_gap(objective, at) < 30 * at.drift
        hard = self.steps >= 10
        if hard:
            self._reach = min(1.2 * self._reach, 1.0)
        elif self.steps <= 1 and settled:
            self._reach = max(0.8 * self._reach, 0.05)
        self.steps = 0
        now = objective.stand_in.width + self._softness
        wanted = self._reach / at.typical_slope if at.typical_slope else now
        width = max(min(max(wanted, now if hard else 0.7 * now), 4 * now) - self._softness, 0.0)
        return objective.anchored(at.point, replace(objective.stand_in, width=width))
