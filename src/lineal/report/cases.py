"""Pick the images worth looking at."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lineal._support.out_of_core import row_blocks
from lineal.data import as_dataset
from lineal.data.color import Decoding
from lineal.data.decode import Source
from lineal.errors import LinealError
from lineal.model.fitted import Model
from lineal.training.metrics import Scored
from lineal.training.results import Fitted, as_result, score_dataset


@dataclass(frozen=True)
class Case:
    """One image with its given `label`, and the class `predicted` for it with that `probability`.

    With several labels an image, those two are tuples. The probability is then that of `subject`: the label
    that the model is most wrong about. With one class an image, `subject` is the predicted one.
    """

    row: int
    name: str
    label: Any
    predicted: Any
    probability: float
    subject: Any = field(repr=False)
    image: Source | None = field(repr=False, compare=False)
    decoding: Decoding = field(repr=False, compare=False)

    def has(self, label: Any) -> bool:
        """Whether the image was given this label."""
        return label in self.label if isinstance(self.label, tuple) else label == self.label


def held_out(fitted: Fitted, scored: Any = None) -> tuple[Model, Scored]:
    """The model, and the rows to draw: `scored` or the labelled data, else its test set or validation."""
    result = as_result(fitted)
    if scored is not None and not isinstance(scored, Scored):
        scored = score_dataset(result.model, as_dataset(scored), getattr(fitted, "cache", True))
    if found := scored or result.testing or result.training:
        return result.model, found
    raise LinealError("A loaded model holds no images or features. Give it labelled data to show.")


def require_one_class(model: Model, figure: str) -> None:
    if model.multi_label:
        raise LinealError(f"{figure} needs one class an image. With several labels, draw `per_class`.")


def scored_rows(scores: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(scores[:, 0]))


def sample(rows: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the rows, in order, and the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False))


def probabilities_of(model: Model, scores: np.ndarray) -> np.ndarray:
    """NaN for a hinge model that had no held-out images to fit its probabilities on."""
    return model.probabilities(scores) if model.has_probabilities else np.full(scores.shape, np.nan)


def cases(model: Model, scored: Scored, rows: np.ndarray) -> list[Case]:
    if not len(rows):
        return []
    names, images, classes = scored.split.names, scored.split.images, model.classes
    scores, labels = scored.scores[rows], scored.labels[rows]
    if model.multi_label:
        subjects = label_errors(model, scores, labels).argmax(1)
        given, predicted = (
            [tuple(classes[has].tolist()) for has in matrix]
            for matrix in (labels > 0, model.decision.chosen(scores))
        )
    else:
        subjects = scores.argmax(1)
        given, predicted = classes[labels].tolist(), classes[subjects].tolist()
    chances = probabilities_of(model, scores)[np.arange(len(rows)), subjects].tolist()
    sources: list[Any] = [None if images is None else images[row] for row in rows]
    about = classes[subjects].tolist()
    return [
        Case(row, names[row], given[i], predicted[i], chances[i], about[i], sources[i], model.decoding)
        for i, row in enumerate(rows.tolist())
    ]


def label_errors(model: Model, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """With several labels: how far each probability is from the truth, or 0 where the answer is right."""
    chances = model.decision.for_ranking().probabilities(scores)
    return np.abs(chances - labels) * (model.decision.chosen(scores) != labels)


def wrong_rows(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The misclassified rows, by how far the winning score leads the true class's."""
    winners = np.concatenate([scores[block].argmax(1) for block in row_blocks(scores)])
    rows = scored_rows(scores)
    rows = rows[winners[rows] != labels[rows]]
    lead = scores[rows, winners[rows]] - scores[rows, labels[rows]]
    return rows[np.argsort(-lead, kind="stable")]


def mistaken_rows(model: Model, scored: Scored) -> np.ndarray:
    """The rows that the model gets wrong, the worst first."""
    if not model.multi_label:
        return wrong_rows(scored.scores, scored.labels)
    blocks = row_blocks(scored.scores)
    errors = np.concatenate([label_errors(model, scored.scores[b], scored.labels[b]).max(1) for b in blocks])
    return np.argsort(-errors, kind="stable")[: np.count_nonzero(errors > 0)]


def worst_mistakes(model: Model, scored: Scored, count: int) -> list[Case]:
    return cases(model, scored, mistaken_rows(model, scored)[:count])


def highest_scoring(model: Model, scored: Scored, count: int) -> dict[Any, list[Case]]:
    """For each class, the images that it scores highest, whatever their label: at most `count` in all."""
    classes, rows = model.classes[:count].tolist(), scored_rows(scored.scores)
    each = min(6, count // len(classes), len(rows))
    best = [rows[np.argsort(-scored.scores[rows, k], kind="stable")[:each]] for k in range(len(classes))]
    found = cases(model, scored, np.concatenate(best))
    return {label: found[k * each : (k + 1) * each] for k, label in enumerate(classes)}
