"""A cheap model of the Hessian, one block per class, to precondition with.

Class k's block is `sum_i h_ik (x_i, 1)(x_i, 1)'`, where `h_ik` is the loss's curvature in score k. Its
mass `sum_i h_ik` and its mean row are exact. The covariance about that mean comes from rows drawn in
proportion to `h_ik`: whole on the first `depth` principal axes, diagonal on the other known axes, and one
shared diagonal for the rest. `Plan` says how much of each a fit can afford.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lineal._support.parallel import map_blocks, slices
from lineal.linear.drawing import draw_rows
from lineal.linear.families import Families, ties
from lineal.linear.objective import Evaluation, Objective, Scorer, pull_back
from lineal.linear.rows.arrays import (
    Array,
    cast,
    clip_,
    column_dot,
    inverse_cholesky,
    like,
    namespace,
    to_numpy,
)
from lineal.linear.rows.blocks import Block
from lineal.linear.rows.devices import on_gpu, room


@dataclass(frozen=True)
class Plan:
    rank: int
    depth: int
    #: Rows drawn for each class.
    draws: int


def _moments(with_ties: bool, scorer: Scorer, block: Block) -> tuple[Array, ...]:
    X = scorer.read(block)
    curvature = scorer.curvature(X, block)
    tied = [ties(curvature, block)] if with_ties else []
    return (*pull_back(curvature, X, block), *tied)


class Uniform:
    """The same curvature for every weight, with the biases brought to their scale.

    With a few rows a class, most directions meet only the penalty, and a model by class makes matters worse.
    """

    def __init__(self, objective: Objective, point: Array) -> None:
        geometry = objective.geometry
        widest = 0.6 * geometry.spread / geometry.dimension**0.5
        bend = np.ones(objective.rows.shape[1] + 1) / objective.n_classes
        bend[:-1] = bend[:-1] * widest + 2 * objective.penalty.quadratic
        self._inverse = like(1 / bend, point)

    def solve(self, vectors: Array) -> Array:
        return vectors * self._inverse


class Curvature:
    """Solves with the model plus a ridge on the weights.

    The ridge is the L2 penalty's. For a penalty with an absolute part it is instead `coupling`, a weight for
    each feature that suits the proximal step's splitting.
    """

    def __init__(self, objective: Objective, at: Evaluation, plan: Plan, families: bool) -> None:
        xp, dtype = namespace(at.point), at.point.dtype
        self._xp, self._fit_intercept = xp, objective.fit_intercept
        self._split = bool(objective.penalty.absolute)
        self._axes = axes = objective.geometry.axes(plan.rank, self._split, dtype)
        self._depth = min(plan.depth, axes.rank)

        by_feature, mass, *tied = objective.sum(partial(_moments, families), at.point)
        by_feature = objective.centred(by_feature, mass, dtype)
        # A class with no row near a boundary has no curvature, but a step may well bring one there.
        floor = 1e-3 * max(float(xp.mean(mass)), abs(at.smooth) / objective.n_classes) + 1e-30
        self._mass = cast(mass + floor, dtype)[:, None]
        self._means = cast(by_feature / (mass + floor)[:, None], dtype) / axes.scale

        typical = float(xp.mean(self._mass))
        ridge = 2 * objective.penalty.quadratic / float(xp.mean(axes.scale)) ** 2
        if self._split:
            ridge = 0.4 * typical + 3 * (ridge * typical) ** 0.5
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
        spreads = clip_(self._diagonal - self._ridge, 0.0)
        self._families = (
            Families(objective, at.point, tied[0], axes, self._mass, spreads, self._ridge) if tied else None
        )
        self._solved_means = (
            None if self._fit_intercept else self._solve_covariance(self._means[None, ...])[0, ...]
        )

    def _factorise(self, objective: Objective, point: Array, draws: int) -> None:
        """Set each class's diagonal on all the axes, and its inverse on the first `depth`."""
        xp, axes, n_classes, mass = self._xp, self._axes, objective.n_classes, self._mass[:, 0]
        quantum = mass * (0.0 if draws >= objective.rows.shape[0] else 1 / draws)
        drawn = draw_rows(objective, point, quantum, axes.directions / axes.scale)
        # The share of a class's mass that is guessed from a sample says how far to trust its block.
        guessed = drawn.guessed / to_numpy(mass)
        doubt = like((guessed * max(self._depth, 16) / draws).clip(1e-4, 0.9)[:, None], point)
        origin = cast(objective.centre_after(point.dtype), point.dtype) / axes.scale
        centres = (self._means + origin) @ axes.directions.T
        self._diagonal = xp.empty_like(centres)
        self._inverses = xp.empty(
            (n_classes, self._depth, self._depth), dtype=point.dtype, device=point.device
        )

        def invert(part: slice) -> None:
            sample = drawn.sample(part, centres[part, :])
            shared = self._mass[part, :] * axes.variances
            self._diagonal[part, :] = 0.8 * column_dot(sample, sample) + 0.2 * shared + self._ridge
            if self._depth:
                self._inverses[part, ...] = self._invert(sample, self._diagonal[part, :], doubt[part, :])

        size = max(drawn.places.shape[1] * axes.rank, self._depth**2)
        parts = slices(n_classes, (2**23 * room(point) if on_gpu(point) else 2**19) // size)
        list(map_blocks(invert, parts, point))

    def _invert(self, sample: Array, diagonal: Array, doubt: Array) -> Array:
        """Invert the sample's covariance, drawn toward its diagonal."""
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
        if self._families:
            solved += self._families.solve(vectors)
        solved -= xp.mean(solved, axis=1, keepdims=True)
        if self._split:
            solved[..., :-1] += common[..., :-1] / self.coupling
        return solved
