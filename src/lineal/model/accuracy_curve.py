"""How accurate a model is on the photos that it is surest of."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal.errors import LinealError


class Cutoff(NamedTuple):
    """The least confidence to accept, and the share of held-out photos that reached it."""

    confidence: float
    share: float


@dataclass(frozen=True, eq=False)
class AccuracyCurve:
    """`share[i]` of the held-out photos had a top probability of `confidence[i]` or more.

    `accuracy[i]` is a lower confidence bound on how often such photos are right. Confidence ascends.
    """

    confidence: np.ndarray
    share: np.ndarray
    accuracy: np.ndarray

    def cutoff(self, accuracy: float) -> Cutoff | None:
        """The cutoff that accepts most photos at this accuracy; None if the data cannot support it."""
        check_accuracy(accuracy)
        enough = np.flatnonzero(self.accuracy >= accuracy)
        if not len(enough):
            return None
        return Cutoff(float(self.confidence[enough[0]]), float(self.share[enough[0]]))


def check_accuracy(accuracy: float) -> None:
    if not 0 < accuracy < 1:
        raise LinealError(f"The accuracy to reach lies between 0 and 1, such as 0.98, not {accuracy:g}.")
