"""Fits on one set of weighted rows, each starting from the one before."""

from dataclasses import dataclass, replace

import numpy as np

from lineal.linear.geometry import Geometry
from lineal.linear.objective import Objective
from lineal.linear.penalties import Penalty
from lineal.linear.rows.arrays import cast, like, to_numpy
from lineal.linear.rows.blocks import Rows
from lineal.linear.settings import Settings
from lineal.linear.solvers import certified, textbook, working_set
from lineal.linear.solvers.solution import Goal, History, Solution

# How far below the mean score a class with no weight is kept: it never wins, and its scores stay finite.
_ABSENT_MARGIN = 30.0


@dataclass(frozen=True)
class Fit:
    """A model of every class, on the host and in float64, and how its solve went."""

    weights: np.ndarray
    bias: np.ndarray
    #: How many classes had weight.
    n_classes: int
    objective: float
    gap: float
    iterations: int
    history: dict[str, list[float]]
    shortfall: str | None
    learning_rate: float | None


class Path:
    """Classes with no weight are left out of the solves, unless `keep_absent`."""

    def __init__(
        self,
        rows: Rows,
        n_classes: int,
        settings: Settings,
        geometry: Geometry | None = None,
        keep_absent: bool = False,
    ) -> None:
        self.settings = settings
        self._present = keep_absent | (np.bincount(rows.labels, rows.weights, n_classes) > 0)
        if not self._present.all():
            rows = rows.relabelled((np.cumsum(self._present) - 1).clip(0)[rows.labels], rows.weights)
        geometry = geometry or Geometry(rows, settings.fit_intercept, settings.seed)
        self.objective = Objective(
            rows, geometry, int(self._present.sum()), settings.loss, Penalty(), settings.fit_intercept
        )
        self._start = self.objective.zeros()

    def start_from(self, weights: np.ndarray, bias: np.ndarray) -> None:
        centre = self.objective.geometry.centre
        point = self.objective.point(like(weights[self._present], centre), like(bias[self._present], centre))
        self._start = cast(point, self._start.dtype)

    def start_from_mean(self, fits: list[Fit]) -> None:
        """The mean of the folds' fits is close to the fit on all rows, unless a fold lacked a class."""
        if whole := [fit for fit in fits if fit.n_classes == self.objective.n_classes]:
            self.start_from(
                np.mean([fit.weights for fit in whole], axis=0), np.mean([fit.bias for fit in whole], axis=0)
            )

    def value_at_start(self, reg: float) -> float:
        return replace(self.objective, penalty=self.settings.penalty_at(reg)).value(self._start)

    def fit(self, reg: float, goal: Goal | None = None, first_epoch: int = 0) -> Fit:
        settings, rate = self.settings, None
        goal = goal or Goal(settings.tol, settings.max_iter)
        objective = replace(self.objective, penalty=settings.penalty_at(reg))
        if objective.n_classes == 1:
            solution = Solution(self._start, 0.0, 0.0, 0, History(), objective)
        elif settings.solver == "auto":
            solver = working_set if working_set.applies(objective) else certified
            solution = solver.solve(objective, self._start, goal)
            self.objective, self._start = solution.objective, cast(solution.point, self._start.dtype)
        else:
            batch_size = settings.rows_per_step(objective.rows.shape[0])
            rate = settings.learning_rate or textbook.safe_learning_rate(objective, batch_size)
            seeds = [(settings.seed, first_epoch + epoch) for epoch in range(settings.epochs)]
            solution = textbook.solve(objective, self._start, float(rate), batch_size, seeds, goal.certify)
        return Fit(
            *self._of_every_class(solution),
            objective.n_classes,
            solution.value,
            solution.gap,
            solution.iterations,
            solution.history.columns,
            solution.shortfall,
            rate,
        )

    def _of_every_class(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        weights, bias = map(to_numpy, self.objective.coefficients(solution.point))
        if self._present.all():
            return weights, bias
        all_weights = np.tile(weights.mean(axis=0), (len(self._present), 1))
        all_bias = np.full(len(self._present), -_ABSENT_MARGIN)
        all_weights[self._present], all_bias[self._present] = weights, bias
        return all_weights, all_bias - all_bias.mean() * self.settings.fit_intercept
