"""The metric of a comparison, which is one of `evaluate`'s or a scorer, and the k-NN baseline."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from lineal._support.out_of_core import row_blocks
from lineal.errors import LinealError
from lineal.linear.selection.search import find_scorer
from lineal.model.decision import Decision, MultiLabel, SingleLabel
from lineal.model.rejection import unit_rows
from lineal.training.metrics import Scored

# The k-NN classifier of DINO (Caron and others 2021): 20 neighbours vote with the weight exp(cosine / 0.07).
_NEIGHBOURS, _TEMPERATURE = 20, 0.07
_LEAST_SHARE = 1e-9
_SHARED = ("accuracy", "balanced_accuracy", "macro_f1", "auroc", "mean_average_precision", "neg_log_loss")
#: The figures of `evaluate` that can be compared, by whether an image has several labels.
_FIGURES = {False: (*_SHARED, "top1", "top5"), True: (*_SHARED, "exact_match", "micro_f1")}


def read_scoring(scoring: Any, kinds: set[bool]) -> Any:
    """A metric of which more is better. `kinds` has whether each data set has several labels an image."""
    if scoring == "auto":
        return "mean_average_precision" if True in kinds else "accuracy"
    scoring = "neg_log_loss" if scoring == "log_loss" else scoring
    known = [name for name in _FIGURES[True in kinds] if all(name in _FIGURES[kind] for kind in kinds)]
    if scoring not in known:
        choices = f"one of {', '.join(known)}"
        if True in kinds:
            raise LinealError(f"With several labels an image, scoring must be {choices}, not {scoring!r}.")
        try:
            find_scorer(scoring)
        except LinealError as error:
            raise LinealError(
                f"scoring must be {choices} or a scikit-learn scorer, not {scoring!r}."
            ) from error
    return scoring


def measure(scoring: Any, scored: Scored, rows: Any = slice(None)) -> float:
    scores, y, decision = scored.scores[rows], scored.labels[rows], scored.decision
    classes = np.arange(scores.shape[1])
    if scoring in ("accuracy", "top1") and not decision.multi_label:
        return float(np.mean(scores.argmax(axis=1) == y))
    if scoring in _FIGURES[decision.multi_label]:
        name = {"accuracy": "exact_match", "neg_log_loss": "log_loss"}.get(scoring, scoring)
        value = getattr(replace(scored, scores=scores, labels=y).evaluation(classes), name)
        value = np.nan if value is None else -value if name == "log_loss" else value
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Such as that a class was never predicted.
            value = find_scorer(scoring)(
                scores / decision.for_ranking().temperature, classes, y, np.ones(len(y))
            )
    if not np.isfinite(value):
        raise LinealError(f"{scoring} is undefined on these test images, which may lack a class.")
    return float(value)


def neighbour_votes(X: np.ndarray, members: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Each class's share of the votes. `members` says whether each row of X has each class.

    No more neighbours vote than there are rows for each class.
    """
    k, known = min(_NEIGHBOURS, max(len(X) // members.shape[1], 1)), unit_rows(np.asarray(X, np.float32))
    votes = np.zeros((len(X_test), members.shape[1]))
    for rows in row_blocks(X_test, max(len(X), k * members.shape[1])):
        cosines = unit_rows(np.asarray(X_test[rows], np.float32)) @ known.T
        nearest = np.argpartition(cosines, -k, axis=1)[:, -k:]
        weights = np.exp(np.take_along_axis(cosines, nearest, axis=1) / _TEMPERATURE)
        votes[rows] = np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), members[nearest])
    return votes


def by_neighbours(X: np.ndarray, labels: np.ndarray, test: Scored) -> Scored:
    """The test rows with scores whose probabilities are the shares of the votes."""
    n_classes, several = test.scores.shape[1], labels.ndim == 2
    members = labels > 0 if several else labels[:, None] == np.arange(n_classes)
    shares = neighbour_votes(X, members, test.features).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    decision: Decision = MultiLabel.untuned(n_classes, 1.0) if several else SingleLabel(1.0)
    return replace(test, scores=np.log(shares / (1 - shares) if several else shares), decision=decision)
