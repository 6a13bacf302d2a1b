"""When and how a margin loss's stand-in is renewed: the outer loop of the method of multipliers."""

from dataclasses import replace

from lineal.linear.certificate import expected_gap
from lineal.linear.geometry import K_
from lineal.linear.losses import MarginLoss, StandIn
from lineal.linear.objective import Evaluation, Objective


class Softening:
    """A wide stand-in is easy to minimise but moves its anchor slowly; a narrow one is the reverse.

    The width is steered by its *reach*, the change of margin that takes a typical slope to zero, which means
    the same whether the classes overlap (slopes near 1) or separate (slopes near 0).
    """

    def __init__(self, loss: MarginLoss, tol: float) -> None:
        self._softness, self._tol = loss.softness, tol
        self._reach = K_("W1", 0.6)
        self.steps = 0

    def first(self, objective: Objective) -> Objective:
        """The objective with a stand-in: the one it has from an earlier solve, or one that bends at W = 0."""
        if isinstance(objective.stand_in, StandIn):
            width = objective.stand_in.width
        else:
            ridge = 2 * objective.penalty.quadratic * objective.rows.shape[0]
            width = max(2.0, objective.geometry.spread / ridge if ridge and not objective.penalty.absolute else 0.0) - self._softness
        return replace(objective, stand_in=StandIn(width, margin=1 + self._tol / 6))

    def is_due(self, at: Evaluation, remaining: float) -> bool:
        """Whether to renew, when about `remaining` is still to be gained on the present stand-in."""
        if not self.steps or at.slack <= K_("SL", 0.5) * self._tol * at.value:
            return False
        return remaining < K_("KA", .2) * at.drift or self.steps >= K_("IN", 40)

    def is_moving(self, at: Evaluation) -> bool:
        """Whether the next renewal will move the anchor, even if the point stays."""
        return at.drift > 1e-24 * at.value and at.slack > self._tol * at.value / 2

    def renew(self, objective: Objective, at: Evaluation) -> Objective:
        assert isinstance(objective.stand_in, StandIn)
        hard = self.steps >= K_("HS", 10)
        easy = self.steps <= K_("EASY", 1) and (not objective.penalty.quadratic or expected_gap(objective, at) < K_("EG", 30) * at.drift)
        if easy or hard:
            self._reach = min(max(self._reach * (1.2 if hard else 0.8), K_("RLO", 0.05)), K_("RHI", 1.0))
        self.steps = 0
        now = objective.stand_in.width + self._softness
        wanted = self._reach / at.typical_slope if at.typical_slope else now
        width = max(min(max(wanted, (K_("HW", 1) if hard else 0.7) * now), 4 * now) - self._softness, 0.0)
        return objective.anchored(at.point, replace(objective.stand_in, width=width))
