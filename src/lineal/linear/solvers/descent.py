"""Preconditioned L-BFGS on a smooth loss, with a proximal step where the penalty needs one."""

import math
from dataclasses import replace

import numpy as np

from lineal.linear.arrays import Array, cast, clip_, dot, less_class_mean, namespace
from lineal.linear.objective import Iterate, Objective
from lineal.linear.precondition.class_blocks import ClassBlocks, Isotropic, Preconditioner
from lineal.linear.precondition.cost_model import CostModel, Plan
from lineal.linear.rows.devices import has_tensor_cores
from lineal.linear.solvers.admm import Admm
from lineal.linear.solvers.lbfgs import LbfgsHistory
from lineal.linear.solvers.stopping import Goal

# Steps without progress after which the precision is blamed, in float32 and in TF32.
_PATIENCE, _TF32_PATIENCE = 30, 5
# A gain, as a share of the objective, that TF32 passes can no longer be trusted to find.
_TF32_FLOOR = 1e-7
# Armijo's constant for sufficient decrease, as in Nocedal and Wright (2006).
_SUFFICIENT_DECREASE = 1e-4
# The preconditioner is rebuilt once the objective has changed by this share, and the passes since have cost
# so many builds. That gains most under a weak penalty, where the curvature keeps changing.
_STALE_CHANGE, _BUILDS_BEFORE_REBUILD = 0.3, 0.9
# A fit whose cost has grown by half, and by so many builds, gets a better one however little it has moved.
# Without that, some wide L1 fits end at max_iter. Where all is smooth, it must be a larger one.
_BUILDS_BEFORE_GROWTH = 5
# Few-shot problems take fewer passes than this without class blocks, or else they need them after all.
_FEW_SHOT_PASSES, _FEW_SHOT_PASSES_WITH_CORNERS = 80, 200
# Among so many classes, none may change its scores by more than 1 and by more than so many median changes.
_MANY_CLASSES, _TRUSTED_MEDIANS = 32, 2.0


def _tensor_cores_pay(objective: Objective, point: Array) -> bool:
    """With few classes or features a pass waits for memory, and not for arithmetic."""
    return has_tensor_cores(point) and objective.rows.n_classes >= 32 and objective.rows.shape[1] >= 128


def _balancing_narrows_the_gap(objective: Objective) -> bool:
    """A proof brings the biases' gradient to zero. Among many classes, much of the weights' goes with it."""
    loss, penalty = objective.loss, objective.penalty
    smooth = penalty.reg > 0 and not (penalty.absolute or loss.box)
    balanced = objective.fit_intercept and loss.targets.shift_invariant
    return smooth and balanced and objective.rows.n_classes >= _MANY_CLASSES


