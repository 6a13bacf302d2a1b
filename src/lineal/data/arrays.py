"""Named arrays from NumPy, safetensors, HDF5 and PyTorch files. No code in a file is ever run."""

import pickle
import sys
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lineal._support.out_of_core import memory_bytes
from lineal.errors import DataError, LinealError, import_extra

ARRAY_SUFFIXES = (".npz", ".npy", ".safetensors", ".h5", ".hdf5", ".pt", ".pth")
Loaders = dict[str, Callable[[], np.ndarray]]
"""A function that reads each array, so that one which is not used costs nothing and cannot fail."""

_DAMAGE = (ValueError, EOFError, MemoryError, RuntimeError, OSError, SyntaxError, TypeError, OverflowError)
_TOO_LARGE = "does not fit in memory. Unzip it into a folder, or save .npy files, which are read as needed"
_SAFETENSORS_TYPES = {"F": "<f", "I": "<i", "U": "<u"}


def open_arrays(file: Path, stack: ExitStack) -> Loaders:
    """The arrays of a file, which stays open as long as `stack`. A file of one array gives it the name ""."""
    if not file.is_file():
        raise DataError(f"{file} is not an ordinary file.")
    with _explaining(file):
        loaders = _OPENERS[file.suffix.lower()](file, stack)
    return {name: partial(_load, file, loader) for name, loader in loaders.items()}


def _load(file: Path, loader: Callable[[], np.ndarray]) -> np.ndarray:
    with _explaining(file):
        return loader()


@contextmanager
def _explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except LinealError:
        raise
    except (*_DAMAGE, tokenize.TokenError, pickle.UnpicklingError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, pickle.UnpicklingError):
            advice = "is damaged, or holds Python objects, which could run code. Save only tensors and lists"
        elif "object" in str(error).lower() and "pickle" in str(error).lower() + "pickle" * (
            file.suffix == ".npy"
        ):
            advice = "holds Python objects, which could run code. Save text labels as y.astype(str)"
        elif isinstance(error, MemoryError):
            advice = _TOO_LARGE
        elif isinstance(error, NotImplementedError):
            advice = "is compressed in a way that Python cannot read. Unzip it into a folder"
        else:
            advice = f"is damaged or is not a file of arrays ({str(error).partition(chr(10))[0][:200]})"
        raise DataError(f"{file} {advice}.") from error


def _budget() -> Callable[[float], None]:
    """A function that counts the bytes about to be read, and raises when they exceed the memory."""
    left = [memory_bytes()]

    def spend(size: float) -> None:
        left[0] -= size
        if left[0] < 0:
            raise MemoryError

    return spend


def _npy(file: Path, stack: ExitStack) -> Loaders:
    return {"": partial(np.lib.format.open_memmap, file, "r")}


def _npz(file: Path, stack: ExitStack) -> Loaders:
    archive, spend = stack.enter_context(zipfile.ZipFile(file)), _budget()

    def load(member: zipfile.ZipInfo) -> np.ndarray:
        spend(member.file_size)
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    return {member.filename.removesuffix(".npy"): partial(load, member) for member in archive.infolist()}


def _safetensors(file: Path, stack: ExitStack) -> Loaders:
    import safetensors

    _budget()(2 * file.stat().st_size)
    try:
        tensors = safetensors.deserialize(file.read_bytes())
    except safetensors.SafetensorError as error:
        raise ValueError(error) from error

    def load(data: bytes, dtype: str, shape: list[int]) -> np.ndarray:
        if dtype == "BF16":  # the upper half of a float32
            return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
        code = "?" if dtype == "BOOL" else f"{_SAFETENSORS_TYPES.get(dtype[0])}{int(dtype[1:]) // 8}"
        return np.frombuffer(data, code).reshape(shape)

    return {name: partial(load, **tensor) for name, tensor in sorted(tensors)}


def _hdf5(file: Path, stack: ExitStack) -> Loaders:
    h5py, spend = import_extra("h5py", "hdf5", f"Reading {file}"), _budget()
    loaders: Loaders = {}

    def load(dataset: Any) -> np.ndarray:
        if dataset.external or dataset.is_virtual:
            raise DataError(f"{dataset.name} in {file} is stored in other files, which lineal does not read.")
        spend(dataset.nbytes)
        if h5py.check_string_dtype(dataset.dtype):
            return np.asarray(dataset.asstr("utf-8", "backslashreplace")[()], object)
        return np.asarray(dataset[()])

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            loaders[name] = partial(load, item)

    stack.enter_context(h5py.File(file, "r")).visititems(visit)
    return loaders


def _torch(file: Path, stack: ExitStack) -> Loaders:
    torch = import_extra("torch", "torch", f"Reading {file}")
    _budget()(file.stat().st_size)
    return dict(_leaves("", torch.load(file, map_location="cpu", weights_only=True)))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(f"{name}/{key}".lstrip("/"), item)
    elif isinstance(value, tuple | list) and len(value) == 2 and getattr(value[0], "ndim", 0) > 1:
        yield from _leaves(name, {"X": value[0], "y": value[1]})
    else:
        yield name, partial(to_numpy, value)


def to_numpy(values: Any) -> np.ndarray:
    """Any array or tensor in NumPy: from any device, with or without a gradient, and bfloat16 as float32."""
    if (torch := sys.modules.get("torch")) and isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        narrow = values.is_floating_point() and values.dtype not in (torch.float16, torch.float64)
        return (values.float() if narrow else values).numpy()
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        return np.array([to_numpy(value) for value in values])
    if hasattr(values, "__cuda_array_interface__") or not hasattr(values, "__array__"):
        values = np.from_dlpack(values, device="cpu") if hasattr(values, "__dlpack__") else values
    array = np.asanyarray(values) if isinstance(values, np.memmap) else np.asarray(values)
    return array.astype(np.float32) if "float" in array.dtype.name and array.dtype.kind == "V" else array


_OPENERS = dict(zip(ARRAY_SUFFIXES, (_npz, _npy, _safetensors, _hdf5, _hdf5, _torch, _torch), strict=True))
