"""Tell photos of another kind from those that a model was trained on, to answer "none of these".

The test is the Mahalanobis distance of unit-length features, as in Müller and Hein's Mahalanobis++, but from
one Gaussian over all classes. On real photo sets that rejects as many, and it keeps no class mean, which for
a class of one image would be that image's features.
"""

from dataclasses import dataclass, replace

import numpy as np

from lineal._support.out_of_core import row_blocks

#: With fewer distinct images or features than these, nothing is rejected.
_FEWEST_GROUPS, _FEWEST_COLUMNS = 15, 16
_FOLDS, _ENOUGH_HELD_OUT = 5, 1000
_MOST_ROWS, _MOST_AXES = 4096, 128
#: A class with fewer images than this weighs less than the others, so that no one image shapes an axis.
_FULL_CLASS = 5
#: The threshold starts at this quantile of held-out distances. It then moves this far, on a log scale, toward
#: the distance of an unrelated vector. Set on photos of flowers, scenes, steel and solar cells.
_QUANTILE, _MARGIN = 0.97, 0.2


@dataclass(frozen=True, eq=False)
class Rejection:
    """With z = x / |x| - mean, a row is foreign if its distance |z|^2 - |z @ axes|^2 is over the threshold.

    `axes` (d, r) holds the principal axes, each times sqrt(v / (v + s)) for its variance v. So the distance
    is s times the squared Mahalanobis distance under the covariance shrunk by adding s.
    """

    mean: np.ndarray
    axes: np.ndarray
    threshold: float

    def distances(self, X: np.ndarray) -> np.ndarray:
        distances = np.empty(len(X), np.float32)
        for rows in row_blocks(X):
            centred = unit_rows(X[rows]) - self.mean
            along = centred @ self.axes
            distances[rows] = np.vecdot(centred, centred) - np.vecdot(along, along)
        return distances

    def is_foreign(self, X: np.ndarray) -> np.ndarray:
        return self.distances(X) > self.threshold


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each row at length 1, in float32. A row of zeros stays as it is."""
    rows = np.asarray(rows, np.promote_types(rows.dtype, np.float32))
    lengths = np.maximum(np.sqrt(np.vecdot(rows, rows)), 1e-20)
    return (rows / lengths[:, None]).astype(np.float32, copy=False)


def fit_rejection(X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None) -> Rejection | None:
    """Learn what the training rows look like, with a threshold that loses 1 to 2% of held-out ones.

    `labels` are class indices. Rows that share a group are held out together.
    """
    members = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if members.max() + 1 < _FEWEST_GROUPS or X.shape[1] < _FEWEST_COLUMNS:
        return None
    rng = np.random.default_rng(0)
    # Rare classes are drawn first and weigh as much as common ones, or their photos would look foreign.
    weights = 1 / np.maximum(np.bincount(labels), _FULL_CLASS)[labels]
    most = int(np.clip(2**22 // X.shape[1], 256, _MOST_ROWS))
    drawn = np.sort(np.argsort(rng.exponential(size=len(X)) / weights)[:most])
    points, folds = unit_rows(X[drawn]), rng.permutation(members.max() + 1) % _FOLDS
    weights = 1 / np.maximum(np.bincount(labels[drawn]), _FULL_CLASS)[labels[drawn]]
    held_out: list[float] = []
    for fold in range(_FOLDS):
        seen = folds[members[drawn]] != fold
        if len(held_out) < _ENOUGH_HELD_OUT and seen.any():
            unseen = rng.permutation(np.flatnonzero(folds[members] == fold))[:most]
            held_out += _gaussian(points[seen], weights[seen], rng).distances(X[np.sort(unseen)]).tolist()
    fitted = _gaussian(points, weights, rng)
    return replace(fitted, threshold=_threshold(np.array(held_out), int(members.max()) + 1, fitted))


def _gaussian(points: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Rejection:
    """The widest axes come from a randomised SVD. The shrinkage is the mean variance of 384 columns."""
    shares = (weights / weights.sum()).astype(np.float32)
    mean = shares @ points
    A = (points - mean) * np.sqrt(shares)[:, None]
    # At most half as many axes as rows, so that they do not span the training rows.
    rank = min(_MOST_AXES, A.shape[1], len(A) // 2 + 1, max(2**19 // A.shape[1], 16))
    basis = np.linalg.qr(A @ (A.T @ rng.standard_normal((len(A), rank), np.float32)))[0]
    reduced = basis.T @ A
    variances, rotation = np.linalg.eigh((reduced @ reduced.T).astype(np.float64))
    shrinkage = max(float(np.vdot(A, A)) / min(A.shape[1], 384), 1e-9)
    axes = reduced.T @ (rotation / np.sqrt(variances.clip(0) + shrinkage))
    return Rejection(mean, np.ascontiguousarray(axes, np.float32), np.inf)


def _threshold(held_out: np.ndarray, n_groups: int, fitted: Rejection) -> float:
    middle, high = np.quantile(held_out.clip(1e-6), [0.5, _QUANTILE])
    # A small sample seldom reaches the quantile, so its tail is extended as if it fell off exponentially.
    high += (high - middle) * max(np.log(2 / (1 - _QUANTILE) / n_groups), 0) / np.log(n_groups / 2)
    mean, axes = fitted.mean, fitted.axes
    unrelated = 1 - np.vdot(axes, axes) / len(axes) + mean @ mean - np.sum((mean @ axes) ** 2)
    return float(high * max(unrelated / high, 1) ** _MARGIN)
