"""What a loss predicts: one class for each row, or any number of labels.

A loss is a function of *margins*, which are positive where a row is wrong. The targets turn scores into
margins, and the margins' dual variables back into a gradient in the scores. Arrays are class-major, (K, n).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from lineal.linear.arrays import Array, cast, clip_, namespace, pick, put_, sum_by_class, total
from lineal.linear.rows.blocks import Block, Rows

#: Gives the dual variables of any block of rows, (K, n), in an array that the caller must not change.
DualPoint = Callable[[Block], Array]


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
    def balance(self, rows: Rows, duals: DualPoint) -> DualPoint:
        """Scale dual variables down, as little as may be, until the gradient in the biases is zero."""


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

    def balance(self, rows: Rows, duals: DualPoint) -> DualPoint:
        (flows,) = rows.sum(partial(_flows, duals))
        return partial(_scaled_by_class, duals, balance_flows(flows))


def _flows(duals: DualPoint, block: Block) -> tuple[Array]:
    """Entry (j, y): the weighted dual variables on class j of the rows of class y."""
    return (sum_by_class(duals(block), block.labels, block.weights),)


def _scaled_by_class(duals: DualPoint, factors: Array, block: Block) -> Array:
    return duals(block) * namespace(factors).take(factors, block.labels, axis=1)


def balance_flows(flows: Array) -> Array:
    """Factors in [0, 1], as near 1 as may be, that make each row of `flows` sum to the same as its column.

    The nearest such factors are `1 - clip(p_j - p_y, 0, 1)` for potentials p, which Newton's method finds.
    """
    xp = namespace(flows)
    identity = xp.eye(flows.shape[0], dtype=flows.dtype, device=flows.device)
    through = xp.sum(flows, axis=0) + xp.sum(flows, axis=1) + 1e-300
    potential = xp.zeros_like(through)
    for _ in range(30):
        rise = potential[:, None] - potential
        factors = clip_(1 - rise, 0.0, 1.0)
        kept = flows * factors
        surplus = xp.sum(kept, axis=1) - xp.sum(kept, axis=0)
        if total(abs(surplus)) <= 1e-14 * total(through):
            return factors
        links = flows * cast((rise >= 0) & (rise < 1), flows.dtype)
        links = links + links.T
        potential += xp.linalg.solve(identity * (xp.sum(links, axis=1) + 1e-9 * through) - links, surplus)
    # Equal flows both ways between each two classes are balanced too, though further from optimal.
    return xp.minimum(flows, flows.T) / clip_(flows + 0, 1e-300)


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

    def balance(self, rows: Rows, duals: DualPoint) -> DualPoint:
        absent, present = rows.sum(partial(_sums_by_side, duals))
        least = namespace(absent).minimum(absent, present)
        return partial(_scaled_by_side, duals, *(least / (side + 1e-300) for side in (absent, present)))


def _sums_by_side(duals: DualPoint, block: Block) -> tuple[Array, Array]:
    values = duals(block)
    present = values * cast(block.labels, values.dtype)
    return (values - present) @ block.weights, present @ block.weights


def _scaled_by_side(duals: DualPoint, absent: Array, present: Array, block: Block) -> Array:
    return duals(block) * namespace(absent).where(block.labels > 0, present[:, None], absent[:, None])
