"""The default solver: descend until a duality gap proves the result."""

import math
from collections.abc import Iterator

from lineal import progress
from lineal.linear.certificate import expected_gap, lower_bound, relative_gap
from lineal.linear.losses import MarginLoss
from lineal.linear.objective import Evaluation, Objective
from lineal.linear.rows.arrays import Array, cast, namespace, total
from lineal.linear.solvers import barrier
from lineal.linear.solvers.descent import Descent
from lineal.linear.solvers.softening import Softening
from lineal.linear.solvers.solution import Goal, History, Solution

# Iterations without any progress after which float32 is blamed.
_PATIENCE = 30
_STEPS_BEFORE_NEWTON = 2000


class _Referee:
    """Holds the latest point and says how far it is from done.

    A real bound costs two passes, so a free estimate says when one is worth computing.
    """

    def __init__(self, tol: float, certify: bool) -> None:
        self._tol, self._certify, self._caution = tol, certify, 1.0
        self.bound = 0.0
        self.witness: tuple[Objective, Array] | None = None
        self.estimate = self.distance = math.inf

    def observe(self, descent: Descent, last: bool = False) -> None:
        """Where the descent stands. A point that may be the answer is measured at full precision."""
        self.estimate = _estimate(descent.objective, descent.at, self._tol)
        if descent.rough and self._certify and (last or self.estimate <= self._tol):
            descent.refine()
            self.estimate = _estimate(descent.objective, descent.at, self._tol)
        objective, at = descent.objective, descent.at
        self.point, self.value = at.point, at.value
        if not (objective.penalty and self._certify):
            self.distance = self.estimate
        elif self.estimate * self._caution <= self._tol:
            self.prove(objective, at.point)
            self._caution = 1.1 * min(
                max(self.distance / max(self.estimate, 1e-300), self._caution), 4 * self._caution
            )
        else:
            self.distance, self._caution = relative_gap(self.value, self.bound), max(0.9 * self._caution, 1.0)

    def prove(self, objective: Objective, point: Array) -> None:
        if (bound := lower_bound(objective, point)) > self.bound:
            self.bound, self.witness = bound, (objective, point)
        self.distance = relative_gap(self.value, self.bound)

    def offer(self, objective: Objective, point: Array) -> None:
        """Take a point that was found another way, if it is no worse."""
        if (value := objective.value(point)) <= self.value:
            self.point, self.value = point, value


def _estimate(objective: Objective, at: Evaluation, tol: float) -> float:
    if objective.penalty:
        return (expected_gap(objective, at) + at.slack) / at.value
    return _relative_gradient(objective, at) + at.slack / max(at.value, tol)


def _relative_gradient(objective: Objective, at: Evaluation) -> float:
    """The largest entry of the gradient, with each feature in units of its spread."""
    xp, geometry = namespace(at.point), objective.geometry
    scale = xp.sqrt(geometry.variance + (geometry.mean - geometry.centre) ** 2)
    return max(
        float(xp.max(abs(cast(at.gradient[:, :-1], xp.float64)) / scale)), total(abs(at.gradient[:, -1]))
    )


def _step(descent: Descent, softening: Softening | None) -> bool:
    """One step down, renewing the stand-in first if it is due or has nothing left to give."""
    if softening is None:
        return descent.step()
    moved = not softening.is_due(descent.at, descent.remaining) and descent.step()
    if not moved:
        descent.switch_to(softening.renew(descent.objective, descent.at))
        moved = descent.step() or softening.is_moving(descent.at)
    softening.steps += 1
    return moved


def _descend(descent: Descent, softening: Softening | None, referee: _Referee) -> Iterator[None]:
    """Take steps until not even float64 shows a way down."""
    float64, idle, best = namespace(descent.at.point).float64, 0, (math.inf, math.inf)
    while True:
        referee.observe(descent)
        yield
        idle = 0 if referee.value < best[0] * (1 - 1e-6) or referee.estimate < best[1] else idle + 1
        best = (min(best[0], referee.value), min(best[1], referee.estimate))
        moved = _step(descent, softening)
        if descent.at.point.dtype != float64 and (
            not moved or idle > _PATIENCE // (6 if descent.rough else 1)
        ):
            descent.refine()
        elif not moved:
            return


def _iterate(descent: Descent, softening: Softening | None, referee: _Referee, goal: Goal) -> Iterator[None]:
    """Descend; once that has cost half of what Newton's method would, or taken too long, switch to it."""
    objective, cost = descent.objective, barrier.cost(descent.objective) if goal.newton else math.inf
    steps = _descend(descent, softening, referee)
    for count, _ in enumerate(steps):
        yield
        if cost < math.inf and (descent.spent >= cost / 2 or count >= _STEPS_BEFORE_NEWTON):
            break
    if cost < math.inf:
        start = cast(referee.point, namespace(referee.point).float64)
        for step in barrier.follow(objective, start, goal.tol):
            if step.answer is not None:
                referee.offer(objective, step.answer)
            if step.provable:
                referee.prove(step.rounded, step.point)
            yield
        yield from _descend(descent, softening, referee)


def solve(objective: Objective, start: Array, goal: Goal, history: History | None = None) -> Solution:
    """With a `history`, this goes on from an earlier solve, whose iterations count."""
    tol, certify = goal.tol, goal.certify
    history, referee = history or History(), _Referee(tol, certify)
    first = history.resume()
    softening = Softening(objective.loss, tol) if isinstance(objective.loss, MarginLoss) else None
    if tol < 1e-5 or not 1e-12 < objective.geometry.spread < 1e12:
        start = cast(start, namespace(start).float64)
    descent = Descent(softening.first(objective) if softening else objective, start)
    shortfall: str | None = "rounding errors hide any further progress"
    with progress.task("Fitting") as advance:
        for iteration, _ in enumerate(_iterate(descent, softening, referee, goal), first):
            history.record(referee.value, referee.distance if referee.bound else math.nan)
            # An estimate can pass at the very start, where all scores may still be tied.
            if (referee.distance <= tol and (certify or iteration > first)) or iteration >= goal.max_iter:
                shortfall = f"it reached max_iter={goal.max_iter}"
                break
            if goal.settle and history.has_settled(tol):
                break
            advance(1)
    if descent.rough:
        referee.observe(descent, last=True)
        history.columns["objective"][-1] = referee.value
    certified = certify and bool(objective.penalty)
    if certified and referee.distance > tol:
        referee.prove(descent.objective, descent.at.point)
    gap = history.columns["gap"][-1] = referee.distance if certified else math.nan
    return Solution(
        referee.point,
        referee.value,
        gap,
        iteration,
        history,
        descent.objective,
        shortfall if referee.distance > tol else None,
        referee.witness or (descent.objective, descent.at.point),
    )
