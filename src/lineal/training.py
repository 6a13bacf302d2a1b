"""From features to weights: choose `reg` on held-out rows, then fit on all the training rows."""

from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone

from lineal.big_arrays import map_rows, row_blocks
from lineal.errors import LinealError
from lineal.linear.estimators import LinearClassifier, LinearClassifierCV
from lineal.preprocessing import Preprocessor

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

    def __post_init__(self) -> None:
        if self.reg != "auto" and not isinstance(self.reg, Real):
            raise LinealError(f"reg is 'auto' or a number, not {self.reg!r}.")
        LinearClassifier(reg=1.0 if self.reg == "auto" else self.reg, **self.settings).check_settings()
        if not isinstance(self.repeats, Integral) or self.repeats < 1:
            raise LinealError(f"repeats is a whole number from 1 up, not {self.repeats!r}.")
        seed = self.settings["random_state"]
        if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
            raise LinealError(f"The seed is a whole number from 0 to {2**32 - 1}, not {seed!r}.")
        self._check_cv()

    def _check_cv(self) -> None:
        if self.cv == 0:
            if self.reg == "auto":
                raise LinealError("With 0 folds nothing is held out to choose reg on. Give reg a number.")
            if self.settings["loss"] != "softmax":
                raise LinealError(
                    "The hinge losses fit their probabilities on held-out images: use 2 or more folds."
                )
        elif not (
            (isinstance(self.cv, Integral) and int(self.cv) >= 2)
            or (isinstance(self.cv, Real) and 0 < float(self.cv) < 1)
            or hasattr(self.cv, "get_n_splits")
        ):
            raise LinealError(f"Cross-validation needs 2 or more folds, not {self.cv!r}.")

    @property
    def source(self) -> str:
        """Where the held-out scores of `cross_validate` come from, in words."""
        times = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        if isinstance(self.cv, Integral):
            return f"{self.cv}-fold cross-validation{times}"
        if isinstance(self.cv, Real):
            return f"{100 * float(self.cv):.3g}% validation split{times}"
        return f"cross-validation by {type(self.cv).__name__}"

    def cross_validate(
        self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, preprocessor: Preprocessor
    ) -> tuple[Solution, np.ndarray]:
        """The model fitted on every row, and each row's held-out scores (NaN if it has none)."""
        if self.cv == 0:
            solution = self._fit(X, y, float(self.reg), preprocessor)
            return solution, np.broadcast_to(np.nan, (len(X), len(solution.classes)))
        search = self._search(preprocessor, cv=self.cv, repeats=self.repeats)
        search.fit(self._placed(X), y, groups=groups)
        solution = _solution(search, search.reg_, search.preprocessor_)
        return _with_search(solution, search), _on_cpu(search.held_out_scores_)

    def validate(
        self, X: np.ndarray, y: np.ndarray, n_train: int, preprocessor: Preprocessor
    ) -> tuple[Solution, np.ndarray]:
        """Likewise, where the rows after the first `n_train` only choose `reg` and are never trained on."""
        search = self._search(preprocessor, cv=[np.split(np.arange(len(X)), [n_train])], refit=False)
        search.fit(self._placed(X), y)
        solution = self._fit(X[:n_train], y[:n_train], search.reg_, preprocessor)
        return _with_search(solution, search), _on_cpu(search.held_out_scores_)

    def _search(self, preprocessor: Preprocessor, **options: Any) -> LinearClassifierCV:
        regs = "auto" if self.reg == "auto" else [self.reg]
        return LinearClassifierCV(
            regs=regs, preprocessor=self._needed(preprocessor), **options, **self.settings
        )

    def _fit(self, X: np.ndarray, y: np.ndarray, reg: float, preprocessor: Preprocessor) -> Solution:
        fitted, rows = None, X
        if self._needed(preprocessor):
            fitted = clone(preprocessor).fit(X)
            first = fitted.transform(X[:1])
            rows = map_rows(lambda block: fitted.transform(X[block]), X, first.shape[1], first.dtype)
        return _solution(LinearClassifier(reg=reg, **self.settings).fit(self._placed(rows), y), reg, fitted)

    def _needed(self, preprocessor: Preprocessor) -> Preprocessor | None:
        """Centring moves only the unpenalised bias of the optimum, so the exact solver can skip the copy."""
        idle = ("none", "center") if self.settings["solver"] == "auto" else ("none",)
        return None if preprocessor.method in idle else preprocessor

    def _placed(self, X: np.ndarray) -> Any:
        if self.device == "cpu":
            return X
        import torch

        dtype = torch.float64 if X.dtype == np.float64 else torch.float32
        placed = torch.empty(X.shape, dtype=dtype, device=self.device)
        for rows in row_blocks(X):
            placed[rows] = torch.tensor(X[rows], device=self.device)
        return placed


def _solution(model: Any, reg: float, preprocessor: Preprocessor | None) -> Solution:
    weights = _on_cpu(model.coef_), _on_cpu(model.intercept_)
    figures = float(reg), float(model.objective_), float(model.gap_)
    return Solution(model.classes_, *weights, preprocessor, *figures, model.history_)


def _with_search(solution: Solution, search: LinearClassifierCV) -> Solution:
    return replace(solution, temperature=float(search.temperature_), cv_results=search.cv_results_)


def _on_cpu(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()
