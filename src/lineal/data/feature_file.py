"""Saved features: one file of named arrays, or a folder of them, whose `.npy` files are memory-mapped.

X, y                    features (n, d), and labels or a 0/1 matrix; X_val, y_val, X_test and y_test likewise
X_unlabelled            optional: rows with no label
classes                 optional: the names that whole-number labels, or the matrix's columns, stand for
digests, paths, groups  optional, with the same endings: where each row came from
lineal                  optional: JSON with the format version and the recipe, whose arrays are recipe.NAME
"""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from lineal.data.array_names import Key, identify, is_own, meaning
from lineal.data.arrays import ARRAY_SUFFIXES, Loaders, open_arrays
from lineal.data.dataset import UNLABELLED, Dataset, Options, Recipe, Split, warn
from lineal.data.decode import as_images
from lineal.data.listing import Folder
from lineal.data.rows import as_features, divide
from lineal.data.saved_labels import SavedLabels, as_text
from lineal.data.vocabulary import split_in
from lineal.errors import DataError

FORMAT = 1
ENDINGS = {"train": "", "val": "_val", "test": "_test", UNLABELLED: "_unlabelled"}


def array_files(folder: Folder) -> list[Path]:
    """A folder's files of arrays, if one is named like features (`X.npy`) or like a split (`train.npz`)."""
    files = [Path(folder.prefix + n) for n in folder.contents.others if n.lower().endswith(ARRAY_SUFFIXES)]
    kinds = [known[0][0] for file in files if (known := meaning(file.stem))]
    return files if "X" in kinds or any(split_in(file.stem)[0] for file in files) else []


def holds_features(path: Path) -> bool:
    """Whether a path is named like saved features, or is a folder of them without images."""
    if path.is_dir():
        return bool(array_files(folder := Folder(path))) and not folder.has_images
    return path.suffix.lower() in ARRAY_SUFFIXES


def read_features(path: Path, options: Options) -> Dataset:
    """Rows keep the file's order."""
    arrays, names, recipe = _contents(path, options.label_column)
    grouped_by = names.get(("groups", "train"), "")
    if options.groups not in (None, "none", grouped_by):
        raise DataError(f"{path} has no groups called {options.groups!r}. Save them as an array `groups`.")
    targets = SavedLabels(arrays, names, path, options.multi_label)
    if options.require_labels and not targets.labels:
        raise DataError(f"{path} has features, but no y to give their labels.")
    parts = []
    for split in (split for split in ENDINGS if ("X", split) in names):
        rows = _rows(path, arrays, names, split, recipe)
        rows = replace(rows, groups=None) if options.groups == "none" else rows
        if split in targets.labels:
            parts.append(targets.attach(rows, split))
            continue
        if targets.labels and split != UNLABELLED:
            warn(f"Left out {names['X', split]} in {path}, which has no labels.")
        parts.append((rows, np.full(len(rows), UNLABELLED)))
    dataset = divide(parts, source=str(path), grouped_by=grouped_by)
    if options.require_labels and not dataset.splits:
        raise DataError(f"No row of {path} has a label.")
    return replace(dataset, doubt=targets.doubt(dataset.train))


def read_rows(path: Path) -> Split:
    """The rows to predict, with blank labels: X_unlabelled, else X_test, else X_val, else X."""
    arrays, names, recipe = _contents(path, None)
    return _rows(path, arrays, names, next(s for s in reversed(ENDINGS) if ("X", s) in names), recipe)


def _contents(path: Path, label_array: object) -> tuple[dict[Key, np.ndarray], dict[Key, str], Recipe | None]:
    with ExitStack() as stack:
        loaders = {name: cache(loader) for name, loader in _loaders(path, stack).items()}
        names = identify(dict(loaders), path, label_array)
        own = {name: loader() for name, loader in loaders.items() if is_own(name)}
        return {key: loaders[name]() for key, name in names.items()}, names, _recipe(path, own)


def _loaders(path: Path, stack: ExitStack) -> Loaders:
    """In a folder, a file of one array gives it its name, and a file of several gives them its split."""
    if not path.is_dir():
        return {name or "X": loader for name, loader in open_arrays(path, stack).items()}
    loaders: Loaders = {}
    for file in array_files(Folder(path)):
        split = split_in(file.stem)[0]
        if not (split or meaning(file.stem) or is_own(file.stem)):
            warn(f"Did not use {file}.")
            continue
        for name, loader in open_arrays(file, stack).items():
            if split and name and not is_own(name) and not split_in(name)[0]:
                name = f"{split}/{name}"
            name = name or file.stem
            if name in loaders and not (is_own(name) and np.array_equal(loader(), loaders[name]())):
                raise DataError(
                    f"The files in {path} differ in {name}, as {file.name} does. Give the one to use."
                )
            loaders[name] = loader
    return loaders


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


def _rows(
    path: Path, arrays: Mapping[Key, np.ndarray], names: Mapping[Key, str], split: str, recipe: Recipe | None
) -> Split:
    """A split's images or features, with blank labels."""
    X = arrays["X", split]
    is_images = X.dtype == np.uint8 and X.ndim in (3, 4) and min(X.shape[1:3]) > 1 and X.shape[2:] != (1, 1)
    if is_images and X.ndim == 4 and X.shape[1] == 3 and X.shape[3] > 4:
        X = X.transpose(0, 2, 3, 1)
    X = np.asarray(as_images(X)) if is_images else as_features(X, f"{names['X', split]} in {path}")
    extras = {}
    for kind in ("digests", "paths", "groups"):
        if (array := arrays.get((kind, split))) is None:
            continue
        if array.shape in ((len(X),), (len(X), 1)) and (kind != "digests" or array.dtype.kind in "iu"):
            extras[kind] = array.astype(np.uint64).ravel() if kind == "digests" else as_text(array).ravel()
        elif kind == "groups":
            raise DataError(f"{names[kind, split]} in {path} must have a value for each of {len(X):,} rows.")
        else:
            warn(f"Did not use {names[kind, split]} in {path}: it is not as `lineal embed` saves it.")
    images, features = (X, None) if is_images else (None, X)
    return Split(np.full(len(X), ""), images, features, None if is_images else recipe, **extras)
