"""The penalties. Each sees the weights, and nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from lineal.linear.arrays import Array, cast, clip_, dot, namespace, total


@dataclass(frozen=True)
class Penalty(ABC):
    """`sum (quadratic W^2 + absolute |W|)`. With an absolute part, solvers need the proximal operator."""

    reg: float

    @property
    def quadratic(self) -> float:
        return 0.0

    @property
    def absolute(self) -> float:
        return 0.0

    @abstractmethod
    def conjugate(self, gradient: Array) -> float:
        """`max_W (gradient . W - value(W))`, for a gradient at which that is finite."""

    def feasible_scale(self, gradient: Array) -> float:
        """The largest `t <= 1` at which the conjugate of `t gradient` is finite."""
        return 1.0

    def value(self, weights: Array) -> float:
        value = self.quadratic * total(weights * weights) if self.quadratic else 0.0
        return value + self.absolute * total(abs(weights)) if self.absolute else value

    def gradient(self, weights: Array) -> Array:
        """The gradient, with a slope of 0 for `|w|` at 0."""
        gradient = 2 * self.quadratic * weights
        return gradient + self.absolute * namespace(weights).sign(weights) if self.absolute else gradient

    def prox(self, weights: Array, step: Array) -> Array:
        """The W that minimises `value(W) + sum (W - weights)^2 / (2 step)`."""
        xp, threshold = namespace(weights), self.absolute * step
        shrunk = weights - xp.minimum(xp.maximum(weights, -threshold), threshold)
        return shrunk / (1 + 2 * self.quadratic * step) if self.quadratic else shrunk

    def gap(self, weights: Array, gradient: Array, objective: float) -> float:
        """About the weights' share of the duality gap, where the loss has this gradient."""
        float64 = namespace(weights).float64
        weights, gradient = cast(weights, float64), cast(gradient, float64)
        scale = self.feasible_scale(gradient)
        fenchel_young = self.value(weights) + self.conjugate(gradient) + scale * dot(gradient, weights)
        return max(fenchel_young, 0.0) + (1 - scale) ** 2 * objective


class L2(Penalty):
    """`reg sum W^2`."""

    @property
    def quadratic(self) -> float:
        return self.reg

    def conjugate(self, gradient: Array) -> float:
        return dot(gradient, gradient) / (4 * self.reg)

    def gap(self, weights: Array, gradient: Array, objective: float) -> float:
        return self.conjugate(gradient + self.gradient(weights))


class L1(Penalty):
    """`reg sum |W|`."""

    @property
    def absolute(self) -> float:
        return self.reg

    def conjugate(self, gradient: Array) -> float:
        return 0.0

    def feasible_scale(self, gradient: Array) -> float:
        return self.reg / max(float(namespace(gradient).max(abs(gradient))), self.reg)


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """`reg sum (beta W^2 + |W|)`, of Zou and Hastie (2005)."""

    beta: float

    @property
    def quadratic(self) -> float:
        return self.reg * self.beta

    @property
    def absolute(self) -> float:
        return self.reg

    def conjugate(self, gradient: Array) -> float:
        excess = clip_(abs(gradient) - self.reg, 0.0)
        return dot(excess, excess) / (4 * self.quadratic)


#: Each penalty as a function of `reg` and `beta`.
PENALTIES: dict[str, Callable[[float, float], Penalty]] = {
    "l2": lambda reg, beta: L2(reg),
    "l1": lambda reg, beta: L1(reg),
    "elastic-net": lambda reg, beta: ElasticNet(reg, beta) if reg * beta else L1(reg),
}
