"""What the two estimators share: checking, the fitted attributes, and prediction."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from lineal._support.out_of_core import gather, is_mapped
from lineal.linear.arrays import Array, like, namespace, to_numpy
from lineal.linear.examples import as_rows
from lineal.linear.fitting import Fit
from lineal.linear.inputs import check_features
from lineal.linear.precondition.spectrum import require_finite
from lineal.linear.rows.blocks import Block
from lineal.linear.rows.devices import full_precision
from lineal.linear.settings import Settings

_SHARED = (
    *("loss", "penalty", "beta", "fit_intercept", "class_weight", "solver", "tol", "max_iter"),
    *("random_state", "learning_rate", "batch_size", "epochs"),
)


def _block_scores(weights: Array, bias: Array, block: Block) -> np.ndarray:
    with np.errstate(invalid="ignore"), full_precision(block.X):
        return to_numpy(block.read(weights.dtype) @ weights.T + bias)


class BaseLinearClassifier(ClassifierMixin, BaseEstimator):
    def check_settings(self) -> Settings:
        """Raise a LinealError for a bad parameter, before any data is read."""
        return Settings.of(**{name: getattr(self, name) for name in _SHARED})

    def _adopt(self, fit: Fit, classes: np.ndarray, y: np.ndarray) -> None:
        self.classes_, self.multi_label_ = classes, y.ndim == 2
        self.coef_, self.intercept_ = fit.coef, fit.intercept
        self.objective_, self.gap_ = fit.objective, fit.gap
        self.history_, self.n_iter_ = fit.history, len(fit.history["objective"]) - 1

    def _features(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        return check_features(self, X, reset=False)

    def _score_blocks(self, X: Array) -> Iterator[np.ndarray]:
        rows = as_rows(X, np.zeros(X.shape[0], int), np.ones(X.shape[0]), len(self.classes_))
        dtype = namespace(rows.template).float64 if self.coef_.dtype == np.float64 else None
        weights, bias = like(self.coef_, rows.template, dtype), like(self.intercept_, rows.template, dtype)
        for scores in rows.map(partial(_block_scores, weights, bias)):
            if not np.isfinite(scores).all():
                require_finite(rows)
            yield scores

    def scores(self, X: Any) -> np.ndarray:
        """`W x + b` for each row: (n_samples, n_classes), for two classes too."""
        X = self._features(X)
        return gather(self._score_blocks(X), X.shape[0], is_mapped(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """The scores; for two classes, `s_1 - s_0`, as scikit-learn expects."""
        scores = self.scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 and not self.multi_label_ else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score, the first on a tie. With several labels, zeros and ones."""
        blocks = self._score_blocks(self._features(X))
        if self.multi_label_:
            return np.concatenate([self._has_labels(scores) for scores in blocks]).astype(int)
        return self.classes_[np.concatenate([scores.argmax(axis=1) for scores in blocks])]

    def _has_labels(self, scores: np.ndarray) -> np.ndarray:
        return scores > 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
