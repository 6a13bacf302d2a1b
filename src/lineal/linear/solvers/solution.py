"""What a solver is asked for, and what it returns."""

import time
from dataclasses import dataclass, field

from lineal.linear.objective import Objective
from lineal.linear.rows.arrays import Array


@dataclass(frozen=True)
class Goal:
    tol: float
    max_iter: int
    #: Without this, the gap is only estimated, and not reported.
    certify: bool = True
    #: Whether to stop once the objective no longer falls. Under a tiny penalty the proof comes much later.
    settle: bool = False
    #: Whether Newton's method may take over. It leaves no zeros until the very end.
    newton: bool = True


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

    def resume(self) -> int:
        """The iterations so far. The last entry is dropped, since the next solve records its own start."""
        for column in self.columns.values():
            del column[-1:]
        return len(self.columns["objective"])

    def has_settled(self, tol: float) -> bool:
        """Whether five iterations have gained less than a hundredth of the tolerance."""
        values = self.columns["objective"]
        return len(values) > 5 and values[-6] - values[-1] <= tol / 100 * values[-1]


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
    #: The objective and point whose slopes gave the bound, or else the last ones.
    witness: tuple[Objective, Array] | None = None
