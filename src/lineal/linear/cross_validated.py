"""`LinearClassifierCV`: choose `reg` on held-out rows, then fit on them all."""

import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from lineal import progress
from lineal._support.checks import require_choice, require_number
from lineal._support.parallel import blas_threads
from lineal.errors import DataError, LinealError, LinealWarning
from lineal.linear.arrays import Array
from lineal.linear.base import BaseLinearClassifier, require_two_classes
from lineal.linear.inputs import check_features, check_labels, read_weights, weigh_classes
from lineal.linear.losses import Loss
from lineal.linear.probability import label_probabilities, probabilities
from lineal.linear.rows.devices import full_precision
from lineal.linear.selection import multi_label, search
from lineal.linear.selection.calibration import fit_temperature, prior_temperature
from lineal.linear.selection.folds import Fold, check_cv, make_folds
from lineal.linear.selection.protocols import PROTOCOLS, reg_for, try_candidate
from lineal.linear.selection.scoring import find_scorer
from lineal.linear.selection.splits import Splitter, transformed
from lineal.linear.selection.validation import Validation, tabulate
from lineal.linear.settings import Settings
from lineal.linear.solvers.stopping import Goal

# Held-out figures settle long before the weights do, so folds stop at a looser gap: by these factors for a
# search and for a protocol, and at most at the last value.
_LOOSER, _LOOSER_IN_PROTOCOL, _LOOSEST = 100, 10, 3e-2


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
    temperature_: Any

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

    def check_settings(self) -> Settings:
        check_cv(self.cv, self.repeats)
        find_scorer(self.scoring)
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
        settings, X = self.check_settings(), self._checked(X, reset=True)
        y = check_labels(y, X.shape[0])
        classes, labels, settings = self._encode(y, settings)
        given = read_weights(sample_weight, len(labels))
        require_two_classes(classes, labels, weigh_classes(self.class_weight, classes, labels, given))
        folds = self._folds(y, groups, given, settings.seed)
        splitter = Splitter(X, classes, labels, given, groups, self.class_weight, self.preprocessor, settings)
        with blas_threads(), full_precision(X):
            weights = given if self.refit or not folds else splitter.only(folds[0][0])
            self.preprocessor_, path = splitter.final(weights, shared=bool(folds))
            typical = partial(search.typical_reg, path.objective, splitter.count(weights))
            if folds:
                validation = Validation(
                    splitter, path, folds, self._goal(settings), find_scorer(self.scoring)
                )
                known = self._search(validation, typical, float(weights.sum()))
            else:
                known = self._guess(typical(), len(labels), len(classes))
            solution = path.fit(self.reg_)
        self._adopt(solution, classes, settings)
        self._calibrate(X, labels, given, known)
        return self

    def _checked(self, X: Any, reset: bool) -> Any:
        """A preprocessor gets a data frame as it is, since it may pick columns by name."""
        if self.preprocessor is not None and hasattr(X, "iloc"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return check_features(self, X, reset)

    def _folds(self, y: np.ndarray, groups: Any, weights: np.ndarray, seed: int) -> list[Fold]:
        folds = make_folds(self.cv, multi_label.strata(y, self.cv, groups), groups, self.repeats, seed)
        return [(train, held) for train, held in folds if weights[train].any() and weights[held].any()]

    def _goal(self, settings: Settings) -> Goal:
        protocol = bool(self._protocol)
        tol = min((_LOOSER_IN_PROTOCOL if protocol else _LOOSER) * settings.tol, max(_LOOSEST, settings.tol))
        return Goal(tol, settings.max_iter, certify=protocol, settle=protocol)

    def _search(self, validation: Validation, typical: Any, n_final: float) -> np.ndarray:
        """Set `reg_` and the held-out results. Says which rows were scored by a fold that had their class."""
        listed, n_rows, n_classes = self._listed, validation.n_train, validation.n_classes
        with progress.task("Cross-validating", len(listed) * len(validation.folds) or None) as advance:
            validation.open(all_folds=bool(listed or self._protocol), advance=advance)
            if self._protocol:
                PROTOCOLS[self._protocol](lambda C: try_candidate(validation, reg_for(C, n_rows, n_classes)))
            elif listed:
                search.walk(validation, listed)
            else:
                search.explore(validation, typical(), self.scoring)
            self.reg_ = search.choose(validation, "accuracy" if self._protocol else self.scoring).reg
            self.held_out_scores_, known = validation.finish(self.reg_)
        self.cv_results_ = results = validation.results(listed or sorted(validation.trials, reverse=True))
        if self._protocol:
            # The formula is its own inverse. It is C that carries over to the final fit, and not reg.
            results["C"] = np.array([reg_for(reg, n_rows, n_classes) for reg in results["reg"]])
            results["gap"] = np.array([validation.trials[reg].gap for reg in results["reg"]])
            self.C_ = reg_for(self.reg_, n_rows, n_classes)
            self.reg_ = reg_for(self.C_, n_final, n_classes)
        return known

    def _guess(self, typical: float, n_rows: int, n_classes: int) -> np.ndarray:
        """The same where nothing can be held out."""
        if self._protocol:
            raise DataError(
                "A protocol needs validation rows, but no class has enough examples to spare one."
            )
        listed = self._listed
        self.reg_ = listed[len(listed) // 2] if listed else typical
        self.held_out_scores_ = np.full((n_rows, n_classes), np.nan)
        self.cv_results_ = tabulate(
            listed, np.full((len(listed), 3), np.nan), np.empty((len(listed), 0)), False
        )
        message = f"Nothing could be held out, so reg={self.reg_:g} is not validated."
        warnings.warn(message, LinealWarning, stacklevel=3)
        return np.zeros(n_rows, bool)

    def _calibrate(self, X: Any, labels: np.ndarray, weights: np.ndarray, known: np.ndarray) -> None:
        if self.multi_label_:
            fitted = multi_label.calibrate(self.held_out_scores_, labels, weights * known)
            self.temperature_, self.offset_, self.thresholds_ = fitted
        elif known.any():
            self.temperature_ = fit_temperature(self.held_out_scores_, labels, weights * known)
        else:
            self.temperature_ = prior_temperature(self._scores_of(X)[weights > 0], labels[weights > 0])

    def _scores_of(self, X: Any) -> np.ndarray:
        X = X if self.preprocessor_ is None else transformed(self.preprocessor_, X)
        return np.concatenate(list(self._score_blocks(X)))

    @property
    def _protocol(self) -> str | None:
        return self.regs if isinstance(self.regs, str) and self.regs in PROTOCOLS else None

    @property
    def _listed(self) -> list[float]:
        return [] if isinstance(self.regs, str) else sorted(set(map(float, self.regs)), reverse=True)

    def _features(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        X = self._checked(X, reset=False)
        return X if self.preprocessor_ is None else transformed(self.preprocessor_, X)

    def _has_labels(self, scores: np.ndarray) -> np.ndarray:
        return label_probabilities(scores, self.temperature_, self.offset_) >= self.thresholds_

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities that are calibrated on the held-out scores, whatever the loss."""
        scores = self.scores(X)
        if self.multi_label_:
            return label_probabilities(scores, self.temperature_, self.offset_)
        return probabilities(scores, self.temperature_)
