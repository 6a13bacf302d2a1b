"""From scores to probabilities and answers: one class for each image, or any number of labels."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from lineal.errors import LinealError
from lineal.linear.probability import label_probabilities, probabilities


@dataclass(frozen=True, eq=False)
class SingleLabel:
    """The highest score wins. `temperature` is NaN where the scores could not be calibrated."""

    multi_label: ClassVar[bool] = False
    temperature: float = np.nan

    @property
    def calibrated(self) -> bool:
        return not np.isnan(self.temperature)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """softmax(scores / temperature)."""
        return probabilities(np.asarray(scores, np.float64), self.temperature)

    def chosen(self, scores: np.ndarray) -> np.ndarray:
        """Whether each class is the row's answer, (n, K). A tie goes to the first."""
        return scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])

    def for_ranking(self) -> Self:
        """One whose probabilities put images in order, even if they mean nothing more."""
        return self if self.calibrated else replace(self, temperature=1.0)


@dataclass(frozen=True, eq=False)
class MultiLabel:
    """An image has each label whose probability reaches that label's threshold. The arrays are (K,).

    `temperature` is NaN where the scores could not be calibrated. A label then needs a score of 0 or more.
    """

    multi_label: ClassVar[bool] = True
    temperature: np.ndarray
    offset: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def untuned(cls, n_labels: int, temperature: float) -> Self:
        return cls(np.full(n_labels, temperature), np.zeros(n_labels), np.full(n_labels, 0.5))

    @property
    def calibrated(self) -> bool:
        return not np.isnan(self.temperature).any()

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """sigmoid(scores / temperature + offset)."""
        if not self.calibrated:
            raise LinealError(
                "This model has no probabilities, as nothing was held out to calibrate its scores. "
                "Use the default loss, or folds."
            )
        return label_probabilities(scores, self.temperature, self.offset)

    def chosen(self, scores: np.ndarray) -> np.ndarray:
        """Whether each row has each label, (n, K)."""
        log_odds = np.log(self.thresholds / (1 - self.thresholds))
        return scores >= (log_odds - self.offset) * self.for_ranking().temperature

    def for_ranking(self) -> Self:
        """One whose probabilities put images in order, even if they mean nothing more."""
        return self if self.calibrated else self.untuned(len(self.offset), 1.0)


Decision = SingleLabel | MultiLabel
