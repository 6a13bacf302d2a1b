"""One thread per core, fed a little ahead of whoever takes the results."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from lineal._support.parallel import map_ahead
from lineal.data.decode import quiet_decoders

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Threads:
    """`stopping` is set once results are no longer wanted; a long task checks it between images."""

    count: int
    executor: ThreadPoolExecutor
    stopping: Event = field(default_factory=Event)

    def map(self, function: Callable[[T], R], items: Iterable[T], ahead: int = 3) -> Iterator[R]:
        """Results in order. At most `ahead` items per thread are held at once."""
        return map_ahead(self.executor, function, items, ahead * self.count)


@contextmanager
def all_cores(tasks: int) -> Iterator[Threads]:
    """Threads for work on images. BLAS is held to one thread, whose sums do not depend on the core count."""
    count = max(1, min(cpu_count(), tasks))
    threads = Threads(count, ThreadPoolExecutor(count, "lineal"))
    with quiet_decoders(), threadpool_limits(1, "blas"):
        try:
            yield threads
        finally:
            threads.stopping.set()
            threads.executor.shutdown(cancel_futures=True)
