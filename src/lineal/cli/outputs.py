"""Check where results will go before any long work starts."""

import itertools
import os
import tempfile
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lineal.errors import LinealError, LinealWarning, ModelFileError

MODEL_SUFFIX = ".safetensors"
DEFAULT_MODEL = Path(f"model{MODEL_SUFFIX}")


def free_model_name() -> Path:
    """model.safetensors, or else the first free one of model-2.safetensors, model-3.safetensors, ..."""
    numbered = (DEFAULT_MODEL.with_stem(f"model-{number}") for number in itertools.count(2))
    names = itertools.chain([DEFAULT_MODEL], numbered)
    return next(name for name in names if not os.path.lexists(name))


def check_output(path: Path, suffix: str | None, inputs: Iterable[object] = ()) -> None:
    """Refuse a path that cannot be written, or whose writing would destroy something else.

    `suffix` is the usual one for this kind of file, or None for a folder. Only a file of the same kind is
    replaced, which protects the images and other files that an input merely refers to.
    """
    if path.exists():
        if any(_same(path, source) for source in inputs):
            raise LinealError(f"{path} is an input of this command. Choose another name for the output.")
        _check_replaceable(path, suffix)
    elif suffix is None and path.suffix[1:2].isalpha():
        raise LinealError(f"Cannot write a {path.suffix} file. Give a name that ends in .npz, or a folder.")
    target = path.resolve()
    folder = next(parent for parent in (target, *target.parents) if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder.parent if folder == target and suffix else folder).close()
    except OSError as error:
        raise LinealError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    if suffix and (given := path.suffix.lower())[1:2].isalpha() and not suffix.startswith(given):
        advice = " `lineal export` turns a model into ONNX." if given == ".onnx" else ""
        warnings.warn(
            f"{path} will be a {suffix} file, despite its name.{advice}", LinealWarning, stacklevel=2
        )


def feature_files(features: str | None) -> list[Path]:
    """The files that a `--features` value may name, directly or as the weights in a folder."""
    words = [features, *features.split("+")] if features else []
    return [path for word in words for path in (Path(word), Path(word, f"model{MODEL_SUFFIX}"))]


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
    elif (
        path.suffix.lower() != suffix
        and path.stat().st_size
        and not (suffix == MODEL_SUFFIX and _is_model(path))
    ):
        raise LinealError(
            f"{path} exists and is not a {suffix} file. Choose another name, or delete it first."
        )


def _is_model(path: Path) -> bool:
    from lineal.model.file import read_file

    with suppress(ModelFileError):
        return bool(read_file(path))
    return False
