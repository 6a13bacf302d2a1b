"""How much curvature a fit can afford.

A fit starts with a cheap model of the Hessian and buys a better one each time its passes over the data have
cost enough to pay for it. Easy problems never pay, and hard ones spend a bounded share. Costs are counted in
floating-point operations, never timed, so that a fit is repeatable.
"""

from dataclasses import dataclass

from lineal.linear.curvature import Plan
from lineal.linear.geometry import Geometry
from lineal.linear.rows.devices import room

_BLOCK_BYTES = 200 * 2**20
_DRAWN_BYTES = 80 * 2**20
_MOST_AXES = 4096
# What the interpreter's overhead on one step is worth.
_OVERHEAD = 2e7


@dataclass(frozen=True)
class Budget:
    geometry: Geometry
    n_classes: int
    itemsize: int
    standardised: bool

    @property
    def _n(self) -> int:
        # Below this, costs are all overhead; ignoring the size makes weights act exactly like repeats.
        return max(self.geometry.rows.shape[0], 64)

    @property
    def _d(self) -> int:
        return self.geometry.rows.shape[1]

    def _numbers_in(self, allowance: int) -> int:
        return allowance * room(self.geometry.mean) // self.itemsize

    @property
    def one_pass(self) -> float:
        return self._n * (self._d * (4 * self.n_classes + 35) + 400 * self.n_classes) + _OVERHEAD

    def is_few_shot(self) -> bool:
        """Whether each class has so few rows, for the features' dimension, that no model pays for itself."""
        needed = self._n / self.n_classes * (1 / 3 if self.one_pass < 3 * _OVERHEAD else 2)
        return needed <= self._d and needed <= self.geometry.dimension

    def axes(self, rank: int) -> float:
        sample = max(self.geometry.sample_size(rank), 64)
        search = sample * self._d * rank if rank == self._d else (8 * sample + 24 * rank) * self._d * rank
        return search + 60 * rank**3 + 2e4 * rank**2 + 300 * sample * self._d

    def build(self, plan: Plan) -> float:
        pairs = self.n_classes * min(plan.draws, self._n)
        projection = min(pairs / 2, self._n) * self._d * (2 * plan.rank + 60)
        blocks = (
            pairs * (2 * plan.depth**2 + 150 * plan.rank)
            + self.n_classes * (6 * plan.depth + 3000) * plan.depth**2
        )
        return 1.7 * self.one_pass + projection + blocks + 3 * _OVERHEAD

    def solve(self, plan: Plan) -> float:
        """One application of the model's inverse."""
        return (
            (8 * self.n_classes + 100) * self._d * plan.rank
            + self.n_classes * (40 * plan.depth**2 + 1500 * self._d)
            + _OVERHEAD / 2
        )

    def plan(self, spent: float) -> Plan:
        """The best model for a solve whose passes have so far cost `spent`."""
        rank = self._rank()
        allowance = max(6 * self.one_pass, 0.25 * spent, 10 * _OVERHEAD)
        plans = [self._with_depth(rank, depth) for depth in [0, *self._ladder(rank)]]
        fitting = [
            plan
            for plan in plans
            if self.build(plan) <= allowance
            and self.n_classes * plan.depth**2 <= self._numbers_in(_BLOCK_BYTES)
        ]
        return max(fitting, key=lambda plan: plan.depth, default=plans[0])

    def _rank(self) -> int:
        known = self.geometry.rank(self.standardised)
        allowance = max(8 * self.one_pass, 0.3 * self.geometry.spent, 2 * _OVERHEAD)
        most = min(self._d, _MOST_AXES, self._numbers_in(_DRAWN_BYTES) // self._d)
        if self._d > 64:
            most = min(most, self._n)
        ladder = self._ladder(max(most, 1))
        rank = max([ladder[0]] + [rank for rank in ladder if self.axes(rank) <= allowance])
        return rank if rank >= 2 * known or rank == most else known

    def _with_depth(self, rank: int, depth: int) -> Plan:
        draws = max(4 * depth, 64, min(512, self._n // (4 * self.n_classes)))
        if min(self.n_classes * draws, self._n) * rank > self._numbers_in(_DRAWN_BYTES):
            draws = max(self._numbers_in(_DRAWN_BYTES) // (self.n_classes * rank), 16)
        return Plan(rank, depth if depth <= draws / 2 else 0, draws)

    @staticmethod
    def _ladder(top: int) -> list[int]:
        """16, 24, 32, 48, 64, ... and then `top`."""
        rungs = [base << power for power in range(10) for base in (16, 24)]
        return [rung for rung in rungs if rung < 0.8 * top] + [top]
