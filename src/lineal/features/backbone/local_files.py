"""The files of a local model. They travel inside the model file, which then works from any folder."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lineal.errors import LinealError, ModelFileError

Files = dict[str, np.ndarray]
"""The bytes of each file, by name."""

# Settings and weights alone: no code, and no name that leaves the folder.
_NAME = re.compile(
    r"(|preprocessor_|processor_)config\.json|(pytorch_)?model(-\d+-of-\d+)?\.(safetensors|bin|npz)(\.index\.json)?"
)


def read_folder(folder: Path) -> Files:
    """A saved model's settings and weights. Of two copies of the weights, the safetensors one."""
    if not (folder / "config.json").is_file():
        raise LinealError(f"{folder} is not a saved model: it has no config.json.")
    paths = sorted(path for path in folder.iterdir() if _NAME.fullmatch(path.name))
    if any(path.suffix == ".safetensors" for path in paths):
        paths = [path for path in paths if ".bin" not in path.name]
    return _read((path.name, path) for path in paths)


def read_weights(path: Path) -> Files:
    """One file of weights, under a name that tells its format."""
    suffix = path.suffix.lower() if path.suffix.lower() in (".safetensors", ".npz") else ".bin"
    return _read([(f"model{suffix}", path)])


def _read(paths: Iterable[tuple[str, Path]]) -> Files:
    try:
        return {name: np.fromfile(path, np.uint8) for name, path in paths}
    except OSError as error:
        raise LinealError(f"Cannot read {error.filename}: {error.strerror}.") from error


@contextmanager
def unpacked(files: Files) -> Iterator[Path]:
    """A temporary folder of `files`, for libraries that read only from disk."""
    if strange := [name for name in files if not _NAME.fullmatch(name)]:
        raise ModelFileError(f"The saved network is damaged: it holds a file called {strange[0]!r}.")
    with tempfile.TemporaryDirectory(prefix="lineal-", ignore_cleanup_errors=True) as folder:
        for name, data in files.items():
            data.tofile(Path(folder, name))
        yield Path(folder)
