"""Probabilities from scores."""

import numpy as np

from lineal.errors import LinealError


def probabilities(scores: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    """The softmax of `scores / temperature`, row by row."""
    if np.isnan(temperature):
        raise LinealError(
            "This model has no probabilities, as nothing was held out to calibrate its scores. "
            "Use the softmax loss, or folds with two or more examples of a class."
        )
    shifted = np.exp((scores - scores.max(axis=-1, keepdims=True)) / temperature)
    return shifted / shifted.sum(axis=-1, keepdims=True)


def label_probabilities(
    scores: np.ndarray, temperature: np.ndarray | float = 1.0, offset: np.ndarray | float = 0.0
) -> np.ndarray:
    """The sigmoid of `scores / temperature + offset`, for independent labels."""
    return np.exp(-np.logaddexp(0, -(np.asarray(scores, np.float64) / temperature + offset)))
