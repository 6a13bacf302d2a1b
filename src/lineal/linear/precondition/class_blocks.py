"""Block-Jacobi preconditioning: one block of the Hessian for each class.

Class k's block is `sum_i h_ik (x_i, 1)(x_i, 1)'`, where `h_ik` is the loss's curvature in score k. Its mass
`sum_i h_ik` and its mean row are exact. The covariance about that mean comes from rows sampled in proportion
to `h_ik` (Xu and others 2016): whole on the first `depth` principal axes, diagonal on the other known axes,
and one shared diagonal for the rest. `Plan` says how much of each a fit can afford.
"""

from functools import partial
from typing import Any, Protocol

import numpy as np

from lineal._support.parallel import map_blocks, slices
from lineal.linear.arrays import (
    Array,
    cast,
    column_dot,
    inverse_cholesky,
    less_class_mean,
    like,
    namespace,
    to_numpy,
)
from lineal.linear.objective import Iterate, Objective, Scorer
from lineal.linear.precondition.cost_model import Plan
from lineal.linear.precondition.sampling import sample_rows
from lineal.linear.rows.blocks import Block
from lineal.linear.rows.devices import memory_factor, on_gpu

# These four were tuned on Fashion-MNIST, CIFAR-10 and CIFAR-100 embeddings.
# A class with no row near a boundary has no curvature, but a step may well bring one there.
_LEAST_MASS = 1e-3
# The weight of all the rows' variance in a class's own, which a small sample would understate.
_POOLED_SHARE = 0.2
# ADMM's rho, as shares of the typical curvature and of its geometric mean with the ridge.
_RHO_SHARES = 0.4, 3.0
# The isotropic curvature, as a share of the root of the sum of the axes' squared variances.
_ISOTROPIC_SHARE = 0.6


class Preconditioner(Protocol):
    #: ADMM's rho for each feature. Under a penalty with an absolute part, it is included in `solve`.
    rho: Array

    def solve(self, vectors: Array) -> Array:
        """The inverse of the modelled Hessian applied to each of several points, (m, K, d + 1)."""


class Isotropic:
    """The same curvature for every weight, with the biases brought to their scale.

    With a few rows a class, most directions meet only the penalty, and class blocks make matters worse.
    """

    rho = None

    def __init__(self, at: Iterate) -> None:
        spectrum, (n_classes, width) = at.objective.spectrum, at.point.shape
        curvature = np.ones(width) / n_classes
        curvature[:-1] *= _ISOTROPIC_SHARE * spectrum.total_variance / spectrum.dimension**0.5
        curvature[:-1] += 2 * at.objective.penalty.quadratic
        self._inverse = like(1 / curvature, at.point)

    def solve(self, vectors: Array) -> Array:
        return vectors * self._inverse


def _moments(scorer: Scorer, block: Block) -> tuple[Array, Array]:
    X = scorer.read(block)
    return block.pull_back(scorer.curvature(X, block), X)


def _problem_of(objective: Objective, dtype: Any) -> tuple[Any, ...]:
    return objective.spectrum, objective.penalty, objective.rows.absent.tolist(), dtype


