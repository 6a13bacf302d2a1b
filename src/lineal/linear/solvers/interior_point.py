"""The barrier method (Boyd and Vandenberghe 2004, chapter 11): the last resort on a small problem.

Newton's method with the whole Hessian takes about a hundred steps however badly the features are scaled, but
each costs the cube of the number of weights. Log barriers round off the corners of a hinge and of `|w|`; at
their minimum, the duality gap is about `height` for each corner.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.linear.arrays import Array, clip_, like, namespace, to_numpy
from lineal.linear.losses import Box, Loss
from lineal.linear.objective import Iterate, Objective, Scorer, Smoothing, Terms
from lineal.linear.rows.blocks import Block

# A Hessian of this size takes 72 MB, and about a second to factorise.
_MOST_WEIGHTS = 3000
_USUAL_STEPS, _MOST_STEPS, _POLISHING_STEPS = 50, 400, 5
_HEIGHT_FACTOR = 6
# Shares of the tolerance: the barriers' gap at which to prove, and at which an L1 penalty's zeros show.
_PROOF_SHARE, _SPARSE_SHARE = 0.4, 1e-3


def cost(objective: Objective) -> float:
    """Of a whole solve, in the cost model's operations; infinite where this method does not apply."""
    (n, d), n_classes = objective.rows.shape, objective.rows.n_classes
    size, pairs = n_classes * (d + 1), n_classes * (n_classes - 1) / 2
    if size > _MOST_WEIGHTS or not objective.penalty.reg:
        return math.inf
    dense = objective.loss.targets.shift_invariant and not objective.loss.box
    rows = max(n, 64) * (pairs if dense else n_classes - 1)
    return _USUAL_STEPS * (4 * size**3 + rows * d * (8 * d + 200) + 1e7 * pairs + 1e8)


def _soft_ramp(z: Array, blur: float) -> Array:
    """`z + sqrt(z^2 + blur)`, without cancellation."""
    far = abs(z) + (z * z + blur) ** 0.5
    return namespace(z).where(z > 0, far, blur / far)


@dataclass(frozen=True)
class Barrier(Smoothing):
    """Each dual variable solves `shortfall - softness a + height / a - height / (cap - a) = 0`."""

    box: Box
    height: float

    def evaluate(self, loss: Loss, scores: Array, block: Block) -> tuple[Terms, Array]:
        box, height = self.box, self.height
        shortfalls = loss.targets.margins_(scores, block.labels, box.margin)
        if box.softness:
            duals = _soft_ramp(shortfalls, 4 * box.softness * height) / (2 * box.softness)
        else:
            duals = 2 * height / (2 * height + _soft_ramp(-shortfalls, 4 * height**2))
        exact = box.value(clip_(shortfalls, 0.0))
        return Terms(exact, exact), loss.targets.mask_(duals, block.labels)

    def couplings(self, loss: Loss, duals: Array, labels: Array) -> tuple[Array, Array]:
        stiffness = self.box.softness + self.height / ((self.box.cap - duals) ** 2 + 1e-200)
        return loss.targets.couplings(duals * duals / (self.height + stiffness * duals * duals), labels)


def _hessian(scorer: Scorer, centre: Array, block: Block) -> tuple[np.ndarray]:
    """`sum over k < l of (e_k - e_l)(e_k - e_l)' (x) X' diag(c_kl) X`, on centred rows."""
    u, v = map(to_numpy, scorer.smoothing.couplings(scorer.loss, scorer.duals(block), block.labels))
    X = np.column_stack([to_numpy(block.read(centre.dtype, centre)), np.ones(u.shape[1])])
    u, hessian = u * to_numpy(block.weights), np.zeros((len(u), X.shape[1], len(u), X.shape[1]))
    for k, other in zip(*np.triu_indices(len(u), 1), strict=True):
        coupling = u[k] * v[other] + u[other] * v[k]
        rows = X[coupling > 0] * np.sqrt(coupling[coupling > 0, None])
        part = rows.T @ rows
        hessian[k, :, k] += part
        hessian[other, :, other] += part
        hessian[k, :, other] = hessian[other, :, k] = -part
    return (hessian[: scorer.bias.shape[0], :, : scorer.bias.shape[0]],)


