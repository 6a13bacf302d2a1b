"""One image's way from features to scores, probabilities and losses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.losses import LOSSES
from lineal.model.fitted import Model
from lineal.model.prediction import ranking
from lineal.report.cases import Case, cases, probabilities_of, sample, wrong_rows
from lineal.training.metrics import Scored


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
        right = np.setdiff1d(everything, wrong_rows(scored.scores, scored.labels))
        rows = sample(right if len(right) else everything, 200)
        chances = probabilities_of(model, model.scores(scored.features[rows]))
        row = int(rows[np.abs(chances[np.arange(len(rows)), scored.labels[rows]] - 0.55).argmin()])
    features, labels = np.asarray(scored.features[[row]], np.float64), scored.labels[[row]]
    scores = model.scores(features)
    x = features if model.preprocessing is None else model.preprocessing.apply(features)
    shown = ranking(scores, 5)[0]
    if labels[0] not in shown:
        shown[-1] = labels[0]
    (case,) = cases(model, Scored(scored.split.take([row]), features, labels, scores), np.arange(1))
    return Worked(
        case,
        x[0],
        model.classes[shown].tolist(),
        model.coef[shown],
        model.intercept[shown],
        scores[0, shown],
        probabilities_of(model, scores)[0, shown],
        {name: float(loss.value(scores, labels)) for name, loss in LOSSES.items()},
    )
