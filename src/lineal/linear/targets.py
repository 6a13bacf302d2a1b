"""What a loss predicts: one class for each row, or any number of labels.

A loss is a function of *margins*, which are positive where a row is wrong. The targets turn scores into
margins, and the margins' dual variables back into a gradient in the scores. Arrays are class-major, (K, n).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from lineal.linear import balancing
from lineal.linear.arrays import Array, cast, namespace, pick, put_
from lineal.linear.rows.blocks import Block, DualPoint, Rows


class Targets(ABC):
    #: Whether adding one number to all of a row's scores leaves its margins as they were.
    shift_invariant: ClassVar[bool]

    @abstractmethod
    def margins_(self, scores: Array, labels: Array, offset: float = 0.0) -> Array:
        """The margins plus `offset`, and 0 where there is no margin."""

    @abstractmethod
    def mask_(self, values: Array, labels: Array) -> Array:
        """Zero the entries that belong to no margin."""

    @abstractmethod
    def gradient_(self, duals: Array, labels: Array) -> Array:
        """Derivatives in the margins to derivatives in the scores."""

    @abstractmethod
    def curvature_(self, second: Array, labels: Array) -> Array:
        """The diagonal of the Hessian in the scores, from each margin's own second derivative."""

    @abstractmethod
    def couplings(self, second: Array, labels: Array) -> tuple[Array, Array]:
        """The whole Hessian from the same, as `Loss.couplings` gives it."""

    @abstractmethod
    def balance(self, rows: Rows, duals: DualPoint, allowance: float) -> DualPoint:
        """Dual variables near these, in float64, whose gradient in the biases is zero.

        An imbalance as small as the `allowance` may be removed crudely.
        """


@dataclass(frozen=True)
class OneClass(Targets):
    """Labels are class indices, (n,). Each wrong class j has the margin `s_j - s_y`."""

    shift_invariant = True

    def margins_(self, scores: Array, labels: Array, offset: float = 0.0) -> Array:
        scores -= pick(scores, labels) - offset
        return self.mask_(scores, labels)

    def mask_(self, values: Array, labels: Array) -> Array:
        return put_(values, labels, 0.0)

    def gradient_(self, duals: Array, labels: Array) -> Array:
        return put_(duals, labels, -namespace(duals).sum(duals, axis=0))

    def curvature_(self, second: Array, labels: Array) -> Array:
        return put_(second, labels, namespace(second).sum(second, axis=0))

    def couplings(self, second: Array, labels: Array) -> tuple[Array, Array]:
        return put_(namespace(second).zeros_like(second), labels, 1.0), second

    def balance(self, rows: Rows, duals: DualPoint, allowance: float) -> DualPoint:
        if balancing.matrix_fits(rows):
            return balancing.by_matrix(rows, duals)
        return balancing.by_rows(rows, duals, allowance)


@dataclass(frozen=True)
class ManyLabels(Targets):
    """Labels are 0 or 1, (K, n). A label's margin is `-s` where a row has it, and `s` where it has not."""

    shift_invariant = False

    def margins_(self, scores: Array, labels: Array, offset: float = 0.0) -> Array:
        margins = self.gradient_(scores, labels)
        return margins + offset if offset else margins

    def mask_(self, values: Array, labels: Array) -> Array:
        return values

    def gradient_(self, duals: Array, labels: Array) -> Array:
        duals *= cast(1 - 2 * labels, duals.dtype)
        return duals

    def curvature_(self, second: Array, labels: Array) -> Array:
        return second

    def couplings(self, second: Array, labels: Array) -> tuple[Array, Array]:
        """Each label is coupled with one more score, which is fixed at zero."""
        xp, zeros = namespace(second), namespace(second).zeros_like(second[:1, :])
        return xp.concat([xp.zeros_like(second), zeros + 1]), xp.concat([second, zeros])

    def balance(self, rows: Rows, duals: DualPoint, allowance: float) -> DualPoint:
        duals = partial(balancing.in_float64, duals)
        absent, present = rows.sum(partial(_sums_by_side, duals))
        least = namespace(absent).minimum(absent, present)
        return partial(_scaled_by_side, duals, *(least / (side + 1e-300) for side in (absent, present)))


def _sums_by_side(duals: DualPoint, block: Block) -> tuple[Array, Array]:
    values = duals(block)
    present = values * cast(block.labels, values.dtype)
    return (values - present) @ block.weights, present @ block.weights


def _scaled_by_side(duals: DualPoint, absent: Array, present: Array, block: Block) -> Array:
    return duals(block) * namespace(absent).where(block.labels > 0, present[:, None], absent[:, None])
