"""An ordered map over threads whose memory does not grow with the number of items."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(executor: Executor, function: Callable[[T], R], items: Iterable[T], most: int) -> Iterator[R]:
    """Results in order, with at most about `most` under way or waiting for the consumer."""
    waiting: deque[Future[R]] = deque()
    for item in items:
        waiting.append(executor.submit(copy_context().run, function, item))
        while waiting and (len(waiting) > most or waiting[0].done()):
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