class Descent:
    """`at` is where it stands. Passes go from TF32, on tensor cores, to float32 and float64, as they must."""

    at: Iterate

    def __init__(self, objective: Objective, start: Array, goal: Goal) -> None:
        self._xp, self._goal = namespace(start), goal
        self.spent, self.steps = 0.0, 0
        objective = objective.caching()
        self._begin(objective, start)
        # A warm start that is worse than no weights at all may be arbitrarily far from the optimum.
        if not self.at.value <= 1.001 * objective.value_at_zero():
            self._begin(objective, cast(objective.zeros(), start.dtype))

    def _begin(self, objective: Objective, start: Array) -> None:
        self._eps = float(self._xp.finfo(start.dtype).eps)
        self._costs = CostModel(objective, start)
        self._history = LbfgsHistory(start)
        self._admm = Admm(objective.penalty) if objective.penalty.absolute else None
        self._preconditioner: Preconditioner | None = None
        self._plan, self._built_at, self._built_value = Plan(0, 0, 0), 0.0, 0.0
        self._idle, self._least = 0, (math.inf, math.inf)
        #: About how much the last step left to gain.
        self.remaining = math.inf
        with np.errstate(over="ignore", invalid="ignore"):
            self.at = self._evaluate(replace(objective, tf32=_tensor_cores_pay(objective, start)), start)

    def borrow(self, blocks: ClassBlocks | None) -> None:
        """Begin with another fit's last preconditioner, if it suits.

        That was made near the optimum, so it misleads a fit that has no weights yet.
        """
        if blocks and blocks.suits(self.at) and self._xp.any(self.at.point[:, :-1] != 0):
            self._preconditioner, self._plan = blocks, blocks.plan

    @property
    def blocks(self) -> ClassBlocks | None:
        return self._preconditioner if isinstance(self._preconditioner, ClassBlocks) else None

    def _evaluate(self, objective: Objective, point: Array) -> Iterate:
        self.spent += self._costs.one_pass
        return objective.evaluate(point)

    def _raise_precision(self) -> None:
        objective, point = self.at.objective, self.at.point
        if objective.tf32:
            self.at, self._idle = self._evaluate(replace(objective, tf32=False), point), 0
        else:
            self._begin(objective, cast(point, self._xp.float64))

    @property
    def answer(self) -> Iterate:
        return self.at

    def estimated_gap(self) -> float:
        at, gap = self.at, self.at.estimated_gap(self._goal.tol)
        if not (self.blocks and _balancing_narrows_the_gap(at.objective)):
            return gap
        # On real and synthetic embeddings alike, the proven gap is near the geometric mean of these two.
        balanced = at.objective.penalty.conjugate(self.blocks.after_bias_step(self._gradient(at))) / at.value
        return math.sqrt(gap * balanced)

    def step(self) -> bool:
        """False once not even float64 shows a way down."""
        if self.at.objective.tf32 and self._goal.certify and self._least[1] <= self._goal.tol:
            self._raise_precision()  # The proof failed.
        moved = self._move()
        self.steps += 1
        value, gap, tf32 = self.at.value, self.estimated_gap(), self.at.objective.tf32
        self._idle = 0 if value < self._least[0] * (1 - 1e-6) or gap < self._least[1] else self._idle + 1
        self._least = min(self._least[0], value), min(self._least[1], gap)
        if self.at.point.dtype == self._xp.float64:
            return moved
        if not moved or self._idle > (_TF32_PATIENCE if tf32 else _PATIENCE):
            self._raise_precision()
        return True

    def _move(self) -> bool:
        """Move downhill. False if rounding hides any way down, even from a fresh start."""
        if self._preconditioner is None or self._is_stale():
            self._rebuild()
        if self.at.objective.tf32:
            if self.remaining > _TF32_FLOOR * self.at.smooth and self._line_search(attempts=4):
                return True
            self._raise_precision()
        if self._line_search():
            return True
        self._history.clear()
        self._rebuild()
        return self._line_search()

    def _is_stale(self) -> bool:
        if isinstance(self._preconditioner, Isotropic) and not self._is_few_shot():
            return True
        since = self.spent - self._built_at
        builds = since / self._costs.build(self._plan)
        change = abs(self._built_value / self.at.smooth - 1) if self.at.smooth and self._built_value else 0.0
        grown = since >= self._built_at / 2 and builds >= _BUILDS_BEFORE_GROWTH
        if grown and not (self._admm or self.at.objective.loss.box):
            grown = self._costs.plan(self.spent) != self._plan
        return grown or (change > _STALE_CHANGE and builds >= _BUILDS_BEFORE_REBUILD)

    def _is_few_shot(self) -> bool:
        usual = _FEW_SHOT_PASSES_WITH_CORNERS if self.at.objective.loss.box else _FEW_SHOT_PASSES
        return self.spent < usual * self._costs.one_pass and self._costs.is_few_shot()

    def _rebuild(self) -> None:
        at, objective = self.at, self.at.objective
        if self._built_value > 2 * at.smooth:  # Old pairs mislead once the objective has fallen far.
            self._history.clear()
        self._preconditioner = None  # so that two are never held
        self._built_at, self._built_value = self.spent, at.smooth
        if self._is_few_shot():
            self._preconditioner = Isotropic(at)
        else:
            self._plan = self._costs.plan(self.spent)
            objective = replace(objective, tf32=_tensor_cores_pay(objective, at.point))
            self._preconditioner = ClassBlocks(replace(at, objective=objective), self._plan)

    def _gradient(self, at: Iterate) -> Array:
        """The gradient of all that is treated as smooth."""
        if self._admm:
            return at.gradient
        gradient = self._xp.asarray(at.gradient, copy=True)
        gradient[:, :-1] += at.objective.penalty.gradient(at.point[:, :-1])
        return gradient

    def _direction(self, gradient: Array) -> tuple[Array, float]:
        """A step, and the first-order change that it promises."""
        assert self._preconditioner is not None
        if self._admm:
            cost = self._costs.apply(self._plan)
            solver = self._history.coupled_solver(self._preconditioner)
            direction, promise, rounds = self._admm.step(self.at, *solver, self._costs.one_pass / cost)
            self.spent += rounds * cost
            return direction, promise
        direction = -self._history.solve(self._preconditioner, gradient)
        if self.at.objective.loss.targets.shift_invariant:
            # The optimal weights sum to zero over the classes, and no step repairs a sum that rounding moved.
            direction = less_class_mean(direction)
            if direction.shape[0] >= _MANY_CLASSES:
                direction = self._trusted(direction, gradient)
        return direction, dot(gradient, direction)

    def _trusted(self, direction: Array, gradient: Array) -> Array:
        """Shorten the few classes' steps that far outrun the rest, or the line search would shorten all."""
        xp, variance = self._xp, cast(self.at.objective.spectrum.variance, direction.dtype)
        sizes = xp.sqrt(direction[:, :-1] ** 2 @ variance + direction[:, -1] ** 2)
        radius = max(_TRUSTED_MEDIANS * float(xp.sort(sizes)[sizes.shape[0] // 2]), 1.0)
        if float(xp.max(sizes)) <= radius:
            return direction
        shorter = less_class_mean(direction * (radius / clip_(sizes, radius))[:, None])
        return shorter if dot(gradient, shorter) < 0.1 * dot(gradient, direction) else direction

    def _line_search(self, attempts: int = 12) -> bool:
        """Backtrack from the full step, by quadratic interpolation."""
        old, gradient = self.at, self._gradient(self.at)
        direction, promise = self._direction(gradient)
        noise, length = 32 * self._eps * abs(old.smooth), 1.0
        for attempt in range(attempts):
            if not (fall := -length * promise) > self._eps * noise:
                return False
            new = self._evaluate(old.objective, old.point + length * direction)
            step, change = new.point - old.point, self._gradient(new) - gradient
            rise = new.smooth - old.smooth
            # Where values are lost in rounding, Hager and Zhang's (2005) approximate condition still tells.
            descends = rise <= noise and 0 < dot(step, change) <= 1.8 * fall
            if descends or rise <= -_SUFFICIENT_DECREASE * fall - noise:
                self._history.add(step, change)
                self.at, self.remaining = new, fall / 2
                return True
            best = fall / (2 * (rise + fall)) if rise + fall > 0 else 0.0
            length *= min(max(best, 0.2 / (1 + attempt) ** 2), 0.6)
        return False
