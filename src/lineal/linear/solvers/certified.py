"""The default solver: descend until a duality gap proves the result."""

import math

from lineal import progress
from lineal.linear.arrays import Array, cast, namespace, total
from lineal.linear.certificate import expected_gap, lower_bound, relative_gap
from lineal.linear.geometry import K_
from lineal.linear.losses import MarginLoss
from lineal.linear.objective import Evaluation, Objective
from lineal.linear.solvers.descent import Descent
from lineal.linear.solvers.softening import Softening
from lineal.linear.solvers.solution import History, Solution

# Iterations without any progress after which float32 is blamed.
_PATIENCE = 30


class _Stopping:
    """Says how far a point is from done. A real bound costs two passes, so a free estimate goes first."""

    def __init__(self, tol: float, certify: bool) -> None:
        self._tol, self._certify, self._caution = tol, certify, 1.0
        self.bound = 0.0
        self.estimate = math.inf

    def distance(self, objective: Objective, at: Evaluation) -> float:
        if not objective.penalty:
            self.estimate = _relative_gradient(objective, at) + at.slack / max(at.value, self._tol)
            return self.estimate
        self.estimate = (expected_gap(objective, at) + at.slack) / at.value
        if not self._certify:
            return self.estimate
        if self.estimate * self._caution <= self._tol:
            self.tighten(objective, at)
            excess = relative_gap(at.value, self.bound) / max(self.estimate, 1e-300)
            self._caution = 1.1 * min(max(excess, self._caution), 4 * self._caution)
        return relative_gap(at.value, self.bound)

    def tighten(self, objective: Objective, at: Evaluation) -> None:
        if objective.penalty and self._certify:
            self.bound = max(self.bound, lower_bound(objective, at.point))


def _relative_gradient(objective: Objective, at: Evaluation) -> float:
    """The largest entry of the gradient, with each feature in units of its spread."""
    xp, geometry = namespace(at.point), objective.geometry
    scale = xp.sqrt(geometry.variance + (geometry.mean - geometry.centre) ** 2)
    return max(float(xp.max(abs(cast(at.gradient[:, :-1], xp.float64)) / scale)), total(abs(at.gradient[:, -1])))


def solve(objective: Objective, start: Array, tol: float, max_iter: int, certify: bool = True) -> Solution:
    """Minimise to a relative gap of `tol`. Without `certify`, the gap is only estimated and not reported."""
    xp, history, stopping = namespace(start), History(), _Stopping(tol, certify)
    softening = Softening(objective.loss, tol) if isinstance(objective.loss, MarginLoss) else None
    fine = tol < 1e-5 or not 1e-12 < objective.geometry.spread < 1e12
    start = cast(start, xp.float64 if fine else start.dtype)
    descent = Descent(softening.first(objective) if softening else objective, start)
    shortfall, iteration, idle, best = None, 0, 0, (math.inf, math.inf)
    with progress.task("Fitting") as advance:
        while True:
            at = descent.at
            distance = stopping.distance(descent.objective, at)
            history.record(at.value, relative_gap(at.value, stopping.bound) if stopping.bound else math.nan)
            if K_("V", 0): print(iteration, f"{at.value:.7g} est {stopping.estimate:.1e} slack {at.slack / at.value:.1e} drift {at.drift / at.value:.1e} rem {descent.remaining / at.value:.1e} dist {distance:.1e} {descent.objective.stand_in}", descent.rounds, at.point.dtype)
            if distance <= tol:
                break
            if iteration >= max_iter:
                shortfall = f"it reached max_iter={max_iter}"
                break
            idle = 0 if at.value < best[0] * (1 - 1e-6) or stopping.estimate < best[1] else idle + 1
            best = (min(best[0], at.value), min(best[1], stopping.estimate))
            moved = _step(descent, softening)
            if at.point.dtype != xp.float64 and (not moved or idle > _PATIENCE):
                descent.refine()
            elif not moved:
                shortfall = "rounding errors hide any further progress"
                break
            iteration += 1
            advance(1)
    if shortfall:
        stopping.tighten(descent.objective, descent.at)
    at = descent.at
    gap = relative_gap(at.value, stopping.bound) if objective.penalty and certify else math.nan
    history.columns["gap"][-1] = gap
    history.note = f"builds {descent.builds} rounds {descent.rounds} {descent._model and descent._model[1]} {at.point.dtype} passes {descent._spent / descent._budget.one_pass:.0f}"
    return Solution(at.point, at.value, gap, iteration, history, descent.objective, None if gap <= tol else shortfall)


def _step(descent: Descent, softening: Softening | None) -> bool:
    """One step down, renewing the stand-in first if it is due or has nothing left to give."""
    if softening is None:
        return descent.step()
    due = softening.is_due(descent.at, descent.remaining)
    moved = not due and descent.step()
    if not moved:
        descent.switch_to(softening.renew(descent.objective, descent.at))
        moved = descent.step()
    softening.steps += 1
    return moved
