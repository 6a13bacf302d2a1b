"""Processes that decode small files.

Threads cannot share this work: it is mostly Python, so they wait on each other for the GIL. `multiprocessing`
would run the user's script again, or fork its threads. A worker here is a fresh interpreter that imports only
this module, reads lists of paths from a pipe, and ends when the pipe closes.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from lineal.data.decode import Images
from lineal.data.small import Stack, decode_small

MIN_FILES = 2000
"""Fewer files than this are decoded in the time that a process takes to start."""


@contextmanager
def small_decoder(images: Images) -> Iterator[Callable[[Images], list[Stack]]]:
    """`decode_small` for parts of `images`. Where it pays, each calling thread gets a process of its own."""
    if not _pays(images):
        yield decode_small
        return
    workers: dict[int, subprocess.Popen[bytes]] = {}

    def in_worker(paths: Images) -> list[Stack]:
        try:
            if (thread := threading.get_ident()) not in workers:
                workers[thread] = _start()
            return _ask(workers[thread], paths)
        except (OSError, EOFError, pickle.UnpicklingError):  # no process may start here, or it has died
            return decode_small(paths)

    try:
        yield in_worker
    finally:
        for worker in workers.values():
            with suppress(OSError), worker:
                worker.kill()


def _pays(images: Images) -> bool:
    # In a frozen application, sys.executable is the application itself.
    if len(images) < MIN_FILES or not sys.executable or hasattr(sys, "frozen"):
        return False
    if not all(isinstance(image, str | os.PathLike) for image in images):
        return False
    probe = images[:: len(images) // 16]
    return 2 * sum(len(stack.rows) for stack in decode_small(probe)) > len(probe)


def _start() -> subprocess.Popen[bytes]:
    """With -S no start-up hook runs, which might print into the pipe."""
    return subprocess.Popen(
        [sys.executable, "-P", "-S", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join(str(folder) for folder in sys.path if folder),
            "OPENBLAS_NUM_THREADS": "1",
            "MALLOC_TOP_PAD_": str(2**24),  # glibc would hand back, and fault in, each request's buffers
        },
    )


def _ask(worker: subprocess.Popen[bytes], paths: Images) -> list[Stack]:
    assert worker.stdin and worker.stdout
    try:
        pickle.dump([os.fspath(path) for path in paths], worker.stdin)  # type: ignore[arg-type]
        worker.stdin.flush()
        return pickle.load(worker.stdout)
    except BaseException:
        worker.kill()  # half an answer may be left in the pipe
        worker.wait()
        raise


def serve() -> None:
    """The life of a worker."""
    with suppress(EOFError):
        while True:
            pickle.dump(decode_small(pickle.load(sys.stdin.buffer)), sys.stdout.buffer, protocol=5)
            sys.stdout.buffer.flush()
