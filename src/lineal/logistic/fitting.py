"""scikit-learn's objective in lineal's terms: one certified fit, and a fold's path over `C`.

scikit-learn minimises `C sum_i w_i loss_i + r sum |W| + (1 - r) / 2 sum W^2`, where `r` is `l1_ratio` and `w`
is the sample weight times the class weight. Divided by `C sum w`, that is lineal's objective.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lineal._support.parallel import blas_threads
from lineal.errors import DataError
from lineal.linear.examples import as_rows
from lineal.linear.fitting import Fit
from lineal.linear.path import Path
from lineal.linear.precondition.spectrum import Spectrum
from lineal.linear.rows.blocks import Rows
from lineal.linear.settings import Settings
from lineal.linear.solvers.stopping import Goal

# Rounding can hide a gap below the first, so none is asked for. One below the second is no cause to warn.
_LEAST_GAP, _HARMLESS_GAP = 1e-12, 1e-8
# A gap of 1e-12 still leaves the weights' sixth digit open. So where it costs nothing, or `tol` asks for it,
# an L2 fit first runs on the gap's estimate, which has no such limit, for up to so many iterations.
_LEAST_ESTIMATE, _POLISHING = 1e-20, 200
# Multiplications in a pass that takes next to no time, and in one that takes about a millisecond.
_TINY_PASS, _SMALL_PASS = 10**5, 10**7
# The intercept of a fold that has only one of two classes. Its sigmoid rounds to 1.
_CERTAIN = 40.0
# On larger data, a fold tries each C for this share of `max_iter`, for each decade since the C before, and
# goes on only if it scores best so far. After so many values that did not, the share is halved. On CIFAR-100
# embeddings this ends below scikit-learn's 100 iterations at every C, and a share of 0.1 does not.
_TRIAL_SHARE, _FAR_BEHIND = 0.12, 3


@dataclass(frozen=True)
class LogisticTask:
    """Rows with their class indices and weights. The `tol` in `settings` is scikit-learn's."""

    X: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    classes: np.ndarray
    settings: Settings

    @property
    def n_outputs(self) -> int:
        """Two classes have one sigmoid output."""
        return 1 if len(self.classes) == 2 else len(self.classes)

    @property
    def pass_size(self) -> int:
        return self.X.size * self.n_outputs

    def tolerance(self, C: float) -> float:
        """`tol` bounds the gradient, as lineal's does without a penalty. A gap falls as its square."""
        tol = self.settings.tol
        return max(tol if np.isinf(C) else min(tol / 10, 1e3 * tol**2), _LEAST_GAP)

    def take(self, indices: np.ndarray) -> Self:
        return replace(self, X=self.X[indices], labels=self.labels[indices], weights=self.weights[indices])

    def rows(self) -> Rows:
        labels = self.labels[:, None].astype(np.int8) if self.n_outputs == 1 else self.labels
        return as_rows(self.X, labels, self.weights, self.n_outputs)

    def path(self, ratio: float, tol: float, spectrum: Spectrum | None = None) -> Path:
        penalty = {0: "l2", 1: "l1"}.get(ratio, "elastic-net")  # type: ignore[call-overload]
        beta = (1 - ratio) / (2 * ratio) if ratio else 0.0
        settings = replace(self.settings, penalty=penalty, beta=beta, tol=tol)
        return Path(self.rows(), settings, spectrum=spectrum)

    def reg(self, C: float, ratio: float) -> float:
        return float((ratio or 0.5) / (C * self.weights.sum()))

    def fit(self, C: float, ratio: float, start: np.ndarray | None) -> tuple[Fit, int]:
        """The certified fit and its iterations. `start` has the intercepts as its last column."""
        reg, tol, iterations = self.reg(C, ratio), self.tolerance(C), 0
        exact = self.pass_size <= _TINY_PASS or tol == _LEAST_GAP
        with blas_threads():
            path = self.path(ratio, tol)
            if start is not None:
                path.start_from(start[:, :-1], start[:, -1])
            if exact and reg and not ratio and self.settings.max_iter >= _POLISHING:
                iterations = path.solve(reg, Goal(_LEAST_ESTIMATE, _POLISHING, False)).history.iterations
            solution = path.fit(reg)
        if solution.gap <= _HARMLESS_GAP:
            solution = replace(solution, shortfall=None)
        return Fit.of(solution, reg, tol), iterations + solution.history.iterations


def walk(
    fold: LogisticTask,
    ratio: float,
    Cs: np.ndarray,
    spectrum: Spectrum,
    judge: Callable[..., float],
    max_iter: int,
) -> Iterator[tuple[int, np.ndarray, float, int]]:
    """Fit a fold from the least C up. Yields each C's place in `Cs`, its model, score and iterations."""
    if not len(present := np.unique(fold.labels[fold.weights > 0])):
        raise DataError("Every training row of a fold has a weight of zero.")
    if len(present) == fold.n_outputs == 1 and fold.settings.fit_intercept:  # There is no finite optimum.
        model = np.append(np.zeros(fold.X.shape[1]), _CERTAIN if present[0] else -_CERTAIN)[None]
        yield from ((index, model, judge(model, C), 0) for index, C in enumerate(Cs))
        return
    path, order = fold.path(ratio, fold.settings.tol, spectrum), np.argsort(Cs)
    best, beaten, points, logs = -np.inf, 0, [path.start], np.log10(Cs[order].clip(max=1e30))
    for index, decades in zip(order.tolist(), np.diff(logs, prepend=logs[0]), strict=True):
        reg, iterations = fold.reg(Cs[index], ratio), 0
        if (tol := fold.tolerance(Cs[index])) == _LEAST_GAP and reg and not ratio:
            tol = _LEAST_ESTIMATE
        goals = [(tol, fold.settings.max_iter)]
        if fold.pass_size > _SMALL_PASS:
            share = _TRIAL_SHARE * max(decades, 1) / (2 if beaten >= _FAR_BEHIND else 1)
            goals = [(tol, math.ceil(min(share, 1) * max_iter)), (10 * tol, max_iter)]
        if len(points) > 1:
            path.start = _extrapolated(path, reg, *points)
        for goal in goals:
            solution = path.solve(reg, Goal(*goal, certify=False, settle=True))
            model = np.column_stack(path.objective.coefficients(solution.point))
            score, iterations = judge(model, Cs[index]), iterations + solution.history.iterations
            if score < best or not solution.shortfall:
                break
        best, beaten, points = max(best, score), (beaten + 1) * (score < best), [points[-1], path.start]
        yield index, model, score, iterations


def _extrapolated(path: Path, reg: float, earlier: np.ndarray, last: np.ndarray) -> np.ndarray:
    """About the best point on the line through the last two fits, by a parabola through three of them."""
    objective, step = replace(path.objective, penalty=path.settings.penalty_at(reg)), last - earlier
    here, near, far = (objective.value(last + length * step) for length in (0.0, 0.75, 1.5))
    bend = here - 2 * near + far
    length = 0.75 * (1 + (here - far) / (2 * bend)) if bend > 0 else 0.0
    return last + float(np.clip(length, 0, 1.5)) * step
