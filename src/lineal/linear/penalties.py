"""The penalties. Each sees the weights, and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass

from lineal.linear.rows.arrays import Array, cast, clip_, dot, namespace, total


@dataclass(frozen=True)
class Penalty:
    """`sum (quadratic W^2 + absolute |W|)`, with `reg` included in both coefficients."""

    quadratic: float = 0.0
    absolute: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.quadratic or self.absolute)

    def value(self, weights: Array) -> float:
        value = self.quadratic * total(weights * weights) if self.quadratic else 0.0
        return value + self.absolute * total(abs(weights)) if self.absolute else value

    def gradient(self, weights: Array) -> Array:
        """The gradient, with a slope of 0 for `|w|` at 0."""
        gradient = 2 * self.quadratic * weights
        return gradient + self.absolute * namespace(weights).sign(weights) if self.absolute else gradient

    def shrink(self, weights: Array, step: Array) -> Array:
        """The proximal step: the `W` that minimises `value(W) + sum (W - weights)^2 / (2 step)`."""
        xp, threshold = namespace(weights), self.absolute * step
        shrunk = weights - xp.minimum(xp.maximum(weights, -threshold), threshold)
        return shrunk / (1 + 2 * self.quadratic * step) if self.quadratic else shrunk

    def rounded(self, weights: Array, height: float) -> tuple[Array, Array]:
        """First and second derivatives, with `|w|` as `max_u (u w + height log(absolute^2 - u^2))`."""
        root = (height**2 + (self.absolute * weights) ** 2) ** 0.5
        pull = 2 * self.quadratic + self.absolute**2 / (height + root)
        return pull * weights, 2 * self.quadratic + self.absolute**2 * height / (root * (height + root))

    def gap(self, weights: Array, gradient: Array) -> tuple[float, float]:
        """`conjugate`'s t, and the weights' share of the duality gap when the loss has this gradient."""
        if not self.absolute:
            residual = gradient + self.gradient(weights)
            return 1.0, dot(residual, residual) / (4 * self.quadratic)
        float64 = namespace(weights).float64
        weights, gradient = cast(weights, float64), cast(gradient, float64)
        scale, conjugate = self.conjugate(gradient)
        return scale, max(self.value(weights) + conjugate + scale * dot(gradient, weights), 0.0)

    def conjugate(self, gradient: Array) -> tuple[float, float]:
        """The largest `t <= 1` at which `max_W (t gradient . W - value(W))` is finite, and that maximum."""
        if self.quadratic:
            excess = clip_(abs(gradient) - self.absolute, 0.0)
            return 1.0, total(excess * excess) / (4 * self.quadratic)
        largest = float(namespace(gradient).max(abs(gradient)))
        return (self.absolute / largest if largest > self.absolute else 1.0), 0.0


#: Each penalty as a function of `reg` and `beta`.
PENALTIES: dict[str, Callable[[float, float], Penalty]] = {
    "l2": lambda reg, beta: Penalty(quadratic=reg),
    "l1": lambda reg, beta: Penalty(absolute=reg),
    "elastic-net": lambda reg, beta: Penalty(quadratic=reg * beta, absolute=reg),
}
