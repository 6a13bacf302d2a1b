"""`LinearClassifierCV`: choose `reg` on held-out rows, then fit on them all."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from lineal._support.out_of_core import take_rows
from lineal.linear.arrays import Array
from lineal.linear.base import BaseLinearClassifier
from lineal.linear.examples import Examples, transformed
from lineal.linear.fitting import Search, fit_best
from lineal.linear.inputs import check_features, check_labels, read_weights
from lineal.linear.losses import Loss
from lineal.linear.probability import label_probabilities, probabilities
from lineal.linear.settings import Settings


def _transform(transformer: Any, X: Any) -> np.ndarray:
    output = transformer.transform(X)
    return output.toarray() if issparse(output) else np.asarray(output)


def _fit_transformer(transformer: Any, X: Any, y: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
    if not weights.all():
        used = np.flatnonzero(weights)
        X, y, weights = X.iloc[used] if hasattr(X, "iloc") else take_rows(X, used), y[used], weights[used]
    weighting = {"sample_weight": weights} if has_fit_parameter(transformer, "sample_weight") else {}
    fitted = clone(transformer).fit(X, y, **weighting)
    return fitted, partial(_transform, fitted)


class LinearClassifierCV(BaseLinearClassifier):
    """A `LinearClassifier` whose `reg` is chosen by cross-validation. It takes the same other parameters.

    Parameters
    ----------
    regs : "auto", or the values to try, from the largest down. The search stops early once two values in a
        row, spanning a factor of ten, have improved neither held-out accuracy nor loss. "auto" finds a range
        from the data's scale, and on large data tries it on only some of the folds. "clip" and "dinov2" are
        those papers' sweeps; they add "C" and "gap" to `cv_results_`, and set `C_`.
    cv : A number of folds or a fraction to hold out (both stratified, shuffled and aware of groups), a
        scikit-learn splitter, or a list of (training, validation) indices.
    repeats : How many times folds are drawn.
    scoring : "auto" keeps the value of least held-out loss among those within a standard error of the best
        accuracy; with several labels, among all. A scikit-learn scorer, or its name, keeps its highest score.
    preprocessor : A transformer, fitted afresh inside each fold.
    refit : Whether the final fit uses every row, or only the first split's training rows.

    Attributes
    ----------
    reg_ : The chosen value.
    cv_results_ : A `CvResults`, by descending value.
    held_out_scores_ : (n_samples, n_classes) at `reg_`; NaN for a row that was never held out.
    temperature_ : Probabilities are `softmax(scores / temperature_)`. It is fitted on the held-out scores.
    offset_, thresholds_ : With several labels, each has the probability `sigmoid(score / temperature_ +
        offset_)`, and is predicted from its threshold upward. All three are then (n_classes,).
    preprocessor_ : The final fit's preprocessor, to whose output `coef_` applies, or None.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        regs: Any = "auto",
        cv: Any = 5,
        *,
        repeats: int = 1,
        scoring: Any = "auto",
        preprocessor: Any = None,
        refit: bool = True,
        loss: str | Loss = "softmax",
        penalty: str = "l2",
        beta: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = 0,
        learning_rate: float | None = None,
        batch_size: int = 128,
        epochs: int = 20,
    ) -> None:
        self.regs = regs
        self.cv = cv
        self.repeats = repeats
        self.scoring = scoring
        self.preprocessor = preprocessor
        self.refit = refit
        self.loss = loss
        self.penalty = penalty
        self.beta = beta
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs

    def _search(self) -> Search:
        return Search(self.regs, self.cv, self.repeats, self.scoring, self.refit)

    def check_settings(self) -> Settings:
        self._search().check(self.loss, self.penalty, self.solver)
        return super().check_settings()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        settings, X = self.check_settings(), self._checked(X, reset=True)
        y = check_labels(y, X.shape[0])
        preprocess = None if self.preprocessor is None else partial(_fit_transformer, self.preprocessor)
        examples = Examples(X, y, settings, read_weights(sample_weight, len(y)), groups, preprocess)
        self._adopt(fit := fit_best(examples, self._search()), examples.classes, y)
        self.reg_, self.C_, self.cv_results_, self.preprocessor_ = (
            fit.reg,
            fit.C,
            fit.cv_results,
            fit.preprocessor,
        )
        self.held_out_scores_, self.temperature_ = fit.held_out_scores, fit.temperature
        self.offset_: Any = fit.offset
        self.thresholds_: Any = fit.thresholds
        return self

    def _checked(self, X: Any, reset: bool) -> Any:
        """A preprocessor gets a data frame as it is, since it may pick columns by name."""
        if self.preprocessor is not None and hasattr(X, "iloc"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return check_features(self, X, reset)

    def _features(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        X = self._checked(X, reset=False)
        return X if self.preprocessor_ is None else transformed(partial(_transform, self.preprocessor_), X)

    def _has_labels(self, scores: np.ndarray) -> np.ndarray:
        return label_probabilities(scores, self.temperature_, self.offset_) >= self.thresholds_

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities that are calibrated on the held-out scores, whatever the loss."""
        scores = self.scores(X)
        if self.multi_label_:
            return label_probabilities(scores, self.temperature_, self.offset_)
        return probabilities(scores, self.temperature_)
