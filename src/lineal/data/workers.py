"""Processes that decode small files. The work is mostly Python, so threads would wait for the GIL."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from lineal.data.color import DEFAULT, Decoding
from lineal.data.decode import Images, source_name
from lineal.data.small import Stack, decode_small

MIN_FILES = 5000
"""Fewer files than this are decoded in the time that a process takes to start."""
_PROBES = 16
# Without the padding, glibc would hand back, and fault in, the buffers of each request.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_TOP_PAD_": str(2**24)}


@contextmanager
def small_decoder(images: Images, decoding: Decoding = DEFAULT) -> Iterator[Callable[[Images], list[Stack]]]:
    """`decode_small` for parts of `images`, for several threads to call. Where it pays, in processes."""
    here = partial(decode_small, decoding=decoding)
    with ExitStack() as stack:
        pool = _pool(stack) if _pays(images) else None

        def in_worker(paths: Images) -> list[Stack]:
            assert pool
            names = [source_name(path, 0) for path in paths]
            try:
                return pool.submit(here, names).result()
            except (OSError, BrokenExecutor):  # no process may start here, or one has died
                return here(paths)

        yield in_worker if pool else here


def _pool(stack: ExitStack) -> Executor | None:
    """Unlike the workers of `multiprocessing`, loky's neither fork threads nor run the user's script."""
    from joblib.externals.loky import ProcessPoolExecutor

    with suppress(OSError, NotImplementedError):  # the system has no semaphores
        return stack.enter_context(ProcessPoolExecutor(env=_ENVIRONMENT))
    return None


def _pays(images: Images) -> bool:
    # In a frozen application, a new process would be the application itself. A daemon may start none.
    if len(images) < MIN_FILES or hasattr(sys, "frozen") or multiprocessing.current_process().daemon:
        return False
    if not all(isinstance(image, str | os.PathLike) for image in images):
        return False
    probe = images[:: len(images) // _PROBES]
    return 2 * sum(len(stack.rows) for stack in decode_small(probe)) > len(probe)
