"""Which reader a path or name calls for."""

import difflib
import os
from pathlib import Path

from lineal.data import binary, feature_file, named
from lineal.data.dataset import Dataset
from lineal.data.folders import read_folder
from lineal.data.listing import entries, is_folder, walk
from lineal.data.table import read_table
from lineal.errors import DataError

_FORMS = "a folder of class folders, a .csv of paths and labels, an .npz of features, or CIFAR or IDX files"


def open_data(
    spec: str | os.PathLike[str],
    *,
    label_column: str | int | None = None,
    images: str | os.PathLike[str] | None = None,
    groups: str | None = None,
    multi_label: bool = False,
    require_labels: bool = True,
) -> Dataset:
    """The labelled data at a path, or of a well-known name where no such path exists. No image is decoded."""
    text = os.fspath(spec)
    if not text:
        raise DataError(f"The path to the data is empty. Give {_FORMS}.")
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for a name like ~old)
    try:
        if path.is_dir():
            return _open_folder(path)
        if path.is_file():
            return _open_file(path)
    except OSError as error:
        raise DataError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    if (name := text.lower().replace("cifar-", "cifar").replace("_", "-")) in named.NAMES:
        return named.read_named(name)
    neighbours = [other.name for other in path.parent.glob("[!.]*")]
    if close := difflib.get_close_matches(path.name, neighbours, 1, 0.8):
        advice = f"Did you mean {path.parent / close[0]}?"
    else:
        advice = f"The data sets known by name are {', '.join(named.NAMES)}."
    raise DataError(f"There is no file or folder {text}. {advice}")


def _open_folder(folder: Path) -> Dataset:
    listing = entries(folder)
    files = [entry.name for entry in listing if not is_folder(entry)]
    features = any(map(feature_file.FEATURES.fullmatch, files))
    images = [folder / name for name in files if binary.IDX_IMAGES.fullmatch(name)]
    batches = [folder / name for name in files if binary.CIFAR_BATCH.fullmatch(name)]
    if "data_batch_1" in files or {"meta", "train", "test"} <= set(files):
        raise DataError(f"{folder} is CIFAR as Python pickles, which could run code. Use the binary version.")
    # Class folders come first: arrays that lie beside them may be out of date.
    if not (features or images or batches) or any(walk([Path(e)], folder) for e in listing if is_folder(e)):
        return read_folder(folder)
    if features:
        return feature_file.read_features(folder)
    return binary.read_idx(images) if images else binary.read_cifar(batches)


def _open_file(file: Path) -> Dataset:
    name = file.name.lower()
    if name.endswith((".csv", ".tsv", ".txt")):
        return read_table(file)
    if name.endswith(".npz"):
        return feature_file.read_features(file)
    if name.endswith((".tar.gz", ".tgz", ".tar")):
        return binary.read_cifar_archive(file)
    if binary.IDX_IMAGES.fullmatch(file.name):
        return binary.read_idx([file])
    if binary.CIFAR_BATCH.fullmatch(file.name):
        return binary.read_cifar([file])
    advice = {".xlsx": "Save it as CSV", ".zip": "Unpack it first", ".npy": "Give its folder"}
    raise DataError(
        f"Cannot use {file} as labelled data. {advice.get(file.suffix.lower(), f'Give {_FORMS}')}."
    )
