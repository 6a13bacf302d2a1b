"""Whether a model is right as often as its probabilities say."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_BINS = 15


@dataclass(frozen=True, eq=False)
class Reliability:
    """For each of 15 equal ranges of the top probability that has images: their number, mean and accuracy."""

    counts: np.ndarray
    confidence: np.ndarray
    accuracy: np.ndarray

    @classmethod
    def measure(cls, confidence: np.ndarray, hits: np.ndarray) -> Self:
        ranges = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
        _, bins, counts = np.unique(ranges, return_inverse=True, return_counts=True)
        return cls(counts, np.bincount(bins, confidence) / counts, np.bincount(bins, hits) / counts)

    @property
    def mean_confidence(self) -> float:
        return float(np.average(self.confidence, weights=self.counts))

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.counts))
