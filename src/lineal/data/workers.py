"""Processes that decode files. Much of that work is Python, so many threads would wait for the GIL."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from lineal.data.color import DEFAULT, Decoding
from lineal.data.decode import Images, quiet_decoders, source_name
from lineal.data.small import Stack, decode_small

MIN_FILES = 5000
"""Fewer files than this are decoded in the time that a process takes to start."""
_PROBES = 16
# Without the padding, glibc would hand back, and fault in, the buffers of each request.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_TOP_PAD_": str(2**24)}


@dataclass(frozen=True)
class Workers:
    """For several threads to call. Without a pool, the caller does the work."""

    pool: Executor | None

    def run[R](self, function: Callable[..., R], *arguments: Any) -> R:
        if self.pool:
            with suppress(OSError, BrokenExecutor):  # no process may start here, or one has died
                return self.pool.submit(_quietly, function, *arguments).result()
        return function(*arguments)

    def portable(self, images: Images) -> Images:
        """The images as `run` should get them. A user's own kind of path may not survive the journey."""
        return [source_name(path, 0) for path in images] if self.pool else images


def _quietly[R](function: Callable[..., R], *arguments: Any) -> R:
    with quiet_decoders():
        return function(*arguments)


@contextmanager
def workers_for(images: Images, large_too: bool = False) -> Iterator[Workers]:
    """Processes pay for many small files; and for large ones, if the features take the processor no time."""
    with ExitStack() as stack:
        pays = _many_files(images) and (large_too or _mostly_small(images))
        yield Workers(_pool(stack) if pays else None)


@contextmanager
def small_decoder(images: Images, decoding: Decoding = DEFAULT) -> Iterator[Callable[[Images], list[Stack]]]:
    """`decode_small` for parts of `images`, for several threads to call. Where it pays, in processes."""
    with workers_for(images) as workers:
        yield lambda part: workers.run(decode_small, workers.portable(part), decoding)


def _pool(stack: ExitStack) -> Executor | None:
    """Unlike the workers of `multiprocessing`, loky's neither fork threads nor run the user's script."""
    from joblib.externals.loky import ProcessPoolExecutor

    with suppress(OSError, NotImplementedError):  # the system has no semaphores
        return stack.enter_context(ProcessPoolExecutor(env=_ENVIRONMENT))
    return None


def _many_files(images: Images) -> bool:
    # In a frozen application, a new process would be the application itself. A daemon may start none.
    if len(images) < MIN_FILES or hasattr(sys, "frozen") or multiprocessing.current_process().daemon:
        return False
    return all(isinstance(image, str | os.PathLike) for image in images)


def _mostly_small(images: Images) -> bool:
    probe = images[:: len(images) // _PROBES]
    return 2 * sum(len(stack.rows) for stack in decode_small(probe)) > len(probe)
