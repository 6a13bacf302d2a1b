"""A CSV of image paths and labels, as people and spreadsheets write it."""

import csv
import io
import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from lineal.data.dataset import SPLIT_NAMES, Dataset, composed, from_files
from lineal.data.formats import has_image_suffix
from lineal.errors import DataError, LinealWarning

_DELIMITERS = ",;\t|"
_HEADER_ROWS = 30  # how far down the table may start, below a title and notes
_HEADINGS = {
    "path": r"(image|img|file|photo|picture)?(path|file|filename)s?|(image|img|photo|picture)(s|name)?",
    "label": r"(label|class|category|target)(name|s|es)?",
    "split": r"split|set|subset",
}


@dataclass(frozen=True)
class _Columns:
    """Where things are in a row. `header` is empty for a table without one."""

    path: int
    label: int
    split: int | None
    width: int
    header: list[str]


def read_table(file: Path) -> Dataset:
    """Paths are relative to the file's folder. Labels stay text. A `split` column is optional."""
    rows, columns = _parse(file)
    locate = _locator(file.parent)
    splits: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)
    for number, cells in rows:
        try:
            split, path, label = _entry(cells, columns, locate)
            first_label, first_row = splits[split].setdefault(path, (label, number))
            if first_label != label:
                raise DataError(f"{path} is labelled {label!r} here and {first_label!r} in row {first_row}")
        except DataError as error:
            raise DataError(f"{file}, row {number}: {error}.") from None
    if not splits:
        raise DataError(f"{file} lists no images.")
    _warn_of_near_twins(file, {label for files in splits.values() for label, _ in files.values()})
    read = {
        name: from_files((label, path) for path, (label, _) in files.items())
        for name, files in splits.items()
    }
    return Dataset.from_splits(read)


def _parse(file: Path) -> tuple[list[tuple[int, list[str]]], _Columns]:
    """The rows of data, numbered as a spreadsheet shows them, and what their columns mean."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{file} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error

    def rows(delimiter: str, limit: int | None = None) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        try:
            stripped = [[cell.strip() for cell in row] for row in islice(reader, limit)]
        except csv.Error as error:
            raise DataError(f"{file}, line {reader.line_num}: {error}. Is a quote left open?") from error
        return [(number, row) for number, row in enumerate(stripped, 1) if any(row)]

    tops = {delimiter: rows(delimiter, _HEADER_ROWS) for delimiter in _DELIMITERS}
    for find in (_by_headings, _by_content):
        for delimiter, top in tops.items():
            if found := find(file, top):
                start, columns = found
                return [
                    row for row in rows(delimiter) if row[0] >= start and row[1] != columns.header
                ], columns
    raise DataError(f"{file} has no columns of image paths and labels. Start it with the line: path,label")


def _by_headings(file: Path, rows: list[tuple[int, list[str]]]) -> tuple[int, _Columns] | None:
    for number, cells in rows:
        words = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
        found = {role: _column(file, role, cells, words) for role in _HEADINGS}
        if found["path"] is not None and found["label"] is not None:
            return number, _Columns(found["path"], found["label"], found["split"], len(cells), cells)
    return None


def _column(file: Path, role: str, cells: list[str], words: list[str]) -> int | None:
    matches = [index for index, word in enumerate(words) if re.fullmatch(_HEADINGS[role], word)]
    matches = [index for index in matches if words[index] == role] or matches
    if len(matches) > 1:
        raise DataError(
            f"{file}: column {cells[matches[0]]!r} or {cells[matches[1]]!r} could be the {role}. "
            f"Call just one of them {role!r}."
        )
    return matches[0] if matches else None


def _by_content(file: Path, rows: list[tuple[int, list[str]]]) -> tuple[int, _Columns] | None:
    """Two columns of which one holds file names, under any headings or none."""
    for position, (number, cells) in enumerate(rows):
        used = [index for index, cell in enumerate(cells) if cell]
        paths = [index for index in used if has_image_suffix(cells[index])]
        if paths:
            # Any more rows above than a header might be data, which must not be lost.
            if len(used) != 2 or len(paths) != 1 or position > 1:
                return None
            used.remove(paths[0])
            return number, _Columns(paths[0], used[0], None, max(paths[0], used[0]) + 1, [])
    return None


def _entry(cells: list[str], columns: _Columns, locate: Callable[[str], str]) -> tuple[str, str, str]:
    if any(cells[columns.width :]):
        raise DataError(
            "there are more cells than columns; put quotes around a cell that holds the separator"
        )
    cells = cells + [""] * (columns.width - len(cells))
    path, label = cells[columns.path], cells[columns.label]
    if not path:
        raise DataError("there is no path")
    if not label:
        raise DataError(f"{path!r} has no label")
    if "\n" in label:
        raise DataError("the label runs over several lines; a quote may be left open")
    split = "train" if columns.split is None else cells[columns.split]
    if split.lower() not in SPLIT_NAMES:
        raise DataError(f"the split is {split!r}, not train, val or test")
    return SPLIT_NAMES[split.lower()], locate(path), composed(label)


def _locator(base: Path) -> Callable[[str], str]:
    """Finds a file whose name was written on another system: other slashes, accents or letter case."""

    @cache
    def spellings(folder: Path) -> dict[str, list[str]]:
        names = defaultdict(list)
        with suppress(OSError):
            for child in folder.iterdir():
                names[composed(child.name).casefold()].append(child.name)
        return names

    def respell(path: Path) -> Path:
        if path == path.parent or os.path.lexists(path):
            return path
        parent = respell(path.parent)
        names = spellings(parent).get(composed(path.name).casefold(), [])
        names = [name for name in names if composed(name) == composed(path.name)] or names
        return parent / (names[0] if len(names) == 1 else path.name)

    def locate(text: str) -> str:
        path = base / text.replace("\\", "/")
        with suppress(OSError):
            if path.is_file() or (path := respell(path)).is_file():
                return str(path)
        raise DataError(f"there is no file {str(path)[:300]!r} (paths start from the table's own folder)")

    return locate


def _warn_of_near_twins(file: Path, labels: set[str]) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".,;")
        if (twin := seen.setdefault(" ".join(plain.split()), label)) != label:
            message = f"{file} has both {twin!r} and {label!r} as labels. They count as two classes."
            warnings.warn(message, LinealWarning, stacklevel=2)
            return
