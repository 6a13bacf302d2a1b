"""How large a preconditioner a fit can afford.

A fit starts with a cheap one and buys a better one each time its passes over the data have cost enough to pay
for it, so easy problems never pay and hard ones spend a bounded share. Costs are counted in floating-point
operations, never timed, so that a fit is repeatable. The numbers in the formulas were fitted to timings
of OpenBLAS on one x86 core. Beside the products, they stand for memory traffic and element-wise work.
"""

from dataclasses import dataclass

from lineal.linear.arrays import Array, namespace
from lineal.linear.objective import Objective
from lineal.linear.rows.blocks import Rows
from lineal.linear.rows.devices import memory_factor

_BLOCK_BYTES, _SAMPLE_BYTES, _MOST_AXES = 200 * 2**20, 80 * 2**20, 4096
# What the interpreter's overhead on one step is worth.
_OVERHEAD = 2e7
# Below this many rows, costs are all overhead. Ignoring the count makes weights act exactly like repeats.
_LEAST_ROWS = 64
# What the axes and the blocks may each cost: so many passes at first, and later such a share of them all.
_AXES_PASSES, _AXES_SHARE = 6, 0.45
_BLOCK_PASSES, _BLOCK_SHARE = 5, 0.35


@dataclass(frozen=True)
class Plan:
    #: How many principal axes are used, and on how many of them each class has a whole block.
    rank: int
    depth: int
    #: Rows sampled for each class.
    draws: int


def pass_cost(rows: Rows) -> float:
    n, d = rows.shape
    return max(n, _LEAST_ROWS) * (d * (4 * rows.n_classes + 35) + 400 * rows.n_classes) + _OVERHEAD


def _ladder(top: int) -> list[int]:
    """16, 24, 32, 48, 64, ... and then `top`."""
    rungs = [base << power for power in range(10) for base in (16, 24)]
    return [rung for rung in rungs if rung < 0.8 * top] + [top]


class CostModel:
    def __init__(self, objective: Objective, point: Array) -> None:
        rows, itemsize = objective.rows, namespace(point).finfo(point.dtype).bits // 8
        self._objective, self._spectrum, self.one_pass = objective, objective.spectrum, pass_cost(rows)
        self._n, self._d, self._classes = max(rows.shape[0], _LEAST_ROWS), rows.shape[1], rows.n_classes
        self._block_values, self._sample_values = (
            size * memory_factor(rows.template) // itemsize for size in (_BLOCK_BYTES, _SAMPLE_BYTES)
        )

    def is_few_shot(self) -> bool:
        """Whether each class has so few rows, for the features' dimension, that blocks do not pay."""
        objective = self._objective
        ridged = objective.fit_intercept and objective.penalty.reg and not objective.penalty.absolute
        if not (ridged and objective.loss.targets.shift_invariant):
            return False
        needed = self._n / self._classes * (1 / 3 if self.one_pass < 3 * _OVERHEAD else 2)
        return needed <= self._d and needed <= self._spectrum.dimension

    def axes(self, rank: int) -> float:
        sample = max(self._spectrum.sample_size(rank), _LEAST_ROWS)
        search = sample * self._d * rank if rank == self._d else (8 * sample + 24 * rank) * self._d * rank
        return search + 60 * rank**3 + 2e4 * rank**2 + 300 * sample * self._d

    def build(self, plan: Plan) -> float:
        pairs = self._classes * min(plan.draws, self._n)
        projection = min(pairs / 2, self._n) * self._d * (2 * plan.rank + 60)
        blocks = pairs * (2 * plan.depth**2 + 150 * plan.rank)
        inverses = self._classes * (6 * plan.depth + 3000) * plan.depth**2
        return 0.7 * self.one_pass + projection + blocks + inverses + 3 * _OVERHEAD

    def apply(self, plan: Plan) -> float:
        projection = (8 * self._classes + 100) * self._d * plan.rank
        return projection + self._classes * (40 * plan.depth**2 + 1500 * self._d) + _OVERHEAD / 2

    def plan(self, spent: float) -> Plan:
        """The best preconditioner for a solve whose passes have so far cost `spent`."""
        rank = self._rank(spent)
        allowance = max(_BLOCK_PASSES * self.one_pass, _BLOCK_SHARE * spent, 10 * _OVERHEAD)
        plans = [self._with_depth(rank, depth) for depth in [0, *_ladder(rank)]]
        small = [plan for plan in plans if self._classes * plan.depth**2 <= self._block_values]
        affordable = [plan for plan in small if self.build(plan) <= allowance]
        return max(affordable, key=lambda plan: plan.depth, default=plans[0])

    def _rank(self, spent: float) -> int:
        """The first rank follows from the whole data set, so that folds share their axes. It then doubles."""
        rows = self._spectrum.rows
        most = min(self._d, _MOST_AXES, self._sample_values // self._d, max(rows.shape[0], _LEAST_ROWS))
        ladder = _ladder(max(most, 1))
        first = max(_AXES_PASSES * pass_cost(rows) * self._spectrum.n_fits**0.5, 2 * _OVERHEAD)
        start = max(sum(self.axes(rank) <= first for rank in ladder) - 1, 0)
        later = [rank for rank in [*ladder[start::2], ladder[-1]] if self.axes(rank) <= _AXES_SHARE * spent]
        return max([ladder[start], *later])

    def _with_depth(self, rank: int, depth: int) -> Plan:
        draws = max(4 * depth, 64, min(512, self._n // (4 * self._classes)))
        if min(self._classes * draws, self._n) * rank > self._sample_values:
            draws = max(self._sample_values // (self._classes * rank), 16)
        return Plan(rank, depth if depth <= draws / 2 else 0, draws)
