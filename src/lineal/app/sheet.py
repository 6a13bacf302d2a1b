"""The CSV of labels: replaced whole after each action, and read again whenever someone else has changed it.

Each row carries the number of the edit that made it. That tells a row which a spreadsheet wrote back from an
old copy of the file, and which must not undo later work, from a row that the user changed.
"""

import csv
import io
import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import xxhash
from filelock import FileLock

from lineal._support.cells import escaped, unescaped
from lineal._support.files import private_cache_dir, replacing
from lineal._support.text import listing
from lineal.app.pile import Pile
from lineal.data import vocabulary as words
from lineal.data.dataset import Options
from lineal.data.labels import Label, parse_cells
from lineal.data.listing import Folder
from lineal.data.tables.matching import ImageIndex
from lineal.errors import DataError

SKIPPED, CONFIRMED = "skipped", "confirmed"
_NONE, _CHECK = "none of these", "spot check"
_NOTE, _EDIT = "lineal_note", "lineal_edit"
_SETTLING_SECONDS = 0.03
_ELSEWHERE = "Name a new file with -o."


class Entry(NamedTuple):
    """What is known of a photo. A `label` of () is "none of these". A `check` was drawn at random."""

    label: Label = None
    mark: str = ""
    check: bool = False
    edit: int = 0

    @property
    def is_open(self) -> bool:
        return self.label is None and self.mark != SKIPPED


def label_cells(labels: Collection[Label], multi_label: bool) -> dict[Label, str]:
    """The cell for each label, in the plainest form that `lineal train` reads back exactly."""

    def bracketed(label: tuple[str, ...]) -> str:
        return "[" + ", ".join(f"'{name}'" if '"' in name else f'"{name}"' for name in label) + "]"

    for spell in (";".join, bracketed):
        cells: dict[Label, str] = {label: spell(label) for label in labels if label}
        with suppress(DataError):
            readings = [Options(multi_label=flag) for flag in {False, multi_label}]
            read = [parse_cells(cells.values(), options, "", single=False) for options in readings]
            if all(found[cell] == label for found in read for label, cell in cells.items()):
                # Among several labels an image, an empty cell says that none applies.
                return {None: "unlabelled" if multi_label else "", (): "", **cells}
    names = sorted({name for label in labels for name in label or ()})
    raise DataError(f"A table cannot hold these class names: {listing(names)}.")


def has_rows(file: Path) -> bool:
    return file.is_file() and len(file.read_bytes().strip().splitlines()) > 1


class Sheet:
    """`entries` has the photos that were ever touched, by number. `version` rises whenever they change.

    Columns and rows that are not the app's are written back as they were found.
    """

    def __init__(self, file: Path, pile: Pile, multi_label: bool) -> None:
        self.file, self.pile, self.multi_label = file, pile, multi_label
        self.entries: dict[int, Entry] = {}
        self.version = 0
        self._header = ["path", "labels" if multi_label else "label", *pile.columns, _NOTE, _EDIT]
        self._delimiter, self._columns = ",", (0, 1)
        self._rows: list[tuple[int | None, list[str]]] = []
        self._content, self._is_behind = b"", True
        self._former: set[tuple[int, Entry]] = set()
        self._real_folder = cache(os.path.realpath)
        self._home = self._real_folder(file.parent)
        self._prefix = cache(lambda folder: _path_prefix(self._real_folder(folder), self._home))
        self._photos = {self._real(path): photo for photo, path in enumerate(pile.paths)}
        self._read(first=True)
        if self._rows and not self.entries:
            raise DataError(f"{file} lists other photos than those of {pile.source}. {_ELSEWHERE}")
        for photo, path in enumerate(pile.paths):
            if path in pile.labels:
                self.entries.setdefault(photo, Entry(pile.labels[path]))

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Take in others' changes, and keep a second `lineal label` from writing until the block ends."""
        key = xxhash.xxh3_64_hexdigest(os.fsencode(os.path.realpath(self.file)))
        with FileLock(private_cache_dir() / f"labels-{key}.lock"):
            self._read()
            yield

    def refresh(self) -> None:
        """Take in others' changes, and put back any rows that those dropped."""
        with self.editing():
            if self._is_behind and self.version:
                self.write({})

    def write(self, changes: dict[int, Entry]) -> None:
        """Inside `editing`. If the file cannot be written, nothing changes."""
        edit = 1 + max((entry.edit for entry in self.entries.values()), default=0)
        entries = self.entries | {photo: entry._replace(edit=edit) for photo, entry in changes.items()}
        listed = {photo for photo, _ in self._rows}
        added = sorted(entries.keys() - listed, key=self.pile.paths.__getitem__)
        rows = self._rows + [(photo, self._new_row(photo)) for photo in added]
        content = self._as_text(rows, entries).encode()
        with replacing(self.file) as draft:
            draft.write_bytes(content)
        self._rows, self._content, self._is_behind = rows, content, False
        self._adopt({photo: entries[photo] for photo in changes})

    def _adopt(self, changes: dict[int, Entry]) -> None:
        self._former.update((photo, self.entries.get(photo, Entry())) for photo in changes)
        self.entries = self.entries | changes
        self.version += bool(changes)

    def _as_text(self, rows: list[tuple[int | None, list[str]]], entries: dict[int, Entry]) -> str:
        plain = label_cells({entry.label for entry in entries.values()}, self.multi_label)
        labels = {label: escaped(cell) for label, cell in plain.items()}
        label, note, edit = self._columns[1], self._header.index(_NOTE), self._header.index(_EDIT)
        for photo, cells in rows:
            if photo is not None:
                entry = entries[photo]
                notes = [_CHECK * entry.check, _NONE * (entry.label == ()), entry.mark]
                cells[label], cells[note] = labels[entry.label], ", ".join(filter(None, notes))
                cells[edit] = str(entry.edit or "")
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter).writerows([self._header, *(cells for _, cells in rows)])
        # Spreadsheets take a file without this mark for the system's own code page.
        return "\ufeff" * (not text.getvalue().isascii()) + text.getvalue()

    def _new_row(self, photo: int) -> list[str]:
        path = self.pile.paths[photo]
        cells = [escaped(self.pile.columns.get(heading, {}).get(path, "")) for heading in self._header]
        folder, name = os.path.split(path)
        path = self._prefix(folder) + name
        cells[self._columns[0]] = escaped(f"./{path}" if re.match(r"[\s=+\-@']", path) else path)
        return cells

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)  # noqa: PTH118 (for speed)

    @cached_property
    def _index(self) -> ImageIndex:
        return ImageIndex([Folder(self.pile.root)])

    def _photo_of(self, cell: str) -> int | None:
        text = unescaped(cell.strip())
        if (photo := self._photos.get(self._real(os.path.join(self._home, text)))) is not None:  # noqa: PTH118
            return photo
        found = self._index.find(text, [self.file.parent, self.pile.root]) if text else []
        return self._photos.get(self._real(found[0])) if len(found) == 1 else None

    def _bytes(self) -> bytes:
        return self.file.read_bytes() if self.file.exists() else b""

    def _read(self, first: bool = False) -> None:
        if (content := self._bytes()) == self._content:
            return
        while not first:  # An editor may be half-way through writing.
            time.sleep(_SETTLING_SECONDS)
            if content == (content := self._bytes()):
                break
        if not content.strip():
            self._is_behind = True
            return
        delimiter, columns, header, cells = _parse(content, self.file)
        is_ours = _EDIT in header
        header += [heading for heading in (_NOTE, _EDIT) if heading not in header]
        rows = [(self._photo_of(row[columns[0]]), row + [""] * (len(header) - len(row))) for row in cells]
        multi_label = self.multi_label or (first and is_ours and header[columns[1]] == "labels")
        found = _entries(rows, header, columns[1], Options(multi_label=multi_label), str(self.file))
        if any(len(entry.label or ()) > 1 for entry in found.values()):
            if not (first or multi_label):
                raise DataError(f"{self.file} now gives a photo several labels. Restart with --multi-label.")
            multi_label = True
        self._delimiter, self._columns, self._header, self._rows = delimiter, columns, header, rows
        self._content, self.multi_label = content, multi_label
        changed = {photo: entry for photo, entry in found.items() if entry != self.entries.get(photo)}
        self._adopt(
            {
                photo: entry
                for photo, entry in changed.items()
                if (photo, entry) not in self._former or entry.edit >= self.entries[photo].edit
            }
        )
        self._is_behind = found != self.entries


