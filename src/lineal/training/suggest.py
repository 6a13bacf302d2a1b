"""Which rows to label next."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import solve

from lineal._support.checks import require_count
from lineal.data import as_features
from lineal.errors import DataError
from lineal.model.rejection import unit_rows
from lineal.training.near_copies import near_copy_groups

#: Candidates for each row that is chosen, and the ridge penalty. Set by simulated labelling on CIFAR-100.
_POOL, _RIDGE = 15, 2.0
#: At most about so many unlabelled rows are scored, and so many candidates are compared with each other.
_SCORED, _COMPARED = 16_000, 600
#: The weight of the random candidates that stand by in case the uncertain ones are all alike.
_RESERVE = 0.01


def suggest(X: Any, labels: Sequence[Any] | np.ndarray, n: int, *, random_state: int = 0) -> np.ndarray:
    """The indices of the `n` rows of features most worth labelling next, or of all that are left.

    `labels` has None for an unlabelled row. At first the rows are typical ones, from all over the data. Once
    two classes are known, they are spread over those that a ridge classifier finds hardest to tell apart.
    Near-copies of each other, or of a labelled row, come only when the candidates hold nothing else.
    Accuracy measured on rows chosen this way is too low: measure it on a random sample.
    """
    require_count("n", n, least=0)
    X, rng = as_features(X), np.random.default_rng(random_state)
    known, classes = _labelled(labels, len(X))
    unknown = rng.permutation(np.delete(np.arange(len(X)), known))[: max(_SCORED, _POOL * n)]
    if not (n := min(n, len(unknown))):
        return unknown[:0]
    points, anchors = X[unknown].astype(np.float32, copy=False), X[known].astype(np.float32, copy=False)
    mean = (points.sum(axis=0) + anchors.sum(axis=0)) / (len(points) + len(anchors))
    points -= mean
    anchors = unit_rows(anchors - mean)
    if classes.any():
        hardest = np.argsort(_margins(points, anchors, classes))[: _POOL * n]
        pool = np.union1d(hardest, np.arange(n))
        weights = np.where(np.isin(pool, hardest), 1, _RESERVE)
    else:
        pool = np.arange(min(len(points), max(_COMPARED, _POOL * n)))
        weights = np.ones(len(pool))
    candidates = unit_rows(points[pool])
    covered, groups = _relate(candidates, anchors)
    return unknown[pool[_cover(candidates, weights.astype(np.float32), covered, groups, n)]]


def _labelled(labels: Sequence[Any] | np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The labelled rows, and their class indices. A table's NaN is no label either."""
    if len(labels) != n_rows:
        raise DataError(f"There are {n_rows:,} rows but {len(labels):,} labels. Give None for a missing one.")
    given = {row: label for row, label in enumerate(labels) if label is not None and label == label}
    places: dict[Any, int] = {}
    classes = [places.setdefault(label, len(places)) for label in given.values()]
    return np.array(list(given), int), np.array(classes, int)


def _margins(points: np.ndarray, anchors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How far each point's best score leads its second, under ridge regression on the labelled rows."""
    targets = (classes[:, None] == np.arange(classes.max() + 1)).astype(np.float32)
    mean, shares = anchors.mean(axis=0), targets.mean(axis=0)
    A, targets = anchors - mean, targets - shares
    wide = len(A) < A.shape[1]
    gram = A @ A.T if wide else A.T @ A
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.trace() / len(A) or 1.0
    weights = A.T @ solve(gram, targets) if wide else solve(gram, A.T @ targets)
    lengths = np.sqrt(np.vecdot(points, points)).clip(1e-20)
    scores = points @ weights / lengths[:, None] + (shares - mean @ weights)
    best = scores.max(axis=1)
    scores[np.arange(len(scores)), scores.argmax(axis=1)] = -np.inf
    return best - scores.max(axis=1)


def _relate(candidates: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's likeness to the labelled rows, and its near-copy group: -1 if that has a label."""
    if not len(anchors):
        return np.zeros(len(candidates), np.float32), near_copy_groups(candidates)
    alike = candidates @ anchors.T
    groups = near_copy_groups(np.concatenate([candidates, anchors[np.unique(alike.argmax(axis=1))]]))
    own, labelled = np.split(groups, [len(candidates)])
    return alike.max(axis=1).clip(0), np.where(np.isin(own, labelled), -1, own)


def _cover(
    candidates: np.ndarray, weights: np.ndarray, covered: np.ndarray, groups: np.ndarray, n: int
) -> np.ndarray:
    """Greedy facility location: each choice adds most to how well the candidates are represented."""
    chosen, spent = [], groups < 0
    count = min(n, max(len(candidates) // _COMPARED, 1))
    for first in range(count):
        part = np.arange(first, len(candidates), count)
        alike, reached = candidates[part] @ candidates[part].T, covered[part]
        free = np.ones(len(part), bool)
        for _ in range(first, n, count):
            gains = np.maximum(alike - reached, 0) @ weights[part]
            gains = np.where(spent[part], -1 / (1 + gains), gains)
            best = np.where(free, gains, -np.inf).argmax()
            chosen.append(part[best])
            free[best], reached = False, np.maximum(reached, alike[best])
            spent |= groups == groups[part[best]]
    return np.array(chosen)
