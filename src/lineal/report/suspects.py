"""Images whose label may be wrong.

With held-out scores s, a label is taken to come from softmax(a s), except that a share e of labels was
drawn at random. The sharpness a and the share e are those that make the given labels most likely. Bayes'
rule then gives each label's chance of being wrong, which is its `doubt`. So mistakes that the model's own
uncertainty explains are not blamed on the labels.
"""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal._support.out_of_core import row_blocks
from lineal.errors import LinealError
from lineal.linear.examples import Examples
from lineal.linear.fitting import Search, fit_best
from lineal.linear.probability import probabilities
from lineal.linear.settings import Settings
from lineal.model.decision import MultiLabel
from lineal.model.fitted import Model
from lineal.report.cases import Case, cases, held_out, sample, scored_rows, wrong_rows
from lineal.report.names import split_of
from lineal.training.metrics import Scored
from lineal.training.results import Fitted, TrainingResult, as_result
from lineal.training.settings import solver_settings

_SHARPNESS = np.geomspace(0.25, 32, 22)  # For scores of unit spread.
_LEAST_SHARE = 0.01  # Real labels are seldom cleaner.
# These three were set on DINOv2's features of five sets of photos: see benchmarks/suites/suspects.py.
_LIKELY, _WORTH_A_LOOK = 0.85, 0.02
_LISTED_SHARE = 0.15  # of the images, unless three times the expected number of wrong labels is more
_MOST_REFITTED = 2e8  # rows x features x classes: five more fits then take about a second
_SLOWER = 20  # An allowance for the hinges and L1, which take longer.
_NUMBERED = re.compile(r"(row|image) \d+")  # Each array that is given counts from 0.


@dataclass(frozen=True)
class Suspect(Case):
    """`split` is "train", "val" or "test", and `row` counts within `training_` or the test rows.

    `doubt` estimates the chance that the label is wrong.
    """

    split: str
    doubt: float

    @property
    def tier(self) -> str:
        return "likely" if self.doubt >= _LIKELY else "worth a look"


def find_suspects(model: Fitted, data: Any = None) -> list[Suspect]:
    """The images whose label may be wrong, the likeliest first.

    They are those of the fit, with the labelled images of `data` in place of its test set.
    """
    result = as_result(model)
    if result.training is None and data is None:
        raise LinealError(
            "A loaded model holds no scores. Give it labelled data, or look for suspects right after `fit`."
        )
    testing = None if data is None else held_out(model, data)[1]
    return suspects_in(result.model, *checked_parts(result, testing))


def checked_parts(result: TrainingResult, testing: Scored | None) -> tuple[Scored | None, Scored | None]:
    """The training and test rows, with held-out scores wherever those can be had."""
    training = result.training and _cross_validated(result.model, result.training)
    return training, result.testing if testing is None or testing is result.training else testing


def suspects_in(model: Model, training: Scored | None, testing: Scored | None) -> list[Suspect]:
    parts = [part for part in (training, testing) if part]
    found = []
    doubts = (
        _label_doubts(model, parts) if model.multi_label else _doubts([(p.scores, p.labels) for p in parts])
    )
    for part, (rows, doubt) in zip(parts, doubts, strict=True):
        listed = doubt >= _WORTH_A_LOOK
        for case, chance in zip(cases(model, part, rows[listed]), doubt[listed].tolist(), strict=True):
            found.append(_suspect(case, chance, part, training))
    found.sort(key=lambda suspect: (-suspect.doubt, -suspect.probability))
    checked = sum(len(scored_rows(part.scores)) for part in parts)
    return found[: 1 + int(max(3 * sum(suspect.doubt for suspect in found), _LISTED_SHARE * checked))]


def _suspect(case: Case, doubt: float, part: Scored, training: Scored | None) -> Suspect:
    split = split_of(part, case.row) if part is training else "test"
    given_apart = training and split != "train" and not part.source.endswith("split")
    name = f"{split} {case.name}" if given_apart and _NUMBERED.fullmatch(case.name) else case.name
    return Suspect(**vars(replace(case, name=name)), split=split, doubt=doubt)


