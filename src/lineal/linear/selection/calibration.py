"""The temperature that makes a model's confidence match how often it is right."""

import math
from functools import cache

import numpy as np

from lineal.linear.arrays import clip_, exp_

_MOST_SCORES = 2**20
#: With one image a class, how far a training image's own logit should stand above its mean logit: at first,
#: for each unit of log(classes), and at most. Fitted on DINOv2's embeddings of 3 to 100 classes of CIFAR-100.
_LEAD, _LEAD_PER_LOG_CLASS, _MOST_LEAD = 5.0, 2.0, 11.0
_MOST_SHARPENING = 1.5


def fit_temperature(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The temperature at which the top probability best predicts whether a held-out row is right.

    It minimises the log loss of that prediction. Rows of NaN are ignored, and the result is NaN if all are.
    As in Platt scaling, one imagined row with a random label is shared among the rows, so that a small,
    flawless validation set does not claim certainty.
    """
    rows = np.flatnonzero(np.isfinite(scores[:, 0]) & (weights > 0))
    if not len(rows):
        return float("nan")
    count = np.clip(weights[rows].sum(), len(rows), 100 * len(rows))  # Weights count as repeats.
    n_classes, doubt = scores.shape[1], 1 / (count + 2)
    rows = rows[:: len(rows) * n_classes // _MOST_SCORES + 1]
    scores, weights = np.asarray(scores[rows], np.float64), weights[rows]
    right = (1 - doubt) * (scores.argmax(axis=1) == labels[rows]) + doubt / n_classes
    ranked = np.sort(scores, axis=1)
    behind = ranked[:, :-1] - ranked[:, -1:]
    unit = float(-np.average(behind.mean(axis=1), weights=weights)) or 1.0
    second, others = behind[:, -1] / unit, ((behind - behind[:, -1:]) / unit).astype(np.float32)

    @cache
    def log_loss(log_temperature: float) -> float:
        sharpness = math.exp(-log_temperature)
        sums = exp_(clip_(sharpness * others, -80.0)).sum(axis=1, dtype=np.float64)
        log_odds_wrong = sharpness * second + np.log(sums)
        losses = np.logaddexp(0, log_odds_wrong) - (1 - right) * log_odds_wrong
        return float(np.average(losses, weights=weights))

    # Halve the step about the best of three points. Importing SciPy's minimiser outlasts a small fit.
    best = 0.0
    for step in 3.5 / 2 ** np.arange(10):
        best = min(best, best - step, best + step, key=log_loss)
    return unit * float(np.exp(best))


def prior_temperature(training_scores: np.ndarray, labels: np.ndarray) -> float:
    """A temperature for when no row can be held out, from the final model's scores of its training rows."""
    own = training_scores[np.arange(len(labels)), labels]
    lead = float(np.mean(own - training_scores.mean(axis=1)))
    wanted = min(_LEAD + _LEAD_PER_LOG_CLASS * np.log(training_scores.shape[1]), _MOST_LEAD)
    return float(lead / wanted) if lead > 0 else 1.0


def two_shot_temperature(held_out: float, prior: float) -> float:
    """With two images a class, each fold has one, and its scores are noisier than the final model's.

    So the held-out temperature is lowered toward the prior. On CIFAR-100 it is up to 1.8 times too high.
    """
    return max(min(held_out, prior), held_out / _MOST_SHARPENING)
