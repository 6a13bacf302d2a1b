"""Limited-memory BFGS: recent steps, and the changes of gradient that they caused, correct the curvature."""

from collections.abc import Callable

import numpy as np

from lineal.linear.arrays import Array, dot, like, namespace, to_numpy
from lineal.linear.curvature import Curvature

_BYTES = 100 * 2**20


class Memory:
    """Pairs (s, y), flattened, in a ring. `B` below is the curvature model after the BFGS updates."""

    def __init__(self, point: Array) -> None:
        xp, size = namespace(point), point.shape[0] * point.shape[1]
        self._xp, self._shape = xp, point.shape
        self._capacity = int(np.clip(_BYTES // (size * xp.finfo(point.dtype).bits // 4), 5, 30))
        self._steps = xp.empty((self._capacity, size), dtype=point.dtype, device=point.device)
        self._changes = xp.empty_like(self._steps)
        #: Entry (i, j) is `s_i . y_j` if pair i is no newer than pair j, and 0 otherwise.
        self._products = np.zeros((self._capacity,) * 2)
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    @property
    def _newest(self) -> int:
        return (self._added - 1) % self._capacity

    def clear(self) -> None:
        self._added = 0

    def add(self, step: Array, change: Array) -> None:
        bend = dot(step, change)
        if not bend > 1e-30:
            return
        xp, slot = self._xp, self._added % self._capacity
        self._added += 1
        # A pair's scale does not affect the update, and this one keeps the small systems well conditioned.
        self._steps[slot, :] = xp.reshape(step, (-1,)) * bend**-0.5
        self._changes[slot, :] = xp.reshape(change, (-1,)) * bend**-0.5
        self._products[slot, :] = 0
        self._products[: len(self), slot] = to_numpy(self._steps[: len(self), :] @ self._changes[slot, :])

    def _solve_rows(self, curvature: Curvature, rows: Array) -> Array:
        xp = self._xp
        return xp.reshape(curvature.solve(xp.reshape(rows, (-1, *self._shape))), rows.shape)

    def solve(self, curvature: Curvature, gradient: Array) -> Array:
        """`B^-1 gradient`: the two-loop recursion, with each loop as one small triangular system."""
        xp, count = self._xp, len(self)
        vector = xp.reshape(gradient, (-1,))
        if not count:
            return xp.reshape(self._solve_rows(curvature, vector), self._shape)
        steps, changes, products = (
            self._steps[:count, :],
            self._changes[:count, :],
            self._products[:count, :count],
        )
        first = np.linalg.solve(products, to_numpy(steps @ vector))
        vector = vector - like(first, vector) @ changes
        newest = changes[self._newest, :]
        both = self._solve_rows(curvature, xp.stack([vector, newest]))
        vector = both[0, :] / dot(both[1, :], newest)
        second = np.linalg.solve(products.T, first - to_numpy(changes @ vector))
        return xp.reshape(vector + like(second, vector) @ steps, self._shape)

    def coupled_solver(self, curvature: Curvature) -> tuple[Callable[[Array], Array], Array]:
        """A function that applies `(B + E)^-1`, and E, a weight for each feature.

        This is Woodbury's identity on the compact form of B (Byrd, Nocedal and Schnabel 1994), arranged to
        need only `A^-1`, where A is the model plus E.
        """
        xp, count = self._xp, len(self)
        if not count:
            return (lambda vector: curvature.solve(vector[None, ...])[0, ...]), curvature.coupling
        steps, changes = self._steps[:count, :], self._changes[:count, :]
        coupling = xp.concat([curvature.coupling, xp.zeros_like(curvature.coupling[:1])])
        coupled = xp.reshape(xp.reshape(steps, (count, *self._shape)) * coupling, steps.shape)
        upper, lower = steps - self._solve_rows(curvature, coupled), self._solve_rows(curvature, changes)
        # Scale the model, and E with it, to agree with the newest pair.
        new = self._newest
        solved, change = lower[new, :] + steps[new, :] - upper[new, :], changes[new, :] + coupled[new, :]
        gain = (1 + dot(coupled[new, :], steps[new, :])) / dot(solved, change)
        coupled, lower = coupled / gain, lower * gain
        corner = to_numpy(coupled @ lower.T) - self._products[:count, :count]
        middle = np.block(
            [[to_numpy(coupled @ upper.T), corner], [corner.T, -np.eye(count) - to_numpy(changes @ lower.T)]]
        )
        inverse, both = like(np.linalg.inv(middle), steps), xp.concat([upper, lower])

        def solve(vector: Array) -> Array:
            correction = (inverse @ (both @ xp.reshape(vector, (-1,)))) @ both
            return gain * curvature.solve(vector[None, ...])[0, ...] + xp.reshape(correction, self._shape)

        return solve, curvature.coupling / gain
