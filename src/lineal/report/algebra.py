"""One image's way from features to scores, probabilities and losses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.losses import LOSSES
from lineal.model.fitted import Model
from lineal.model.prediction import ranking
from lineal.report.cases import Case, cases, mistaken_rows, probabilities_of, sample
from lineal.training.metrics import Scored

_LOSSES = ("softmax", "hinge", "squared-hinge")


@dataclass(frozen=True)
class Worked:
    """`x` is preprocessed. The other arrays hold the best five `classes`, and the true one among them."""

    case: Case
    x: np.ndarray
    classes: list[Any]
    weights: np.ndarray
    bias: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray
    losses: dict[str, float]


def work_through(model: Model, scored: Scored, row: int | None = None) -> Worked:
    """By default, of a sample of images, the one whose true class has a probability closest to 0.55.

    Held-out mistakes are passed over, as the least sure of them tend to be wrongly labelled.
    """
    if row is None:
        everything = np.arange(len(scored.labels))
        right = np.setdiff1d(everything, mistaken_rows(model, scored))
        rows = sample(right if len(right) else everything, 200)
        chances = probabilities_of(model, model.scores(scored.features[rows]))
        row = int(
            rows[np.abs(chances[np.arange(len(rows)), _true_classes(scored.labels[rows])] - 0.55).argmin()]
        )
    features, labels = np.asarray(scored.features[[row]], np.float64), scored.labels[[row]]
    scores = model.scores(features)
    x = features if model.preprocessing is None else model.preprocessing.apply(features)
    shown = ranking(scores, 5)[0]
    if (true := _true_classes(labels)[0]) not in shown:
        shown[-1] = true
    (case,) = cases(model, Scored(scored.split.take([row]), features, labels, scores), np.arange(1))
    return Worked(
        case,
        x[0],
        model.classes[shown].tolist(),
        model.coef[shown],
        model.intercept[shown],
        scores[0, shown],
        probabilities_of(model, scores)[0, shown],
        {} if model.multi_label else {name: float(LOSSES[name].value(scores, labels)) for name in _LOSSES},
    )


def _true_classes(labels: np.ndarray) -> np.ndarray:
    """Of several labels, the first."""
    return labels if labels.ndim == 1 else labels.argmax(1)
