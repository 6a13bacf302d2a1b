"""Which reader a path or name calls for."""

import difflib
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lineal._support.text import counted
from lineal.data import binary, feature_file, named
from lineal.data.archives import ARCHIVE_SUFFIXES, unpack
from lineal.data.arrays import ARRAY_SUFFIXES
from lineal.data.dataset import UNLABELLED, Dataset, Options, Split, listed, warn
from lineal.data.folders import LEVELS
from lineal.data.layout import read_layout, table_files
from lineal.data.listing import Folder, images_under
from lineal.data.records import Record, Records, to_dataset
from lineal.data.tables.arrow import ArrowSource, open_parquet, read_arrow
from lineal.data.tables.given import read_image_table, refuse_table
from lineal.data.tables.numbers import label_rows, names_files, number_columns, read_number_tables
from lineal.data.tables.text import TABLE_SUFFIXES, Table, read_table
from lineal.data.vocabulary import FIGURE_FOLDER, plain_split, split_in
from lineal.errors import DataError, LinealWarning

_FORMS = (
    "a folder or archive of images, a table of paths and labels, a file of features, or CIFAR or IDX files"
)
_CLASS_FOLDERS = "Put each class's images in a folder named after it"
_ADVICE = {
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "Save it as CSV"),
    **dict.fromkeys([".7z", ".rar", ".gz"], "Unpack it first"),
}
_FIGURES = 2  # So few images in a folder of other data are its illustrations.
_FEWEST_FEATURES = 8  # beside a column of file names; fewer numbers are more likely sizes and boxes


def open_data(
    spec: str | os.PathLike[str],
    *,
    label_column: str | int | None = None,
    images: str | os.PathLike[str] | None = None,
    groups: str | None = None,
    multi_label: bool = False,
    require_labels: bool = True,
) -> Dataset:
    """The data at a path, or of a well-known name where no such path exists. No image is decoded.

    `label_column` is a column's heading or its number from 1; for a folder it may be "folder", "subfolder",
    "filename" or, to read no labels, "none". `images` is the folder that a table's images are in. `groups`
    is a column's heading, "folder" or "none". With `multi_label`, an image may have several labels; without
    `require_labels`, none need have any. What is left out is named in a `LinealWarning`.
    """
    text = os.fspath(spec)
    if not text:
        raise DataError(f"The path to the data is empty. Give {_FORMS}.")
    if images is not None and not (images := _expanded(images)).is_dir():
        raise DataError(f"--images names the folder that holds the images, and {images} is not a folder.")
    path, options = _expanded(text), Options(label_column, images, groups, multi_label, require_labels)
    try:
        if path.exists():
            dataset = _open_folder(Folder(path), options) if path.is_dir() else _open_file(path, options)
            if require_labels and dataset.unlabelled is not None:
                _warn_of_unlabelled(dataset)
            return replace(dataset, source=dataset.source or str(path))
    except OSError as error:
        raise DataError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    if (name := text.lower().replace("cifar-", "cifar").replace("_", "-")) in named.NAMES:
        return replace(named.read_named(name), source=name)
    neighbours = [other.name for other in path.parent.glob("[!.]*")]
    if close := difflib.get_close_matches(path.name, neighbours, 1, 0.8):
        advice = f"Did you mean {path.parent / close[0]}?"
    else:
        advice = f"The data sets known by name are {', '.join(named.NAMES)}."
    raise DataError(f"There is no file or folder {text}. {advice}")


def open_rows(path: str | os.PathLike[str]) -> Split | None:
    """What to predict in a file of arrays, a table, Parquet or an archive. None for anything else.

    That is every image, or of features the unlabelled rows, else the test, validation or training rows.
    """
    file = Path(path)
    if feature_file.holds_features(file):
        return feature_file.read_rows(file)
    if not file.is_file() or not file.name.lower().endswith((*TABLE_SUFFIXES, ".parquet", *ARCHIVE_SUFFIXES)):
        return None
    label_column = "none" if file.name.lower().endswith(ARCHIVE_SUFFIXES) else None
    parts = list(open_data(file, label_column=label_column, require_labels=False).parts.values())
    if parts[0].images is None:
        return parts[-1]
    images = [image for part in parts if part.images is not None for image in part.images]
    return Split(np.full(len(images), ""), images, paths=[name for part in parts for name in part.names])


