"""From features to weights: choose `reg` on held-out rows, then fit on all the training rows."""

from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone

from lineal._support.checks import require_choice
from lineal._support.out_of_core import map_rows
from lineal.errors import LinealError
from lineal.linear.cross_validated import LinearClassifierCV
from lineal.linear.estimators import LinearClassifier
from lineal.linear.rows.devices import to_device
from lineal.linear.selection.protocols import PROTOCOLS
from lineal.preprocessing import Preprocessor
from lineal.training.scheduler import spread

DEFAULT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Solution:
    """The fields are the fitted attributes of `ImageClassifier` that have these names."""

    classes: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    preprocessor: Preprocessor | None
    reg: float
    objective: float
    gap: float
    history: dict[str, list[float]]
    temperature: float = 1.0
    cv_results: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Trainer:
    """`settings` are those of `LinearClassifier`, without `reg`. `cv` 0 holds nothing out."""

    settings: dict[str, Any]
    reg: float | str
    cv: Any
    repeats: int
    device: str
    protocol: str | None
    on_cluster: bool

    def __post_init__(self) -> None:
        if self.reg != "auto" and not isinstance(self.reg, Real):
            raise LinealError(f"reg must be 'auto' or a number, not {self.reg!r}.")
        if not (isinstance(self.cv, Real) or hasattr(self.cv, "get_n_splits")):
            raise LinealError(f"cv must be a number of folds, a fraction or a splitter, not {self.cv!r}.")
        if self.protocol is not None:
            require_choice("protocol", self.protocol, PROTOCOLS)
            if self.reg != "auto":
                raise LinealError("A protocol chooses reg itself. Give one or the other.")
        if self.on_cluster and self.device != "cpu":
            raise LinealError(
                "A cluster's workers run on their processors. Give a scheduler or a device, not both."
            )
        if self.cv != 0:
            self._search(None).check_settings()
        elif self.reg == "auto":
            raise LinealError("With 0 folds nothing is held out to choose reg on. Give reg a number.")
        else:
            LinearClassifier(reg=float(self.reg), **self.settings).check_settings()

    def source(self, solution: Solution) -> str:
        """Where the held-out scores of `cross_validate` come from, in words."""
        times = f" x {self.repeats}" if self.repeats > 1 else ""
        if isinstance(self.cv, Integral):
            folds = np.shape(solution.cv_results.get("fold_accuracy", ()))[-1] // self.repeats
            return f"{folds}-fold cross-validation{times}"
        if isinstance(self.cv, Real):
            return f"{100 * float(self.cv):.3g}% validation split{times}"
        return f"cross-validation by {type(self.cv).__name__}"

    def cross_validate(
        self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, preprocessor: Preprocessor
    ) -> tuple[Solution, np.ndarray]:
        """The model fitted on every row, and each row's held-out scores (NaN if it has none)."""
        if self.cv == 0:
            solution = self._fit_once(X, y, self._needed(preprocessor))
            return solution, np.broadcast_to(np.nan, (len(X), len(solution.classes)))
        return _searched(self._search(self._needed(preprocessor)).fit(self._placed(X), y, groups=groups))

    def validate(
        self, X: np.ndarray, y: np.ndarray, n_train: int, preprocessor: Preprocessor
    ) -> tuple[Solution, np.ndarray]:
        """Likewise, where the rows after the first `n_train` choose `reg`. Only a protocol refits on them."""
        search = self._search(self._needed(preprocessor))
        search.set_params(cv=[np.split(np.arange(len(X)), [n_train])], refit=bool(self.protocol))
        return _searched(search.fit(self._placed(X), y))

    def _search(self, preprocessor: Preprocessor | None) -> LinearClassifierCV:
        regs = (self.protocol or "auto") if self.reg == "auto" else [self.reg]
        return LinearClassifierCV(
            regs, self.cv, repeats=self.repeats, preprocessor=preprocessor, **self.settings
        )

    def _fit_once(self, X: np.ndarray, y: np.ndarray, preprocessor: Preprocessor | None) -> Solution:
        fitted, rows, reg = None, X, float(self.reg)
        if preprocessor is not None:
            fitted = clone(preprocessor).fit(X)
            first = fitted.transform(X[:1])
            rows = map_rows(lambda block: fitted.transform(X[block]), X, first.shape[1], first.dtype)
        model = LinearClassifier(reg=reg, **self.settings).fit(self._placed(rows), y)
        # Without held-out scores, a hinge has nothing to fit its probabilities on.
        temperature = 1.0 if model.check_settings().loss.calibrated else np.nan
        return replace(_solution(model, reg, fitted), temperature=temperature)

    def _needed(self, preprocessor: Preprocessor) -> Preprocessor | None:
        """Centring moves only the unpenalised bias of the optimum, so the exact solver can skip the copy."""
        idle = ("none", "center") if self.settings["solver"] == "auto" else ("none",)
        return None if preprocessor.method in idle else preprocessor

    def _placed(self, X: np.ndarray) -> Any:
        if self.device != "cpu":
            return to_device(X, self.device)
        return spread(X) if self.on_cluster else X


def _solution(model: Any, reg: float, preprocessor: Preprocessor | None) -> Solution:
    figures = float(reg), float(model.objective_), float(model.gap_)
    return Solution(model.classes_, model.coef_, model.intercept_, preprocessor, *figures, model.history_)


def _searched(search: LinearClassifierCV) -> tuple[Solution, np.ndarray]:
    solution = _solution(search, search.reg_, search.preprocessor_)
    found = replace(solution, temperature=float(search.temperature_), cv_results=search.cv_results_)
    return found, search.held_out_scores_
