"""`LinearClassifier`: one fit at one `reg`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from lineal._support.checks import require_number
from lineal._support.parallel import blas_threads
from lineal.errors import DataError, LinealError
from lineal.linear.arrays import cast
from lineal.linear.base import BaseLinearClassifier
from lineal.linear.examples import Examples, as_rows, weigh_classes
from lineal.linear.fitting import Fit, fit_at
from lineal.linear.inputs import check_features, check_labels, read_weights
from lineal.linear.losses import Loss
from lineal.linear.path import Path
from lineal.linear.probability import label_probabilities, probabilities
from lineal.linear.rows.devices import full_precision
from lineal.linear.settings import Settings, find_loss


class LinearClassifier(BaseLinearClassifier):
    """Minimise `mean_i L_i + reg * R(W)` for scores `W x + b`, and prove how close the result is.

    X is used as given, and may be a NumPy array, a memory map, a PyTorch tensor or a Dask array. y has a
    class for each row, or is an (n, K) matrix of zeros and ones for independent labels. With those, "softmax"
    stands for the sigmoid loss, the hinges are binary, and a row's loss is the sum over its labels.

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
    coef_, intercept_ : (n_classes, n_features) and (n_classes,), for two classes too. They are float32 for
        float32 rows, unless that rounding would spoil the certificate.
    objective_ : F at `coef_` and `intercept_`, computed in float64.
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
        settings, X = self.check_settings(), check_features(self, X, reset=True)
        y = check_labels(y, X.shape[0])
        examples = Examples(X, y, settings, read_weights(sample_weight, len(y)))
        self._adopt(fit := fit_at(examples, self.reg), examples.classes, y)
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
        labels, settings = y, settings.for_labels(y)
        if y.ndim == 2 and y.shape[1] != len(known):
            raise DataError(f"There are {y.shape[1]} columns of labels, but {len(known)} classes.")
        if y.ndim == 1:
            if not np.isin(y, known).all():
                raise DataError(f"The label {str(y[~np.isin(y, known)][0])!r} is not among the classes.")
            labels = np.searchsorted(known, y)
        weights = weigh_classes(self.class_weight, known, labels, read_weights(sample_weight, len(y)))
        rate = self.learning_rate or (None if first else self.learning_rate_)
        zero = np.zeros((len(known), X.shape[1])), np.zeros(len(known))
        with blas_threads(), full_precision(X):
            path = Path(
                as_rows(X, labels, weights, len(known)), replace(settings, epochs=1, learning_rate=rate)
            )
            # A class that this batch lacks still takes part.
            start = path.objective.point(*(zero if first else (self.coef_, self.intercept_)))
            path.start = cast(start, path.start.dtype)
            solution = path.fit(self.reg, first_epoch=0 if first else self.n_iter_)
        for name, column in solution.history.columns.items():
            column[:1] = column[:1] if first else self.history_[name]
        self._adopt(Fit.of(solution, self.reg, settings.tol), known, y)
        self.learning_rate_ = solution.learning_rate
        return self

    @available_if(lambda self: find_loss(self.loss).calibrated)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The plain softmax or sigmoid. `LinearClassifierCV` calibrates any loss on held-out scores."""
        scores = self.scores(X)
        return label_probabilities(scores) if self.multi_label_ else probabilities(scores)
