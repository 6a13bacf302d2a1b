"""A table of images that the user gives by itself."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lineal.data import vocabulary as words
from lineal.data.dataset import Options, composed
from lineal.data.folders import LEVELS, label_in_name
from lineal.data.formats import has_image_suffix
from lineal.data.listing import Folder
from lineal.data.records import Records
from lineal.data.tables.columns import find_column
from lineal.data.tables.images import list_images, missing_file, split_by_folders
from lineal.data.tables.matching import ImageIndex
from lineal.data.tables.text import Table
from lineal.errors import DataError


def read_image_table(table: Table, options: Options) -> Records | None:
    """Exactly the images that the table lists. None if no column names images."""
    by_path = options.label_column in LEVELS and find_column(table, options.label_column) is None
    for index, base in _places(table, options):
        listing = list_images(
            table, index, [base], replace(options, label_column=None) if by_path else options
        )
        if listing is None:
            continue
        records = listing.records
        if by_path or not (listing.evidence or listing.problem or records.classes):
            records = _labelled_by_path(records, options.label_column == "filename", by_path)
        if not (listing.evidence or listing.problem or records.classes):
            records = _labelled_by_path(records, by_name=True, asked=False)
        if listing.problem and not by_path and (options.require_labels or options.label_column is not None):
            raise DataError(listing.problem)
        if options.require_labels and not records.classes:
            raise DataError(
                f"{table} lists images, but no labels. Add a column headed 'label':{table.describe()}"
            )
        split_by_folders(records, base)
        return records
    return None


def _places(table: Table, options: Options) -> Iterator[tuple[ImageIndex, Path]]:
    """Where a table's images may be: `--images`, its own folder, and then a sibling such as `../images`."""
    home = table.file.parent
    folders = [home] if options.images is None else [Path(options.images), home]
    if words.split_in(table.file.stem)[0] in ("val", "test"):
        folders.reverse()  # `--images` is passed on to `--test`, whose ids may also name training images.
    for folder in folders:
        yield ImageIndex([Folder(folder)]), folder
    above = Path(os.path.normpath(home / ".."))
    folders = [path for path in sorted(above.glob("*")) if path.is_dir() and path.name != home.name]
    siblings = [path for path in folders if words.is_container(path.name)]
    siblings += [path for path in folders if words.plain_split(path.name) == (table.split or "train")]
    yield ImageIndex(list(map(Folder, siblings))), above


def _labelled_by_path(records: Records, by_name: bool, asked: bool) -> Records:
    """A list without labels takes them from its images' folders or names, if those are named like classes."""
    files = {}
    for path, record in records.files.items():
        label = label_in_name(Path(path).name, asked) if by_name else composed(Path(path).parent.name)
        files[path] = record._replace(label=(label,) if label else None)
    source = f"the {'names' if by_name else 'folders'} of the images that {records.source} lists"
    named = replace(records, files=files, source=source)
    classes = named.classes
    doubtful = (
        any(map(words.is_container, classes)) or words.splits_among(classes) or words.are_numbered(classes)
    )
    return named if asked or (len(classes) > 1 and not doubtful) else records


def refuse_table(table: Table, options: Options) -> DataError:
    """Why a table in which no column matches an image cannot be used."""
    if not any(table.head):
        return DataError(f"{table} lists no images.")
    for column in table.places:
        if any(map(has_image_suffix, table.head[column])) or words.PATH_HEADING.fullmatch(
            table.headings[column]
        ):
            return missing_file(table, column, 0, Path(options.images or table.file.parent))
    return DataError(
        f"No column of {table} names images under {options.images or table.file.parent}. If they are "
        f"elsewhere, name their folder with --images. The columns are:{table.describe()}"
    )
