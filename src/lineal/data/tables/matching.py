"""Find the image file that a table's cell means, by its path, its name or its stem."""

import filecmp
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lineal.data import vocabulary as words
from lineal.data.dataset import composed
from lineal.data.formats import has_image_suffix
from lineal.data.listing import Folder, stem, walk
from lineal.data.tables.text import Table
from lineal.errors import DataError


def _key(text: str) -> str:
    """One spelling for a name written on another system, with other accents or letter case."""
    return composed(text).casefold()


def _folder_of(path: str) -> str:
    return _key(path.rpartition(os.sep)[0].rpartition(os.sep)[2])


def _by_folder(known: str | dict[str, list[str]]) -> dict[str, list[str]]:
    return {_folder_of(known): [known]} if isinstance(known, str) else known


class ImageIndex:
    """The images under some folders, by stem. They are listed when a cell is first not a path that exists."""

    def __init__(self, folders: Sequence[Folder], respell: bool = False) -> None:
        """With `respell`, a file always gets the path that the listing has for it, however it was named."""
        self.folders, self.respell = folders, respell

    @cached_property
    def _by_stem(self) -> dict[str, str | dict[str, list[str]]]:
        """The one path for a stem, or its several paths by their folder's name, which spares a search."""
        index: dict[str, str | dict[str, list[str]]] = {}
        for folder in (folder for top in self.folders for folder in top.descendants()):
            for name in folder.contents.images:
                key, path = _key(stem(name)), folder.prefix + name
                if (earlier := index.setdefault(key, path)) is not path:
                    index[key] = by_folder = _by_folder(earlier)
                    by_folder.setdefault(_folder_of(path), []).append(path)
        return index

    @cached_property
    def _folder_names(self) -> set[str]:
        return {_key(folder.name) for top in self.folders for folder in top.descendants()}

    @cached_property
    def _masks(self) -> set[str]:
        def listed(masks: bool) -> set[str]:
            return {path for _, _, paths in walk(self.folders, masks) for path in paths}

        return listed(masks=True) - listed(masks=False)

    def has_stem(self, name: str) -> bool:
        return _key(name) in self._by_stem

    def find(self, cell: str, bases: Sequence[Path], split: str | None = None, label: str = "") -> list[str]:
        """The files that `cell` may mean. `bases` are where a relative path may start."""
        text = cell.replace("\\", "/")
        if "/" in text or has_image_suffix(text):
            for base in bases:
                if os.path.isfile(path := base / text):  # noqa: PTH113 (which never raises)
                    return [self._as_listed(path) if self.respell else str(path)]
        *folders, name = _key(text).split("/")
        known = self._by_stem.get(stem(name), {})
        if isinstance(known, str) and not folders and split != "train":
            return [known]
        by_folder = _by_folder(known)
        folders = [folder for folder in folders if folder not in ("", ".", "..")]
        if folders and folders[-1] in self._folder_names:
            found = [path for path in by_folder.get(folders[-1], []) if self._agrees(folders, path)]
        elif len(by_folder) > 1 and _key(label) in by_folder:
            found = by_folder[_key(label)]
        else:
            found = [path for paths in by_folder.values() for path in paths]
        if split == "train":
            found = [path for path in found if self._split_of(path) != "test"]
        return self._narrow(found, text, bases[0], split) if len(found) > 1 else found

    def _as_listed(self, file: Path) -> str:
        known = _by_folder(self._by_stem.get(_key(stem(file.name)), {}))
        paths = known.get(_key(file.parent.name)) or [path for paths in known.values() for path in paths]
        if str(file) in paths:
            return str(file)
        return next((path for path in paths if Path(path).exists() and file.samefile(path)), str(file))

    def _agrees(self, folders: list[str], path: str) -> bool:
        """Whether the cell's folders lead to `path`, as far up as they exist here."""
        for written, real in zip(reversed(folders), reversed(_key(path).split(os.sep)[:-1]), strict=False):  # noqa: PTH206
            if written != real:
                return written not in self._folder_names
        return True

    def _split_of(self, path: str) -> str | None:
        return self._splits.get(path.rpartition(os.sep)[0] + os.sep if os.sep in path else "")

    @cached_property
    def _splits(self) -> dict[str, str | None]:
        splits: dict[str, str | None] = {}
        for top in self.folders:
            for folder in top.descendants():
                paired = words.splits_among(sub.name for sub in folder.contents.folders)
                for sub in folder.contents.folders:
                    splits[sub.prefix] = splits.get(folder.prefix) or paired.get(sub.name)
        return splits

    def _narrow(self, found: list[str], text: str, base: Path, split: str | None) -> list[str]:
        name, prefix = text.rpartition("/")[2], "" if str(base) == "." else f"{base}{os.sep}"
        preferences = [
            lambda path: path not in self._masks,
            lambda path: path.startswith(prefix),
            lambda path: self._split_of(path) == (split or "train"),
            lambda path: _key(path).endswith(_key(name)),
            lambda path: composed(path).endswith(composed(name)),
        ]
        for prefer in preferences:
            found = list(filter(prefer, found)) or found
        with suppress(OSError):  # Some archives hold every image twice.
            if len(found) == 2 and filecmp.cmp(found[0], found[1], shallow=False):
                return [min(found)]
        return found


def path_column(table: Table, index: ImageIndex, bases: Sequence[Path], skip: int | None) -> int | None:
    """The column whose first values match the most images. File names outrank bare ids."""
    headed = {c for c in table.places if words.PATH_HEADING.fullmatch(table.headings[c])}
    named = {c for c in table.places if any(map(has_image_suffix, table.head[c]))}
    labels = {c for c in table.places for p in words.LABEL_HEADINGS if p.fullmatch(table.headings[c])}
    for columns in (named, headed) if named or headed else (set(table.places) - labels,):
        counts = {
            column: sum(bool(cell and index.find(cell, bases)) for cell in _sample(table, column))
            for column in sorted(columns - {skip})
        }
        if most := max(counts.values(), default=0):
            return _plainest(table, [column for column, count in counts.items() if 2 * count > most], headed)
    return None


def _sample(table: Table, column: int) -> list[str]:
    """Distinct cells from all over a column: the files of its first rows may not have been downloaded."""
    cells = list(dict.fromkeys(table.columns[column]))
    return cells[:: len(cells) // 200 + 1]


def _plainest(table: Table, columns: list[int], headed: set[int]) -> int:
    def rank(column: int) -> tuple[bool, ...]:
        heading, cells = table.headings[column], table.head[column]
        return (
            not words.MASK_FOLDER.fullmatch(heading.removesuffix("path")),
            any("/" in cell or "\\" in cell for cell in cells),
            column in headed,
            heading == "path",
            heading.endswith("id") and not words.GROUP_HEADING.fullmatch(heading),
            not any(table.header) and column == 0,
        )

    best = [column for column in columns if rank(column) == max(map(rank, columns))]
    if any(table.head[column] != table.head[best[0]] for column in best):
        raise DataError(
            f"{table}: column {table.title(best[0])} or {table.title(best[1])} could name the images. "
            "Call just one of them 'path'."
        )
    return best[0]
