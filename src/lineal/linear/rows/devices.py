"""What differs on a GPU: the precision of products, the memory, and getting the rows there."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import array_api_compat as compat
import numpy as np

from lineal._support.out_of_core import row_blocks
from lineal.errors import LinealError
from lineal.linear.arrays import Array

# PyTorch's precision is a setting of the whole process, so fits on tensors take turns.
_TURN = threading.RLock()


def on_gpu(array: Array) -> bool:
    return bool(getattr(array, "is_cuda", False))


def _properties(array: Array) -> Any:
    import torch

    return torch.cuda.get_device_properties(array.device)


def memory_factor(array: Array) -> int:
    """How many times the host's memory allowances a fit may use where `array` lives."""
    return max(_properties(array).total_memory // 2**32, 1) if on_gpu(array) else 1


def has_tensor_cores(array: Array) -> bool:
    """Whether float32 products are several times faster there with their factors rounded to 11 bits."""
    return on_gpu(array) and array.dtype.itemsize == 4 and _properties(array).major >= 8


@contextmanager
def _precision(name: str) -> Iterator[None]:
    from torch import backends

    gpu, cpu = backends.cuda.matmul, backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = gpu.fp32_precision, cpu.fp32_precision
    gpu.fp32_precision, cpu.fp32_precision = name, "ieee"
    try:
        yield
    finally:
        for backend, setting in zip((gpu, cpu), before, strict=True):
            # A setting that was inherited reads as its parent's. It must go on following the parent.
            backend.fp32_precision = "none"
            if backend.fp32_precision != setting:
                backend.fp32_precision = setting


def tensor_cores() -> Any:
    """A context for TF32 products, inside `full_precision`."""
    return _precision("tf32")


@contextmanager
def full_precision(array: Array) -> Iterator[None]:
    """A caller may have let PyTorch round float32 products, which would stall a fit and blur scores."""
    if not compat.is_torch_array(array):
        yield
        return
    import torch

    try:
        with _TURN, _precision("ieee"), torch.autocast(array.device.type, enabled=False):
            yield
    except torch.OutOfMemoryError as error:
        raise _too_large(array.shape, array.device) from error


def to_device(X: np.ndarray, device: str) -> Array:
    """A tensor of the rows, copied a block at a time. float16 stays float16."""
    import torch

    name = np.result_type(X.dtype, np.float16).name
    try:
        placed = torch.empty(X.shape, dtype=getattr(torch, name), device=device)
    except torch.OutOfMemoryError as error:
        raise _too_large(X.shape, device) from error
    for rows in row_blocks(X):
        placed[rows] = torch.from_numpy(np.array(X[rows], name))
    return placed


def _too_large(shape: tuple[int, ...], device: Any) -> LinealError:
    return LinealError(
        f"{device} has too little free memory for {shape[0]:,} rows of {shape[1]:,} features. "
        "Save them as float16, or fit on the CPU, which can read them from disk."
    )
