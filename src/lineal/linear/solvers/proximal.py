"""The step under a penalty with an absolute part: minimise the quadratic model plus the exact penalty.

This is ADMM between the two. It makes no pass over the data, and its result has exact zeros.
"""

from collections.abc import Callable

from lineal.linear.objective import Evaluation
from lineal.linear.penalties import Penalty
from lineal.linear.rows.arrays import Array, dot, namespace, total


def predicted_change(penalty: Penalty, at: Evaluation, step: Array) -> float:
    """The loss's slope along the step plus the penalty's change: negative for a step that descends."""
    xp, weights, moved = namespace(step), at.point[:, :-1], step[:, :-1]
    change = dot(at.gradient, step)
    if penalty.quadratic:
        change += penalty.quadratic * total(moved * (2 * weights + moved))
    # Written so, the change in |w| keeps its accuracy when the step is tiny.
    same_side = weights * (weights + moved) > 0
    growth = xp.where(same_side, xp.sign(weights) * moved, abs(weights + moved) - abs(weights))
    return change + penalty.absolute * total(growth)


def proximal_step(
    penalty: Penalty,
    at: Evaluation,
    solve: Callable[[Array], Array],
    coupling: Array,
    force: Array,
    rounds: int,
) -> tuple[Array, Array, int]:
    """The step, the penalty's subgradient at its end, and the rounds taken.

    `solve` applies the inverse of the model plus `coupling`; `force` is a guess at that subgradient.
    """
    xp, weights, reach = namespace(at.point), at.point[:, :-1], 1 / coupling
    step, pull = xp.zeros_like(weights), -at.gradient
    relax = 1.7
    accuracy = 0.02**2
    # Near the optimum, a poor guess at the force needs many more rounds before any step descends.
    for taken in range(1, 50 * rounds + 1):
        pull[:, :-1] = coupling * step - (force + at.gradient[:, :-1])
        free = solve(pull)
        target = relax * free[:, :-1] + (1 - relax) * step
        kept = penalty.shrink(weights + (target + force * reach), reach)
        apart, step = free[:, :-1] - step, kept - weights
        force = force + coupling * (target - step)
        if taken % 2 == 0 and (
            taken >= rounds or dot(apart * coupling, apart) <= accuracy * dot(step * coupling, step)
        ):
            free[:, :-1] = step
            if predicted_change(penalty, at, free) < 0:
                break
    free[:, :-1] = step
    return free, force, taken
