"""The temperature that turns a hinge model's scores into probabilities."""

import numpy as np

from lineal.linear.losses import Softmax

_MOST_SCORES = 2**21


def fit_temperature(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The temperature that gives held-out scores their least log loss. NaN rows are ignored.

    As in Platt scaling, one imagined mistake is shared among the rows, so that a flawless validation set
    does not claim certainty.
    """
    from scipy.optimize import minimize_scalar

    rows = np.flatnonzero(np.isfinite(scores[:, 0]) & (weights > 0))
    rows = rows[:: len(rows) * scores.shape[1] // _MOST_SCORES + 1]
    if not len(rows):
        return float("nan")
    scores, labels, weights = scores[rows].astype(np.float64), labels[rows], weights[rows]
    lead = scores[np.arange(len(rows)), labels] - scores.mean(axis=1)
    unit = float(np.abs(lead).mean()) or 1.0

    def log_loss(log_temperature: float) -> float:
        temperature = unit * np.exp(log_temperature)
        losses = Softmax().per_row(scores / temperature, labels) + lead / temperature / (len(rows) + 2)
        return float(np.average(losses, weights=weights))

    return unit * float(np.exp(minimize_scalar(log_loss, bounds=(-7, 7), method="bounded").x))
