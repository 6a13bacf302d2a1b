"""A coarse level for the preconditioner: families of classes that are mostly confused with each other.

Moving a whole family's weights together changes few margins, so it has far less curvature than one block per
class supposes. Each family is therefore also treated as one class, and that step is added to the others.
"""

from functools import partial

import numpy as np

from lineal.linear.geometry import Axes
from lineal.linear.objective import Objective, Scorer, pull_back
from lineal.linear.rows.arrays import Array, cast, clip_, like, namespace, sum_by_class, to_numpy
from lineal.linear.rows.blocks import Block

_TYPICAL_SIZE = 8
LEAST_CLASSES = 4 * _TYPICAL_SIZE


def ties(curvature: Array, block: Block) -> Array:
    """Entry (j, y): the curvature that the rows of class y have in score j."""
    return sum_by_class(curvature, block.labels, cast(block.weights, curvature.dtype))


def _membership(tied: np.ndarray) -> np.ndarray:
    """A row of ones and zeros for each family, by average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage

    tied = (tied + tied.T) * (1 - np.eye(len(tied)))
    root = np.sqrt(tied.sum(axis=1) + 1e-300)
    closeness = (tied / root / root[:, None])[np.triu_indices(len(tied), 1)]
    family = fcluster(linkage(closeness.max() - closeness, "average"), len(tied) // _TYPICAL_SIZE, "maxclust")
    return np.unique(family)[:, None] == family


def _moments(members: Array, scorer: Scorer, block: Block) -> tuple[Array, Array]:
    """A family's curvature is the coupling between its classes and all the others."""
    X = scorer.read(block)
    xp = namespace(X)
    u, v = (members @ part for part in scorer.couplings(X, block))
    return pull_back(clip_(u * (xp.sum(v, axis=0) - v) + v * (xp.sum(u, axis=0) - u), 0.0), X, block)


class Families:
    """`masses` (K, 1) and `spreads` (K, rank) are each class's curvature, in all and along the axes."""

    def __init__(
        self,
        objective: Objective,
        point: Array,
        tied: Array,
        axes: Axes,
        masses: Array,
        spreads: Array,
        ridge: float,
    ) -> None:
        xp, self._axes = namespace(point), axes
        self._members = like(_membership(to_numpy(tied)), point)
        by_feature, mass = objective.sum(partial(_moments, self._members), point)
        apart = self._members @ masses
        self._mass = cast(mass, point.dtype)[:, None] + 1e-2 * apart
        self._means = cast(objective.centred(by_feature, mass, point.dtype), point.dtype) / (
            self._mass * axes.scale
        )
        sizes = xp.sum(self._members, axis=1, keepdims=True)
        self._diagonal = self._mass / apart * (self._members @ spreads) + ridge * sizes
        # The blocks already take this step for a family whose classes are not tied at all.
        self._share = clip_(1 - self._mass / apart, 0.0)

    def solve(self, vectors: Array) -> Array:
        xp, axes, pooled = namespace(vectors), self._axes, self._members @ vectors
        along = (pooled[..., :-1] / axes.scale - pooled[..., -1:] * self._means) @ axes.directions.T
        weights = (along / self._diagonal) @ axes.directions
        bias = pooled[..., -1:] / self._mass - xp.vecdot(weights, self._means)[..., None]
        return self._members.T @ (xp.concat([weights / axes.scale, bias], axis=-1) * self._share)
