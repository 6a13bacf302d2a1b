"""Work on arrays that may not fit in memory. What is made from a memory map is itself a memory map."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from lineal._support.files import private_cache_dir, require_writable
from lineal.errors import DataError

_BLOCK_VALUES = 2**21
_SMALL_BYTES = 2**24


def row_blocks(array: np.ndarray, width: int = 1, values: int = _BLOCK_VALUES) -> Iterator[slice]:
    """Slices that cover a 2-D array, each of about so many `values` even when its rows grow to `width`."""
    count, step = array.shape[0], max(values // max(array.shape[1], width), 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def map_rows(
    function: Callable[[slice], np.ndarray], source: np.ndarray, width: int, dtype: DTypeLike
) -> np.ndarray:
    """The (len(source), width) array whose block `rows` is `function(rows)`."""
    result = allocate((len(source), width), dtype, is_mapped(source))
    for rows in row_blocks(source, width):
        result[rows] = function(rows)
    return result


def take_rows(source: np.ndarray, indices: np.ndarray) -> np.ndarray:
    result = allocate((len(indices), source.shape[1]), source.dtype, is_mapped(source))
    for rows in row_blocks(result):
        result[rows] = source[indices[rows]]
    return result


def stack_rows(parts: Sequence[np.ndarray]) -> np.ndarray:
    shape = sum(map(len, parts)), parts[0].shape[1]
    return np.concatenate(parts, out=allocate(shape, np.result_type(*parts), any(map(is_mapped, parts))))


def gather(parts: Iterator[np.ndarray], n_rows: int, mapped: bool, copies: int = 1) -> np.ndarray:
    """Concatenate blocks of rows as they come."""
    first = next(parts)
    whole, done = allocate((n_rows, first.shape[1]), first.dtype, mapped, copies), 0
    for part in chain([first], parts):
        whole[done : done + len(part)] = part
        done += len(part)
    return whole


def is_mapped(array: object) -> bool:
    """Whether the rows are outside this process's memory: in a file, or in a Dask array."""
    return isinstance(array, np.memmap) or hasattr(array, "dask")


def allocate(shape: tuple[int, int], dtype: DTypeLike, mapped: bool = False, copies: int = 1) -> np.ndarray:
    """Zeros, on disk if they are for mapped rows, or if so many copies would take a third of the memory."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    if size <= _SMALL_BYTES or (not mapped and 3 * copies * size <= memory_bytes()):
        return np.zeros(shape, dtype)
    # The system's temporary folder is often held in memory. The file has no name, so none is left behind.
    require_writable(folder := private_cache_dir())
    require_disk(folder, size, f"{shape[0]:,} rows of {shape[1]:,} numbers do not fit in memory, and")
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.memmap(file, dtype, "w+", shape=shape)


_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_bytes() -> float:
    """The machine's memory, or a container's share of it."""
    import psutil

    size = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(size, int(_CONTAINER_LIMIT.read_bytes()))
    return size


def require_disk(folder: Path, size: int, what: str, remedy: str = "") -> None:
    """Raise DataError unless `size` bytes are free. The default remedy suits the cache folder."""
    if size > (free := shutil.disk_usage(folder).free):
        remedy = remedy or "Choose smaller features, or set LINEAL_CACHE_DIR to a folder on a larger disk."
        raise DataError(
            f"{what} need {size / 1e9:,.1f} GB on disk, but {folder} has {free / 1e9:,.1f} GB free. {remedy}"
        )


def require_finite(X: np.ndarray, first_row: int = 0, name: str = "the features") -> None:
    """Raise DataError for the first such row of a 2-D array, which is read in blocks.

    Where X is itself a block of a longer array, `first_row` is its place in that.
    """
    for rows in row_blocks(X):
        if not (finite := np.isfinite(X[rows])).all():
            row = first_row + rows.start + finite.all(axis=1).argmin()
            raise DataError(f"Row {row} of {name} holds NaN or infinity.")