class ClassBlocks:
    """Solves with the blocks plus a ridge on the weights: the L2 penalty's, or else ADMM's rho."""

    def __init__(self, at: Iterate, plan: Plan) -> None:
        objective, dtype = at.objective, at.point.dtype
        self.plan, self._problem = plan, _problem_of(objective, dtype)
        self._xp = xp = namespace(at.point)
        self._fit_intercept = objective.fit_intercept
        self._shift_invariant = objective.loss.targets.shift_invariant
        self._sparse = bool(objective.penalty.absolute)
        self._axes = axes = objective.spectrum.axes(plan.rank, self._sparse, dtype)
        # With no weights yet, a smooth loss has the same curvature in every row, and the axes tell all.
        uniform = objective.fit_intercept and not objective.loss.box and not xp.any(at.point != 0)
        self._depth = 0 if uniform else min(plan.depth, axes.rank)
        self._mass, self._means = self._moments_at_zero(at) if uniform else self._moments(at)

        typical = float(xp.mean(self._mass))
        ridge = 2 * objective.penalty.quadratic / float(xp.mean(axes.scale)) ** 2
        if self._sparse:
            ridge = _RHO_SHARES[0] * typical + _RHO_SHARES[1] * (ridge * typical) ** 0.5
        # The floor keeps rounding noise from being amplified where there is no penalty to speak of.
        self._ridge = ridge + typical * (1e-9 if dtype == xp.float32 else 1e-12)
        self.rho = self._ridge * axes.scale * axes.scale
        self._diagonal = self._mass * axes.variances + self._ridge
        if not uniform:
            self._factorise(at, plan.draws)
        # A class that is widely spread on the last quarter of the axes is so beyond them too.
        tail = axes.rank * 3 // 4
        level = xp.mean(
            (self._diagonal[:, tail:] - self._ridge) / axes.variances[tail:], axis=1, keepdims=True
        )
        self._rest = None if axes.rest is None else 1 / (level * axes.rest + self._ridge)
        if not self._fit_intercept:
            self._solved_means = self._solve_covariance(self._means[None, ...])[0, ...]

    def suits(self, at: Iterate) -> bool:
        """Whether these blocks serve another fit too: one on a fold of the same rows, with the same ridge."""
        objective = at.objective
        smooth = not objective.loss.box and not self._sparse
        return smooth and self._problem == _problem_of(objective, at.point.dtype)

    def after_bias_step(self, gradient: Array) -> Array:
        """The gradient in the weights that would be left once the biases' was brought to zero."""
        return gradient[:, :-1] - gradient[:, -1:] * self._means * self._axes.scale

    def _moments(self, at: Iterate) -> tuple[Array, Array]:
        """Each class's mass (K, 1), and its mean row in the axes' units."""
        dtype = at.point.dtype
        by_feature, mass = at.objective.sum(partial(_moments, at.scorer))
        by_feature = at.objective.centred(by_feature, mass, dtype)
        floor = _LEAST_MASS * max(float(self._xp.mean(mass)), abs(at.smooth) / mass.shape[0]) + 1e-30
        mass = mass[:, None] + floor
        return cast(mass, dtype), cast(by_feature / mass, dtype) / self._axes.scale

    def _moments_at_zero(self, at: Iterate) -> tuple[Array, Array]:
        loss, labels = at.objective.loss, at.objective.rows.labels[:1].T
        curvature = loss.curvature(loss.evaluate(np.zeros((at.point.shape[0], 1)), labels)[1], labels)
        return like(np.full_like(curvature, curvature.mean()), at.point), self._xp.zeros_like(
            at.point[:, :-1]
        )

    def _factorise(self, at: Iterate, draws: int) -> None:
        """Set each class's diagonal on all the axes, and its inverse on the first `depth`."""
        xp, axes, point, mass, depth = self._xp, self._axes, at.point, self._mass[:, 0], self._depth
        threshold = mass * (0.0 if draws >= at.objective.rows.shape[0] else 1 / draws)
        sampled = sample_rows(at, threshold, axes.directions / axes.scale)
        # A block is shrunk toward its diagonal by the share of its mass that is guessed from the sample.
        guessed = sampled.guessed / to_numpy(mass)
        shrinkage = like((guessed * max(depth, 16) / draws).clip(1e-4, 0.9)[:, None], point)
        centre = cast(at.objective.centre(point.dtype), point.dtype) / axes.scale
        centres = (self._means + centre) @ axes.directions.T
        self._inverses = xp.empty((point.shape[0], depth, depth), dtype=point.dtype, device=point.device)

        def invert(part: slice) -> None:
            sample = sampled.centred(part, centres[part, :])
            own = column_dot(sample, sample) + self._ridge
            self._diagonal[part, :] = (1 - _POOLED_SHARE) * own + _POOLED_SHARE * self._diagonal[part, :]
            if depth:
                self._inverses[part, ...] = self._invert(sample, self._diagonal[part, :], shrinkage[part, :])

        size = max(sampled.places.shape[1] * axes.rank, depth**2)
        parts = slices(point.shape[0], (2**23 * memory_factor(point) if on_gpu(point) else 2**21) // size)
        list(map_blocks(invert, parts, point))

    def _invert(self, sample: Array, diagonal: Array, shrinkage: Array) -> Array:
        """Invert the sample's covariance, drawn toward its diagonal."""
        xp, depth = self._xp, self._depth
        lead, diagonal = sample[..., :depth], diagonal[:, :depth]
        blocks = lead.mT @ lead
        blocks *= 1 - shrinkage[..., None]
        extra = shrinkage * diagonal + (1 - shrinkage) * self._ridge
        blocks += xp.eye(depth, dtype=blocks.dtype, device=blocks.device) * extra[:, None, :]
        factors = inverse_cholesky(blocks)
        return factors.mT @ factors

    def _solve_covariance(self, vectors: Array) -> Array:
        """Invert each class's covariance; with many classes, half of them on each of two threads."""
        n_classes = vectors.shape[1]
        if not isinstance(vectors, np.ndarray) or n_classes < 32 or vectors.size * self._axes.rank < 2**24:
            return self._solve_classes(vectors, slice(None))
        halves = map_blocks(
            partial(self._solve_classes, vectors), slices(n_classes, n_classes // 2 + 1), vectors
        )
        return np.concatenate(list(halves), axis=1)

    def _solve_classes(self, vectors: Array, part: slice) -> Array:
        xp, directions, depth = self._xp, self._axes.directions, self._depth

        def times(stack: Array, matrix: Array) -> Array:
            """As one product: a stacked one would read the matrix once for each vector."""
            return xp.reshape(xp.reshape(stack, (-1, stack.shape[-1])) @ matrix, (*stack.shape[:-1], -1))

        vectors = vectors[:, part, :]
        along = times(vectors, directions.T)
        solved = along / self._diagonal[part, :]
        if depth:
            lead = xp.permute_dims(along[..., :depth], (1, 0, 2)) @ self._inverses[part, ...]
            solved[..., :depth] = xp.permute_dims(lead, (1, 0, 2))
        if self._rest is None:
            return times(solved, directions)
        rest = self._rest[part, :]
        if rest.shape[1] == 1:
            return vectors * rest + times(solved - along * rest, directions)
        across = (vectors - times(along, directions)) * rest
        return across + times(solved - times(across, directions.T), directions)

    def solve(self, vectors: Array) -> Array:
        xp, scale = self._xp, self._axes.scale
        if self._shift_invariant:  # Only the ridge resists a move of all classes alike.
            given, vectors = vectors, less_class_mean(vectors)
        solved = xp.zeros_like(vectors)
        if self._fit_intercept:
            weights = self._solve_covariance(vectors[..., :-1] / scale - vectors[..., -1:] * self._means)
            solved[..., -1] = vectors[..., -1] / self._mass[:, 0] - xp.vecdot(weights, self._means)
        else:
            weights = self._solve_covariance(vectors[..., :-1] / scale)
            resistance = 1 / self._mass[:, 0] + xp.vecdot(self._solved_means, self._means)
            weights -= (xp.vecdot(weights, self._means) / resistance)[..., None] * self._solved_means
        solved[..., :-1] = weights / scale
        if self._shift_invariant:
            solved = less_class_mean(solved)
            if self._sparse:
                solved[..., :-1] += xp.mean(given[..., :-1], axis=1, keepdims=True) / self.rho
        return solved
