"""The two classes. They inherit their parameters and predictions from the installed scikit-learn."""

from collections.abc import Callable
from copy import copy
from inspect import signature
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config, linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from lineal._support.parallel import blas_threads
from lineal.errors import DataError, LinealError
from lineal.linear.examples import weigh_classes
from lineal.linear.inputs import read_weights
from lineal.linear.precondition.spectrum import Spectrum
from lineal.linear.settings import Settings
from lineal.logistic.fitting import LogisticTask, walk

# scikit-learn's default limit is seldom chosen on purpose, so it and any larger one are raised.
_USUAL_MAX_ITER, _MAX_ITER = 100, 5000


class _Certified:
    """What the two classes share. It comes before scikit-learn's class among their bases."""

    def _read(self: Any, X: Any, y: Any, sample_weight: Any) -> LogisticTask:
        self._validate_params()
        if issparse(X):
            raise DataError(
                "lineal needs dense input, but X is sparse. Pass X.toarray(), or use scikit-learn's class."
            )
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32, np.float16])
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        weights = weigh_classes(self.class_weight, classes, labels, read_weights(sample_weight, len(y)))
        if len(present := np.unique(y[weights > 0])) < 2:
            raise DataError(
                f"A fit needs at least 2 classes, but the data has only one class: {str(present[0])!r}."
            )
        settings = Settings.of(
            "sigmoid" if len(classes) == 2 else "softmax",
            tol=self.tol,
            max_iter=self.max_iter if self.max_iter < _USUAL_MAX_ITER else max(self.max_iter, _MAX_ITER),
            random_state=0,
            penalty="l2",
            beta=0.0,
            fit_intercept=bool(self.fit_intercept),
        )
        self.classes_, self.solver_ = classes, "lineal"
        return LogisticTask(X, labels, weights, classes, settings)

    def _is_given_as(self: Any, inverse: str, strength: str, default: float) -> bool:
        """Whether the penalty is set by its `inverse`, `C` or `Cs`, and not by `alpha` or `alphas`."""
        given = not isinstance(getattr(self, inverse), str)
        if given and not np.array_equal(getattr(self, strength), default):
            raise LinealError(f"Set either {strength} or {inverse}, but not both.")
        return given

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = tags.array_api_support = False
        tags.classifier_tags.multi_class = True
        return tags


class LogisticRegression(_Certified, linear_model.LogisticRegression):
    """scikit-learn's class of this name, solved to a proven optimum. See docs/scikit-learn.md.

    Attributes
    ----------
    gap_ : The objective is proven to be within this share of the least possible. NaN without a penalty.
    """

    coef_: Any
    intercept_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        task, start = self._read(X, y, sample_weight), None
        if self.warm_start and hasattr(self, "coef_"):
            coef = self.coef_.toarray() if issparse(self.coef_) else np.asarray(self.coef_)
            if coef.shape == (task.n_outputs, task.X.shape[1]):
                start = np.column_stack([coef, np.broadcast_to(self.intercept_, len(coef))])
        C = self.C if self._is_given_as("C", "alpha", 1.0) else float(_reciprocal(self.alpha))
        fit, iterations = task.fit(C, float(self.l1_ratio), start)
        self.coef_, self.intercept_, self.gap_ = fit.coef, fit.intercept, fit.gap
        self.n_iter_ = np.array([iterations], np.int32)
        return self