def _expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for a name like ~old)


def _warn_of_unlabelled(dataset: Dataset) -> None:
    if dataset.root is None:
        return warn(
            f"Left out {counted(len(dataset.parts[UNLABELLED]), 'unlabelled row')} of {dataset.source}."
        )
    names = dataset.parts[UNLABELLED].names
    folders = sorted({name.rpartition(os.sep)[0] or "." for name in names})
    count = counted(len(names), "unlabelled image")
    return warn(f"Left out {count} in {listed(folders)}, such as {Path(names[0]).name}.")


def _open_folder(folder: Folder, options: Options) -> Dataset:
    """Images come first, as arrays that lie beside them may be out of date. A stray figure does not."""
    only_figures = all(FIGURE_FOLDER.fullmatch(sub.name.lower()) for sub in folder.branches)
    if only_figures and len(folder.contents.images) <= _FIGURES and (dataset := _open_other(folder, options)):
        return dataset
    root = folder
    if options.images is not None:
        # `--images` is passed on to a folder given to `--test`, which has images of its own.
        inside = Path(options.images).resolve().is_relative_to(folder.real)
        if folder.n_images <= _FIGURES or (inside and any(table_files(folder))):
            root = Folder(Path(options.images))
    if not root.has_images:
        raise DataError(f"There are no images in {root}. {_suggestion(folder)}")
    if options.label_column == "none" and not options.require_labels:
        records = Records(dict.fromkeys(images_under(root, masks=True), Record()), str(root))
        return to_dataset(records, Path(root.path), options)
    dataset = to_dataset(read_layout(root, folder, options), Path(root.path), options)
    if options.require_labels and not dataset.splits:
        if other := _open_other(folder, options):
            return other
        names = [sub.name for sub in root.branches]
        raise DataError(
            f"{root} holds images but no class folders, and no table or file names that give labels. "
            f"{_CLASS_FOLDERS}, or list them in a CSV that starts with the line: path,label"
            + f"\nIf the classes are {listed(names)}, add --label-column folder."
            * (len(names) > 2)
        )
    return dataset


def _open_other(folder: Folder, options: Options) -> Dataset | None:
    """Arrays, CIFAR or IDX files, Parquet, tables of numbers, or a wrapper of those."""
    names, path = folder.contents.others, Path(folder.path)
    if "data_batch_1" in names or {"meta", "train", "test"} <= set(names):
        raise DataError(f"{folder} is CIFAR as Python pickles, which could run code. Use the binary version.")
    arrays = feature_file.array_files(folder)
    if arrays:
        return feature_file.read_features(path, options)
    if images := [path / name for name in names if binary.IDX_IMAGES.fullmatch(name)]:
        return binary.read_idx(images)
    if batches := [path / name for name in names if binary.CIFAR_BATCH.fullmatch(name)]:
        return binary.read_cifar(batches)
    if options.images is not None:
        return None
    if parquet := [file for file in table_files(folder) if file.suffix.lower() == ".parquet"]:
        return _open_parquet(parquet, folder, options)
    return None if folder.has_images else _open_held_files(folder, options)


def _open_held_files(folder: Folder, options: Options) -> Dataset | None:
    """A folder's only file of data, its only subfolder, or its table of numbers for each split."""
    files = _data_files(folder)
    if len(files) == 1:
        return _open_file(files[0], options)
    if not files and len(folder.contents.folders) == 1:
        return _open_other(folder.contents.folders[0], options)
    named_files = [file for file in files if file.suffix.lower() in TABLE_SUFFIXES and split_in(file.stem)[0]]
    if not len({split_in(file.stem)[0] for file in named_files}) == len(named_files) > 1:
        return None
    tables = list(map(read_table, named_files))
    if any(map(names_files, tables)) and len(number_columns(tables[0], options)) < _FEWEST_FEATURES:
        return None
    if others := [str(file) for file in files if file not in named_files]:
        warn(f"Did not use {listed(others)}.")
    return read_number_tables(tables, options, str(folder))


def _data_files(folder: Folder) -> list[Path]:
    suffixes = (".csv", ".tsv", *ARRAY_SUFFIXES, *ARCHIVE_SUFFIXES)
    return [Path(folder.prefix + name) for name in folder.contents.others if name.lower().endswith(suffixes)]


