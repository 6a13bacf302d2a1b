"""`LinearClassifierCV`: choose `reg` on held-out rows, then fit on them all."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from lineal import progress
from lineal.errors import DataError, LinealError, LinealWarning
from lineal.linear import search
from lineal.linear.arrays import Array, allocate, like, take, to_numpy
from lineal.linear.base import BaseLinearClassifier
from lineal.linear.calibration import fit_temperature
from lineal.linear.folds import Fold, check_cv, make_folds
from lineal.linear.inputs import as_rows, weigh_classes
from lineal.linear.losses import Loss
from lineal.linear.path import Path
from lineal.linear.rows import Rows
from lineal.linear.settings import Settings, require_choice, require_number
from lineal.linear.span import Span, span_pays
from lineal.linear.threads import workers
from lineal.linear.validation import Split, Trial, Validation


class LinearClassifierCV(BaseLinearClassifier):
    """A `LinearClassifier` whose `reg` is chosen by cross-validation. It takes the same other parameters.

    Parameters
    ----------
    regs : "auto", or the values to try. They are tried from the largest down, until two steps and a decade
        have improved neither held-out accuracy nor loss. "auto" finds a range from the data's scale and
        widens it while the best value is at an end.
    cv : A number of folds or a fraction to hold out (both stratified, shuffled and aware of groups), a
        scikit-learn splitter, or a list of (training, validation) indices.
    repeats : How many times folds are drawn.
    scoring : "accuracy" keeps the most accurate value. "auto" keeps the one of least held-out loss among
        those within a standard error of it.
    preprocessor : A transformer, fitted afresh inside each fold.
    refit : Whether the final fit uses every row, or only the first split's training rows.

    Attributes
    ----------
    reg_ : The chosen value.
    cv_results_ : Arrays by descending value: "reg", "mean_accuracy", "std_accuracy", "mean_loss" and
        "fold_accuracy" (values x folds). A value that was given but not reached has NaN.
    held_out_scores_ : (n_samples, n_classes) at `reg_`; NaN for a row that was never held out.
    temperature_ : Probabilities are `softmax(scores / temperature_)`; 1 for the softmax loss.
    preprocessor_ : The final fit's preprocessor, to whose output `coef_` applies, or None.
    """

    def __init__(
        self,
        regs: Any = "auto",
        cv: Any = 5,
        *,
        repeats: int = 1,
        scoring: str = "auto",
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
        vars(self).update({name: value for name, value in locals().items() if name not in ("self", "__class__")})

    def check_settings(self) -> Settings:
        check_cv(self.cv, self.repeats)
        require_choice("scoring", self.scoring, ("auto", "accuracy"))
        if isinstance(self.regs, str):
            require_choice("regs", self.regs, ("auto",))
        elif np.ndim(self.regs) != 1 or not len(self.regs):
            raise LinealError(f"regs must be 'auto' or a list of numbers, not {self.regs!r}.")
        else:
            for reg in self.regs:
                require_number("reg", reg)
        return super().check_settings()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        settings = self.check_settings()
        X, classes, labels, given = self._read(X, y, sample_weight)
        self._require_two_classes(classes, labels, weigh_classes(self.class_weight, classes, labels, given))
        folds = make_folds(self.cv, classes[labels], groups, self.repeats, settings.seed)
        folds = [(train, held) for train, held in folds if given[train].any() and given[held].any()]
        final = given if self.refit or not folds else _only(given, folds[0][0])
        with workers.running():
            self.preprocessor_, rows = self._rows(X, classes, labels, final)
            whole = path = Path(rows, len(classes), settings)
            span = None
            if self.preprocessor is None and span_pays(whole.objective.geometry, len(classes), settings, 6 * len(folds) + 1):
                span = Span(whole.objective.geometry)
                path = Path(span.rows, len(classes), settings)
            splits = [self._split(X, classes, labels, given, fold, span.rows if span else rows, path) for fold in folds]
            self._select(splits, path, search.count_rows(given), labels, given)
            fit = path.fit(self.reg_, settings.tol)
            fit = span.lift(fit, whole, self.reg_) if span else fit
        self._adopt(fit, classes, rows, settings.tol)
        return self

    def _rows(self, X: Array, classes: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[Any, Rows]:
        """A preprocessor fitted on the rows that have weight, and all the rows through it."""
        preprocessor = None
        if self.preprocessor is not None:
            preprocessor, used, features = clone(self.preprocessor), np.flatnonzero(weights), to_numpy(X)
            if has_fit_parameter(preprocessor, "sample_weight"):
                preprocessor.fit(features[used], classes[labels[used]], sample_weight=weights[used])
            else:
                preprocessor.fit(features[used], classes[labels[used]])
            X = _transformed(preprocessor, X)
        return preprocessor, as_rows(X, labels, weigh_classes(self.class_weight, classes, labels, weights))

    def _split(
        self, X: Array, classes: np.ndarray, labels: np.ndarray, given: np.ndarray, fold: Fold, shared: Rows, path: Path
    ) -> Split:
        """Without a preprocessor, a fold is the shared rows with other weights, and costs no copy."""
        training, held = _only(given, fold[0]), _only(given, fold[1])
        if self.preprocessor is None:
            rows = shared.relabelled(labels, weigh_classes(self.class_weight, classes, labels, training))
        else:
            rows = self._rows(X, classes, labels, training)[1]
        geometry = path.objective.geometry if self.preprocessor is None else None
        held = weigh_classes(self.class_weight, classes, labels, held)
        return Split(Path(rows, len(classes), path.settings, geometry), rows.relabelled(labels, held), held[held > 0])

    def _select(self, splits: list[Split], path: Path, n_rows: float, labels: np.ndarray, given: np.ndarray) -> None:
        """Set `reg_` and all that is learned from held-out rows, and start `path` near its answer."""
        settings, automatic = path.settings, isinstance(self.regs, str)
        regs = [] if automatic else sorted(set(map(float, self.regs)), reverse=True)
        trials: dict[float, Trial] = {}
        if splits:
            with progress.task("Cross-validating", len(regs) * len(splits) or None) as advance:
                validation = Validation(splits, min(30 * settings.tol, 1e-2), False, advance)
                if automatic:
                    search.explore(validation, search.typical_reg(path, n_rows), self.scoring)
                else:
                    search.walk(validation, regs)
            trials, best = validation.trials, search.choose(validation, self.scoring)
            self.reg_, self.held_out_scores_ = best.reg, validation.held_out_scores(best)
            if self.preprocessor is None and settings.solver == "auto":
                path.start_from_mean(best.fits)
        else:
            self.reg_ = search.typical_reg(path, n_rows) if automatic else regs[len(regs) // 2]
            self.held_out_scores_ = np.full((len(labels), labels.max() + 1), np.nan)
            warnings.warn(f"Nothing could be held out, so reg={self.reg_:g} is not validated.", LinealWarning, stacklevel=3)
        self.cv_results_ = _results(regs or sorted(trials, reverse=True), trials, len(splits))
        self.temperature_ = 1.0 if settings.loss.calibrated else fit_temperature(self.held_out_scores_, labels, given)

    def _features(self, X: Any) -> Array:
        X = super()._features(X)
        return X if self.preprocessor_ is None else _transformed(self.preprocessor_, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities. For the hinges they are calibrated by `temperature_`."""
        return self._probabilities(X)


def _only(weights: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return weights * np.bincount(indices, minlength=len(weights))


def _transformed(preprocessor: Any, X: Array) -> Array:
    """X through a transformer, a slab at a time, and on disk if it is large."""
    result, height = None, max(2**24 // X.shape[1], 1)
    for start in range(0, X.shape[0], height):
        slab = np.asarray(preprocessor.transform(to_numpy(X[start : start + height])))
        result = allocate((X.shape[0], slab.shape[1]), slab.dtype) if result is None else result
        result[start : start + height] = slab
    return result


def _results(regs: list[float], trials: dict[float, Trial], n_folds: int) -> dict[str, np.ndarray]:
    by_fold = np.full((len(regs), n_folds), np.nan)
    accuracy, spread, loss = np.full((3, len(regs)), np.nan)
    for index, reg in enumerate(regs):
        if trial := trials.get(reg):
            by_fold[index], accuracy[index], loss[index] = trial.fold_accuracy, trial.accuracy, trial.loss
            spread[index] = trial.fold_accuracy.std()
    return {"reg": np.array(regs), "mean_accuracy": accuracy, "std_accuracy": spread, "mean_loss": loss, "fold_accuracy": by_fold}
