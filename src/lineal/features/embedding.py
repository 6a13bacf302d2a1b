"""Write a data set's features to a file, a few hundred rows at a time."""

import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np
from filelock import FileLock

from lineal._support.files import replacing
from lineal._support.out_of_core import require_disk
from lineal.data import Dataset, Split
from lineal.data.decode import Images
from lineal.data.feature_file import ENDINGS, FORMAT, is_array_name
from lineal.errors import DataError, LinealError
from lineal.features.base import Representation
from lineal.features.recipes import to_recipe

_SCRATCH = ".lineal-embed-"


@dataclass
class Embedded:
    """The rows written for each split, their length, the images left out, and how many were not cached."""

    rows: dict[str, int] = field(default_factory=dict)
    n_features: int = 0
    skipped: list[tuple[str, str]] = field(default_factory=list)
    computed: int = 0


def embed(
    dataset: Dataset,
    representation: Representation,
    path: str | os.PathLike[str],
    cache: bool = True,
    dtype: str = "float32",
) -> Embedded:
    """Fit `representation` on the first split, and save every split's features, whole or not at all.

    A path that ends in `.npz` is one file; any other is a folder of `.npy` files.
    """
    if dtype not in ("float32", "float16"):
        raise LinealError(f"Features are saved as float32 or float16, not {dtype!r}.")
    target = Path(path).resolve()
    is_file = target.suffix.lower() == ".npz"
    _check_target(target, is_file)
    first = next(iter(dataset.splits.values()))
    with _scratch(target.parent) as scratch:
        representation.fit(_images(first), first.labels, cache=cache)
        writer = _Writer(scratch / "new", dataset, representation, cache, np.dtype(dtype), is_file)
        writer.write()
        if is_file:
            _zip(writer.folder, scratch / "new.npz")
            (scratch / "new.npz").replace(target)
        else:
            _check_target(target, is_file)
            _swap(writer.folder, target, scratch / "old")
    return writer.result


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A hidden folder with an empty `new/`, locked while in use. Those that killed runs left are removed."""
    parent.mkdir(parents=True, exist_ok=True)
    for new in list(parent.glob(f"{_SCRATCH}*/new")):
        with suppress(OSError):  # which includes finding it locked
            with FileLock(new.parent / "lock", timeout=0):
                pass
            shutil.rmtree(new.parent)
    with TemporaryDirectory(prefix=_SCRATCH, dir=parent) as folder, FileLock(Path(folder, "lock")):
        Path(folder, "new").mkdir()
        yield Path(folder)


def _images(split: Split) -> Images:
    if split.images is None:
        raise DataError("This data holds features already. Only images can be embedded.")
    return split.images


def _check_target(target: Path, is_file: bool) -> None:
    """A folder is replaced only if it holds nothing but an earlier run's arrays."""
    if is_file:
        if target.is_dir():
            raise LinealError(f"{target} is a folder. Choose another name for the file.")
    elif target.is_file() or target.suffix.lower() == ".npy":
        raise LinealError(f"Cannot save features as {target}. Name an .npz file or a new folder.")
    elif target.is_dir() and (files := list(target.iterdir())):
        ours = all(file.suffix == ".npy" and is_array_name(file.stem) for file in files)
        if not ours or target / "lineal.npy" not in files:
            raise LinealError(f"{target} holds other files. Name an .npz file or a new folder.")


@dataclass
class _Writer:
    folder: Path
    dataset: Dataset
    representation: Representation
    cache: bool
    dtype: np.dtype
    zipped: bool
    result: Embedded = field(default_factory=Embedded)

    def write(self) -> None:
        labels = {name: self._write_split(name, split) for name, split in self.dataset.splits.items()}
        classes = np.unique(np.concatenate(list(labels.values())))
        recipe, learned = to_recipe(self.representation)
        arrays = {
            **{f"y{ENDINGS[name]}": np.searchsorted(classes, values) for name, values in labels.items()},
            **{f"recipe.{name}": array for name, array in learned.items()},
            "classes": classes,
            "lineal": np.array(json.dumps({"format": FORMAT, "recipe": recipe}, sort_keys=True)),
        }
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array, allow_pickle=False)

    def _write_split(self, name: str, split: Split) -> np.ndarray:
        """Returns the labels of the rows written."""
        with (self.folder / f"X{ENDINGS[name]}.npy").open("wb") as file:
            kept, digests = self._write_features(file, _images(split))
        if not len(kept):
            reason = "{}: {}".format(*self.result.skipped[-1])
            raise DataError(f"None of the {name} images can be read. For example, {reason}.")
        self.result.rows[name] = len(kept)
        np.save(self.folder / f"digests{ENDINGS[name]}.npy", digests)
        np.save(self.folder / f"paths{ENDINGS[name]}.npy", np.array(split.names)[kept])
        return split.labels[kept]

    def _write_features(self, file: BinaryIO, images: Images) -> tuple[np.ndarray, np.ndarray]:
        kept, digests = [], []
        with closing(self.representation.pieces(images, self.cache)) as pieces:
            for piece in pieces:
                self.result.skipped += piece.skipped
                self.result.computed += piece.computed
                kept.append(piece.kept)
                digests.append(piece.digests)
                if len(piece.kept):
                    if not self.result.n_features:
                        self.result.n_features = piece.features.shape[1]
                        self._require_room()
                    if not file.tell():
                        self._write_header(file, len(images))
                    file.write(self._narrowed(piece.features).data)
        file.seek(0)
        self._write_header(file, sum(map(len, kept)))
        return np.concatenate(kept), np.concatenate(digests)

    def _require_room(self) -> None:
        counts, width = [len(split) for split in self.dataset.splits.values()], self.result.n_features
        # An array is on disk twice while it goes into an archive.
        size = (sum(counts) + self.zipped * max(counts)) * width * self.dtype.itemsize
        remedies = ["smaller features", "a larger disk"]
        remedies += ["float16"] * (self.dtype != np.float16) + ["a folder in place of the .npz"] * self.zipped
        *others, last = remedies
        what = f"{sum(counts):,} images of {width:,} features"
        require_disk(self.folder.parents[1], size, what, f"Choose {', '.join(others)} or {last}.")

    def _write_header(self, file: BinaryIO, rows: int) -> None:
        """NumPy pads a header so that its length does not depend on the number of rows."""
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": (rows, self.result.n_features)}
        np.lib.format.write_array_header_1_0(file, header)

    def _narrowed(self, features: np.ndarray) -> np.ndarray:
        if self.dtype == np.float16 and np.abs(features).max() > np.finfo(np.float16).max:
            raise DataError("These features are too large for float16. Save them as float32.")
        return np.ascontiguousarray(features, self.dtype)


def _zip(folder: Path, target: Path) -> None:
    with replacing(target) as draft, zipfile.ZipFile(draft, "w") as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
            file.unlink()


def _swap(folder: Path, target: Path, old: Path) -> None:
    try:
        if target.exists():
            target.rename(old)
        folder.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
