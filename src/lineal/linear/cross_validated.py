"""`LinearClassifierCV`: choose `reg` on held-out rows, then fit on them all."""

import warnings
from typing import Any, Self

import numpy as np

from lineal import progress
from lineal._support.checks import require_choice, require_number
from lineal._support.parallel import blas_threads
from lineal.errors import DataError, LinealError, LinealWarning
from lineal.linear.base import BaseLinearClassifier
from lineal.linear.inputs import weigh_classes
from lineal.linear.losses import Loss
from lineal.linear.path import Path
from lineal.linear.rows.arrays import Array
from lineal.linear.rows.devices import full_precision
from lineal.linear.selection import search
from lineal.linear.selection.calibration import fit_temperature
from lineal.linear.selection.folds import check_cv, make_folds
from lineal.linear.selection.protocols import PROTOCOLS, reg_for, try_candidate
from lineal.linear.selection.splits import FITS_PER_FOLD, Splitter, transformed
from lineal.linear.selection.validation import Split, Trial, Validation, tabulate
from lineal.linear.settings import Settings
from lineal.linear.solvers.solution import Goal
from lineal.linear.span import Shortcut


class LinearClassifierCV(BaseLinearClassifier):
    """A `LinearClassifier` whose `reg` is chosen by cross-validation. It takes the same other parameters.

    Parameters
    ----------
    regs : "auto", or the values to try. They are tried from the largest down, until two steps and a decade
        have improved neither held-out accuracy nor loss. "auto" finds a range from the data's scale and
        widens it while the best value is at an end. "clip" and "dinov2" are those papers' sweeps; they add
        "C" and "gap" to `cv_results_`, and set `C_`.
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

    def check_settings(self) -> Settings:
        check_cv(self.cv, self.repeats)
        require_choice("scoring", self.scoring, ("auto", "accuracy"))
        if isinstance(self.regs, str):
            require_choice("regs", self.regs, ("auto", *PROTOCOLS))
            if self._protocol and (self.loss, self.penalty, self.solver) != ("softmax", "l2", "auto"):
                raise LinealError(
                    f"The {self.regs} protocol is for the softmax loss, l2 and the default solver."
                )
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
        splitter = Splitter(X, classes, labels, given, self.class_weight, self.preprocessor, len(folds))
        with blas_threads(), full_precision(X):
            self.preprocessor_, rows = splitter.rows(
                given if self.refit or not folds else splitter.only(folds[0][0])
            )
            shared = len(folds) if self.preprocessor is None else 0
            final = Shortcut(rows, len(classes), settings, FITS_PER_FOLD * shared + 1)
            self._select([splitter.split(fold, final) for fold in folds], final.path, labels, given)
            fit = final.fit(self.reg_)
        self._adopt(fit, classes, rows, settings.tol)
        return self

    def _select(self, splits: list[Split], path: Path, labels: np.ndarray, given: np.ndarray) -> None:
        """Set `reg_` and all that is learned from held-out rows, and start `path` near its answer."""
        settings = path.settings
        listed = [] if isinstance(self.regs, str) else sorted(set(map(float, self.regs)), reverse=True)
        if splits:
            best = self._search(splits, path, listed, given)
            if self.preprocessor is None and settings.solver == "auto":
                path.start_from_mean(best.fits)
        elif self._protocol:
            raise DataError(
                "A protocol needs validation rows, but no class has enough examples to spare one."
            )
        else:
            self.reg_ = listed[len(listed) // 2] if listed else search.typical_reg(path, given)
            self.held_out_scores_ = np.full((len(labels), labels.max() + 1), np.nan)
            self.cv_results_ = tabulate(listed, {}, 0)
            message = f"Nothing could be held out, so reg={self.reg_:g} is not validated."
            warnings.warn(message, LinealWarning, stacklevel=3)
        self.temperature_ = (
            1.0 if settings.loss.calibrated else fit_temperature(self.held_out_scores_, labels, given)
        )

    def _search(self, splits: list[Split], path: Path, listed: list[float], given: np.ndarray) -> Trial:
        # Held-out figures settle long before the weights do, so the folds stop at a looser gap.
        tol = min((10 if self._protocol else 100) * path.settings.tol, max(3e-2, path.settings.tol))
        goal = Goal(tol, path.settings.max_iter, certify=bool(self._protocol), settle=bool(self._protocol))
        with progress.task("Cross-validating", len(listed) * len(splits) or None) as advance:
            validation = Validation(splits, goal, advance)
            if self._protocol:
                n_classes, n_rows = (
                    path.objective.n_classes,
                    float(np.mean([split.n_train for split in splits])),
                )
                PROTOCOLS[self._protocol](lambda C: try_candidate(validation, reg_for(C, n_rows, n_classes)))
            elif listed:
                search.walk(validation, listed)
            else:
                search.explore(validation, search.typical_reg(path, given), self.scoring)
        best = search.choose(validation, "accuracy" if self._protocol else self.scoring)
        self.reg_, self.held_out_scores_ = best.reg, validation.held_out_scores(best)
        self.cv_results_ = results = tabulate(
            listed or sorted(validation.trials, reverse=True), validation.trials, len(splits)
        )
        if self._protocol:
            # The formula is its own inverse. It is C that carries over to the final fit, and not reg.
            results["C"] = np.array([reg_for(reg, n_rows, n_classes) for reg in results["reg"]])
            results["gap"] = np.array(
                [max(fit.gap for fit in validation.trials[reg].fits) for reg in results["reg"]]
            )
            self.C_ = reg_for(best.reg, n_rows, n_classes)
            self.reg_ = reg_for(self.C_, float(given.sum()) if self.refit else splits[0].n_train, n_classes)
        return best

    @property
    def _protocol(self) -> str | None:
        return self.regs if isinstance(self.regs, str) and self.regs in PROTOCOLS else None

    def _features(self, X: Any) -> Array:
        X = super()._features(X)
        return X if self.preprocessor_ is None else transformed(self.preprocessor_, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities. For the hinges they are calibrated by `temperature_`."""
        return self._probabilities(X)
