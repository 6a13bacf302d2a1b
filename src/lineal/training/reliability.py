"""Whether a model is right as often as its probabilities say."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_BINS = 15


def tally(confidence: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """For each range, (3, 15): how many probabilities lie in it, their sum, and their hits."""
    ranges = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return np.array([np.bincount(ranges, weights, _BINS) for weights in (None, confidence, hits)])


@dataclass(frozen=True, eq=False)
class Reliability:
    """For each of 15 equal ranges of the top probability that has images: their number, mean and accuracy.

    With several labels, every label's probability counts, and the accuracy is how often the label is there.
    """

    counts: np.ndarray
    confidence: np.ndarray
    accuracy: np.ndarray

    @classmethod
    def measure(cls, confidence: np.ndarray, hits: np.ndarray) -> Self:
        return cls.of(tally(confidence, hits))

    @classmethod
    def of(cls, totals: np.ndarray) -> Self:
        """From a `tally`, or the sum of several."""
        counts, confidence, hits = totals[:, totals[0] > 0]
        return cls(counts.astype(np.int64), confidence / counts, hits / counts)

    @property
    def mean_confidence(self) -> float:
        return float(np.average(self.confidence, weights=self.counts))

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.counts))
