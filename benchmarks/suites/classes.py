"""Many classes, on synthetic embeddings at `reg` 1e-3. The memory is the whole process's, with X."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.fits import measured_fit
from benchmarks.harness import Row, timed_child
from benchmarks.problems import synthetic


def run(data: Path) -> Iterator[Row]:
    for n, d, n_classes in [(100_000, 768, 1000), (50_000, 64, 1000), (50_000, 64, 10_000)]:
        with synthetic(n, n_classes, d) as problem:
            ours, (model, _, peak) = timed_child(measured_fit, problem.folder, 1e-3, limit=900)
        result = f"gap {model.gap_:.0e} after {model.n_iter_} iterations; {peak / 1e9:.2f} GB"
        yield Row(f"{n:,} x {d} x {n_classes:,}", str(ours), "", result, "certified; 2 GB")