def _path_prefix(folder: str, home: str) -> str:
    with suppress(ValueError):  # It is on another of Windows's drives.
        folder = os.path.relpath(folder, home)
    return "" if folder == "." else folder.replace(os.sep, "/") + "/"


def _parse(content: bytes, file: Path) -> tuple[str, tuple[int, int], list[str], list[list[str]]]:
    """The separator, the places of the path and the label, the header, and rows of its length."""
    try:
        text = content.decode("utf-8-sig")
        for delimiter in ",;\t":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
            header = next(reader)
            path = _column(header, [re.compile("path"), words.PATH_HEADING, re.compile("id")])
            label = _column(header, [*words.LABEL_HEADINGS, words.LIKELY_LABEL_HEADING])
            if path is not None and label is not None:
                rows = [row + [""] * (len(header) - len(row)) for row in reader if any(row)]
                if any(any(row[len(header) :]) or "\n" in row[label] for row in rows):
                    raise csv.Error("a row has too many cells, or a quote is left open")
                return delimiter, (path, label), header, [row[: len(header)] for row in rows]
    except UnicodeDecodeError as error:
        raise DataError(f"{file} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise DataError(f"Cannot read {file}: {error}.") from error
    raise DataError(f"{file} does not start with the headings path and label. {_ELSEWHERE}")


def _column(header: list[str], patterns: list[re.Pattern[str]]) -> int | None:
    headings = list(enumerate(map(words.squashed, header)))
    return next((place for wanted in patterns for place, text in headings if wanted.fullmatch(text)), None)


def _entries(
    rows: list[tuple[int | None, list[str]]], header: list[str], column: int, options: Options, place: str
) -> dict[int, Entry]:
    """A photo in several rows has the labels of them all."""
    texts = {unescaped(cells[column].strip()) for _, cells in rows}
    lists = {text for text in texts if text.startswith("[")}  # A plain name may be typed among them.
    labels = parse_cells(texts - lists, options, place, False) | parse_cells(lists, options, place, False)
    # As in training, an empty cell means that no label applies only beside cells with several.
    several = any(len(label or ()) > 1 for label in labels.values())
    note, edit = header.index(_NOTE), header.index(_EDIT)
    entries, names = {}, defaultdict[int, set[str]](set)
    for photo, cells in rows:
        if photo is None:
            continue
        label, notes = labels[unescaped(cells[column].strip())], cells[note]
        names[photo].update(label or ())
        is_none = _NONE in notes or (several and not cells[column].strip())
        label = tuple(sorted(names[photo])) or (() if is_none else None)
        mark = SKIPPED if label is None else CONFIRMED
        number = int(cells[edit]) if re.fullmatch(r"[0-9]{1,15}", cells[edit]) else 0
        entries[photo] = Entry(label, mark * (mark in notes), _CHECK in notes, number)
    return entries
