"""Preconditioned L-BFGS on a smooth loss, with a proximal step where the penalty needs one."""

import math
from dataclasses import replace

import numpy as np

from lineal.linear.budget import Budget
from lineal.linear.curvature import Curvature, Plan, Uniform
from lineal.linear.families import LEAST_CLASSES
from lineal.linear.objective import Evaluation, Objective
from lineal.linear.rows.arrays import Array, cast, dot, namespace
from lineal.linear.rows.devices import has_tensor_cores
from lineal.linear.solvers.memory import Memory
from lineal.linear.solvers.proximal import predicted_change, proximal_step

# A gain, as a share of the objective, that rough passes can no longer be trusted to find.
_ROUGH_FLOOR = 1e-7


def _tensor_cores_pay(objective: Objective, point: Array) -> bool:
    """With few classes or features a pass waits for memory, and not for arithmetic.

    These sizes are also past the barrier method's, which needs exact values throughout.
    """
    return has_tensor_cores(point) and objective.n_classes >= 32 and objective.rows.shape[1] >= 128


class Descent:
    """The state of one minimisation. `at` is where it stands.

    Its passes go from `rough`, where there are tensor cores, to float32 and then float64, as they must.
    """

    at: Evaluation
    rough: bool

    def __init__(self, objective: Objective, start: Array) -> None:
        self._xp = namespace(start)
        self.spent = 0.0
        self._begin(objective, start)

    def refine(self) -> None:
        """Go on at the next precision."""
        if self.rough:
            self.rough = False
            self.at = self._evaluate(self.at.point)
        else:
            self._begin(self.objective, cast(self.at.point, self._xp.float64))

    def _begin(self, objective: Objective, start: Array) -> None:
        limits = self._xp.finfo(start.dtype)
        self._eps = float(limits.eps)
        self._sparse = bool(objective.penalty.absolute)
        self._budget = Budget(objective.geometry, objective.n_classes, limits.bits // 8, self._sparse)
        self._memory = Memory(start)
        self._model: tuple[Curvature | Uniform, Plan] | None = None
        self._force: Array = None
        self._built_at, self._built_value, self._changed = 0.0, 0.0, False
        self.objective, self.rough = objective, _tensor_cores_pay(objective, start)
        self.at = self._evaluate(start)
        #: About how much the last step left to gain.
        self.remaining = math.inf

    def switch_to(self, objective: Objective) -> None:
        """Go on from the same point with a slightly different objective."""
        self.objective, self._changed = objective, True
        self.at = self._evaluate(self.at.point)

    def _charge(self, cost: float) -> None:
        self.spent += cost
        self.objective.geometry.spent += cost

    def _evaluate(self, point: Array) -> Evaluation:
        self._charge(self._budget.one_pass)
        return (replace(self.objective, rough=True) if self.rough else self.objective).evaluate(point)

    def full_gradient(self, at: Evaluation) -> Array:
        """The gradient of all that is treated as smooth."""
        if self._sparse:
            return at.gradient
        gradient = self._xp.asarray(at.gradient, copy=True)
        gradient[:, :-1] += self.objective.penalty.gradient(at.point[:, :-1])
        return gradient

    def step(self) -> bool:
        """Move downhill. False if rounding hides any way down, even from a fresh start."""
        if self._model_is_stale():
            self._rebuild()
        if self.rough:
            if self.remaining > _ROUGH_FLOOR * self.at.smooth and self._advance(attempts=4):
                return True
            self.refine()
        if self._advance():
            return True
        self._memory.clear()
        self._rebuild()
        return self._advance()

    def _model_is_stale(self) -> bool:
        if self._model is None:
            return True
        plan, since = self._model[1], self.spent - self._built_at
        moved = abs(self._built_value / self.at.smooth - 1) if self.at.smooth else 0.0
        cost = self._budget.build(plan)
        # With many classes a fresh model gains less than it costs, the more so where passes are fast.
        if self.objective.n_classes >= LEAST_CLASSES:
            cost *= 3 if _tensor_cores_pay(self.objective, self.at.point) else 2
        if moved > 0.5:
            return since >= 0.8 * cost
        if since < 2 * cost:
            return False
        better_is_affordable = since >= 0.5 * self._built_at and self._budget.plan(self.spent) != plan
        return moved > 0.02 or self._changed or better_is_affordable

    def _rebuild(self) -> None:
        # Old pairs mislead once the objective has fallen far.
        if self._built_value > 2 * self.at.smooth:
            self._memory.clear()
        self._model = None  # so that two are never held
        self._model = self._build()
        self._built_at, self._built_value, self._changed = self.spent, self.at.smooth, False

    def _build(self) -> tuple[Curvature | Uniform, Plan]:
        objective, passes = self.objective, self.spent / self._budget.one_pass
        # A few-shot problem that lasts longer than is usual needs a model of its curvature after all.
        usual = 200 if objective.stand_in else 80
        ridged = objective.fit_intercept and objective.penalty and not self._sparse
        if ridged and passes < usual and self._budget.is_few_shot():
            return Uniform(objective, self.at.point), Plan(0, 0, 0)
        # Which classes are confused shows only after a few steps.
        families = objective.n_classes >= LEAST_CLASSES and passes > 3
        families = families and objective.fit_intercept and not self._sparse
        objective = replace(objective, rough=_tensor_cores_pay(objective, self.at.point))
        plan = self._budget.plan(self.spent)
        return Curvature(objective, self.at, plan, families), plan

    def _direction(self, gradient: Array) -> tuple[Array, float]:
        """A step, and the first-order change that it promises."""
        assert self._model is not None
        curvature, plan = self._model
        if not self._sparse:
            uphill = self._memory.solve(curvature, gradient)
            # The optimal weights sum to zero over the classes, and no step repairs a sum that rounding moved.
            direction = self._xp.mean(uphill, axis=0) - uphill
            return direction, dot(gradient, direction)
        assert isinstance(curvature, Curvature)
        penalty, cost = self.objective.penalty, self._budget.solve(plan)
        if self._force is None:
            self._force = self._xp.zeros_like(self.at.point[:, :-1])
        solve, coupling = self._memory.coupled_solver(curvature)
        rounds = int(min(max(2 * self._budget.one_pass / cost, 20), 100))
        with np.errstate(over="ignore", invalid="ignore"):
            direction, force, taken = proximal_step(penalty, self.at, solve, coupling, self._force, rounds)
            promise = predicted_change(penalty, self.at, direction)
        self.spent += taken * cost
        # Nearly parallel pairs can make the splitting diverge. The step then fails, which forgets them.
        diverged = not abs(promise) < 1e6 * self.at.value
        self._force = None if diverged else force
        return direction, 0.0 if diverged else promise

    def _advance(self, attempts: int = 12) -> bool:
        old, gradient = self.at, self.full_gradient(self.at)
        direction, promise = self._direction(gradient)
        noise, length = 32 * self._eps * abs(old.smooth), 1.0
        for attempt in range(attempts):
            if not -length * promise > self._eps * noise:
                return False
            new = self._evaluate(old.point + length * direction)
            step, change = new.point - old.point, self.full_gradient(new) - gradient
            rise, fall = new.smooth - old.smooth, -length * promise
            # Where values are lost in rounding, gradients still tell: the step's parabola must descend.
            if rise <= -1e-4 * fall - noise or (rise <= noise and 0 < dot(step, change) <= 1.8 * fall):
                self._memory.add(step, change)
                self.at, self.remaining = new, fall / 2
                return True
            best = fall / (2 * (rise + fall)) if rise + fall > 0 else 0.0
            length *= min(max(best, 0.2 / (1 + attempt) ** 2), 0.6)
        return False
