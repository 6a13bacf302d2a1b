"""What a solver returns."""

import time
from dataclasses import dataclass, field

from lineal.linear.arrays import Array
from lineal.linear.objective import Objective


@dataclass
class History:
    """The objective and the certified gap (NaN where none was computed) after each iteration or epoch."""

    columns: dict[str, list[float]] = field(
        default_factory=lambda: {"objective": [], "gap": [], "seconds": []}
    )
    started: float = field(default_factory=time.perf_counter)

    def record(self, objective: float, gap: float) -> None:
        for column, value in zip(
            self.columns.values(), (objective, gap, time.perf_counter() - self.started), strict=True
        ):
            column.append(value)


@dataclass(frozen=True)
class Solution:
    point: Array
    value: float
    #: (F - D) / F, or NaN where there is no certificate.
    gap: float
    iterations: int
    history: History
    #: The objective with whatever state a later solve can start from.
    objective: Objective
    #: Why the solver stopped before it reached its tolerance, if it did.
    shortfall: str | None = None
