"""Fits on one set of weighted rows, each starting from the one before: a regularisation path."""

from dataclasses import replace

import numpy as np

from lineal.linear.arrays import Array, cast
from lineal.linear.objective import Objective
from lineal.linear.precondition.class_blocks import ClassBlocks
from lineal.linear.precondition.spectrum import Spectrum
from lineal.linear.rows.blocks import Rows
from lineal.linear.settings import Settings
from lineal.linear.solvers import driver, row_space, sgd, working_set
from lineal.linear.solvers.stopping import Goal, History, Solution


class Path:
    """`objective` is the problem that is solved, which for wide rows may be in their row space.

    About `n_fits` fits will share its set-up. A fold of another path's rows is given that path's `spectrum`.
    """

    def __init__(
        self, rows: Rows, settings: Settings, n_fits: int = 1, spectrum: Spectrum | None = None
    ) -> None:
        self.settings = settings
        reducible = not spectrum and (settings.penalty, settings.solver) == ("l2", "auto")
        spectrum = spectrum or Spectrum(rows, settings.fit_intercept, settings.seed, n_fits)
        self._whole = whole = Objective(
            rows, settings.loss, settings.penalty_at(1), bool(settings.fit_intercept), spectrum
        )
        self._space = row_space.RowSpace(whole, settings.tol) if reducible and row_space.pays(whole) else None
        self.objective = self._space.reduced if self._space else whole
        #: The point that the next solve starts from.
        self.start: Array = self.objective.zeros()
        #: Another fold's preconditioner, which the next solve may begin with.
        self.borrowed: ClassBlocks | None = None

    def start_from(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        """Start from any model of the original features. In the row space, a fit is cheap from anywhere."""
        if not self._space:
            self.start = self.objective.start_near(coef, intercept)

    def solve(self, reg: float, goal: Goal, first_epoch: int = 0) -> Solution:
        """A solution of `objective`."""
        settings, objective = self.settings, replace(self.objective, penalty=self.settings.penalty_at(reg))
        if settings.solver != "auto":
            batch_size = {"gd": objective.rows.shape[0], "sgd": 1}.get(settings.solver, settings.batch_size)
            rate = settings.learning_rate or sgd.safe_learning_rate(objective, batch_size)
            seeds = [(settings.seed, first_epoch + epoch) for epoch in range(settings.epochs)]
            return sgd.solve(objective, self.start, float(rate), batch_size, seeds, goal.certify)
        if not objective.rows.labels_vary:
            return Solution(self.start, None, History())  # Such a fold has nothing to learn.
        if working_set.applies(objective):
            solution = working_set.solve(objective, self.start, goal)
        else:
            solution = driver.solve(objective, self.start, goal, blocks=self.borrowed)
        self.borrowed = None
        assert solution.witness is not None
        self.objective = replace(solution.witness.objective, cache=None, tf32=False)
        self.start = cast(solution.point, self.start.dtype)
        return solution

    def fit(self, reg: float, first_epoch: int = 0) -> Solution:
        """A certified model of the original features."""
        goal = Goal(self.settings.tol, self.settings.max_iter)
        solution = self.solve(reg, goal, first_epoch)
        if not self._space:
            return solution
        return self._space.lift(solution, replace(self._whole, penalty=self.objective.penalty), goal)
