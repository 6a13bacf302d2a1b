"""The one owner of threads and of the BLAS's thread limit.

Work runs on one Python thread per core, each with a single-threaded BLAS. Unlike the BLAS's own threads,
these also share out the element-wise work, a block of rows stays in one core's cache between its two
products, and sums do not depend on the number of cores.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice, pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _limit_blas() -> Any:
    return _blas().limit(limits=1)


def _on_own_thread[R](function: Callable[[], R]) -> R:
    results: list[R] = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def _core_count() -> int:
    from joblib import cpu_count

    return int(cpu_count())


class _BlasLimit:
    """Of the jobs that overlap, the first sets the limit and the last lifts it.

    threadpoolctl ignores all threads but the first living one to set a limit, so that is done on a thread
    that ends at once. Some builds keep a limit for each thread, so each job and each worker sets it too.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._jobs, self._allowed = threading.Lock(), 0, 1
        self._limit: Any = None

    @contextmanager
    def held(self) -> Iterator[int]:
        """Gives the number of threads that the BLAS had. Apple's Accelerate does not say: it has them all."""
        with self._lock:
            if not self._jobs:
                counts = [library["num_threads"] for library in _blas().info()]
                self._allowed = min(counts) if counts else _core_count()
                self._limit = _on_own_thread(_limit_blas)
            self._jobs += 1
        try:
            with _limit_blas():
                yield self._allowed
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs and not sys.is_finalizing():
                    _on_own_thread(self._limit.restore_original_limits)


_limit = _BlasLimit()
one_blas_thread = _limit.held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.reset)


def in_order(futures: Iterable[Any], most: int) -> Iterator[Any]:
    """The futures' results. They are drawn lazily, so at most about `most` are under way or waiting."""
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        while waiting and (len(waiting) > most or waiting[0].done()):
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


@dataclass(frozen=True)
class Threads:
    """`stopping` is set once results are no longer wanted; a long task checks it between items."""

    count: int
    executor: ThreadPoolExecutor
    stopping: threading.Event = field(default_factory=threading.Event)

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T], ahead: int = 3) -> Iterator[R]:
        """Results in order. At most `ahead` items per thread are held at once."""
        return in_order((self.executor.submit(_task(function, item)) for item in items), ahead * self.count)

    def share[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Like `map`, but the caller takes tasks too, which is quicker than waking a thread for each."""
        tasks = (_task(function, item) for item in items)
        waiting: deque[tuple[Future[R], Callable[[], R]]] = deque()
        while True:
            waiting.extend((self.executor.submit(t), t) for t in islice(tasks, 3 * self.count - len(waiting)))
            if not waiting:
                return
            for place, (future, task) in enumerate(waiting):
                if not waiting[0][0].done() and future.cancel():
                    waiting[place] = _run_here(task), task
                    break
            else:
                yield waiting.popleft()[0].result()


def _run_here[R](task: Callable[[], R]) -> Future[R]:
    """An error waits its turn, as a worker's does, so that the first item's is the one raised."""
    future: Future[R] = Future()
    try:
        future.set_result(task())
    except Exception as error:
        future.set_exception(error)
    return future


def _task[T, R](function: Callable[[T], R], item: T) -> Callable[[], R]:
    context = copy_context()
    context.run(_sharing.set, None)  # A worker that waited for its own pool could wait for ever.
    return partial(context.run, function, item)


_sharing: ContextVar[Threads | None] = ContextVar("sharing", default=None)


@contextmanager
def _pool(count: int, own: int = 0) -> Iterator[Threads]:
    """The caller is `own` of the threads."""
    threads = Threads(count, ThreadPoolExecutor(max(count - own, 1), "lineal", _limit_blas))
    try:
        yield threads
    finally:
        threads.stopping.set()
        threads.executor.shutdown(cancel_futures=True)


@contextmanager
def all_cores(tasks: int) -> Iterator[Threads]:
    """A thread for each core, or for each of so many tasks if they are fewer."""
    with one_blas_thread(), _pool(max(1, min(_core_count(), tasks))) as threads:
        yield threads


@contextmanager
def blas_threads() -> Iterator[None]:
    """Inside this block, `map_blocks` has as many threads as `OMP_NUM_THREADS` or threadpoolctl allow."""
    with one_blas_thread() as count, _pool(count, own=1) as threads:
        token = _sharing.set(threads)
        try:
            yield
        finally:
            _sharing.reset(token)


def map_blocks[T, R](function: Callable[[T], R], items: Sequence[T], kind: object) -> Iterator[R]:
    """Results in order. `kind` is an array of the sort worked on: only NumPy's need these threads."""
    threads = _sharing.get()
    if threads is None or threads.count == 1 or len(items) == 1 or not isinstance(kind, np.ndarray):
        return map(function, items)
    return threads.share(function, items)


def slices(length: int, most: int, unit: int = 1) -> list[slice]:
    """Nearly equal parts of at most about `most` items: one part, or an even number of them.

    Each starts at a multiple of `unit`.
    """
    units, count = -(-length // unit), -(-length // max(most, 1))
    count = min(count + count % 2, units) if count > 1 else 1
    edges = [min(units * part // count * unit, length) for part in range(count + 1)]
    return [slice(*ends) for ends in pairwise(edges)]
