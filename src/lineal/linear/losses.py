"""The losses. Each sees scores and labels, and nothing else.

Every loss here depends on a row's scores only through the margins `z_j = s_j - s_y` of the wrong classes.
Its *slopes* are `a_j = dL/dz_j >= 0`; the true class's score then has the gradient `-sum_j a_j`. The slopes
are also the dual variables. Solvers hold scores class-major, as (K, n), with a slope of 0 at the true class.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.linear.rows.arrays import Array, cast, clip_, column_dot, exp_, like, namespace, pick, put_, total


class Loss(ABC):
    """A new loss defines `evaluate`, `conjugate` and `curvature`."""

    #: The relative duality gap at which a fit stops by default.
    tolerance: ClassVar[float] = 1e-4
    #: Whether the softmax of the scores is a probability as it stands.
    calibrated: ClassVar[bool] = False

    @abstractmethod
    def evaluate(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """Each row's loss (n,) and slopes (K, n), from class-major scores, which are overwritten."""

    @abstractmethod
    def conjugate(self, slopes: Array) -> Array:
        """Each row's `max_z (a . z - L(z))`."""

    @abstractmethod
    def curvature(self, slopes: Array, labels: Array) -> Array:
        """The diagonal of each row's Hessian in its scores, (K, n)."""

    def couplings(self, slopes: Array, labels: Array) -> tuple[Array, Array]:
        """u and v, (K, n), such that a row's Hessian has `-(u_k v_l + u_l v_k)` off its diagonal.

        This default suits a sum of one term for each margin.
        """
        return couple(self.curvature(slopes, labels), labels)

    def stiffness(self, n_classes: int) -> float:
        """About the largest curvature in the scores, which sets the textbook solvers' learning rate."""
        return 2.0 * n_classes

    def per_row(self, scores: Array, labels: Array) -> Array:
        """The loss of each row. Scores are (n, K); labels are class indices."""
        return self.evaluate(*_class_major(scores, labels))[0]

    def value(self, scores: Array, labels: Array) -> float:
        """The mean loss. Scores are (n, K) and labels are class indices, or they are one example's."""
        losses = self.per_row(scores, labels)
        return total(losses) / losses.shape[0]

    def gradient(self, scores: Array, labels: Array) -> Array:
        """The gradient of the mean loss in the scores, (n, K)."""
        scores, labels = _class_major(scores, labels)
        return score_gradient_(self.evaluate(scores, labels)[1], labels).T / scores.shape[1]


def _class_major(scores: Array, labels: Array) -> tuple[Array, Array]:
    scores = scores if hasattr(scores, "device") else np.asarray(scores)
    xp = namespace(scores)
    labels = like(labels, scores, xp.int64)
    if scores.ndim == 1 and labels.ndim == 0:
        scores, labels = scores[None, :], labels[None]
    if scores.ndim != 2 or labels.shape != scores.shape[:1]:
        shapes = f"{tuple(scores.shape)} and {tuple(labels.shape)}"
        raise DataError(f"Scores must be (n, n_classes) and labels (n,), not {shapes}.")
    if xp.any((labels < 0) | (labels >= scores.shape[1])):
        raise DataError(f"Labels must be class indices from 0 to {scores.shape[1] - 1}.")
    return xp.astype(scores.T, xp.float64), labels


def score_gradient_(slopes: Array, labels: Array) -> Array:
    """Turn slopes into the gradient in the scores: the true class gets minus their sum."""
    return put_(slopes, labels, -namespace(slopes).sum(slopes, axis=0))


def _soft_ramp(z: Array, blur: float) -> Array:
    """`z + sqrt(z^2 + blur)`, without cancellation."""
    far = abs(z) + (z * z + blur) ** 0.5
    return namespace(z).where(z > 0, far, blur / far)


def couple(bending: Array, labels: Array) -> tuple[Array, Array]:
    """The couplings of a sum of one term for each margin, from each term's second derivative."""
    return put_(namespace(bending).zeros_like(bending), labels, 1.0), put_(bending, labels, 0.0)


def _shortfalls_(scores: Array, labels: Array) -> Array:
    """`s_j - s_y + 1`, and 0 at the true class."""
    scores -= pick(scores, labels) - 1
    return put_(scores, labels, 0.0)


