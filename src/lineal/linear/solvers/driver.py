"""The default solver's loop: step until the stopping rule is met."""

import math

from lineal import progress
from lineal.linear.arrays import Array, cast, namespace
from lineal.linear.objective import Objective
from lineal.linear.solvers import discriminant, interior_point
from lineal.linear.solvers.augmented_lagrangian import MethodOfMultipliers
from lineal.linear.solvers.descent import Descent
from lineal.linear.solvers.stopping import Goal, History, Method, Solution, StoppingRule

# Below this gap, float32's seven digits no longer suffice.
_FLOAT32_TOL = 1e-5
# Descent gives way to the interior-point method, where that applies, after spending this share of what it
# would cost, or after this many steps. Trying it first then wastes a bounded share of the time.
_HAND_OVER_SHARE = 0.5
_HAND_OVER_STEPS = 2000


def solve(objective: Objective, start: Array, goal: Goal, history: History | None = None) -> Solution:
    """With a `history`, this goes on from an earlier solve, whose iterations count."""
    rule = StoppingRule(goal, history := history or History())
    if goal.tol < _FLOAT32_TOL or not 1e-12 < objective.spectrum.total_variance < 1e12:
        start = cast(start, namespace(start).float64)
    if discriminant.applies(objective, start):
        history.record(objective.value_at_zero())
        start = discriminant.first_step(objective, start)
    descent = (MethodOfMultipliers if objective.loss.box else Descent)(objective, start, goal)
    method: Method = descent
    fallback_cost = interior_point.cost(objective) if goal.interior_point else math.inf
    with progress.task("Fitting") as advance:
        while not rule.is_met(method):
            overdue = descent.spent >= _HAND_OVER_SHARE * fallback_cost or descent.steps >= _HAND_OVER_STEPS
            can_hand_over = fallback_cost < math.inf
            if (can_hand_over and overdue) or not method.step():
                if can_hand_over:
                    method, fallback_cost = interior_point.InteriorPoint(descent.at, goal.tol), math.inf
                elif method is not descent:
                    method = descent
                else:
                    break
            advance(1)
    return rule.solution(method)
