"""The figures that need every probability: AUROC, average precision and log loss.

They equal scikit-learn's, whose import alone would take longer than most runs of the command.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lineal._support.out_of_core import allocate, is_mapped, row_blocks
from lineal.model.decision import Decision


class CurveFigures(NamedTuple):
    """The areas are (K,), for each class against the rest, and NaN where the labels leave them undefined."""

    auroc: np.ndarray
    average_precision: np.ndarray
    log_loss: float | None


@dataclass(eq=False)
class Curves:
    """Measures `rows` when first asked. A pickle holds the figures alone."""

    decision: Decision
    scores: np.ndarray
    labels: np.ndarray
    rows: np.ndarray

    @cached_property
    def figures(self) -> CurveFigures:
        labels, decision = self.labels[self.rows], self.decision.for_ranking()
        chances = allocate((self.scores.shape[1], len(labels)), np.float64, is_mapped(self.scores))
        loss = 0.0
        for block in row_blocks(chances.T):
            chances[:, block] = (part := decision.probabilities(self.scores[self.rows[block]])).T
            loss -= np.log(_chance_of_truth(part, labels[block]).clip(np.finfo(float).eps)).sum()
        areas = [
            _areas(column, labels[:, k] > 0 if decision.multi_label else labels == k)
            for k, column in enumerate(chances)
        ]
        auroc, average_precision = np.transpose(areas)
        return CurveFigures(
            auroc, average_precision, float(loss / labels.size) if self.decision.calibrated else None
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"figures": self.figures}


def _chance_of_truth(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 2:
        return np.where(labels, chances, 1 - chances)
    return np.take_along_axis(chances, labels[:, None], axis=1)


def _areas(values: np.ndarray, is_positive: np.ndarray) -> tuple[float, float]:
    """AUROC, in which a tie counts half, and the mean of the precision at each positive's value."""
    positives, negatives = np.sort(values[is_positive]), np.sort(values[~is_positive])
    if not len(positives):
        return np.nan, np.nan
    below, up_to = np.searchsorted(negatives, positives), np.searchsorted(negatives, positives, "right")
    found = len(positives) - np.searchsorted(positives, positives)
    auroc = np.mean(below + up_to) / 2 / len(negatives) if len(negatives) else np.nan
    return float(auroc), float(np.mean(found / (found + len(negatives) - below)))
