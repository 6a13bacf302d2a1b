"""Rows and columns of text, from a file as people, spreadsheets and scripts write it."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from lineal._support.cells import unescaped
from lineal.data import vocabulary as words
from lineal.data.formats import IMAGE_SUFFIXES, has_image_suffix
from lineal.data.labels import is_number
from lineal.errors import DataError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".lst", ".jsonl", ".ndjson", ".json")
Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""

_DELIMITERS = ",;\t|"
_HEAD_ROWS = 100
_TITLE_ROWS = 30  # how far down the table may start, below a title and notes
_PATH_FIRST = re.compile(
    rf"(.*?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})|\S+)(?:\s+(.*))?", re.IGNORECASE
)


@dataclass(eq=False)
class Table:
    """`header` has a heading for each column, blank where there is none. `rows` reads from the start.

    `origins` are the columns' places in the file, where some were taken out. The columns in `single` hold
    class names as they are, never to be split at a separator.
    """

    file: Path
    header: list[str]
    rows: Callable[[], Iterator[Row]]
    origins: list[int] | None = None
    single: frozenset[int] = frozenset()

    def __str__(self) -> str:
        return str(self.file)

    @cached_property
    def split(self) -> str | None:
        """The split that the file or its folder is named for."""
        return words.split_in(self.file.stem)[0] or words.plain_split(self.file.parent.name)

    @cached_property
    def headings(self) -> list[str]:
        return [words.squashed(heading) for heading in self.header]

    @cached_property
    def head(self) -> list[list[str]]:
        """The start of each column."""
        rows = [cells for _, cells in islice(self.rows(), _HEAD_ROWS)]
        return [[cells[column] if column < len(cells) else "" for cells in rows] for column in self.places]

    @property
    def places(self) -> range:
        return range(len(self.header))

    def full_rows(self) -> Iterator[Row]:
        """The rows, each with one cell for each column."""
        width = len(self.header)
        for number, cells in self.rows():
            if len(cells) == width:
                yield number, cells
            elif any(cells[width:]):
                raise DataError(
                    f"{self}, row {number}: there are more cells than columns; put quotes around a cell that "
                    "holds the separator."
                )
            else:
                yield number, (cells + [""] * width)[:width]

    @cached_property
    def _whole(self) -> tuple[list[int], list[list[str]]]:
        numbers, cells, width = [], [], len(self.header)
        for number, row in self.full_rows():
            numbers.append(number)
            cells += row
        return numbers, [cells[column::width] for column in self.places]

    @property
    def columns(self) -> list[list[str]]:
        return self._whole[1]

    def number(self, row: int) -> int:
        """What a spreadsheet calls the `row`th of the cells in `columns`."""
        return self._whole[0][row]

    def error(self, row: int, cause: str) -> DataError:
        return DataError(f"{self}, row {self.number(row)}: {cause}.")

    def title(self, column: int) -> str:
        return repr(self.header[column]) if self.header[column] else str(self.position(column))

    def position(self, column: int) -> int:
        """A column's number in the file, from 1."""
        return (self.origins[column] if self.origins else column) + 1

    def describe(self) -> str:
        """A line for each column, with its number, heading and first values."""
        lines = []
        for column in self.places if len(self.header) <= 30 else [*self.places[:15], *self.places[-15:]]:
            values = ", ".join(repr(value[:40]) for value in list(dict.fromkeys(self.head[column]))[:3])
            lines.append(
                f"\n  {self.position(column)} {self.title(column) if self.header[column] else '-'}: {values}"
            )
        return "".join(lines)


def read_table(file: Path) -> Table:
    """The file is UTF-8: JSON, or cells separated by commas, semicolons, tabs, bars or spaces."""
    if file.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return _json_table(file)
    readers: list[Callable[[], Iterator[Row]]] = [
        partial(_delimited, file, delimiter) for delimiter in _DELIMITERS
    ]
    tops = [list(islice(reader(), _HEAD_ROWS)) for reader in readers]
    for reader, top in zip(readers, tops, strict=True):
        if header := next((row for row in top[:_TITLE_ROWS] if _is_known_header(row[1])), None):
            return _table(file, reader, header[0] + 1, header[1])
    reader, top = max(zip(readers, tops, strict=True), key=lambda pair: _regularity(pair[1]))
    if 2 * _regularity(top) < len(top):
        reader = _space_reader(file)
        top = list(islice(reader(), _HEAD_ROWS))
    if not top:
        raise DataError(f"{file} is empty.")
    width = Counter(len(cells) for _, cells in top).most_common(1)[0][0]
    # Rows above the table are a title, unless they name an image.
    starts = (
        n
        for n, (_, cells) in enumerate(top)
        if sum(map(bool, cells)) >= min(width, 2) and len(cells) >= width
    )
    images = (n for n, (_, cells) in enumerate(top) if any(map(has_image_suffix, cells)))
    place = min(next(starts, 0), next(images, len(top)))
    number, first = top[place]
    if _is_header(first, [cells for _, cells in top[place + 1 :]]):
        return _table(file, reader, number + 1, first)
    return _table(file, reader, number, [""] * width)


