"""What the two estimators share: checking, the fitted attributes, and prediction."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from lineal._support.out_of_core import gather, is_mapped
from lineal.errors import DataError, LinealError
from lineal.linear.arrays import Array, like, namespace, to_numpy
from lineal.linear.inputs import as_rows, check_features
from lineal.linear.precondition.spectrum import require_finite
from lineal.linear.rows.blocks import Block
from lineal.linear.rows.devices import full_precision
from lineal.linear.settings import Settings, find_loss
from lineal.linear.solvers.stopping import Solution

_MAX_ITER = 5000


def _block_scores(weights: Array, bias: Array, block: Block) -> np.ndarray:
    with np.errstate(invalid="ignore"), full_precision(block.X):
        return to_numpy(block.read(weights.dtype) @ weights.T + bias)


def require_two_classes(classes: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
    if labels.ndim == 2:
        if (labels[weights > 0] == labels[weights.argmax()]).all():
            raise DataError("Every row has the same labels, so there is nothing to learn.")
    elif len(present := classes[np.bincount(labels, weights, len(classes)) > 0]) < 2:
        raise DataError(f"Training needs two classes or more, but there is one class: {str(present[0])!r}.")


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

    @staticmethod
    def _encode(y: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray, Settings]:
        """The classes, the labels as solvers take them, and the settings with a loss that suits those."""
        if y.ndim == 2:
            return np.arange(y.shape[1]), y, replace(settings, loss=settings.loss.multi_label())
        if not settings.loss.targets.shift_invariant:
            raise DataError(
                "The sigmoid loss needs an (n, K) matrix of zeros and ones. For classes, use softmax."
            )
        classes, labels = np.unique(y, return_inverse=True)
        return classes, labels, settings

    def _adopt(self, solution: Solution, classes: np.ndarray, settings: Settings) -> None:
        proof = solution.proof
        assert proof is not None
        self.classes_, self.multi_label_ = classes, not settings.loss.targets.shift_invariant
        self.coef_, self.intercept_ = proof.coef, proof.intercept
        self.objective_, self.gap_ = proof.certificate.objective, proof.certificate.gap
        self.n_iter_, self.history_ = solution.history.iterations, solution.history.columns
        if solution.shortfall:
            reached = (
                "before the gradient" if np.isnan(self.gap_) else f"at a gap of {self.gap_:.1e}, before it"
            )
            message = (
                f"The fit stopped {reached} came down to {settings.tol:g}, because {solution.shortfall}."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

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