def _newton_direction(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    scale = 1 / np.sqrt(np.diag(hessian) + 1e-300)
    scaled = hessian * scale * scale[:, None] + 1e-15 * np.eye(len(scale))
    return -(scale * np.linalg.solve(scaled, scale * gradient.ravel())).reshape(gradient.shape)


class InteriorPoint:
    """Lowers the barriers until they allow a proof, and then further, until an L1 penalty's zeros show.

    The proof comes first because rounding spoils the dual variables under very low barriers.
    """

    #: It has its own limit on steps.
    spent = 0.0

    def __init__(self, start: Iterate, tol: float) -> None:
        objective, rows = start.objective, start.objective.rows
        self._objective, self._tol = replace(objective, smoothing=Smoothing(), tf32=False), tol
        self._n_rows, sparse = int(np.count_nonzero(rows.weights)), bool(objective.penalty.absolute)
        margins = self._n_rows * (rows.n_classes - objective.loss.targets.shift_invariant)
        self._corners = bool(objective.loss.box) * margins + sparse * rows.n_classes * rows.shape[1]
        self._shares = [_PROOF_SHARE, _SPARSE_SHARE] if sparse else [_PROOF_SHARE]
        self._steps, self._polished, self._provable = 0, 0, False
        self._height = start.value / max(self._corners, 1)
        self._fixed = np.zeros(start.point.shape, bool)
        self._fixed[:, -1], self._fixed[rows.absent] = not objective.fit_intercept, True
        point = to_numpy(start.point).astype(np.float64)
        point[rows.absent, :-1] = 0
        self._move_to(point)
        self.answer = self._objective.evaluate(self.at.point)

    def estimated_gap(self) -> float:
        return 0.0 if self._provable else math.inf

    def step(self) -> bool:
        if not self._shares or self._steps >= _MOST_STEPS:
            return False
        point, hessian = to_numpy(self.at.point), self._hessian()
        direction, wanted = _newton_direction(hessian, self._gradient), self._tol * self.at.value
        low_enough = self._corners * self._height <= self._shares[0] * wanted
        centred = -np.vdot(self._gradient, direction) < min(self._height, wanted if low_enough else math.inf)
        if centred and not low_enough:
            # The old Hessian with the new gradient steps along the central path's tangent.
            self._height = max(self._height / _HEIGHT_FACTOR, 0.9 * self._shares[0] * wanted / self._corners)
            self._move_to(point)
            direction = _newton_direction(hessian, self._gradient)
        self._line_search(point, direction)
        self._steps, self._provable = self._steps + 1, bool(centred and low_enough)
        if self._provable and len(self._shares) == 1:
            self.answer = min(self._sparsified(), self.answer, key=lambda at: at.value)
        self._polished += self._provable
        if self._polished == _POLISHING_STEPS:
            self._shares, self._polished = self._shares[1:], 0
        return True

    def _penalty_derivatives(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With `|w|` as `max_u (u w + height log(absolute^2 - u^2))`."""
        penalty, height = self._objective.penalty, self._height
        root = np.hypot(height, penalty.absolute * weights)
        slope = penalty.absolute**2 / (height + root)
        return (2 * penalty.quadratic + slope) * weights, 2 * penalty.quadratic + slope * height / root

    def _move_to(self, point: np.ndarray) -> None:
        objective = self._objective
        if box := objective.loss.box:
            objective = replace(objective, smoothing=Barrier(box, self._height * self._n_rows))
        self.at = objective.evaluate(like(point, objective.spectrum.centre))
        self._gradient = to_numpy(self.at.gradient).copy()
        self._gradient[:, :-1] += self._penalty_derivatives(point[:, :-1])[0]
        self._gradient[self._fixed] = 0

    def _hessian(self) -> np.ndarray:
        objective, point = self.at.objective, to_numpy(self.at.point)
        (hessian,) = objective.sum(partial(_hessian, self.at.scorer, objective.spectrum.centre))
        if objective.loss.targets.shift_invariant:  # Nothing depends on the biases' sum: give it curvature.
            hessian[:, -1, :, -1] += np.trace(hessian[:, -1, :, -1]) / len(point) ** 2
        hessian[self._fixed], hessian[:, :, self._fixed] = 0, 0
        diagonal = self._fixed.astype(float)
        diagonal[:, :-1] += self._penalty_derivatives(point[:, :-1])[1]
        return hessian.reshape(point.size, -1) + np.diag(diagonal.ravel())

    def _line_search(self, point: np.ndarray, direction: np.ndarray) -> None:
        """Bisect to about where the derivative is zero. Derivatives stay exact long after values do not."""
        first, low, high, length = np.vdot(self._gradient, direction), 0.0, math.inf, 1.0
        for _ in range(20):
            self._move_to(point + length * direction)
            if 0.5 * first <= (now := np.vdot(self._gradient, direction)) <= -0.1 * first:
                return
            low, high = (length, high) if now < 0 else (low, length)
            length = 2 * length if high == math.inf else (low + high) / 2 if low else high / 3

    def _sparsified(self) -> Iterate:
        """A weight that belongs at zero costs a few times the height. Zero as many as is harmless."""
        absolute = self._objective.penalty.absolute
        for threshold in (1000, 100, 10) if absolute else ():
            point = to_numpy(self.at.point).copy()
            point[:, :-1][absolute * abs(point[:, :-1]) < threshold * self._height] = 0
            sparse = self._objective.evaluate(like(point, self.at.point))
            if sparse.value <= self.at.value * (1 + self._tol / 4):
                return sparse
        return self.at
