"""Saved features: an `.npz`, or a folder of the same arrays as `.npy` files, which are memory-mapped.

X, y                features (n, d) and labels; X_val, y_val, X_test and y_test for the other splits
classes             optional: the names that whole-number labels stand for
digests, paths      optional, with the same endings: where each row came from
lineal              optional: JSON with the format version and the recipe, whose arrays are recipe.NAME
"""

import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lineal._support.out_of_core import map_rows, memory_bytes, require_finite
from lineal.data.dataset import Dataset, Recipe, Split, labelled, one_hot_advice
from lineal.errors import DataError

FORMAT = 1
ENDINGS = {"train": "", "val": "_val", "test": "_test"}
FEATURES = re.compile(r"x(_train|_val|_test)?\.npy", re.IGNORECASE)
_ARRAYS = re.compile(r"(x|y|digests|paths)(_train|_val|_test)?|classes|lineal|recipe\..+", re.IGNORECASE)


def is_array_name(name: str) -> bool:
    return bool(_ARRAYS.fullmatch(name))


def holds_features(path: Path) -> bool:
    """Whether a path is named like saved features, or is a folder of them."""
    if path.is_dir():
        return any(FEATURES.fullmatch(file.name) for file in path.glob("*.npy"))
    return path.suffix.lower() in (".npz", ".npy")


def read_features(path: Path) -> Dataset:
    """Rows keep the file's order. No pickle is ever loaded."""
    arrays, recipe = _contents(path)
    splits = {name: _split(path, arrays, end, recipe) for name, end in ENDINGS.items() if f"x{end}" in arrays}
    return Dataset.from_splits(splits)


def read_rows(path: Path) -> Split:
    """The rows to predict, with blank labels: X_test, else X_val, else X, or the array in an `.npy` file."""
    arrays, recipe = _contents(path)
    end = next(end for end in reversed(ENDINGS.values()) if f"x{end}" in arrays)
    blanks = np.full(arrays[f"x{end}"].shape[:1], "")
    return _split(path, arrays | {f"y{end}": blanks}, end, recipe)


def _contents(path: Path) -> tuple[dict[str, np.ndarray], Recipe | None]:
    arrays = _load(path)
    return {name.lower().removesuffix("_train"): a for name, a in arrays.items()}, _recipe(path, arrays)


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        if path.is_dir():
            return {file.stem: np.load(file, "r") for file in path.glob("*.npy") if is_array_name(file.stem)}
        if path.suffix.lower() == ".npy":
            return {"X": np.lib.format.open_memmap(path, "r")}
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return _unzipped(path, archive)
    except DataError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower():
            advice = "holds Python objects, which could run code. Save text labels as y.astype(str)"
        elif isinstance(error, MemoryError):
            advice = "does not fit in memory. Unzip it into a folder, whose arrays are read as needed"
        else:
            advice = f"is damaged or is not NumPy data ({error})"
        raise DataError(f"{path} {advice}.") from error


def _unzipped(path: Path, archive: Any) -> dict[str, np.ndarray]:
    sizes = {member.filename.removesuffix(".npy"): member.file_size for member in archive.zip.infolist()}
    if not any(FEATURES.fullmatch(f"{name}.npy") for name in sizes):
        raise DataError(
            f"{path} has no array called X, only {list(sizes)[:8]}. "
            "Save features with numpy.savez(file, X=X, y=y)."
        )
    names = list(filter(is_array_name, sizes))
    if sum(sizes[name] for name in names) > memory_bytes():
        raise MemoryError
    return {name: np.asarray(archive[name]) for name in names}


def _recipe(path: Path, arrays: Mapping[str, np.ndarray]) -> Recipe | None:
    if "lineal" not in arrays:
        return None
    try:
        header = json.loads(arrays["lineal"].item())
        recipe = dict(header["recipe"]) if header["format"] <= FORMAT else None
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} has a damaged record of how its features were made.") from error
    if recipe is None:
        raise DataError(
            f"{path} has format {header['format']}, from a newer lineal. Upgrade lineal to read it."
        )
    learned = {name: array for name, array in arrays.items() if name.startswith("recipe.")}
    return recipe, {name.removeprefix("recipe."): np.array(array) for name, array in learned.items()}


def _split(path: Path, arrays: Mapping[str, np.ndarray], end: str, recipe: Recipe | None) -> Split:
    X, y = arrays[f"x{end}"], arrays.get(f"y{end}")
    if y is None:
        raise DataError(f"{path} has X{end} but no y{end} to give its labels.")
    is_images = X.dtype == np.uint8 and X.ndim in (3, 4)
    if not X.size or not (is_images or (X.ndim == 2 and X.dtype.kind in "fiub")):
        raise DataError(
            f"X{end} in {path} must be numbers of shape (rows, features), not {X.dtype}, {X.shape}."
        )
    if y.shape not in ((len(X),), (len(X), 1)):
        raise DataError(
            f"y{end} in {path} must have one label for each of {len(X):,} rows, not shape {y.shape}."
            + one_hot_advice(y, len(X))
        )
    labels = _labels(f"y{end} in {path}", np.array(y).ravel(), arrays.get("classes"))
    if is_images:
        return labelled(X, labels)
    if X.dtype not in (np.float16, np.float32, np.float64):
        X = map_rows(X.__getitem__, X, X.shape[1], np.result_type(X.dtype, np.float32))
    require_finite(X, name=f"X{end} in {path}")
    digests, paths = (arrays.get(name + end) for name in ("digests", "paths"))
    return Split(
        labels,
        features=X,
        recipe=recipe,
        digests=np.array(digests) if digests is not None and digests.shape == labels.shape else None,
        paths=paths if paths is not None and paths.shape == labels.shape else None,
    )


def _labels(place: str, y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    if y.dtype.kind == "f":
        if len(odd := np.flatnonzero(~np.isfinite(y) | (y != y.round()))):
            raise DataError(f"Row {odd[0]} of {place} is {y[odd[0]]}. A label is text or a whole number.")
        y = y.astype(np.int64)
    if classes is not None and y.dtype.kind in "iu":
        classes = np.array(classes).ravel()
        if len(odd := np.flatnonzero((y < 0) | (y >= len(classes)))):
            raise DataError(
                f"Row {odd[0]} of {place} is {y[odd[0]]}, but classes has only {len(classes)} names."
            )
        y = classes[y]
    return np.char.decode(y, errors="replace") if y.dtype.kind == "S" else y