def _suggestion(folder: Folder) -> str:
    files = list(map(str, _data_files(folder)))
    if any(file.lower().endswith(TABLE_SUFFIXES) for file in files):
        return f"Give one of its files ({listed(files)}), or name the images' folder with --images."
    return f"Did you mean one of {listed(files)}?" if files else f"{_CLASS_FOLDERS}."


def _open_file(file: Path, options: Options) -> Dataset:
    name = file.name.lower()
    if not file.is_file():
        raise DataError(f"{file} is not an ordinary file or a folder.")
    if name.endswith(TABLE_SUFFIXES):
        return _open_table(read_table(file), options)
    if name.endswith(ARRAY_SUFFIXES):
        return feature_file.read_features(file, options)
    if name.endswith(".parquet"):
        return read_arrow_sources([open_parquet(file)], options, str(file))
    if name.endswith(ARCHIVE_SUFFIXES):
        return _open_archive(file, options)
    if binary.IDX_IMAGES.fullmatch(file.name):
        return binary.read_idx([file])
    if binary.CIFAR_BATCH.fullmatch(file.name):
        return binary.read_cifar([file])
    advice = _ADVICE.get(file.suffix.lower(), f"Give {_FORMS}")
    raise DataError(f"Cannot use {file} as labelled data. {advice}.")


def _open_archive(archive: Path, options: Options) -> Dataset:
    """Messages and the names of images speak of the archive, and not of where it was unpacked."""
    folder = unpack(archive)

    def renamed(text: object) -> str:
        return str(text).replace(str(folder), str(archive))

    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LinealWarning)
            dataset = _open_folder(Folder(folder), options)
    except DataError as error:
        advice = "\nTo give a part of an archive, unpack it first." * bool(
            re.search(r"\b[Gg]ive ", str(error))
        )
        raise DataError(renamed(error) + advice) from error
    for warning in caught:
        warnings.warn(renamed(warning.message), warning.category, stacklevel=2)
    parts: dict[str, Any] = {
        name: replace(part, paths=list(map(renamed, part.names))) if isinstance(part.images, list) else part
        for name, part in dataset.parts.items()
    }
    root = dataset.root and Path(renamed(dataset.root))
    return replace(dataset, **parts, source=renamed(dataset.source), doubt=renamed(dataset.doubt), root=root)


def _open_table(table: Table, options: Options) -> Dataset:
    """A table lists images if a column matches some, and else may be a table of numbers."""
    n_numbers, has_names = len(number_columns(table, options)), names_files(table)
    if has_names or n_numbers < 2 or options.images is not None:
        if records := read_image_table(table, options):
            return to_dataset(records, Path(options.images or table.file.parent), options)
        if n_numbers < (_FEWEST_FEATURES if has_names else 2) or options.images is not None:
            raise refuse_table(table, options)
    if options.label_column in LEVELS:
        options = replace(options, label_column=None)
    return read_number_tables([table], options, str(table))


def _open_parquet(files: list[Path], folder: Folder, options: Options) -> Dataset:
    """The shards and splits of one data set. Hugging Face keeps each of several versions in a folder."""
    homes = sorted(
        {str(file.parent.parent if plain_split(file.parent.name) else file.parent) for file in files}
    )
    if len(homes) > 1:
        raise DataError(f"{folder} holds Parquet files in {listed(homes)}. Give the one to use.")
    named_files = [file for file in files if split_in(file.stem)[0] or plain_split(file.parent.name)]
    if others := [str(file) for file in files if named_files and file not in named_files]:
        warn(f"Left out {listed(others)}: the name gives no split.")
    return read_arrow_sources(list(map(open_parquet, named_files or files)), options, str(folder))


def read_arrow_sources(sources: Sequence[ArrowSource], options: Options, name: str) -> Dataset:
    """Parquet files, or the splits of a Hugging Face data set."""
    parts = [read_arrow(source, options.label_column) for source in sources]
    if whole := [(rows, table) for rows, table in parts if rows is not None]:
        if len(whole) < len(parts):
            raise DataError(f"The files of {name} have different columns. Give the one to use.")
        return label_rows(whole, options, name)
    if len(parts) == 1:
        return _open_table(parts[0][1], options)
    return read_number_tables([table for _, table in parts], options, name)
