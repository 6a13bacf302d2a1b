"""Progress of long work. The library only announces it; whoever calls `reporting` shows it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], object]
Reporter = Callable[[str, int | None], AbstractContextManager[Advance]]

_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Open a piece of work of `total` steps. The value is a function that takes the steps just done."""
    reporter = _reporter.get()
    return reporter(description, total) if reporter else nullcontext(lambda steps: None)


@contextmanager
def reporting(reporter: Reporter | None) -> Iterator[None]:
    """Send the tasks opened inside this block to `reporter`; None silences them."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)
