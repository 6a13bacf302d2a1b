"""`LinearClassifier`: one fit at one `reg`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from lineal._support.checks import require_number
from lineal._support.parallel import blas_threads
from lineal.errors import DataError, LinealError
from lineal.linear.base import BaseLinearClassifier
from lineal.linear.inputs import as_rows, check_features, check_labels, check_weights, weigh_classes
from lineal.linear.losses import Loss
from lineal.linear.path import Path
from lineal.linear.rows.devices import full_precision
from lineal.linear.settings import Settings, find_loss
from lineal.linear.span import Shortcut


class LinearClassifier(BaseLinearClassifier):
    """Minimise `mean_i L_i + reg * R(W)` for scores `W x + b`, and prove how close the result is.

    X is used as given, and may be a NumPy array, a memory map, a PyTorch tensor or a Dask array.

    Parameters
    ----------
    loss : "softmax", "hinge" (Weston-Watkins), "squared-hinge", or a `Loss`.
    penalty : "l2" (`sum W^2`), "l1" (`sum |W|`) or "elastic-net" (`sum beta W^2 + |W|`). The bias is free.
    reg : The penalty's strength. At 0 there is no certificate, and the fit stops on the gradient.
    class_weight : None, "balanced", or a dict from class to weight.
    solver : "auto" stops on a duality gap. "gd", "sgd" and "minibatch" are the textbook methods, and
        use `learning_rate` (None: from the data's scale), `batch_size` and `epochs`.
    tol : The gap to stop at. None is 1e-4, or 1e-3 for "hinge".
    max_iter : None is 5,000.

    Attributes
    ----------
    coef_, intercept_ : (n_classes, n_features) and (n_classes,), for two classes too.
    objective_ : F at the result.
    gap_ : `(F - D) / F` for a proven lower bound D on the optimum.
    history_ : Lists "objective", "gap" and "seconds": the start, then each iteration or epoch.
    learning_rate_ : The rate that a textbook solver used.
    """

    def __init__(
        self,
        loss: str | Loss = "softmax",
        penalty: str = "l2",
        reg: float = 1e-3,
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
        self.loss = loss
        self.penalty = penalty
        self.reg = reg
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
        if isinstance(self.reg, str) and self.reg == "auto":
            raise LinealError("LinearClassifier needs a number for reg. LinearClassifierCV chooses one.")
        require_number("reg", self.reg)
        return super().check_settings()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        settings = self.check_settings()
        X, classes, labels, weights = self._read(X, y, sample_weight)
        weights = weigh_classes(self.class_weight, classes, labels, weights)
        self._require_two_classes(classes, labels, weights)
        with blas_threads(), full_precision(X):
            rows = as_rows(X, labels, weights)
            fit = Shortcut(rows, len(classes), settings, fits=1).fit(self.reg)
        self._adopt(fit, classes, rows, settings.tol)
        self.learning_rate_ = fit.learning_rate
        return self

    @available_if(lambda self: self.solver != "auto")
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more epoch, over these rows, which `objective_` and `gap_` then describe.

        The first call needs every class, in `classes`, and fixes the default learning rate.
        """
        settings, first = self.check_settings(), not hasattr(self, "coef_")
        if self.class_weight == "balanced":
            raise LinealError(
                "partial_fit cannot balance classes that it has not seen yet. Pass a dict of weights."
            )
        if first and classes is None:
            raise LinealError("classes must be passed on the first call to partial_fit.")
        known = np.unique(classes) if first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise LinealError(f"classes={classes!r} is not the same as on the first call to partial_fit.")
        X = check_features(self, X, reset=first)
        y = check_labels(y, X.shape[0])
        if not np.isin(y, known).all():
            raise DataError(f"The label {str(y[~np.isin(y, known)][0])!r} is not among the classes.")
        labels = np.searchsorted(known, y)
        weights = weigh_classes(self.class_weight, known, labels, check_weights(sample_weight, len(y)))
        done = 0 if first else self.n_iter_
        rate = self.learning_rate or (None if first else self.learning_rate_)
        with blas_threads(), full_precision(X):
            rows = as_rows(X, labels, weights)
            path = Path(rows, len(known), replace(settings, epochs=1, learning_rate=rate), keep_absent=True)
            if not first:
                path.start_from(self.coef_, self.intercept_)
            fit = path.fit(self.reg, first_epoch=done)
        history = (
            fit.history
            if first
            else {name: old + fit.history[name][1:] for name, old in self.history_.items()}
        )
        self._adopt(replace(fit, history=history, iterations=done + 1), known, rows, settings.tol)
        self.learning_rate_ = fit.learning_rate
        return self

    @available_if(lambda self: find_loss(self.loss).calibrated)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Softmax only. For the hinges, `LinearClassifierCV` calibrates on held-out scores."""
        return self._probabilities(X)
