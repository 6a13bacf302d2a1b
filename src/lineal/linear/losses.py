"""The losses. Each sees scores and labels, and nothing else.

A loss is a convex function of a row's margins z (see `targets`). Its *dual variables* are `a = dL/dz`, which
are never negative. Solvers hold scores and dual variables class-major, as (K, n).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np

from lineal._support.checks import require_number
from lineal.errors import DataError, LinealError
from lineal.linear import balancing
from lineal.linear.arrays import (
    Array,
    cast,
    clip_,
    column_dot,
    exp_,
    like,
    namespace,
    pick,
    put_,
    total,
    x_log_x,
)
from lineal.linear.rows.blocks import Block, DualPoint, Rows
from lineal.linear.rows.devices import on_gpu
from lineal.linear.targets import ManyLabels, OneClass, Targets


@dataclass(frozen=True)
class Box:
    """The loss `sum_j max_{0 <= a_j <= cap} (a_j (z_j + margin) - softness a_j^2 / 2)`, which has corners."""

    margin: float
    cap: float
    softness: float

    def value(self, violations: Array) -> Array:
        """Each row's loss, from `max(0, z + margin)`."""
        if self.softness:
            return column_dot(violations, violations) / (2 * self.softness)
        return self.cap * namespace(violations).sum(violations, axis=0)

    def second_derivative(self, duals: Array, width: float = 0.0) -> Array:
        """In each margin, with the softness increased by `width`."""
        second = cast((duals > 0) & (duals < self.cap), duals.dtype)
        second *= 1 / (width + self.softness)
        return second


