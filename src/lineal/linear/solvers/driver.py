"""The default solver's loop: step until the stopping rule is met."""

import math
from collections.abc import Callable
from dataclasses import replace

from lineal import progress
from lineal.linear.arrays import Array, cast, namespace
from lineal.linear.objective import Iterate, Objective, Smoothing
from lineal.linear.precondition.class_blocks import ClassBlocks
from lineal.linear.solvers import discriminant, interior_point, splitting
from lineal.linear.solvers.augmented_lagrangian import MethodOfMultipliers
from lineal.linear.solvers.descent import Descent
from lineal.linear.solvers.stopping import Goal, History, Method, Solution, StoppingRule

# Below this gap, float32's seven digits no longer suffice.
_FLOAT32_TOL = 1e-5
# A method gives way to the next after spending this share of what that would cost, and descent also after so
# many steps. Trying it first then wastes a bounded share of the time.
_HAND_OVER_SHARE = 0.5
_HAND_OVER_STEPS = 2000

#: What a method would cost, and how to start it from an iterate and a tolerance.
Fallback = tuple[float, Callable[[Iterate, float], Method]]


def solve(
    objective: Objective,
    start: Array,
    goal: Goal,
    history: History | None = None,
    blocks: ClassBlocks | None = None,
) -> Solution:
    """With a `history`, this goes on from an earlier solve, whose iterations count.

    `blocks` are another fit's preconditioner.
    """
    rule = StoppingRule(goal, history := history or History())
    if goal.tol < _FLOAT32_TOL or not 1e-12 < objective.spectrum.total_variance < 1e12:
        start = cast(start, namespace(start).float64)
    if discriminant.applies(objective, start):
        history.record(objective.value_at_zero())
        start = discriminant.first_step(objective, start)
    if objective.loss.box:
        descent: Descent = MethodOfMultipliers(objective, start, goal)
    else:
        descent = Descent(replace(objective, smoothing=Smoothing()), start, goal)
    descent.borrow(blocks)
    method: Method = descent
    fallbacks = _fallbacks(objective, goal)
    with progress.task("Fitting") as advance:
        while not rule.is_met(method):
            overdue = fallbacks and (
                method.spent >= _HAND_OVER_SHARE * fallbacks[0][0]
                or (method is descent and descent.steps >= _HAND_OVER_STEPS)
            )
            if overdue or not method.step():
                if fallbacks:
                    method = fallbacks.pop(0)[1](descent.at, goal.tol)
                elif method is not descent:
                    method = descent
                else:
                    break
            advance(1)
    return replace(rule.solution(method), blocks=descent.blocks)


def _fallbacks(objective: Objective, goal: Goal) -> list[Fallback]:
    """The other methods that apply, cheapest first."""
    methods: list[Fallback] = [
        (splitting.cost(objective), splitting.Splitting),
        (interior_point.cost(objective) if goal.interior_point else math.inf, interior_point.InteriorPoint),
    ]
    return sorted((method for method in methods if method[0] < math.inf), key=lambda method: method[0])
