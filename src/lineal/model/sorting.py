"""Copy photos into a folder for each class, without ever replacing a file."""

import filecmp
import os
import re
import shutil
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import xxhash

from lineal._support.files import reserving
from lineal._support.text import shortened

#: The folder for each status that has no class, and for a photo with none of several labels.
OTHER_FOLDERS = {"none": "_none", "unsure": "_unsure", "foreign": "_foreign", "unreadable": "_unreadable"}
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff<>:"/\\|?*]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_BYTES = 200


@dataclass(frozen=True)
class Sorted:
    """How many files were added to each folder, how many were there already, and which could not be read."""

    added: Counter[str] = field(default_factory=Counter)
    present: Counter[str] = field(default_factory=Counter)
    failed: list[tuple[str, str]] = field(default_factory=list)


def sort_photos(
    photos: Iterable[tuple[str | os.PathLike[str], str, Any]],
    classes: Iterable[Any],
    target: str | os.PathLike[str],
    link: bool = False,
) -> Sorted:
    """Copy each (path, status, label) into a folder of `target`, or with `link` make a symbolic link to it.

    The status is "ok", with a label from `classes` or a list of them, or a key of `OTHER_FOLDERS`. A photo
    that is in any of these folders already stays where it is, so a correction by hand survives the next run.
    Where a name is taken by another picture, the copy's name gains a hash of its content.
    """
    target, folders, result = Path(target), folder_names(classes), Sorted()
    existing = defaultdict(list)
    for folder in [*folders.values(), *OTHER_FOLDERS.values()]:
        for path in (target / folder).glob("*"):
            existing[path.name].append(path)
    for photo, status, label in photos:
        source, labels = Path(photo), label if isinstance(label, list) else [label]
        homes = [folders[name] for name in labels] if status == "ok" else [OTHER_FOLDERS[status]]
        if not (source.is_file() and os.access(source, os.R_OK)):
            result.failed.append((str(photo), "it is not a file that can be opened"))
        elif twins := _twins(source, existing):
            result.present.update({twin.parent.name for twin in twins})
        else:
            for folder in homes or [OTHER_FOLDERS["none"]]:
                path = _place(source, target / folder, link)
                existing[path.name].append(path)
                result.added[folder] += 1
    return result


def folder_names(classes: Iterable[Any]) -> dict[Any, str]:
    """A name for each class that is one folder on any system, and distinct even where case is ignored."""
    taken, names = set(OTHER_FOLDERS.values()), {}
    for label in classes:
        name = _FORBIDDEN.sub("_", shortened(unicodedata.normalize("NFC", str(label)), _LONGEST_BYTES)) or "_"
        name = f"_{name}" if _DEVICE.match(name) else name
        options = (f"{name}-{number}" if number > 1 else name for number in count(1))
        names[label] = next(option for option in options if option.casefold() not in taken)
        taken.add(names[label].casefold())
    return names


def _names(source: Path) -> Iterator[str]:
    """The names to try for a copy. The file is read only if its own name will not do."""
    yield source.name
    stem = f"{shortened(source.stem, _LONGEST_BYTES)}-{xxhash.xxh32_hexdigest(source.read_bytes())}"
    yield from (f"{stem}{f'-{number}' * (number > 1)}{source.suffix[:12]}" for number in count(1))


def _twins(source: Path, existing: dict[str, list[Path]]) -> list[Path]:
    """The copies that earlier runs made."""
    found = []
    for tried, name in enumerate(_names(source)):
        for path in existing.get(name, ()):
            with suppress(OSError):  # A link may lead nowhere by now.
                if filecmp.cmp(source, path, shallow=False):
                    found.append(path)
        if found or (tried and name not in existing):
            break
    return found


def _place(source: Path, folder: Path, link: bool) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / name for name in _names(source))
    if link:
        path = next(path for path in paths if not os.path.lexists(path))
        path.symlink_to(source.resolve())
        return path
    with reserving(paths) as path:
        shutil.copy2(source, path)
    return path