@dataclass(frozen=True)
class Softmax(Loss):
    """Cross-entropy: `-log(exp(s_y) / sum_j exp(s_j))`."""

    calibrated = True

    def stiffness(self, n_classes: int) -> float:
        return 0.5

    def couplings(self, slopes: Array, labels: Array) -> tuple[Array, Array]:
        probabilities = put_(slopes, labels, clip_(1 - namespace(slopes).sum(slopes, axis=0), 0.0))
        return probabilities / 2, probabilities

    def evaluate(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        xp = namespace(scores)
        scores -= xp.max(scores, axis=0)
        own = pick(scores, labels)
        # The floor keeps denormal numbers, which are slow, out of the product that follows.
        others = put_(
            exp_(clip_(scores, float(np.log(xp.finfo(scores.dtype).smallest_normal)) / 2)), labels, 0.0
        )
        # Summing the wrong classes alone keeps the relative accuracy of a loss near zero.
        excess = xp.sum(others, axis=0) + xp.expm1(own)
        others *= 1 / (1 + excess)
        return xp.log1p(excess) - own, others

    def conjugate(self, slopes: Array) -> Array:
        xp = namespace(slopes)
        limits = xp.finfo(slopes.dtype)
        wrong = clip_(xp.sum(slopes, axis=0), 0.0, 1 - float(limits.eps))
        logs = xp.log(slopes + float(limits.smallest_normal))
        logs *= slopes
        return xp.sum(logs, axis=0) + (1 - wrong) * xp.log1p(-wrong)

    def curvature(self, slopes: Array, labels: Array) -> Array:
        slopes = put_(slopes, labels, namespace(slopes).sum(slopes, axis=0))
        slopes *= 1 - slopes
        return clip_(slopes, 0.0)


@dataclass(frozen=True)
class StandIn:
    """How a margin loss is softened for now. The anchors are each block's state."""

    width: float
    #: A margin a little over 1 leaves the rows that rest on it clear of the real one.
    margin: float = 1.0


@dataclass(frozen=True)
class Barrier:
    """How a margin loss is rounded off for Newton's method: `height` times the log of each slope's room."""

    height: float


class Softened(NamedTuple):
    """A stand-in's slopes (K, n), and then one number for each row."""

    slopes: Array
    smooth: Array
    exact: Array
    #: How far the slopes are from the exact loss's: the row's share of the duality gap.
    slack: Array
    #: `width/2 |a - anchor|^2`.
    drift: Array
    sums: Array
    squares: Array


class MarginLoss(Loss):
    """`sum_j max_{0 <= a_j <= cap} (a_j (z_j + 1) - softness a_j^2 / 2)`: the two hinges.

    Their corners are hard on a solver, so the default one minimises a series of softer stand-ins: the same
    maximum less `width/2 |a - anchor|^2`, an augmented Lagrangian. A stand-in has the loss's own minimiser
    once its anchor holds the optimal slopes, whatever its width.
    """

    cap: ClassVar[float]
    softness: ClassVar[float]

    @abstractmethod
    def of_violations(self, violations: Array) -> Array:
        """Each row's loss, from `max(0, z + 1)`."""

    def soften(self, scores: Array, labels: Array, anchor: Array, stand_in: StandIn) -> Softened:
        """Evaluate a stand-in, overwriting the scores. An anchor of None is zero."""
        width, extra = stand_in.width, stand_in.margin - 1
        shortfalls = _shortfalls_(scores, labels)
        slopes = shortfalls + extra
        slopes *= 1 / (width + self.softness)
        if anchor is not None:
            slopes += anchor * (width / (width + self.softness)) if self.softness else anchor
        slopes = put_(clip_(slopes, 0.0, self.cap), labels, 0.0)
        moved = slopes if anchor is None else slopes - anchor
        drift, sums, squares = (
            width / 2 * column_dot(moved, moved),
            namespace(scores).sum(slopes, axis=0),
            column_dot(slopes, slopes),
        )
        seen = column_dot(slopes, shortfalls) - self.softness / 2 * squares
        exact = self.of_violations(clip_(shortfalls, 0.0))
        return Softened(slopes, seen + extra * sums - drift, exact, exact - seen, drift, sums, squares)

    @abstractmethod
    def central_slopes(self, shortfalls: Array, height: float) -> Array:
        """The a that solves `shortfall - softness a + height / a - height / (cap - a) = 0`."""

    def round_off(self, scores: Array, labels: Array, barrier: Barrier) -> tuple[Array, Array]:
        """The slopes under a barrier, and each row's exact loss."""
        shortfalls = _shortfalls_(scores, labels)
        slopes = put_(self.central_slopes(shortfalls, barrier.height), labels, 0.0)
        return slopes, self.of_violations(clip_(shortfalls, 0.0))

    def barrier_couplings(self, slopes: Array, labels: Array, barrier: Barrier) -> tuple[Array, Array]:
        squares = slopes * slopes
        stiffness = self.softness + barrier.height / ((self.cap - slopes) ** 2 + 1e-200)
        return couple(squares / (barrier.height + stiffness * squares), labels)

    def conjugate(self, slopes: Array) -> Array:
        linear = -namespace(slopes).sum(slopes, axis=0)
        return linear + self.softness / 2 * column_dot(slopes, slopes) if self.softness else linear

    def curvature(self, slopes: Array, labels: Array, width: float = 0.0) -> Array:
        bending = cast((slopes > 0) & (slopes < self.cap), slopes.dtype)
        bending *= 1 / (width + self.softness)
        return put_(bending, labels, namespace(slopes).sum(bending, axis=0))


@dataclass(frozen=True)
class Hinge(MarginLoss):
    """The Weston-Watkins multiclass SVM loss: `sum_{j != y} max(0, s_j - s_y + 1)`."""

    tolerance = 1e-3
    cap = 1.0
    softness = 0.0

    def central_slopes(self, shortfalls: Array, height: float) -> Array:
        return 2 * height / (2 * height + _soft_ramp(-shortfalls, 4 * height**2))

    def of_violations(self, violations: Array) -> Array:
        return namespace(violations).sum(violations, axis=0)

    def evaluate(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        violations = clip_(_shortfalls_(scores, labels), 0.0)
        return self.of_violations(violations), cast(violations > 0, scores.dtype)


@dataclass(frozen=True)
class SquaredHinge(MarginLoss):
    """`sum_{j != y} max(0, s_j - s_y + 1)^2`."""

    cap = np.inf
    softness = 0.5

    def central_slopes(self, shortfalls: Array, height: float) -> Array:
        return _soft_ramp(shortfalls, 2 * height)

    def of_violations(self, violations: Array) -> Array:
        return column_dot(violations, violations)

    def evaluate(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        violations = clip_(_shortfalls_(scores, labels), 0.0)
        return self.of_violations(violations), 2 * violations


LOSSES: dict[str, Loss] = {"softmax": Softmax(), "hinge": Hinge(), "squared-hinge": SquaredHinge()}
