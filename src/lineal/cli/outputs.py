"""Check where results will go before any long work starts."""

import errno
import itertools
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lineal._support.files import require_writable
from lineal.errors import LinealError, warn

MODEL_SUFFIX = ".safetensors"
DEFAULT_MODEL = Path(f"model{MODEL_SUFFIX}")

# How lineal's own pages and exports begin, in every release.
_BEGINNINGS = {
    ".html": rb"<!doctype html>.*Content-Security-Policy.*<title>lineal \w",
    ".onnx": rb"\x08.\x12\x06lineal.*Gives probabilities",
}


def model_names() -> Iterator[Path]:
    """model.safetensors, model-2.safetensors, model-3.safetensors, ..."""
    yield DEFAULT_MODEL
    yield from (DEFAULT_MODEL.with_stem(f"model-{number}") for number in itertools.count(2))


def free_model_name() -> Path:
    return next(name for name in model_names() if not os.path.lexists(name))


def check_output(path: Path, suffix: str | None, inputs: Iterable[object] = ()) -> None:
    """Refuse a path that cannot be written, or whose writing would destroy something else.

    `suffix` is the usual one for this kind of file, or None for a folder. A file is replaced only if its
    content shows that lineal wrote it, and that it is of this kind.
    """
    if path.exists():
        if any(_same(path, source) for source in inputs):
            raise LinealError(f"{path} is an input of this command. Choose another name for the output.")
        _check_replaceable(path, suffix)
    elif suffix is None and path.suffix[1:2].isalpha():
        raise LinealError(f"Cannot write a {path.suffix} file. Give a name that ends in .npz, or a folder.")
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise LinealError(f"Cannot write {path}: {os.strerror(errno.ELOOP)}. Choose another place.")
    folder = next(parent for parent in (target, *target.parents) if os.path.lexists(parent))
    try:
        require_writable(folder.parent if folder == target and suffix else folder)
    except OSError as error:
        raise LinealError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    if suffix and (given := path.suffix.lower())[1:2].isalpha() and not suffix.startswith(given):
        advice = " `lineal export` turns a model into ONNX." if given == ".onnx" else ""
        warn(f"{path} will be a {suffix} file, despite its name.{advice}")


def _same(path: Path, source: object) -> bool:
    with suppress(OSError):
        return isinstance(source, str | Path) and path.samefile(source)
    return False


def _check_replaceable(path: Path, suffix: str | None) -> None:
    if suffix is None:
        if not path.is_dir():
            raise LinealError(f"{path} is a file. Give a name that ends in .npz, or a folder.")
    elif path.is_dir():
        raise LinealError(f"{path} is a folder. Give a file name, such as {path / f'result{suffix}'}.")
    elif not path.is_file() or not os.access(path, os.W_OK):
        raise LinealError(f"Cannot write {path}: it is read-only, or not an ordinary file.")
    elif path.stat().st_size and not _is_ours(path, suffix):
        raise LinealError(
            f"{path} exists and is not a {suffix} file that lineal wrote. "
            "Choose another name, or delete it first."
        )


def _is_ours(path: Path, suffix: str) -> bool:
    if suffix == MODEL_SUFFIX:
        from lineal.model.file import is_model_file

        return is_model_file(path)
    if suffix == ".npz":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return "lineal.npy" in archive.namelist()
        return False
    with path.open("rb") as file:
        return bool(re.match(_BEGINNINGS[suffix], file.read(2048), re.DOTALL))
