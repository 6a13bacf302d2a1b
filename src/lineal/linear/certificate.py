"""A lower bound on the optimum: the dual objective at a feasible point made from the slopes.

For slopes `a`, with score gradients `G`, the dual objective is
`-sum_i w_i conjugate(a_i) - penalty*(sum_i w_i G_i x_i')`. Scaling slopes down keeps them in the loss's
domain, so that is how the two other conditions are met. With a bias, `sum_i w_i G_i` must be zero: as much
slope must flow into each class as out of it. With a pure L1 penalty, no entry of `G'X` may exceed `reg`.
"""

from functools import partial
from typing import Any

import numpy as np

from lineal.linear.losses import score_gradient_
from lineal.linear.objective import Evaluation, Objective, Scorer, pull_back, weighted_total
from lineal.linear.rows.arrays import Array, cast, clip_, dot, like, namespace, sum_by_class, total
from lineal.linear.rows.blocks import Block


def _flows(scorer: Scorer, block: Block) -> tuple[Array]:
    """Entry (j, y): the weighted slopes on class j of the rows of class y."""
    slopes = scorer.slopes(block)
    return (sum_by_class(slopes, block.labels, cast(block.weights, slopes.dtype)),)


def balance(flows: Array) -> Array:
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


def _dual_sums(factors: Array, with_gradient: bool, scorer: Scorer, block: Block) -> tuple[Any, ...]:
    X = scorer.read(block)
    slopes = scorer.evaluate(X, block)[0]
    slopes *= namespace(X).take(factors, block.labels, axis=1)
    conjugate = weighted_total(scorer.loss.conjugate(slopes), block)
    return (
        (conjugate, *pull_back(score_gradient_(slopes, block.labels), X, block))
        if with_gradient
        else (conjugate,)
    )


def lower_bound(objective: Objective, point: Array) -> float:
    """A number that no value of the objective is below. It is tight when `point` is the optimum."""
    xp = namespace(point)
    if objective.fit_intercept:
        factors = cast(balance(objective.sum(_flows, point)[0]), point.dtype)
    else:
        factors = like(np.ones((objective.n_classes,) * 2), point)
    conjugate, by_feature, by_class = objective.sum(partial(_dual_sums, factors, True), point)
    scale, penalty = objective.penalty.conjugate(objective.centred(by_feature, by_class, point.dtype))
    if scale < 1:
        (conjugate,) = objective.sum(partial(_dual_sums, scale * factors, False), point)
    rounding = 16 * float(xp.finfo(point.dtype).eps) * abs(conjugate)
    return -conjugate - penalty - rounding


def relative_gap(value: float, bound: float) -> float:
    """`(F - D) / F`. No objective is negative, so zero is always a bound."""
    return float(np.clip((value - bound) / value, 0, 1)) if value else 0.0


def expected_gap(objective: Objective, at: Evaluation) -> float:
    """An estimate of F - D that costs no pass: exact for the weights' share, and a guess for the bias's."""
    scale, gap = objective.penalty.gap(at.point[:, :-1], at.gradient[:, :-1])
    imbalance = objective.n_classes * dot(at.gradient[:, -1], at.gradient[:, -1]) / at.value
    return gap + (1 - scale) ** 2 * at.value + imbalance
