"""Training images whose label is probably wrong.

With held-out scores s, a label is taken to come from softmax(a s), except that a share e of labels was
drawn at random. The sharpness a and the share e are those that make the given labels most likely. An image
is a suspect if another class wins and its label is more likely random than not. So mistakes that the
model's own doubt explains are not blamed on the labels.
"""

import numpy as np

from lineal._support.out_of_core import row_blocks
from lineal.errors import LinealError
from lineal.linear.probability import probabilities
from lineal.report.cases import Case, cases, sample, scored_rows, wrong_rows
from lineal.training.results import Fitted, as_result

_SHARPNESS = np.geomspace(0.25, 32, 22)  # For scores of unit spread.
_LEAST_SHARE = 0.01  # Real labels are seldom cleaner.


def find_suspects(model: Fitted) -> list[Case]:
    """The training images that are probably mislabelled, the likeliest first."""
    result = as_result(model)
    training = result.training
    if training is None:
        raise LinealError("A loaded model holds no training scores. Look for suspects right after `fit`.")
    return cases(result.model, training, suspect_rows(training.scores, training.labels))


def suspect_rows(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows that are probably mislabelled, the likeliest first. A row of NaN has no held-out scores."""
    wrong, n_classes = wrong_rows(scores, labels), scores.shape[1]
    if not len(wrong):
        return wrong
    rows = sample(scored_rows(scores), max(1_000_000 // n_classes, 2000))
    sharpness, share = _fit_noise(scores[rows], labels[rows])
    chance = _chance_of_label(scores[wrong], labels[wrong], sharpness)
    # The label is wrong if it was drawn at random and missed the true class.
    is_suspect = share / n_classes * (1 - chance) > (1 - share + share / n_classes) * chance
    return wrong[is_suspect]


def _chance_of_label(scores: np.ndarray, labels: np.ndarray, sharpness: float) -> np.ndarray:
    chance = np.empty(len(labels))
    for rows in row_blocks(scores):
        chances = probabilities(scores[rows], 1 / sharpness)
        chance[rows] = np.take_along_axis(chances, labels[rows, None], axis=1)[:, 0]
    return chance


def _fit_noise(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The most likely (a, e), from a grid, because the likelihood has plateaus."""
    sharpnesses = _SHARPNESS / (np.sqrt(scores.var(axis=1).mean()) or 1.0)
    # A model near chance cannot tell its own mistakes from wrong labels, so it may assume few of those.
    n_classes = scores.shape[1]
    skill = max(n_classes * float(np.mean(scores.argmax(1) == labels)) - 1, 0) / (n_classes - 1)
    shares = np.geomspace(_LEAST_SHARE, max(skill**2 / 2, _LEAST_SHARE), 25)[:, None]
    likelihood = [
        np.log((1 - shares) * _chance_of_label(scores, labels, a) + shares / n_classes).sum(axis=1)
        for a in sharpnesses.tolist()
    ]
    i, j = divmod(int(np.argmax(likelihood)), len(shares))
    return float(sharpnesses[i]), float(shares[j, 0])
