"""Work on arrays that may not fit in memory. What is made from a memory map is itself a memory map."""

import tempfile
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from lineal.cache_root import cache_dir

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
    result = _allocate((len(source), width), dtype, [source])
    for rows in row_blocks(source, width):
        result[rows] = function(rows)
    return result


def take_rows(source: np.ndarray, indices: np.ndarray) -> np.ndarray:
    result = _allocate((len(indices), source.shape[1]), source.dtype, [source])
    for rows in row_blocks(result):
        result[rows] = source[indices[rows]]
    return result


def stack_rows(parts: Sequence[np.ndarray]) -> np.ndarray:
    shape = sum(map(len, parts)), parts[0].shape[1]
    return np.concatenate(parts, out=_allocate(shape, np.result_type(*parts), parts))


def _allocate(shape: tuple[int, int], dtype: DTypeLike, sources: Sequence[np.ndarray]) -> np.ndarray:
    small = shape[0] * shape[1] * np.dtype(dtype).itemsize <= _SMALL_BYTES
    if small or not any(isinstance(source, np.memmap) for source in sources):
        return np.empty(shape, dtype)
    return on_disk(shape, dtype)


def on_disk(shape: tuple[int, int], dtype: DTypeLike) -> np.ndarray:
    """Zeros in a temporary file."""
    # The system's temporary folder is often held in memory. The file has no name, so none is left behind.
    cache_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_dir()) as file:
        return np.memmap(file, dtype, "w+", shape=shape)