def suspect_rows(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows whose label is more likely wrong than right, likeliest first. A row of NaN has no scores."""
    ((rows, doubt),) = _doubts([(scores, labels)])
    return rows[doubt > 0.5]


def _cross_validated(model: Model, training: Scored) -> Scored:
    """A validation set leaves the training rows without scores. Folds give them, if that is quick."""
    record, missing = model.record, np.isnan(training.scores[:, 0])
    is_smooth = record.settings["loss"] == "softmax" and record.settings["penalty"] == "l2"
    work = len(missing) * model.coef.size * (1 if is_smooth else _SLOWER)
    # Without a penalty the fit may have no end.
    if missing.all() or missing.mean() < 0.25 or work > _MOST_REFITTED or not record.reg:
        return training
    X = training.features if model.preprocessing is None else model.preprocessing.apply(training.features)
    exact: dict[str, Any] = {"solver": "auto", "class_weight": None}
    settings = Settings.of(**solver_settings(record.settings) | exact)
    groups = training.split.digests if training.groups is None else training.groups
    # A warning from these fits would read as one about the model, which gives its own.
    with warnings.catch_warnings(action="ignore"):
        fit = fit_best(Examples(X, training.labels, settings, None, groups), Search([record.reg]))
    return replace(training, scores=np.where(missing[:, None], fit.held_out_scores, training.scores))


def _label_doubts(model: Model, parts: Sequence[Scored]) -> list[tuple[np.ndarray, np.ndarray]]:
    """With several labels, each label of each image is a question of two classes. An image has its worst."""
    decision, n_labels, questions = model.decision.for_ranking(), len(model.classes), []
    assert isinstance(decision, MultiLabel)
    for part in parts:
        log_odds = (part.scores / decision.temperature + decision.offset).astype(np.float32).reshape(-1, 1)
        questions.append((log_odds * np.array([0, 1], np.float32), part.labels.ravel().astype(np.int8)))
    doubts = []
    for part, (cells, doubt) in zip(parts, _doubts(questions, 2 * _LEAST_SHARE / n_labels), strict=True):
        rows, labels = np.divmod(cells, n_labels)
        differs = (
            decision.chosen(part.scores[rows])[np.arange(len(rows)), labels] != part.labels[rows, labels]
        )
        rows, first = np.unique(rows[differs], return_index=True)
        doubts.append((rows, doubt[differs][first]))
    return doubts


def _doubts(
    parts: Sequence[tuple[np.ndarray, np.ndarray]], least_share: float = _LEAST_SHARE
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each (scores, labels): the misclassified rows, and the chance that their labels are wrong."""
    wrong = [wrong_rows(*part) for part in parts]
    if not any(map(len, wrong)):
        return [(rows, np.empty(0)) for rows in wrong]
    n_classes, pooled = parts[0][0].shape[1], []
    for scores, labels in parts:
        rows = sample(scored_rows(scores), int(np.clip(1_000_000 // n_classes, 2000, 40_000)) // len(parts))
        pooled.append((scores[rows], labels[rows]))
    sharpness, share = _fit_noise(
        np.concatenate([s for s, _ in pooled]), np.concatenate([y for _, y in pooled]), least_share
    )
    doubts = []
    for (scores, labels), rows in zip(parts, wrong, strict=True):
        chance = _chance_of_label(scores[rows], labels[rows], sharpness)
        # The label is wrong if it was drawn at random and missed the true class.
        doubts.append((rows, share / n_classes * (1 - chance) / ((1 - share) * chance + share / n_classes)))
    return doubts


def _chance_of_label(scores: np.ndarray, labels: np.ndarray, sharpness: float) -> np.ndarray:
    chance = np.empty(len(labels))
    for rows in row_blocks(scores):
        chances = probabilities(scores[rows], 1 / sharpness)
        chance[rows] = np.take_along_axis(chances, labels[rows, None], axis=1)[:, 0]
    return chance


def _fit_noise(scores: np.ndarray, labels: np.ndarray, least_share: float) -> tuple[float, float]:
    """The most likely (a, e), from a grid, because the likelihood has plateaus."""
    sharpnesses = _SHARPNESS / (np.sqrt(scores.var(axis=1).mean()) or 1.0)
    # A model near chance cannot tell its own mistakes from wrong labels, so it may assume few of those.
    n_classes = scores.shape[1]
    skill = max(n_classes * float(np.mean(scores.argmax(1) == labels)) - 1, 0) / (n_classes - 1)
    shares = np.geomspace(least_share, max(skill**2 / 2, least_share), 25)[:, None]
    likelihood = [
        np.log((1 - shares) * _chance_of_label(scores, labels, a) + shares / n_classes).sum(axis=1)
        for a in sharpnesses.tolist()
    ]
    i, j = divmod(int(np.argmax(likelihood)), len(shares))
    return float(sharpnesses[i]), float(shares[j, 0])
