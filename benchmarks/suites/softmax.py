"""One softmax + L2 fit, against four peers, and its memory."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import problems
from benchmarks.fits import L2_PEERS, fit, measured_fit, softmax_race
from benchmarks.harness import Row, timed_child

LARGE = (problems.FASHION, problems.CIFAR10, problems.CIFAR100)


def run(data: Path) -> Iterator[Row]:
    for name, reg in problems.L2_REG.items():
        with problems.load(data, name) as problem:
            ratio, target = (5, "5x") if name in LARGE else (2, "1x; aim 2x")
            yield softmax_race(problem, *fit(problem, reg=reg), L2_PEERS, ratio, target)
            if name in LARGE:
                _, before, after = timed_child(measured_fit, problem.folder, reg)[1]
                used, allowed = (after - before) / 1e6, problem.X.nbytes / 1e6 + 500
                yield Row(f"Peak memory beyond X, {name}", "", "", f"{used:.0f} MB", f"{allowed:,.0f} MB")