class LogisticRegressionCV(_Certified, linear_model.LogisticRegressionCV):
    """scikit-learn's class of this name, with a proven final fit. See docs/scikit-learn.md.

    Attributes
    ----------
    gap_ : The final objective is proven to be within this share of the least possible. NaN without `refit`.
    """

    alpha_: Any
    _C_: Any
    l1_ratio_: Any
    scores_: Any
    coefs_paths_: Any

    @property
    def C_(self) -> Any:
        return self._C_

    @property
    def Cs_(self) -> np.ndarray:
        return self._Cs_

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        task, ratios = self._read(X, y, sample_weight), _ratios(self.l1_ratios)
        as_C = self._is_given_as("Cs", "alphas", 10)
        grid = _grid(self.Cs if as_C else self.alphas, as_C)
        alphas, Cs = (_reciprocal(grid), grid) if as_C else (grid, _reciprocal(grid))
        paths, scores, n_iter = self._cross_validate(task, Cs, ratios, sample_weight, params)
        # Of equal scores, the first C wins, and then the first ratio.
        by_C = scores.swapaxes(1, 2).reshape(len(scores), -1)
        best = by_C.sum(axis=0).argmax().repeat(len(scores)) if self.refit else by_C.argmax(axis=1)
        at_C, at_ratio = np.divmod(best, len(ratios))
        model, self.gap_ = paths[np.arange(len(scores)), at_ratio, at_C].mean(axis=0), np.nan
        chosen, ratio = (float(v[0] if self.refit else v.mean()) for v in (grid[at_C], ratios[at_ratio]))
        alpha, C = (float(_reciprocal(chosen)), chosen) if as_C else (chosen, float(_reciprocal(chosen)))
        if self.refit:
            fit = task.fit(C, ratio, model)[0]
            model, self.gap_ = np.column_stack([fit.coef, fit.intercept]).astype(np.float64), fit.gap
        self.coef_, self.intercept_ = np.ascontiguousarray(model[:, :-1]), model[:, -1].copy()
        self.alphas_, self._Cs_, self.l1_ratios_ = alphas, Cs, ratios
        self.alpha_, self._C_, self.l1_ratio_, self.scores_, self.n_iter_ = alpha, C, ratio, scores, n_iter
        self.coefs_paths_ = paths if self.fit_intercept else paths[..., :-1]
        if self.use_legacy_attributes not in (False, "deprecated"):
            self._use_legacy_shapes()
        return self

    def _cross_validate(
        self,
        task: LogisticTask,
        Cs: np.ndarray,
        ratios: np.ndarray,
        sample_weight: Any,
        params: dict[str, Any],
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights with intercepts, scores and iterations, each by fold, ratio and C."""
        y = task.classes[task.labels]
        weights = sample_weight if self.class_weight is None else task.weights
        for_splitter, for_scorer = self._routed(weights, params)
        folds = list(check_cv(self.cv, y, classifier=True).split(task.X, y, **for_splitter))
        shape = len(folds), len(ratios), len(Cs)
        paths = np.empty((*shape, task.n_outputs, task.X.shape[1] + 1))
        scores, n_iter = np.empty(shape), np.empty(shape, np.int32)
        with blas_threads():
            spectrum = Spectrum(task.rows(), task.settings.fit_intercept, 0, n_fits=scores.size)
            for fold, (train, test) in enumerate(folds):
                part, judge = task.take(train), self._judge(task, test, for_scorer)
                for column, ratio in enumerate(ratios.tolist()):
                    for index, model, score, iterations in walk(
                        part, ratio, Cs, spectrum, judge, self.max_iter
                    ):
                        place = fold, column, index
                        paths[place], scores[place], n_iter[place] = model, score, iterations
        return paths, scores, n_iter

    def _routed(self, sample_weight: Any, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """What the splitter and the scorer are given."""
        weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise LinealError(
                    f"Passing {', '.join(params)} to fit is only supported if enable_metadata_routing=True."
                )
            return {}, weighting
        routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
        return routed.splitter.split, weighting if self.scoring in (None, "warn") else routed.scorer.score

    def _judge(self, task: LogisticTask, test: np.ndarray, metadata: dict[str, Any]) -> Callable[..., float]:
        """A function that scores a model on the rows `test`."""
        X, y = task.X[test], task.classes[task.labels[test]]
        X, scorer = (
            X.astype(np.result_type(X, np.float32), copy=False),
            _told(self._get_scorer(), task.classes),
        )
        metadata = {
            name: np.asarray(value)[test] if np.asarray(value).shape[:1] == task.labels.shape else value
            for name, value in metadata.items()
            if name != "sample_weight" or np.asarray(value).ndim
        }

        def judge(model: np.ndarray, C: float) -> float:
            fitted = LogisticRegression(alpha=1 / C)
            fitted.classes_, fitted.coef_, fitted.intercept_ = task.classes, model[:, :-1], model[:, -1]
            return float(scorer(fitted, X, y, **metadata))

        return judge

    def _use_legacy_shapes(self) -> None:
        """A value for each class. The axis of the ratios follows that of the penalties."""
        names = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        scores, paths = self.scores_.swapaxes(1, 2), self.coefs_paths_.swapaxes(1, 2)
        self.scores_ = {name: scores.copy() for name in names}
        self.coefs_paths_ = {name: paths[..., k, :] for k, name in enumerate(names)}
        self.n_iter_ = self.n_iter_.swapaxes(1, 2)[None]
        self.alpha_, self._C_, self.l1_ratio_ = (
            np.full(len(names), value) for value in (self.alpha_, self._C_, self.l1_ratio_)
        )


def _reciprocal(values: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.divide(1.0, values)


def _grid(given: Any, as_C: bool) -> np.ndarray:
    """A count gives values from the strongest penalty to the weakest."""
    if isinstance(given, Integral):
        return np.logspace(*((-4, 4) if as_C else (4, -4)), int(given))
    grid = np.array(given, float)
    if grid.ndim != 1 or not len(grid) or not ((grid if as_C else _reciprocal(grid)) > 0).all():
        name, allowed = ("Cs", "numbers above 0") if as_C else ("alphas", "finite numbers from 0 up")
        raise LinealError(f"{name} must be a count, or a list of {allowed}, not {given!r}.")
    return grid


def _ratios(given: Any) -> np.ndarray:
    ratios = np.atleast_1d(given)
    numeric = ratios.ndim == 1 and len(ratios) and ratios.dtype.kind in "iuf"
    if not (numeric and ((ratios >= 0) & (ratios <= 1)).all()):
        raise LinealError(f"l1_ratios must be numbers between 0 and 1, not {given!r}.")
    return ratios.astype(float)


def _told(scorer: Any, classes: np.ndarray) -> Any:
    """The scorer, told of every class where its metric asks, since a fold may lack some."""
    takes = signature(scorer._score_func).parameters if hasattr(scorer, "_score_func") else {}
    if "labels" not in takes:
        return scorer
    positive = {"pos_label": classes[1]} if len(classes) == 2 and "pos_label" in takes else {}
    scorer = copy(scorer)
    scorer._kwargs = {"labels": classes, **positive, **scorer._kwargs}
    return scorer
