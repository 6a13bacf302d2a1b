"""What the two estimators share: checking, the fitted attributes, and prediction."""

import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from lineal._support.out_of_core import gather, is_mapped
from lineal.errors import DataError, LinealError
from lineal.linear.geometry import require_finite
from lineal.linear.inputs import as_rows, check_features, check_labels, check_weights
from lineal.linear.path import Fit
from lineal.linear.probability import probabilities
from lineal.linear.rows.arrays import Array, like, to_numpy
from lineal.linear.rows.blocks import Block, Rows
from lineal.linear.rows.devices import full_precision
from lineal.linear.settings import Settings, find_loss

_MAX_ITER = 5000


def _block_scores(weights: Array, bias: Array, block: Block) -> np.ndarray:
    with np.errstate(invalid="ignore"), full_precision(weights):
        return to_numpy(block.read(weights.dtype) @ weights.T + bias)


class BaseLinearClassifier(ClassifierMixin, BaseEstimator):
    def check_settings(self) -> Settings:
        """Raise a LinealError for a bad parameter, before any data is read."""
        loss, seed = find_loss(self.loss), self.random_state
        if not (self.class_weight in (None, "balanced") or isinstance(self.class_weight, Mapping)):
            raise LinealError(f"class_weight must be None, 'balanced' or a dict, not {self.class_weight!r}.")
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31 - 1)
        return Settings(
            loss=loss,
            penalty=self.penalty,
            beta=self.beta,
            fit_intercept=bool(self.fit_intercept),
            solver=self.solver,
            tol=loss.tolerance if self.tol is None else self.tol,
            max_iter=_MAX_ITER if self.max_iter is None else self.max_iter,
            seed=seed,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            epochs=self.epochs,
        )

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, np.ndarray, np.ndarray, np.ndarray]:
        """X, the classes, each row's class index, and the sample weights."""
        X = check_features(self, X, reset=True)
        classes, labels = np.unique(check_labels(y, X.shape[0]), return_inverse=True)
        return X, classes, labels, check_weights(sample_weight, len(labels))

    @staticmethod
    def _require_two_classes(classes: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        present = classes[np.bincount(labels, weights) > 0]
        if len(present) < 2:
            raise DataError(
                f"Training needs two classes or more, but there is one class: {str(present[0])!r}."
            )

    def _adopt(self, fit: Fit, classes: np.ndarray, rows: Rows, tol: float) -> None:
        dtype = to_numpy(rows.template).dtype
        self.classes_ = classes
        self.coef_, self.intercept_ = np.ascontiguousarray(fit.weights, dtype), fit.bias.astype(dtype)
        self.objective_, self.gap_ = fit.objective, fit.gap
        self.n_iter_, self.history_ = fit.iterations, fit.history
        if fit.shortfall:
            reached = "before the gradient" if np.isnan(fit.gap) else f"at a gap of {fit.gap:.1e}, before it"
            message = f"The fit stopped {reached} came down to {tol:g}, because {fit.shortfall}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _features(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        return check_features(self, X, reset=False)

    def _score_blocks(self, X: Array) -> Iterator[np.ndarray]:
        # These labels only tell the rows how many scores each will have.
        rows = as_rows(X, np.full(X.shape[0], len(self.classes_) - 1), np.ones(X.shape[0]))
        weights, bias = like(self.coef_, rows.template), like(self.intercept_, rows.template)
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
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score. A tie goes to the first."""
        winners = [scores.argmax(axis=1) for scores in self._score_blocks(self._features(X))]
        return self.classes_[np.concatenate(winners)]

    def _probabilities(self, X: Any) -> np.ndarray:
        return probabilities(self.scores(X), getattr(self, "temperature_", 1.0))
