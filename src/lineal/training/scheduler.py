"""Hand a job to the Dask cluster at an address."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from lineal._support.parallel import slices
from lineal.errors import LinealError, import_extra
from lineal.features.remote import extracting_on

_CHUNK_BYTES = 128 * 2**20


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Inside this block, features are extracted on the cluster, and `spread` puts rows there."""
    if address is None:
        yield
        return
    distributed = import_extra("distributed", "dask", "A scheduler")
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise LinealError(f"No Dask scheduler answers at {address!r}: {error}") from error
    with client, extracting_on(client):
        if not client.nthreads():
            raise LinealError(
                f"The scheduler at {address} has no workers. Start one with: dask worker {address}"
            )
        yield


def _mapped_rows(path: str, offset: int, dtype: np.dtype, shape: tuple[int, ...], part: slice) -> np.ndarray:
    try:
        return np.memmap(path, dtype, "r", offset, shape)[part]
    except FileNotFoundError as error:
        raise LinealError(
            f"A worker cannot see {path}. Keep the features on a disk that all share."
        ) from error


def spread(X: np.ndarray) -> Any:
    """X as a Dask array. Workers map a whole feature file themselves.

    Other rows travel inside their tasks, which the scheduler keeps, so a lost worker's can be sent again.
    Scattered rows could not: Dask's memory manager deletes their spare copies.
    """
    import dask.array
    import distributed

    client = distributed.get_client()
    height = min(_CHUNK_BYTES // X[0].nbytes, -(-len(X) // sum(client.nthreads().values())))
    parts = slices(len(X), height)
    if isinstance(X, np.memmap) and X.filename and isinstance(X.base, mmap.mmap) and X.flags.c_contiguous:
        tasks = [partial(_mapped_rows, str(X.filename), X.offset, X.dtype, X.shape, part) for part in parts]
    else:
        tasks = [partial(np.asarray, np.asarray(X[part])) for part in parts]
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2 * _CHUNK_BYTES}):
        futures = [
            client.submit(task, workers=[worker], allow_other_workers=True, pure=False)
            for task, worker in zip(tasks, cycle(client.nthreads()), strict=False)
        ]
    chunks = [
        dask.array.from_delayed(future, (part.stop - part.start, X.shape[1]), X.dtype)
        for future, part in zip(futures, parts, strict=True)
    ]
    return dask.array.concatenate(chunks)
