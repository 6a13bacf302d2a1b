"""A cheap model of the Hessian, one block per class, to precondition with.

Class k's block is `sum_i h_ik (x_i, 1)(x_i, 1)'`, where `h_ik` is the loss's curvature in score k. Its
mass `sum_i h_ik` and its mean row are exact. The covariance about that mean comes from rows drawn in
proportion to `h_ik`: whole on the first `depth` principal axes, diagonal on the other known axes, and one
shared diagonal for the rest. `Plan` says how much of each a fit can afford.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lineal.linear.arrays import (
    Array,
    cast,
    column_dot,
    inverse_cholesky,
    like,
    namespace,
    take,
    to_numpy,
)
from lineal.linear.objective import Evaluation, Objective, Scorer, pull_back
from lineal.linear.rows import Block
from lineal.linear.threads import slices, workers


@dataclass(frozen=True)
class Plan:
    rank: int
    depth: int
    #: Rows drawn for each class.
    draws: int


def _moments(scorer: Scorer, block: Block) -> tuple[Array, Array]:
    X = scorer.read(block)
    return pull_back(scorer.curvature(X, block), X, block)


def _draw(quantum: Array, projection: Array, seed: int, scorer: Scorer, block: Block) -> tuple[Any, ...]:
    """Keep (class k, row i) with probability `h_ik / quantum_k`, to stand for at least a quantum."""
    X = scorer.read(block)
    curvature = scorer.curvature(X, block)
    curvature *= cast(block.weights, X.dtype)
    xp, n = namespace(X), X.shape[0]
    # One lot a row, for all classes, so that they mostly draw the same rows.
    lots = like(np.random.default_rng([seed, block.start]).random(n), X)
    pairs = to_numpy(xp.nonzero(xp.reshape(curvature > quantum[:, None] * lots, (-1,)))[0])
    classes, rows = np.divmod(pairs, n)
    used = np.bincount(rows, minlength=n) > 0
    masses = to_numpy(take(xp.reshape(curvature, (-1,)), pairs))
    return classes, np.cumsum(used)[rows] - 1, masses, take(X, np.flatnonzero(used)) @ projection.T


class Curvature:
    """Solves with the model plus a ridge on the weights.

    The ridge is the L2 penalty's. For a penalty with an absolute part it is instead `coupling`, a weight for
    each feature that suits the proximal step's splitting.
    """

    def __init__(self, objective: Objective, at: Evaluation, plan: Plan) -> None:
        xp, dtype = namespace(at.point), at.point.dtype
        self._xp, self._fit_intercept = xp, objective.fit_intercept
        self._split = bool(objective.penalty.absolute)
        self._axes = axes = objective.geometry.axes(plan.rank, self._split, dtype)
        self._depth = min(plan.depth, axes.rank)

        by_feature, mass = objective.sum(_moments, at.point)
        by_feature = objective.centred(by_feature, mass, dtype)
        # A class with no row near a boundary has no curvature, but a step may well bring one there.
        floor = 1e-3 * max(float(xp.mean(mass)), abs(at.smooth) / objective.n_classes) + 1e-30
        self._mass = cast(mass + floor, dtype)[:, None]
        self._means = cast(by_feature / (mass + floor)[:, None], dtype) / axes.scale

        typical = float(xp.mean(self._mass))
        ridge = 2 * objective.penalty.quadratic / float(axes.scale[0]) ** 2
        if self._split:
            ridge = 0.4 * typical
        # The floor keeps rounding noise from being amplified where there is no penalty to speak of.
        self._ridge = ridge + 1e-9 * typical * (1 if dtype == xp.float32 else 1e-3)
        self.coupling = self._ridge * axes.scale * axes.scale
        self._factorise(objective, at.point, plan.draws)
        # A class that is widely spread on the last axes is so beyond them too.
        tail = axes.rank * 3 // 4
        level = xp.mean(
            (self._diagonal[:, tail:] - self._ridge) / axes.variances[tail:], axis=1, keepdims=True
        )
        self._rest = None if axes.rest is None else 1 / (level * axes.rest + self._ridge)
        self._solved_means = (
            None if self._fit_intercept else self._solve_covariance(self._means[None, ...])[0, ...]
        )

    def _factorise(self, objective: Objective, point: Array, draws: int) -> None:
        xp, axes, n_classes = self._xp, self._axes, objective.n_classes
        everything = draws >= objective.rows.shape[0]
        quantum = self._mass[:, 0] * (0.0 if everything else 1 / draws)
        projection = axes.directions / axes.scale
        drawn = list(objective.map(partial(_draw, quantum, projection, objective.geometry.seed), point))
        starts = np.cumsum([0] + [part[3].shape[0] for part in drawn])
        classes = np.concatenate([part[0] for part in drawn])
        rows = np.concatenate([part[1] + start for part, start in zip(drawn, starts, strict=False)])
        masses = np.concatenate([part[2] for part in drawn])
        coordinates = xp.concat([part[3] for part in drawn] + [xp.zeros_like(projection[:, :1].T)])
        del drawn

        # One table row per class, padded with pairs of no mass.
        order = np.argsort(classes.astype(np.min_scalar_type(n_classes)), kind="stable")
        counts = np.bincount(classes, minlength=n_classes)
        filled = np.arange(max(counts.max(), 1)) < counts[:, None]
        table, exact = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
        table[filled], exact[filled] = rows[order], masses[order]
        stands_for = np.maximum(exact, to_numpy(quantum)[:, None]) * filled
        # The share of each class's mass that is guessed from a sample says how far to trust its block.
        guessed = (stands_for - exact).sum(axis=1) / to_numpy(self._mass[:, 0])
        doubt = like((guessed * max(self._depth, 16) / draws).clip(1e-4, 0.9)[:, None], point)
        origin = cast(objective.centre_after(point.dtype), point.dtype) / axes.scale
        centres = (self._means + origin) @ axes.directions.T

        self._diagonal = xp.empty_like(centres)
        self._inverses = xp.empty(
            (n_classes, self._depth, self._depth), dtype=point.dtype, device=point.device
        )

        def invert(part: slice) -> None:
            width = max(counts[part].max(), 1)
            sample = take(coordinates, table[part, :width])
            sample -= centres[part, None, :]
            sample *= like(np.sqrt(stands_for[part, :width, None]), sample)
            own = column_dot(sample, sample)
            shared = self._mass[part, :] * axes.variances
            self._diagonal[part, :] = 0.8 * own + 0.2 * shared + self._ridge
            if self._depth:
                self._inverses[part, ...] = self._invert(sample, self._diagonal[part, :], doubt[part, :])

        size = max(filled.shape[1] * axes.rank, self._depth**2)
        on_host = isinstance(point, np.ndarray)
        list(
            (workers.map if on_host else map)(
                invert, slices(n_classes, (2**19 if on_host else 2**26) // size)
            )
        )

    def _invert(self, sample: Array, diagonal: Array, doubt: Array) -> Array:
        """Invert the sample's covariance, drawn toward its diagonal, with that diagonal scaled to one."""
        xp, depth = self._xp, self._depth
        lead, diagonal = sample[..., :depth], diagonal[:, :depth]
        blocks = lead.mT @ lead
        blocks *= 1 - doubt[..., None]
        extra = doubt * diagonal + (1 - doubt) * self._ridge
        blocks += xp.eye(depth, dtype=blocks.dtype, device=blocks.device) * extra[:, None, :]
        factors = inverse_cholesky(blocks)
        return factors.mT @ factors

    def _solve_covariance(self, vectors: Array) -> Array:
        """Invert each class's covariance; with many classes, half of them on each of two threads."""
        n_classes = vectors.shape[1]
        if not isinstance(vectors, np.ndarray) or n_classes < 32 or vectors.size * self._axes.rank < 2**24:
            return self._solve_classes(vectors, slice(None))
        halves = workers.map(partial(self._solve_classes, vectors), slices(n_classes, n_classes // 2 + 1))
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
        """The model's inverse applied to each of several points, (m, K, d + 1)."""
        xp, scale = self._xp, self._axes.scale
        # No loss changes when all classes move alike, so only the ridge resists that.
        common = xp.mean(vectors, axis=1, keepdims=True)
        vectors = vectors - common
        solved = xp.zeros_like(vectors)
        if self._fit_intercept:
            weights = self._solve_covariance(vectors[..., :-1] / scale - vectors[..., -1:] * self._means)
            solved[..., -1] = vectors[..., -1] / self._mass[:, 0] - xp.vecdot(weights, self._means)
        else:
            weights = self._solve_covariance(vectors[..., :-1] / scale)
            resistance = 1 / self._mass[:, 0] + xp.vecdot(self._solved_means, self._means)
            weights -= (xp.vecdot(weights, self._means) / resistance)[..., None] * self._solved_means
        solved[..., :-1] = weights / scale
        solved -= xp.mean(solved, axis=1, keepdims=True)
        if self._split:
            solved[..., :-1] += common[..., :-1] / self.coupling
        return solved
