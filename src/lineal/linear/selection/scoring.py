"""scikit-learn's scorers, applied to held-out scores."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from lineal.errors import LinealError
from lineal.linear.probability import label_probabilities, probabilities

# These would read a row of several labels as one distribution, so each label of each row is scored alone.
_OF_DISTRIBUTIONS = ("neg_log_loss", "neg_brier_score", "d2_log_loss_score", "d2_brier_score")


class FromScores(ClassifierMixin, BaseEstimator):
    """The estimator that a scorer is given. Its X is a fold's held-out scores."""

    def __init__(self, classes_: np.ndarray, multi_label: bool) -> None:
        self.classes_, self.multi_label = classes_, multi_label

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X[:, 1] - X[:, 0] if X.shape[1] == 2 and not self.multi_label else X

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (X > 0).astype(int) if self.multi_label else self.classes_[X.argmax(axis=1)]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return label_probabilities(X) if self.multi_label else probabilities(X.astype(np.float64))


def find(scoring: Any) -> Any:
    if not (callable(scoring) or scoring in get_scorer_names()):
        raise LinealError(
            f"scoring must be 'auto', a scikit-learn scorer, or the name of one such as accuracy, "
            f"balanced_accuracy, f1_macro or neg_log_loss, not {scoring!r}."
        )
    return partial(_score, get_scorer(scoring), scoring in _OF_DISTRIBUTIONS)


def _score(
    scorer: Any, pooled: bool, scores: np.ndarray, classes: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> float:
    if pooled and y.ndim == 2:
        pairs = np.column_stack([np.zeros(scores.size), scores.ravel()])
        scores, classes, y, weights = pairs, np.arange(2), y.ravel(), weights.repeat(len(classes))
    weighting = {"sample_weight": weights} if np.ptp(weights) else {}
    try:
        return float(scorer(FromScores(classes, y.ndim == 2), scores, y, **weighting))
    except ValueError as error:
        raise LinealError(f"The scorer does not suit these labels: {error}") from error
