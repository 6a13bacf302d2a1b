"""Files larger than the memory allowed, and a cluster, on synthetic embeddings.

The memory allowed is the limit on the process's data segment, which does not count the page cache. "Own
memory" is the peak of what NumPy and Python allocate.
"""

import os
import resource
import signal
import threading
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.fits import measured_fit
from benchmarks.harness import Row, timed, timed_child
from benchmarks.problems import read, synthetic
from lineal import LinearClassifier
from lineal.training.scheduler import spread

REG = 1e-3
ALLOWED = 10**9


def _mapped_fit(folder: Path, rows: int | None) -> Callable[[], tuple[float, int]]:
    X, y = (part[:rows] for part in read(folder, "r"))
    resource.setrlimit(resource.RLIMIT_DATA, (ALLOWED, ALLOWED))
    tracemalloc.start()
    return lambda: (LinearClassifier(reg=REG).fit(X, y).objective_, tracemalloc.get_traced_memory()[1])


def _out_of_core() -> Iterator[Row]:
    with synthetic(1_310_000, 100) as problem:
        held, (model, _, _) = timed_child(measured_fit, problem.folder, REG)
        mapped, (objective, memory) = timed_child(_mapped_fit, problem.folder, None)
        tenth, (_, tenth_memory) = timed_child(_mapped_fit, problem.folder, len(problem.y) // 10)
    difference = abs(objective / model.objective_ - 1)
    result = f"{mapped.seconds / held.seconds:.2f}x the time; objectives differ by {difference:.0e}"
    yield Row("A 4 GB file with 1 GB allowed, 100 classes", str(mapped), f"in memory {held}", result, "1.5x")
    result = f"{mapped.seconds / tenth.seconds:.1f}x the time; "
    result += f"own memory {tenth_memory / 1e6:.0f} MB, then {memory / 1e6:.0f} MB"
    yield Row("10x the rows, mapped", str(mapped), f"131,000 rows {tenth}", result, "10x; flat")


def _cluster() -> Iterator[Row]:
    from distributed import Client

    def fit_on(workers: int, kill_after: float | None = None) -> tuple:
        with Client(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
        ) as client:
            X = spread(problem.X)
            LinearClassifier(reg=1e3).fit(X[:2000], problem.y[:2000])  # the workers' imports
            if kill_after:
                threading.Timer(
                    kill_after, os.kill, (max(client.run(os.getpid).values()), signal.SIGKILL)
                ).start()
            return timed(lambda: LinearClassifier(reg=REG).fit(X, problem.y).objective_)

    with synthetic(400_000, 100) as problem:
        (one, first), (two, second) = fit_on(1), fit_on(2)
        hurt, third = fit_on(2, kill_after=two.seconds / 2)
    result = f"{one.seconds / two.seconds:.2f}x; objectives differ by {abs(second / first - 1):.0e}"
    yield Row(
        "Two one-thread Dask workers, 400,000 rows, 100 classes",
        str(two),
        f"one worker {one}",
        result,
        "1.6x",
    )
    yield Row(
        "The same, with one killed halfway",
        str(hurt),
        "",
        f"objectives differ by {abs(third / second - 1):.0e}",
        "the same optimum",
    )


def run(data: Path) -> Iterator[Row]:
    yield from _out_of_core()
    yield from _cluster()
