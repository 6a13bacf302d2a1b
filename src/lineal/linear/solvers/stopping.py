"""When a solve is finished, and what it returns."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from lineal.linear.arrays import Array, to_numpy
from lineal.linear.certificate import Certificate, certify
from lineal.linear.objective import Iterate, Objective
from lineal.linear.precondition.class_blocks import ClassBlocks
from lineal.linear.rows.blocks import DualPoint

# The share of the tolerance that rounding the model to float32 may use up.
_ROUNDING_SHARE = 0.1
# An imbalance of this share of the tolerance, removed crudely, costs the bound about a tenth of it.
_IMBALANCE_SHARE = 0.01
# After a failed proof, the estimate is distrusted by the factor that it was out, up to this much more.
_MOST_CAUTION = 4.0
_CAUTION_DECAY = 0.9


@dataclass(frozen=True)
class Goal:
    tol: float
    max_iter: int
    #: Without this, the gap is only estimated, and not reported.
    certify: bool = True
    #: Whether to stop once the objective no longer falls. Under a tiny penalty the proof comes much later.
    settle: bool = False
    #: A wider estimated gap that will do, once an iteration gains under a third of `tol`. The estimate is
    #: often ten times the true error.
    rough_tol: float = 0.0
    #: Whether the interior-point method may take over. It leaves no zeros until its very end.
    interior_point: bool = True


@dataclass
class History:
    """The objective and the gap (NaN until there is a bound) at the start and after each iteration."""

    columns: dict[str, list[float]] = field(
        default_factory=lambda: {"objective": [], "gap": [], "seconds": []}
    )
    started: float = field(default_factory=time.perf_counter)

    @property
    def iterations(self) -> int:
        return len(self.columns["objective"]) - 1

    def record(self, objective: float, gap: float = math.nan) -> None:
        values = objective, gap, time.perf_counter() - self.started
        for column, value in zip(self.columns.values(), values, strict=True):
            column.append(value)

    def drop_last(self) -> None:
        for column in self.columns.values():
            del column[-1:]

    def has_settled(self, tol: float) -> bool:
        """Whether five iterations have gained less than a hundredth of the tolerance."""
        values = self.columns["objective"]
        return len(values) > 5 and values[-6] - values[-1] <= tol / 100 * values[-1]


@dataclass(frozen=True)
class Proof:
    """The model as it is returned, and its certificate."""

    coef: np.ndarray
    intercept: np.ndarray
    certificate: Certificate


def prove(
    objective: Objective, point: Array, value: float, duals: DualPoint | None, tol: float, proven: float = 0.0
) -> Proof:
    """The model in the rows' precision; in float64 if rounding would raise the objective from `value`."""
    origin = objective.origin(objective.spectrum.centre.dtype)
    dtype: Any
    for dtype in dict.fromkeys([to_numpy(objective.rows.template).dtype, np.dtype(np.float64)]):
        model = objective.coefficients(point, dtype)
        certificate = certify(
            objective, *model, duals, proven=proven, origin=origin, allowance=_IMBALANCE_SHARE * tol * value
        )
        if certificate.gap <= tol or certificate.objective <= value * (1 + _ROUNDING_SHARE * tol):
            break
        duals, proven = None, certificate.bound
    return Proof(*model, certificate)


@dataclass(frozen=True)
class Solution:
    point: Array
    #: None unless the goal was to certify.
    proof: Proof | None
    history: History
    #: The iterate whose dual variables gave the best bound, or else the last one.
    witness: Iterate | None = None
    #: Why the solver stopped before it reached its tolerance, if it did.
    shortfall: str | None = None
    learning_rate: float | None = None
    #: The last preconditioner, which another fold may borrow.
    blocks: ClassBlocks | None = None

    @property
    def gap(self) -> float:
        return self.proof.certificate.gap if self.proof else math.nan

    def with_proof(self, proof: Proof) -> Solution:
        """The history's last entry becomes the returned model's."""
        self.history.drop_last()
        self.history.record(proof.certificate.objective, proof.certificate.gap)
        return replace(self, proof=proof)


class Method(Protocol):
    """The state of a minimisation."""

    #: The latest iterate, which gives the dual variables.
    at: Iterate
    #: Its cost so far, in the cost model's operations, for which it may have to give way to another.
    spent: float

    @property
    def answer(self) -> Iterate:
        """The point to return if the solve ended now."""

    def estimated_gap(self) -> float: ...

    def step(self) -> bool:
        """False if the method can do no more."""


class StoppingRule:
    """A certificate costs about three passes, so a free estimate says when one is worth computing."""

    def __init__(self, goal: Goal, history: History) -> None:
        self._goal, self._history, self._caution = goal, history, 1.0
        history.drop_last()  # An earlier solve's end is this one's start.
        self._first = history.iterations + 1
        self._bound, self._reached = 0.0, False
        self._proof: Proof | None = None
        self._witness: Iterate | None = None

    def is_met(self, method: Method) -> bool:
        """Record where the method stands, and say whether to stop there."""
        goal, history, estimate = self._goal, self._history, method.estimated_gap()
        self._proof = None
        if not (goal.certify and method.at.objective.penalty.reg):
            # An estimate can pass at the very start, where all scores may still be tied.
            if history.iterations >= self._first:
                gain = abs(history.columns["objective"][-1] / (method.answer.value or 1.0) - 1)
                self._reached = estimate <= max(goal.tol, goal.rough_tol * (gain <= goal.tol / 3))
        elif estimate * self._caution <= goal.tol:
            gap = self._prove(method).certificate.gap
            error = gap / max(estimate, 1e-300)
            self._caution = min(max(error, self._caution), _MOST_CAUTION * self._caution) / _CAUTION_DECAY
        else:
            self._caution = max(_CAUTION_DECAY * self._caution, 1.0)
        value = method.answer.value
        history.record(value, Certificate(value, self._bound or math.nan).gap)
        settled = goal.settle and history.has_settled(goal.tol)
        return self._reached or settled or history.iterations >= goal.max_iter

    def _prove(self, method: Method) -> Proof:
        at, answer, tol = method.at, method.answer, self._goal.tol
        self._proof = prove(at.objective, answer.point, answer.value, at.scorer.duals, tol, self._bound)
        if (certificate := self._proof.certificate).bound > self._bound:
            self._bound, self._witness = certificate.bound, at
        self._reached |= certificate.gap <= tol
        return self._proof

    def solution(self, method: Method) -> Solution:
        goal = self._goal
        proof = self._proof or (self._prove(method) if goal.certify else None)
        shortfall = "rounding errors hide any further progress"
        if self._history.iterations >= goal.max_iter:
            shortfall = f"it reached max_iter={goal.max_iter}"
        witness = self._witness or method.at
        solution = Solution(
            method.answer.point, None, self._history, witness, None if self._reached else shortfall
        )
        return solution.with_proof(proof) if proof else solution
