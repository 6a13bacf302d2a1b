"""How well scores match labels. Ties go to the first class, in top-k as in `predict`."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lineal._support.out_of_core import row_blocks
from lineal._support.text import shared_folder
from lineal.data import Split
from lineal.errors import DataError
from lineal.model.decision import Decision, SingleLabel
from lineal.training.curves import Curves
from lineal.training.evaluation import (
    AnyEvaluation,
    Evaluation,
    MultiLabelEvaluation,
    Skipped,
    effective_size,
    wilson_interval,
)
from lineal.training.reliability import Reliability, tally

__all__ = ["Evaluation", "MultiLabelEvaluation", "Outcomes", "Scored", "effective_size", "wilson_interval"]


class Outcomes(NamedTuple):
    """For the `rows` that have scores: the class that wins, the true one's rank, and the top probability."""

    rows: np.ndarray
    winners: np.ndarray
    ranks: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True, eq=False)
class Scored:
    """Images with their features (n, d), labels and scores (n, K); a NaN row has no score.

    `labels` are class indices (n,), or with several labels an image an (n, K) matrix of 0 and 1.
    """

    split: Split
    features: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    source: str = "test set"
    skipped: Skipped = ()
    copies: int = 0
    groups: np.ndarray | None = None
    """Rows that share a value are not independent. In training they were held out together."""
    validation_start: int | None = None
    """Where the training rows end, if a validation set follows them."""
    decision: Decision = field(default_factory=SingleLabel)
    overlaps: np.ndarray | None = None
    """Whether each row has a copy, or a group in common, among the training rows."""
    foreign: np.ndarray | None = None

    @cached_property
    def folders(self) -> list[str]:
        """The folder that holds the images, or one for the training images and one for the validation set."""
        names, start = self.split.names, self.validation_start
        parts = [names] if start is None else [names[:start], names[start:]]
        return sorted(map(shared_folder, parts), key=len, reverse=True)

    @cached_property
    def rows(self) -> np.ndarray:
        """Those that have scores."""
        return np.flatnonzero(~np.isnan(self.scores[:, 0]))

    @property
    def fresh_rows(self) -> np.ndarray:
        """Those of `rows` that do not overlap with the training rows."""
        return self.rows if self.overlaps is None else self.rows[~self.overlaps[self.rows]]

    @cached_property
    def outcomes(self) -> Outcomes:
        """Only for one class an image."""
        parts = []
        for rows in self._blocks(self.rows):
            scores, confidence = self.scores[rows], np.full(len(rows), np.nan)
            if self.decision.calibrated:
                confidence = self.decision.probabilities(scores).max(axis=1)
            parts.append((rows, scores.argmax(1), _ranks(scores, self.labels[rows]), confidence))
        return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))

    def outcomes_of(self, rows: np.ndarray) -> Outcomes:
        places = np.searchsorted(self.rows, rows)
        return Outcomes(*(column[places] for column in self.outcomes))

    def evaluation(self, classes: np.ndarray) -> AnyEvaluation:
        """The results on the rows that have scores."""
        if not len(self.rows):
            raise DataError("There are no scored images to evaluate.")
        fresh, rest = self.fresh_rows, None
        if 0 < len(fresh) < len(self.rows):
            rest = self._summary(classes, fresh, f"{self.source} without overlap")
        return replace(
            self._summary(classes, self.rows, self.source),
            skipped=self.skipped,
            copies=self.copies,
            overlap=len(self.rows) - len(fresh),
            without_overlap=rest,
        )

    def _blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, np.searchsorted(rows, [block.start for block in row_blocks(self.scores)][1:]))

    def _summary(self, classes: np.ndarray, rows: np.ndarray, source: str) -> Any:
        measure = self._measure_labels if self.decision.multi_label else self._measure_classes
        return measure(
            rows,
            classes=classes,
            source=source,
            curves=Curves(self.decision, self.scores, self.labels, rows),
            design_effect=1.0 if self.groups is None else len(rows) / effective_size(self.groups[rows]),
            rejected=None if self.foreign is None else float(self.foreign[rows].mean()),
        )

    def _measure_classes(self, rows: np.ndarray, **shared: Any) -> Evaluation:
        _, winners, ranks, confidence = self.outcomes_of(rows)
        confusion = np.zeros((self.scores.shape[1],) * 2, np.int64)
        np.add.at(confusion, (self.labels[rows], winners), 1)
        reliability = Reliability.measure(confidence, ranks == 0) if self.decision.calibrated else None
        return Evaluation(
            confusion=confusion, correct_top5=int((ranks < 5).sum()), reliability=reliability, **shared
        )

    def _measure_labels(self, rows: np.ndarray, **shared: Any) -> MultiLabelEvaluation:
        confusion, correct, tallies = np.zeros((self.scores.shape[1], 2, 2), np.int64), 0, []
        for block in self._blocks(rows):
            scores, truth = self.scores[block], self.labels[block] > 0
            chosen = self.decision.chosen(scores)
            correct += int((chosen == truth).all(axis=1).sum())
            for has, given in np.ndindex(2, 2):
                confusion[:, has, given] += ((truth == has) & (chosen == given)).sum(axis=0)
            if self.decision.calibrated:
                tallies.append(tally(self.decision.probabilities(scores).ravel(), truth.ravel()))
        reliability = Reliability.of(np.sum(tallies, axis=0)) if tallies else None
        return MultiLabelEvaluation(confusion=confusion, correct=correct, reliability=reliability, **shared)


def _ranks(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How many classes come before each row's true one, found without sorting."""
    true = np.take_along_axis(scores, labels[:, None], axis=1)
    earlier = np.arange(scores.shape[1]) < labels[:, None]
    return ((scores > true) | ((scores == true) & earlier)).sum(1)
