"""One fit by lineal, and a race of the softmax peers to the same optimum."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.chase import chase
from benchmarks.harness import Row, Timing, allowance, peak_memory, race, timed
from benchmarks.problems import Problem, read
from lineal import LinearClassifier


def fit(problem: Problem, **settings: Any) -> tuple[Timing, LinearClassifier]:
    """A whole default fit; the best of three if it is quick."""

    def once() -> LinearClassifier:
        return LinearClassifier(**settings).fit(problem.X, problem.y)

    first, model = timed(once)
    return (first if first.seconds > 3 else Timing(min(first.seconds, timed(once, 2)[0].seconds))), model


def softmax_race(
    problem: Problem,
    ours: Timing,
    model: LinearClassifier,
    peers: tuple[str, ...],
    ratio: float,
    target: str,
    note: str = "",
) -> Row:
    """lineal's objective stands in for the optimum. It is above it, which favours the peers."""
    penalty = model.check_settings().penalty_at(model.reg)
    limit = max(allowance(ours, 1.05 * ratio), 0.5)
    times = {
        peer: chase(peer, problem.folder, penalty.quadratic, penalty.absolute, model.objective_, limit)
        for peer in peers
    }
    return race(
        f"softmax + {model.penalty}, {problem.name}, reg {model.reg:g}",
        ours,
        times,
        target,
        f"gap {model.gap_:.0e}" + (note and f"; {note}"),
    )


def measured_fit(folder: Path, reg: float) -> Callable[[], tuple[LinearClassifier, float, float]]:
    """For `timed_child`: the model, and the process's peak memory before and after the fit."""
    X, y = read(folder)
    return lambda before=peak_memory(): (LinearClassifier(reg=reg).fit(X, y), before, peak_memory())  # noqa: B008
