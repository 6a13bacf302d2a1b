"""The proximal Newton step (Lee, Sun and Saunders 2014): minimise the quadratic model plus the exact penalty.

ADMM (Boyd and others 2011) alternates between the two. It reads no rows, and leaves exact zeros.
"""

from collections.abc import Callable

import numpy as np

from lineal.linear.arrays import Array, dot, namespace, total
from lineal.linear.objective import Iterate
from lineal.linear.penalties import Penalty

# Boyd and others recommend 1.5 to 1.8.
_OVER_RELAXATION = 1.7
# The two halves agree well enough for a step once they are within this share of it.
_ACCURACY = 0.02
# A step gets the rounds that two passes would pay for, within these limits; more only if it does not descend.
_LEAST_ROUNDS, _MOST_ROUNDS, _MOST_EXTENSION = 20, 100, 50


class Admm:
    """Keeps the dual variable, which is the penalty's subgradient, from one step to the next."""

    def __init__(self, penalty: Penalty) -> None:
        self._penalty = penalty
        self._dual: Array = None

    def step(
        self, at: Iterate, solve: Callable[[Array], Array], rho: Array, rounds_per_pass: float
    ) -> tuple[Array, float, int]:
        """The step, the change that it promises, and the rounds taken.

        `solve` applies the inverse of the model's Hessian plus `rho`, which has an entry for each feature.
        """
        rounds = int(min(max(2 * rounds_per_pass, _LEAST_ROUNDS), _MOST_ROUNDS))
        with np.errstate(over="ignore", invalid="ignore"):
            step, taken = self._iterate(at, solve, rho, rounds)
            promise = self._promise(at, step)
        if not abs(promise) < 1e6 * at.value:
            # Nearly parallel L-BFGS pairs can make ADMM diverge. The step then fails, which forgets them.
            self._dual, promise = None, 0.0
        return step, promise, taken

    def _iterate(
        self, at: Iterate, solve: Callable[[Array], Array], rho: Array, rounds: int
    ) -> tuple[Array, int]:
        xp, weights, length = namespace(at.point), at.point[:, :-1], 1 / rho
        step, target = xp.zeros_like(weights), -at.gradient
        dual = step if self._dual is None else self._dual
        for taken in range(1, _MOST_EXTENSION * rounds + 1):
            target[:, :-1] = rho * step - (dual + at.gradient[:, :-1])
            free = solve(target)
            relaxed = _OVER_RELAXATION * free[:, :-1] + (1 - _OVER_RELAXATION) * step
            residual = free[:, :-1] - step
            step = self._penalty.prox(weights + (relaxed + dual * length), length) - weights
            dual = dual + rho * (relaxed - step)
            if taken % 2 == 0 and (
                taken >= rounds or dot(residual * rho, residual) <= _ACCURACY**2 * dot(step * rho, step)
            ):
                free[:, :-1] = step
                if self._promise(at, free) < 0:
                    break
        free[:, :-1], self._dual = step, dual
        return free, taken

    def _promise(self, at: Iterate, step: Array) -> float:
        """The loss's derivative along the step plus the penalty's change: negative if the step descends."""
        xp, weights, moved, penalty = namespace(step), at.point[:, :-1], step[:, :-1], self._penalty
        change = dot(at.gradient, step)
        if penalty.quadratic:
            change += penalty.quadratic * total(moved * (2 * weights + moved))
        # Written so, the change in |w| keeps its accuracy when the step is tiny.
        same_side = weights * (weights + moved) > 0
        growth = xp.where(same_side, xp.sign(weights) * moved, abs(weights + moved) - abs(weights))
        return change + penalty.absolute * total(growth)