class Loss(ABC):
    """A new loss defines `evaluate`, `conjugate` and `curvature`."""

    #: The relative duality gap at which a fit stops by default.
    tolerance: ClassVar[float] = 1e-4
    #: Whether the scores are log odds as they stand.
    calibrated: ClassVar[bool] = False
    targets: Targets = OneClass()

    @abstractmethod
    def evaluate(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """Each row's loss (n,) and dual variables (K, n), from class-major scores, which are overwritten."""

    @abstractmethod
    def conjugate(self, duals: Array) -> Array:
        """Each row's `max_z (a . z - L(z))`."""

    @abstractmethod
    def curvature(self, duals: Array, labels: Array) -> Array:
        """The diagonal of each row's Hessian in its scores, (K, n). It may overwrite `duals`."""

    def couplings(self, duals: Array, labels: Array) -> tuple[Array, Array]:
        """u and v, such that a row's Hessian is `sum_{k < l} (u_k v_l + u_l v_k) (e_k - e_l)(e_k - e_l)'`.

        This default suits a sum of one term for each margin.
        """
        return self.targets.couplings(self.targets.mask_(self.curvature(duals, labels), labels), labels)

    @property
    def box(self) -> Box | None:
        """For a loss with corners, the form in which solvers can smooth them."""
        return None

    def repair(self, rows: Rows, duals: DualPoint, with_bias: bool, allowance: float) -> DualPoint:
        """Feasible dual variables near these, in float64. With a bias, their gradient in it must be zero."""
        return (
            self.targets.balance(rows, duals, allowance)
            if with_bias
            else partial(balancing.in_float64, duals)
        )

    def pull_back(self, duals: Array, X: Array, block: Block) -> tuple[Array, Array]:
        """The block's share of the gradient in the weights and in the bias, given its dual variables."""
        return block.pull_back(self.targets.gradient_(block.weighted(duals), block.labels), X)

    def multi_label(self) -> Loss:
        """The same kind of loss for independent labels."""
        raise LinealError(f"The loss {type(self).__name__} needs one class for each row.")

    def smoothness(self, n_classes: int) -> float:
        """About the largest curvature in the scores, which sets the textbook solvers' learning rate."""
        return 2.0 * n_classes if self.targets.shift_invariant else 2.0

    def per_row(self, scores: Array, labels: Array) -> Array:
        """The loss of each row. Scores are (n, K); labels are class indices, or (n, K) zeros and ones."""
        return self.evaluate(*self._class_major(scores, labels))[0]

    def value(self, scores: Array, labels: Array) -> float:
        """The mean loss. Scores and labels are as for `per_row`, or they are one example's."""
        losses = self.per_row(scores, labels)
        return total(losses) / losses.shape[0]

    def gradient(self, scores: Array, labels: Array) -> Array:
        """The gradient of the mean loss in the scores, (n, K)."""
        scores, labels = self._class_major(scores, labels)
        return self.targets.gradient_(self.evaluate(scores, labels)[1], labels).T / scores.shape[1]

    def _class_major(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        scores = scores if hasattr(scores, "device") else np.asarray(scores)
        xp, indexed = namespace(scores), self.targets.shift_invariant
        labels = like(labels, scores, xp.int64)
        if scores.ndim == 1:
            scores, labels = scores[None, ...], labels[None, ...]
        if scores.ndim != 2 or labels.shape != (scores.shape[:1] if indexed else scores.shape):
            wanted = "(n,)" if indexed else "the same"
            shapes = f"{tuple(scores.shape)} and {tuple(labels.shape)}"
            raise DataError(f"Scores must be (n, n_classes) and labels {wanted}, not {shapes}.")
        largest = scores.shape[1] - 1 if indexed else 1
        if xp.any((labels < 0) | (labels > largest)):
            raise DataError(f"Labels must be whole numbers from 0 to {largest}.")
        return xp.astype(scores.T, xp.float64), labels if indexed else labels.T


def _exponent_limit(array: Array) -> float:
    """Exponents within this keep denormal numbers, which are slow, out of the products that follow."""
    return -math.log(float(namespace(array).finfo(array.dtype).smallest_normal)) / 2


def _complement_entropy(x: Array) -> Array:
    """`(1 - x) log(1 - x)`."""
    xp = namespace(x)
    return (1 - x) * xp.log1p(-clip_(x + 0, 0.0, 1 - float(xp.finfo(x.dtype).eps)))


@dataclass(frozen=True)
class Softmax(Loss):
    """Cross-entropy: `-log(exp(s_y) / sum_j exp(s_j))`. Its duals are the wrong classes' probabilities."""

    calibrated = True

    def evaluate(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        xp = namespace(scores)
        if on_gpu(scores) and scores.T.is_contiguous():
            # A GPU waits for its memory, and PyTorch's softmax sweeps through that once, not five times.
            probabilities = scores.T.softmax(1).T
            own = pick(probabilities, labels)
            if xp.min(own) > math.exp(-_exponent_limit(own)):
                others = put_(probabilities, labels, 0.0)
                return xp.log1p(xp.sum(others, axis=0) / own), others
        scores -= xp.max(scores, axis=0)
        own = pick(scores, labels)
        others = put_(exp_(clip_(scores, -_exponent_limit(scores))), labels, 0.0)
        # Summing the wrong classes alone keeps the relative accuracy of a loss near zero.
        excess = xp.sum(others, axis=0) + xp.expm1(own)
        others *= 1 / (1 + excess)
        return xp.log1p(excess) - own, others

    def conjugate(self, duals: Array) -> Array:
        xp = namespace(duals)
        return xp.sum(x_log_x(duals), axis=0) + _complement_entropy(xp.sum(duals, axis=0))

    def curvature(self, duals: Array, labels: Array) -> Array:
        duals = self.targets.curvature_(duals, labels)
        duals *= 1 - duals
        return clip_(duals, 0.0)

    def couplings(self, duals: Array, labels: Array) -> tuple[Array, Array]:
        probabilities = put_(duals, labels, clip_(1 - namespace(duals).sum(duals, axis=0), 0.0))
        return probabilities / 2, probabilities

    def repair(self, rows: Rows, duals: DualPoint, with_bias: bool, allowance: float) -> DualPoint:
        if with_bias and not balancing.matrix_is_quicker(rows):
            return balancing.by_rows(rows, duals, allowance, probabilities=True)
        return super().repair(rows, partial(balancing.within_simplex, duals), with_bias, allowance)

    def multi_label(self) -> Loss:
        return Sigmoid()

    def smoothness(self, n_classes: int) -> float:
        return 0.5


@dataclass(frozen=True)
class Sigmoid(Loss):
    """Binary cross-entropy, summed over independent labels: `sum_k log(1 + exp(z_k))`."""

    calibrated = True
    targets: Targets = field(default=ManyLabels(), init=False, repr=False)

    def evaluate(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        xp, limit = namespace(scores), _exponent_limit(scores)
        margins = self.targets.margins_(scores, labels)
        beyond = xp.sum(clip_(margins - limit, 0.0), axis=0) if xp.max(margins) > limit else 0.0
        odds = exp_(clip_(margins, -limit, limit))
        whole = 1 + odds
        # The second term restores what the sum rounded away. It is several times faster than log1p.
        losses = xp.log(whole) + (odds - (whole - 1)) / whole
        odds /= whole
        return xp.sum(losses, axis=0) + beyond, odds

    def conjugate(self, duals: Array) -> Array:
        return namespace(duals).sum(x_log_x(duals) + _complement_entropy(duals), axis=0)

    def curvature(self, duals: Array, labels: Array) -> Array:
        duals *= 1 - duals
        return duals

    def multi_label(self) -> Loss:
        return self

    def smoothness(self, n_classes: int) -> float:
        return 0.25


@dataclass(frozen=True)
class MarginLoss(Loss):
    """What the two hinges share. A row costs nothing once each of its margins is below `-margin`."""

    margin: float = 1.0
    targets: Targets = field(default=OneClass(), kw_only=True, repr=False)

    def __post_init__(self) -> None:
        require_number("margin", self.margin, positive=True)

    @property
    @abstractmethod
    def box(self) -> Box: ...

    def evaluate(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        box, violations = self.box, clip_(self.targets.margins_(scores, labels, self.margin), 0.0)
        duals = violations / box.softness if box.softness else cast(violations > 0, scores.dtype)
        return box.value(violations), duals

    def conjugate(self, duals: Array) -> Array:
        linear = -self.margin * namespace(duals).sum(duals, axis=0)
        return linear + self.box.softness / 2 * column_dot(duals, duals) if self.box.softness else linear

    def curvature(self, duals: Array, labels: Array) -> Array:
        return self.targets.curvature_(self.box.second_derivative(duals), labels)

    def multi_label(self) -> Loss:
        return replace(self, targets=ManyLabels())


class Hinge(MarginLoss):
    """The multiclass SVM loss of Weston and Watkins (1999): `sum_{j != y} max(0, s_j - s_y + margin)`."""

    tolerance = 1e-3

    @property
    def box(self) -> Box:
        return Box(self.margin, cap=1.0, softness=0.0)


class SquaredHinge(MarginLoss):
    """`sum_{j != y} max(0, s_j - s_y + margin)^2`."""

    @property
    def box(self) -> Box:
        return Box(self.margin, cap=math.inf, softness=0.5)


LOSSES: dict[str, Loss] = {"softmax": Softmax(), "hinge": Hinge(), "squared-hinge": SquaredHinge()}