def _table(file: Path, reader: Callable[[], Iterator[Row]], start: int, header: list[str]) -> Table:
    return Table(file, header, lambda: (row for row in reader() if row[0] >= start and row[1] != header))


def _lines(file: Path) -> Iterator[str]:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            yield from lines
    except UnicodeDecodeError as error:
        raise DataError(f"{file} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error


def _delimited(file: Path, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(_lines(file), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    try:
        for number, row in enumerate(reader, 1):
            if any(cells := list(map(str.strip, row))):
                yield number, list(map(unescaped, cells)) if "'" in "".join(cells) else cells
    except csv.Error as error:
        raise DataError(f"{file}, line {reader.line_num}: {error}. Is a quote left open?") from error


def _space_reader(file: Path) -> Callable[[], Iterator[Row]]:
    """Cells separated by spaces. If lines differ in their number, each is a path and then one label."""

    def lines() -> Iterator[tuple[int, str]]:
        return (
            (n, text) for n, line in enumerate(_lines(file), 1) if (text := line.strip()) and text[0] != "#"
        )

    # A count or a header may come first.
    widths = {len(cells) for _, line in lines() if any(map(has_image_suffix, cells := line.split()))}
    widths = widths or {len(line.split()) for _, line in islice(lines(), 1, None)}
    if len(widths) <= 1:
        return lambda: ((number, line.split()) for number, line in lines())
    return lambda: (
        (number, list(match.groups(""))) for number, line in lines() if (match := _PATH_FIRST.fullmatch(line))
    )


def _regularity(rows: list[Row]) -> int:
    """How many rows have the commonest number of cells, of those above one."""
    return max(Counter(len(cells) for _, cells in rows if len(cells) > 1).values(), default=0)


def _is_known_header(cells: list[str]) -> bool:
    """Whether a row has the headings of a path or id and of a label."""
    headings = [words.squashed(cell) for cell in cells if cell]
    return (
        any(words.PATH_HEADING.fullmatch(heading) or heading == "id" for heading in headings)
        and any(pattern.fullmatch(heading) for pattern in words.LABEL_HEADINGS[:2] for heading in headings)
        and not any(map(has_image_suffix, cells))
    )


def _is_header(cells: list[str], below: list[list[str]]) -> bool:
    """Headings are words that do not recur in their column, or the 0, 1, 2, ... that pandas writes."""
    filled = [cell for cell in cells if cell]
    if any(map(has_image_suffix, cells)):
        return False
    known = [words.PATH_HEADING, words.ID_HEADING, *words.LABEL_HEADINGS[:2]]
    if any(pattern.fullmatch(words.squashed(cell)) for cell in filled[:1] + filled[-1:] for pattern in known):
        return True
    if len(filled) > 2 and filled[:-1] == list(map(str, range(len(filled) - 1))):
        return True
    recurs = any(
        cell and cell == other
        for row in below
        if row != cells
        for cell, other in zip(cells, row, strict=False)
    )
    return (
        not recurs
        and not any(map(is_number, filled))
        and (len(filled) > 1 or any(map(has_image_suffix, below[0] if below else [])))
    )


def _json_table(file: Path) -> Table:
    """One object a line, a list of objects, or one object that gives each file its label."""
    try:
        if file.suffix.lower() == ".json":
            items = json.loads("".join(_lines(file)))
        else:
            items = [json.loads(line) for line in _lines(file) if line.strip()]
    except (json.JSONDecodeError, RecursionError) as error:
        raise DataError(f"{file} is not valid JSON: {error}.") from error
    if isinstance(items, dict) and all(isinstance(value, str | int) for value in items.values()):
        items = [{"file": name, "value": label} for name, label in items.items()]
    if not isinstance(items, list) or not items or not all(isinstance(item, dict) for item in items):
        raise DataError(f'{file} is not a list of objects such as {{"path": "1.jpg", "label": "cat"}}.')
    header = list(dict.fromkeys(key for item in items for key in item))
    return Table(
        file, header, lambda: enumerate(([as_cell(item.get(key)) for key in header] for item in items), 1)
    )


def as_cell(value: Any) -> str:
    """A value of a typed table, as the text that a CSV would hold."""
    if value is None or value != value:
        return ""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
