"""The proof of a fit, and the only source of `objective_` and `gap_`. All of it is computed in float64.

By Fenchel duality, any feasible dual variables `a`, with gradient `g` in the scores, bound the optimum from
below: `F* >= -sum_i w_i L*(a_i) - P*(sum_i w_i g_i x_i')`. docs/mathematics.md derives this.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lineal.errors import LinealError
from lineal.linear.arrays import Array, affine, like, namespace, transposed
from lineal.linear.losses import Loss
from lineal.linear.penalties import Penalty
from lineal.linear.rows.blocks import Block, DualPoint, Rows

# The bound is lowered by this share of its terms, which is some hundreds of float64's rounding errors.
_ROUNDING = 1e-13
# A bound that exceeds the objective by this share is past anything that rounding explains.
_CONTRADICTION = 1e-6


@dataclass(frozen=True)
class Problem:
    """Minimise `F(W, b) = sum_i w_i loss(W x_i + b, y_i) + penalty(W)`."""

    rows: Rows
    loss: Loss
    penalty: Penalty
    fit_intercept: bool


@dataclass(frozen=True)
class Certificate:
    #: F at the model.
    objective: float
    #: No model's objective is lower. It is NaN without a penalty.
    bound: float

    @property
    def gap(self) -> float:
        return float(np.maximum(1 - self.bound / self.objective, 0)) if self.objective else 0 * self.bound


def certify(
    problem: Problem,
    coef: np.ndarray,
    intercept: np.ndarray,
    duals: DualPoint | None,
    *,
    proven: float = 0.0,
    origin: Array = None,
    allowance: float = 0.0,
) -> Certificate:
    """Measure this very model on the rows, and bound the optimum by `duals`, which need not be feasible.

    `proven` is the bound of an earlier certificate for the same problem. With a bias, rows that lie far
    from zero can be measured from an `origin`, which changes nothing but the rounding. The `allowance` is
    `Targets.balance`'s.
    """
    rows, loss, penalty = problem.rows, problem.loss, problem.penalty
    weights, bias = (
        like(part, rows.template, namespace(rows.template).float64) for part in (coef, intercept)
    )
    bias = bias if origin is None else bias + weights @ origin
    feasible = None
    if duals is not None and penalty.reg:
        feasible = loss.repair(rows, duals, problem.fit_intercept, allowance)
    value, *dual_sums = rows.sum(partial(_sums, loss, transposed(weights), bias[:, None], origin, feasible))
    objective, bound = value + penalty.value(weights), proven if penalty.reg else math.nan
    if feasible is not None:
        conjugate, gradient, _ = dual_sums
        if (scale := penalty.feasible_scale(gradient)) < 1:
            (conjugate,) = rows.sum(partial(_scaled_conjugate, loss, feasible, scale))
        bound = max(bound, -conjugate - penalty.conjugate(gradient) - _ROUNDING * abs(conjugate))
    if bound > objective * (1 + _CONTRADICTION):
        raise LinealError(
            f"The lower bound {bound:.9g} exceeds the objective {objective:.9g}, which is impossible: "
            f"the conjugate of the loss {type(loss).__name__} does not match its values."
        )
    return Certificate(objective, bound)


def _sums(
    loss: Loss, columns: Array, bias: Array, origin: Array, duals: DualPoint | None, block: Block
) -> tuple[Any, ...]:
    """The weighted loss; and with dual variables, their conjugate and their gradients in W and b."""
    X = block.read(columns.dtype, origin)
    value = block.total(loss.evaluate(affine(X, columns, bias), block.labels)[0])
    if duals is None:
        return (value,)
    values = duals(block)
    return value, block.total(loss.conjugate(values)), *loss.pull_back(values, X, block)


def _scaled_conjugate(loss: Loss, duals: DualPoint, scale: float, block: Block) -> tuple[float]:
    return (block.total(loss.conjugate(scale * duals(block))),)
