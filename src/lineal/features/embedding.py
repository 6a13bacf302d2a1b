"""Write a data set's features to a file, a few hundred rows at a time."""

import json
import os
import re
import shutil
import zipfile
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lineal._support.files import replacing
from lineal._support.out_of_core import require_disk
from lineal._support.text import shareable_names
from lineal.data.dataset import UNLABELLED, Dataset, Split
from lineal.data.decode import Images
from lineal.data.feature_file import ENDINGS, FORMAT
from lineal.data.scratch import scratch_folder
from lineal.errors import DataError, LinealError
from lineal.features.base import Representation
from lineal.features.recipes import to_recipe

_SCRATCH = ".lineal-embed-"
_OWN_ARRAY = re.compile(
    rf"((X|y|digests|paths|groups)({'|'.join(ENDINGS.values())})|classes|lineal|recipe\..+)\.npy"
)
_CLUTTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")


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
    """Fit `representation` on the first split, and save every image's features, whole or not at all.

    A path that ends in `.npz` is one file; any other is a folder of `.npy` files.
    """
    if dtype not in ("float32", "float16"):
        raise LinealError(f"Features are saved as float32 or float16, not {dtype!r}.")
    target = Path(path).resolve()
    is_file = target.suffix.lower() == ".npz"
    _check_target(target, is_file)
    first = next(iter(dataset.parts.values()))
    with scratch_folder(target.parent, _SCRATCH) as scratch:
        representation.fit(_images(first), first.labels, cache=cache)
        writer = _Writer(scratch / "new", dataset, representation, cache, np.dtype(dtype), is_file)
        writer.write()
        if is_file:
            _zip(writer.folder, target)
        else:
            _check_target(target, is_file)
            _swap(writer.folder, target, scratch / "old")
    return writer.result


def _images(split: Split) -> Images:
    if split.images is None:
        raise DataError("This data holds features already. Only images can be embedded.")
    return split.images


def _check_target(target: Path, is_file: bool) -> None:
    """Only an earlier run's output is replaced, and only if nothing was added to it."""
    if is_file and target.is_dir():
        raise LinealError(f"{target} is a folder. Choose another name for the file.")
    if is_file and target.exists() and not _is_embedding(target):
        raise LinealError(f"{target} exists, and `lineal embed` did not write it. Choose another name.")
    if not is_file and (target.is_file() or target.suffix.lower() == ".npy"):
        raise LinealError(f"Cannot save features as {target}. Name an .npz file or a new folder.")
    names = [file.name for file in target.iterdir()] if target.is_dir() else []
    if (names := [name for name in names if not _CLUTTER.fullmatch(name)]) and not _are_ours(names):
        raise LinealError(f"{target} holds other files. Name an .npz file or a new folder.")


def _is_embedding(file: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile):
        if not file.is_file() or not file.stat().st_size:
            return file.is_file()
        with zipfile.ZipFile(file) as archive:
            return _are_ours(archive.namelist())
    return False


def _are_ours(names: list[str]) -> bool:
    return "lineal.npy" in names and all(map(_OWN_ARRAY.fullmatch, names))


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
        # Without any labels, the rows are simply X.
        endings = ENDINGS if self.dataset.splits else {UNLABELLED: ""}
        kept = {
            name: self._write_part(name, endings[name], part) for name, part in self.dataset.parts.items()
        }
        labels = {name: split.labels[kept[name]] for name, split in self.dataset.splits.items()}
        classes = self.dataset.label_names
        if labels and classes is None:
            classes = np.unique(np.concatenate(list(labels.values())))
            labels = {name: np.searchsorted(classes, values) for name, values in labels.items()}
        recipe, learned = to_recipe(self.representation)
        self._save(
            **{f"y{ENDINGS[name]}": values for name, values in labels.items()},
            **{f"recipe.{name}": array for name, array in learned.items()},
            classes=classes,
            lineal=np.array(json.dumps({"format": FORMAT, "recipe": recipe}, sort_keys=True)),
        )

    def _save(self, **arrays: np.ndarray | None) -> None:
        for name, array in arrays.items():
            if array is not None:
                plain = array.astype(str) if array.dtype == object else array
                np.save(self.folder / f"{name}.npy", plain, allow_pickle=False)

    def _write_part(self, name: str, ending: str, part: Split) -> np.ndarray:
        """Returns the positions of the rows written."""
        features = self.folder / f"X{ending}.npy"
        with features.open("wb") as file:
            kept, digests = self._write_features(file, _images(part))
        if not len(kept) and name == UNLABELLED and self.dataset.splits:
            features.unlink()
            return kept
        if not len(kept):
            reason = "{}: {}".format(*self.result.skipped[-1])
            raise DataError(f"None of the {name} images can be read. For example, {reason}.")
        self.result.rows[name] = len(kept)
        groups = None if part.groups is None else part.groups[kept]
        paths = np.array(self._saved_names(part))[kept]
        self._save(**{f"digests{ending}": digests, f"paths{ending}": paths, f"groups{ending}": groups})
        return kept

    def _saved_names(self, part: Split) -> list[str]:
        """An absolute path loses the folders above the data, which may be private."""
        root = self.dataset.root
        prefix = f"{root}{os.sep}" if root and root.is_absolute() else ""
        return shareable_names([name.removeprefix(prefix) for name in part.names], "" if root else None)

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
        counts, width = [len(split) for split in self.dataset.parts.values()], self.result.n_features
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
    with replacing(target) as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            for file in sorted(folder.iterdir()):
                archive.write(file, file.name)
                file.unlink()
        _check_target(target, is_file=True)


def _swap(folder: Path, target: Path, old: Path) -> None:
    try:
        if target.exists():
            shutil.copymode(target, folder)
            target.rename(old)
        folder.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
