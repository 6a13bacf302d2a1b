"""What cross-validation does differently when a row may have several labels."""

from numbers import Real
from typing import Any

import numpy as np

from lineal.linear.probability import label_probabilities

_MOST_SCORES = 2**22
# The precision of a normal prior on each label's slope and offset about those that all labels share.
_PRIOR_PRECISION = 4.0


def strata(y: np.ndarray, cv: Any, groups: Any) -> np.ndarray:
    """Folds are stratified by each row's rarest label, as in Sechidis, Tsoumakas and Vlahavas (2011)."""
    if not isinstance(cv, Real):
        return y
    order = np.argsort(y.sum(axis=0), kind="stable")
    rarest = np.where(y.any(axis=1), y[:, order].argmax(axis=1), len(order))
    members = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    # A stratum of one example could not be held out, so it joins the largest.
    sizes = np.bincount(np.unique(np.column_stack([rarest, members]), axis=0)[:, 0])
    return np.where(sizes[rarest] > 1, rarest, sizes.argmax())


def _platt(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray, precision: float
) -> np.ndarray:
    """Each column's slope and offset (K, 2), by Newton's method with steps of bounded size."""
    fitted = np.tile(prior, (scores.shape[1], 1))
    for _ in range(50):
        chance = label_probabilities(scores * fitted[:, 0] + fitted[:, 1])
        error, bend = chance - targets, chance * (1 - chance)
        gradient = np.stack([weights @ (error * scores), weights @ error], axis=1) + precision * (
            fitted - prior
        )
        moments = np.stack(
            [weights @ (bend * scores * scores), weights @ (bend * scores), weights @ bend], axis=1
        )
        step = np.linalg.solve(moments[:, [[0, 1], [1, 2]]] + precision * np.eye(2), gradient[..., None])[
            ..., 0
        ]
        size = np.abs(step / [[fitted[:, 0].mean(), 2]]).max(axis=1, keepdims=True)
        fitted -= step / np.maximum(2 * size, 1)
        fitted[:, 0] = fitted[:, 0].clip(1e-3 * prior[0])  # so that a higher score never means less likely
        if size.max() < 1e-3:
            break
    return fitted


def calibrate(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each label's temperature, offset and threshold, from the held-out scores of the rows that have weight.

    Probabilities are Platt's (1999). For calibrated ones, the best threshold is half the highest F1
    (Lipton, Elkan and Naryanaswamy 2014), which varies less between samples than the best cut does.
    """
    rows, n_labels = np.flatnonzero(weights), labels.shape[1]
    if not len(rows):
        return np.ones(n_labels), np.zeros(n_labels), np.full(n_labels, 0.5)
    rows = rows[:: len(rows) * n_labels // _MOST_SCORES + 1]
    scores, labels, weights = (
        np.asarray(scores[rows], np.float64),
        labels[rows],
        weights[rows] / weights[rows].mean(),
    )
    positives = weights @ labels
    # Platt's smoothed targets, with the one imagined mistake of each kind shared among the labels.
    doubt = 1 / (positives.sum() + 2), 1 / (len(rows) * n_labels - positives.sum() + 2)
    targets = np.where(labels, 1 - doubt[0], doubt[1])
    pooled = scores.reshape(-1, 1), targets.reshape(-1, 1), weights.repeat(n_labels)
    slopes, offsets = _platt(
        scores, targets, weights, _platt(*pooled, np.array([1.0, 0.0]), 1e-3)[0], _PRIOR_PRECISION
    ).T
    order = np.argsort(-scores, axis=0)
    found = np.cumsum(np.take_along_axis(labels, order, axis=0) * weights[order], axis=0)
    best = (2 * found / (np.cumsum(weights[order], axis=0) + positives)).max(axis=0)
    # One imagined row of F1 = 1 keeps a label with no held-out example at one half.
    return 1 / slopes, offsets, (best * positives + 1) / (positives + 1) / 2
