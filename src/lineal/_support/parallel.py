"""One Python thread per core, each with a single-threaded BLAS.

Unlike the BLAS's own threads, these also share out the element-wise work, and a block of rows stays in one
core's cache between its two products. There are as many as the BLAS would have used, so `OMP_NUM_THREADS`
and threadpoolctl set their number.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Workers:
    """The BLAS's thread count belongs to the process, so fits that overlap share one pool and one limit."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limited = False
        self._pool: ThreadPoolExecutor | None = None
        self._count = 1

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as leaving:
            with self._lock:
                if not self._users:
                    self._count = min((library["num_threads"] for library in _blas().info()), default=1)
                    self._pool = ThreadPoolExecutor(self._count)
                self._users += 1
                leaving.callback(self._leave)
                # Only the thread that set a limit can lift it, so one fit at a time holds it, until it ends.
                if not self._limited:
                    self._limited = True
                    leaving.callback(setattr, self, "_limited", False)
                    leaving.enter_context(_blas().limit(limits=1))
            yield

    def _leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._pool:
                self._pool.shutdown(cancel_futures=True)
                self._pool = None

    def map(self, function: Callable[[T], R], items: Sequence[T], kind: object) -> Iterator[R]:
        """Results in order, a few computed ahead. `kind` is an array: only NumPy's need these threads."""
        if self._pool is None or self._count == 1 or len(items) == 1 or not isinstance(kind, np.ndarray):
            return map(function, items)
        return map_ahead(self._pool, function, items, 3 * self._count)


workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=workers.reset)


def slices(length: int, most: int, unit: int = 1) -> list[slice]:
    """Nearly equal parts of at most about `most` items: one part, or an even number of them.

    Each starts at a multiple of `unit`.
    """
    units, count = -(-length // unit), -(-length // max(most, 1))
    count = min(count + count % 2, units) if count > 1 else 1
    edges = [min(units * part // count * unit, length) for part in range(count + 1)]
    return [slice(*ends) for ends in pairwise(edges)]


def map_ahead(executor: Executor, function: Callable[[T], R], items: Iterable[T], most: int) -> Iterator[R]:
    """Results in order, with at most about `most` under way or waiting for the consumer."""
    waiting: deque[Future[R]] = deque()
    for item in items:
        waiting.append(executor.submit(copy_context().run, function, item))
        while waiting and (len(waiting) > most or waiting[0].done()):
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
