"""A table that lists image files."""

import os
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lineal._support.text import counted
from lineal.data import vocabulary as words
from lineal.data.dataset import Options
from lineal.data.formats import has_image_suffix
from lineal.data.labels import warn_of_near_twins
from lineal.data.records import Record, Records, parts_under
from lineal.data.tables.columns import Annotations, Evidence, annotate, find_column
from lineal.data.tables.matching import ImageIndex, path_column
from lineal.data.tables.text import Table
from lineal.errors import DataError

# Two labels for one file are a slip of the hand, unless so many files have them.
_MULTI_LABEL_SHARE, _MULTI_LABEL_FILES = 0.05, 3


@dataclass(eq=False)
class Listing:
    """A table's records, with how sure its labels are, or the `problem` of finding them."""

    table: Table
    records: Records
    evidence: Evidence
    problem: str
    paths: list[str]  # for each row; empty where the file is missing


def list_images(
    table: Table, index: ImageIndex, bases: Sequence[Path], options: Options, classes: Set[str] | None = None
) -> Listing | None:
    """None if no column names images.

    A table that was found in a folder comes with the `classes` that the folder's names give, and may list
    files that are missing. In a table that the user gave, a missing file is an error.
    """
    column = path_column(table, index, bases, find_column(table, options.label_column))
    if column is None:
        return None
    also_images = [c for c in table.places if any(map(has_image_suffix, table.head[c]))]
    found = annotate(table, [column, *also_images], options, classes or set())
    records = Records(source=found.source, grouped_by=found.grouped_by, doubt=found.doubt)
    paths = _locate(table, column, found, index, bases)
    if missing := paths.count(""):
        error = missing_file(table, column, paths.index(""), bases[0])
        if classes is None:
            raise error
        records.notes.append(f"Left out {counted(missing, 'row')} with no image. The first is {error}")
    _collect(table, paths, found, records, options)
    warn_of_near_twins(records.classes, str(table))
    return Listing(table, records, found.evidence, found.problem, paths)


def _locate(
    table: Table, column: int, found: Annotations, index: ImageIndex, bases: Sequence[Path]
) -> list[str]:
    paths: list[str] = []
    for cell, label, split in zip(table.columns[column], found.labels, found.splits, strict=True):
        matches = index.find(cell, bases, split or table.split, label[0] if label else "") if cell else []
        if len(matches) > 1:
            advice = "name the images' folder with --images, or write paths in the table"
            raise table.error(len(paths), f"{cell!r} could be {matches[0]} or {matches[1]}; {advice}")
        paths.append(matches[0] if matches else "")
    return paths


def missing_file(table: Table, column: int, row: int, base: Path) -> DataError:
    if not (cell := table.columns[column][row]):
        return table.error(row, "there is no path")
    path = str(base / cell.replace("\\", "/"))[:300]
    return table.error(
        row, f"there is no file {path!r} (paths start from the table's folder, or from --images)"
    )


def _collect(table: Table, paths: list[str], found: Annotations, records: Records, options: Options) -> None:
    """One record for each file, from one row or several."""
    files, leaks = records.files, set()
    clashes: dict[str, int] = {}
    rows = map(cache(Record), found.labels, found.splits, found.groups, strict=True)
    for row, (path, record) in enumerate(zip(paths, rows, strict=True)):
        if not path or (first := files.setdefault(path, record)) == record:
            continue
        if first.label and record.label and first.label != record.label:
            clashes.setdefault(path, row)
        if {first.split, record.split} > {"train"} and first.split and record.split:
            leaks.add(path)
        label = tuple(sorted({*first.label, *record.label})) if first.label and record.label else None
        files[path] = Record(
            label or first.label or record.label, held_out(first.split, record.split), first.group
        )
    several = len(clashes) >= max(_MULTI_LABEL_FILES, _MULTI_LABEL_SHARE * len(files))
    if clashes and not (several or options.multi_label) and found.evidence > Evidence.NONE:
        path, row = next(iter(clashes.items()))
        earlier = paths.index(path)
        here, there = (", ".join(found.labels[place] or ()) for place in (row, earlier))
        raise table.error(
            row,
            f"{path} is labelled {here!r} here and {there!r} in row {table.number(earlier)}. "
            "If an image may have several labels, add --multi-label",
        )
    if leaks:
        records.notes.append(leak_note(leaks, str(table)))


def held_out(first: str | None, second: str | None) -> str | None:
    """The split of an image that is listed in two. It never trains."""
    return max(first, second, key=[None, "train", "val", "test"].index)


def leak_note(paths: set[str], place: str) -> str:
    return (
        f"Kept {counted(len(paths), 'image')} out of training, such as {min(paths)}: {place} holds them out."
    )


def split_by_folders(records: Records, root: Path) -> None:
    """Where no column gives splits, take them from paths such as `train/1.jpg` and `test/1.jpg`."""
    if any(record.split for record in records.files.values()):
        return
    by_folder = defaultdict(list)
    for path in records.files:
        by_folder[path.rpartition(os.sep)[0]].append(path)
    names = {folder: parts_under(root, folder) for folder in by_folder}
    splits = words.splits_among({name for parts in names.values() for name in parts} - records.classes)
    if "train" in splits.values():
        for folder, paths in by_folder.items():
            split = next((splits[name] for name in names[folder] if name in splits), None)
            records.files.update({path: records.files[path]._replace(split=split) for path in paths})
