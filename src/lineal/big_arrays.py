"""Work on arrays that may not fit in memory. What is made from a memory map is itself a memory map."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import DTypeLike

from lineal.cache_root import cache_dir
from lineal.room import memory_bytes, require_disk

_BLOCK_VALUES = 2**21
_SMALL_BYTES = 2**24


def row_blocks(array: np.ndarray, width: int = 1) -> Iterator[slice]:
    """Slices that cover a 2-D array, each a few megabytes even when its rows grow to `width` values."""
    step = max(_BLOCK_VALUES // max(array.shape[1], width), 1)
    return (slice(start, min(start + step, len(array))) for start in range(0, len(array), step))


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
    cache_dir().mkdir(parents=True, exist_ok=True)
    require_disk(cache_dir(), size, f"{shape[0]:,} rows of {shape[1]:,} numbers do not fit in memory, and")
    with tempfile.TemporaryFile(dir=cache_dir()) as file:
        return np.memmap(file, dtype, "w+", shape=shape)
