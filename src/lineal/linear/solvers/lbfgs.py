"""L-BFGS (Liu and Nocedal 1989): recent steps, and their changes of gradient, correct the preconditioner."""

import weakref
from collections.abc import Callable

import numpy as np

from lineal.linear.arrays import Array, dot, like, namespace, to_numpy
from lineal.linear.precondition.class_blocks import Preconditioner
from lineal.linear.rows.devices import memory_factor

_BYTES = 100 * 2**20
_LEAST_PAIRS, _MOST_PAIRS = 5, 30


class LbfgsHistory:
    """Pairs (s, y), flattened, in a ring. `B` below is the preconditioner after the BFGS updates."""

    def __init__(self, point: Array) -> None:
        xp, size = namespace(point), point.shape[0] * point.shape[1]
        self._xp, self._shape = xp, point.shape
        self._capacity = int(
            np.clip(
                _BYTES * memory_factor(point) // (size * xp.finfo(point.dtype).bits // 4),
                _LEAST_PAIRS,
                _MOST_PAIRS,
            )
        )
        self._steps = xp.empty((self._capacity, size), dtype=point.dtype, device=point.device)
        self._changes = xp.empty_like(self._steps)
        #: Entry (i, j) is `s_i . y_j` if pair i is no newer than pair j, and 0 otherwise.
        self._products = np.zeros((self._capacity,) * 2)
        self._added = self._imaged = 0
        self._images: Array = None
        self._imaged_by: Callable[[], Preconditioner | None] = lambda: None
        self._inner, self._coupled_length = np.zeros((2 * self._capacity,) * 2), 0.0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    @property
    def _newest(self) -> int:
        return (self._added - 1) % self._capacity

    def clear(self) -> None:
        self._added = self._imaged = 0

    def add(self, step: Array, change: Array) -> None:
        xp, slot = self._xp, self._added % self._capacity
        step, change = xp.reshape(step, (-1,)), xp.reshape(change, (-1,))
        if not (curvature := dot(step, change)) > 1e-30:
            return
        if len(self):
            step, change, curvature = self._conjugated(step, change, curvature)
        self._added += 1
        # A pair's scale does not affect the update, and this one keeps the small systems well conditioned.
        self._steps[slot, :], self._changes[slot, :] = step * curvature**-0.5, change * curvature**-0.5
        self._products[slot, :] = 0
        self._products[: len(self), slot] = to_numpy(self._steps[: len(self), :] @ self._changes[slot, :])

    def _conjugated(self, step: Array, change: Array, curvature: float) -> tuple[Array, Array, float]:
        """The pair that an exact line search on the last step would have led to (Vlček and Lukšan 2013).

        On a quadratic the two overlaps are equal. Where they are far apart, the pair is left as it is.
        """
        last_step, last_change = self._steps[self._newest, :], self._changes[self._newest, :]
        first, second = dot(step, last_change), dot(change, last_step)
        if not (0 < first * second < 0.95 * curvature and (first - second) ** 2 < curvature / 20):
            return step, change, curvature
        return step - first * last_step, change - second * last_change, curvature - first * second

    def _solve_rows(self, model: Preconditioner, rows: Array) -> Array:
        xp = self._xp
        return xp.reshape(model.solve(xp.reshape(rows, (-1, *self._shape))), rows.shape)

    def solve(self, model: Preconditioner, gradient: Array) -> Array:
        """`B^-1 gradient`: the two-loop recursion, with each loop as one small triangular system."""
        xp, count = self._xp, len(self)
        vector = xp.reshape(gradient, (-1,))
        if not count:
            return xp.reshape(self._solve_rows(model, vector), self._shape)
        steps, changes, products = (
            self._steps[:count, :],
            self._changes[:count, :],
            self._products[:count, :count],
        )
        first = np.linalg.solve(products, to_numpy(steps @ vector))
        vector = vector - like(first, vector) @ changes
        newest = changes[self._newest, :]
        both = self._solve_rows(model, xp.stack([vector, newest]))
        vector = both[0, :] / dot(both[1, :], newest)
        second = np.linalg.solve(products.T, first - to_numpy(changes @ vector))
        return xp.reshape(vector + like(second, vector) @ steps, self._shape)

    def coupled_solver(self, model: Preconditioner) -> tuple[Callable[[Array], Array], Array]:
        """A function that applies `(B + E)^-1`, and E, which is ADMM's rho for each feature.

        This is Woodbury's identity on the compact form of B (Byrd, Nocedal and Schnabel 1994), arranged to
        need only `A^-1`, where A is the model plus E.
        """
        xp, count = self._xp, len(self)
        if not count:
            return (lambda vector: model.solve(vector[None, ...])[0, ...]), model.rho
        self._bring_up_to_date(model)
        new, size = self._newest, 2 * count
        images, inner = self._images[:size, :], self._inner[:size, :size].copy()
        # Scale the model, and E with it, to agree with the newest pair.
        gain = (1 + self._coupled_length) / (
            inner[2 * new + 1, 2 * new + 1]
            + 2 * inner[2 * new, 2 * new + 1]
            + self._coupled_length
            - inner[2 * new, 2 * new]
        )
        products = self._products[:count, :count]
        inner[::2, ::2] /= gain
        inner[::2, 1::2] -= products
        inner[1::2, ::2] -= products.T
        inner[1::2, 1::2] = -np.eye(count) - gain * inner[1::2, 1::2]
        gains = np.tile([1, gain], count)
        inverse = like(np.linalg.inv(inner) * gains * gains[:, None], images)

        def solve(vector: Array) -> Array:
            correction = (inverse @ (images @ xp.reshape(vector, (-1,)))) @ images
            return float(gain) * model.solve(vector[None, ...])[0, ...] + xp.reshape(correction, self._shape)

        return solve, model.rho / float(gain)

    def _bring_up_to_date(self, model: Preconditioner) -> None:
        """Keep rows `s - A^-1 E s` and `A^-1 y` for each pair, and their products with each `E s` and `y`."""
        xp, size = self._xp, 2 * len(self)
        if self._images is None:
            self._images = xp.concat([xp.zeros_like(self._steps)] * 2)
        if self._imaged_by() is not model:
            self._imaged_by, self._imaged = weakref.ref(model), 0
        rho = xp.concat([model.rho, xp.zeros_like(model.rho[:1])])
        for age in range(max(self._imaged, self._added - len(self)), self._added):
            slot = age % self._capacity
            step, rows = self._steps[slot, :], slice(2 * slot, 2 * slot + 2)
            coupled = xp.reshape(xp.reshape(step, self._shape) * rho, (-1,))
            pair = xp.stack([coupled, self._changes[slot, :]])
            solved = self._solve_rows(model, pair)
            self._images[rows, :] = xp.stack([step - solved[0, :], solved[1, :]])
            products = to_numpy(xp.stack([self._images[:size, :] @ pair[row, :] for row in (0, 1)])).astype(
                float
            )
            # `y . (s - A^-1 E s)` holds the wanted `E s . A^-1 y`, less `y . s`.
            products[1, ::2] = to_numpy(self._steps[: len(self), :] @ pair[1, :]) - products[1, ::2]
            self._inner[rows, :size], self._inner[:size, rows] = products, products.T
            self._coupled_length = dot(coupled, step)
        self._imaged = self._added
