"""The last resort on a small problem: Newton's method with the whole Hessian, on a path of log barriers.

It takes about a hundred steps however badly the features are scaled or correlated, but each costs the cube of
the number of weights. The barriers round off the corners of a margin loss and of `|w|`; at their minimum
the duality gap is about `height` for each corner.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lineal.linear.losses import Barrier, MarginLoss
from lineal.linear.objective import Evaluation, Objective, Scorer
from lineal.linear.penalties import Penalty
from lineal.linear.rows.arrays import Array, like, to_numpy
from lineal.linear.rows.blocks import Block

_MOST_WEIGHTS = 3000
_MOST_STEPS = 400
_POLISHING_STEPS = 5


def cost(objective: Objective) -> float:
    """Of a whole solve, in float32 operations; infinite where this method does not apply."""
    (n, d), n_classes = objective.rows.shape, objective.n_classes
    size, pairs = n_classes * (d + 1), n_classes * (n_classes - 1) / 2
    if size > _MOST_WEIGHTS or not objective.penalty:
        return np.inf
    rows = max(n, 64) * (n_classes - 1 if isinstance(objective.loss, MarginLoss) else pairs)
    return 50 * (4 * size**3 + rows * d * (8 * d + 200) + 1e7 * pairs + 1e8)


def _rows_in_use(objective: Objective) -> int:
    return int(np.count_nonzero(objective.rows.weights))


def _hessian(scorer: Scorer, block: Block) -> tuple[np.ndarray]:
    """`sum over k < l of (e_k - e_l)(e_k - e_l)' (x) X' diag(c_kl) X`, on rows measured from the shift."""
    X = scorer.read(block)
    u, v = map(to_numpy, scorer.couplings(X, block))
    X, u = np.column_stack([to_numpy(X), np.ones(X.shape[0])]), u * to_numpy(block.weights)
    hessian = np.zeros((len(u), X.shape[1], len(u), X.shape[1]))
    for k, other in zip(*np.triu_indices(len(u), 1), strict=True):
        coupling = u[k] * v[other] + u[other] * v[k]
        rows = X[coupling > 0] * np.sqrt(coupling[coupling > 0, None])
        part = rows.T @ rows
        hessian[k, :, k] += part
        hessian[other, :, other] += part
        hessian[k, :, other] = hessian[other, :, k] = -part
    return (hessian,)


@dataclass(frozen=True)
class _Rounded:
    """The objective with barriers of one height."""

    objective: Objective
    penalty: Penalty
    height: float

    @classmethod
    def of(cls, objective: Objective, height: float) -> "_Rounded":
        margins = isinstance(objective.loss, MarginLoss)
        barrier = Barrier(height * _rows_in_use(objective)) if margins else None
        return cls(replace(objective, stand_in=barrier), objective.penalty, height)

    def evaluate(self, point: np.ndarray) -> tuple[Evaluation, np.ndarray]:
        at = self.objective.evaluate(like(point, self.objective.geometry.centre))
        gradient = to_numpy(at.gradient).copy()
        gradient[:, :-1] += self.penalty.rounded(point[:, :-1], self.height)[0]
        return at, gradient

    def hessian(self, at: Evaluation) -> np.ndarray:
        scorer = replace(
            self.objective.scorer(at.point), shift=self.objective.geometry.centre, bias=at.point[:, -1:]
        )
        (hessian,) = self.objective.rows.sum(lambda block: _hessian(scorer, block))
        point = to_numpy(at.point)
        if self.objective.fit_intercept:
            # Nothing depends on the sum of the biases, so give it some curvature.
            hessian[:, -1, :, -1] += np.trace(hessian[:, -1, :, -1]) / len(point) ** 2
        else:
            hessian[:, -1], hessian[..., -1] = 0, 0
        bend = np.full(point.shape, float(not self.objective.fit_intercept))
        bend[:, :-1] = self.penalty.rounded(point[:, :-1], self.height)[1]
        return hessian.reshape(point.size, -1) + np.diag(bend.ravel())


def _newton_direction(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    scale = 1 / np.sqrt(np.diag(hessian) + 1e-300)
    scaled = hessian * scale * scale[:, None] + 1e-15 * np.eye(len(scale))
    return -(scale * np.linalg.solve(scaled, scale * gradient.ravel())).reshape(gradient.shape)


def _line_search(
    problem: _Rounded, point: np.ndarray, direction: np.ndarray, slope: float
) -> tuple[Evaluation, np.ndarray]:
    """Find about where the slope along the direction is zero. Slopes stay exact long after values do not."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(20):
        at, gradient = problem.evaluate(point + length * direction)
        now = float(np.vdot(gradient, direction))
        if 0.5 * slope <= now <= -0.1 * slope:
            break
        low, high = (length, high) if now < 0 else (low, length)
        length = 2 * length if high == np.inf else (low + high) / 2 if low else high / 3
    return at, gradient


@dataclass(frozen=True)
class Step:
    #: The objective whose slopes at `point` make a good dual point.
    rounded: Objective
    point: Array
    #: Whether a bound from here should be tight enough.
    provable: bool
    #: At the end of the path, the point with its tiny weights made zero; else None.
    answer: Array


def follow(objective: Objective, start: Array, tol: float) -> Iterator[Step]:
    """Lower the barriers until they allow a proof, and then further, until the zeros of an L1 penalty show.

    The proof comes first because rounding spoils the slopes under very low barriers.
    """
    corners = isinstance(objective.loss, MarginLoss) * _rows_in_use(objective) * (objective.n_classes - 1)
    corners += bool(objective.penalty.absolute) * objective.n_classes * objective.rows.shape[1]
    problem = _Rounded.of(objective, objective.value(start) / max(corners, 1))
    at, gradient = problem.evaluate(to_numpy(start))
    goals = [0.4 * tol, 1e-3 * tol] if objective.penalty.absolute else [0.4 * tol]
    polished = 0
    for _ in range(_MOST_STEPS):
        point, hessian = to_numpy(at.point), problem.hessian(at)
        direction = _newton_direction(hessian, gradient)
        low_enough = corners * problem.height <= goals[0] * at.value
        centred = -np.vdot(gradient, direction) < min(
            problem.height, tol * at.value if low_enough else np.inf
        )
        if centred and not low_enough:
            # The old Hessian with the new gradient steps along the path's tangent.
            problem = _Rounded.of(objective, max(problem.height / 6, 0.9 * goals[0] * at.value / corners))
            at, gradient = problem.evaluate(point)
            direction = _newton_direction(hessian, gradient)
        at, gradient = _line_search(problem, point, direction, float(np.vdot(gradient, direction)))
        provable = bool(centred and low_enough)
        answer = _sparsified(objective, at, problem.height, tol) if provable and len(goals) == 1 else None
        yield Step(problem.objective, at.point, provable, answer)
        polished += provable
        if polished == _POLISHING_STEPS:
            goals, polished = goals[1:], 0
            if not goals:
                return


def _sparsified(objective: Objective, at: Evaluation, height: float, tol: float) -> Array:
    """A weight that belongs at zero costs a few times the barrier's height. Zero as many as is harmless."""
    weights = np.abs(to_numpy(at.point)[:, :-1]) * objective.penalty.absolute
    for threshold in (1000, 100, 10) if objective.penalty.absolute else ():
        point = to_numpy(at.point).copy()
        point[:, :-1][weights < threshold * height] = 0
        if objective.value(like(point, at.point)) <= at.value * (1 + tol / 4):
            return like(point, at.point)
    return at.point
