"""A thousand classes, on synthetic embeddings. The memory is the whole process's, with X."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.fits import L2_PEERS, measured_fit, softmax_race
from benchmarks.harness import Row, timed_child
from benchmarks.problems import synthetic


def run(data: Path) -> Iterator[Row]:
    with synthetic(100_000, 1000) as problem:
        ours, (model, _, peak) = timed_child(measured_fit, problem.folder, 1e-3)
        problem = replace(problem, name="100,000 x 768, 1,000 classes")
        yield softmax_race(problem, ours, model, L2_PEERS, 4, "4x; 3 GB", f"{peak / 1e9:.2f} GB")
