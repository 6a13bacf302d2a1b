"""What folders and tables say about each image file, and the `Dataset` that follows from it."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lineal.data.dataset import ROLES, UNLABELLED, Dataset, Options, Split, composed, text_array, warn
from lineal.data.labels import Label, as_targets, label_names
from lineal.data.vocabulary import is_container, plain_split
from lineal.errors import DataError

_AUGMENTED = re.compile(r"\.rf\.[0-9a-f]{8,}\.\w+$")  # PHOTO.rf.HASH.jpg, for each altered copy of PHOTO


class Record(NamedTuple):
    """An image's labels, its split if anything names one, and its group if it has one."""

    label: Label = None
    split: str | None = None
    group: str = ""


@dataclass
class Records:
    """Records by path. `notes` say what was left out; `source`, `grouped_by` and `doubt` are `Dataset`'s."""

    files: dict[str, Record] = field(default_factory=dict)
    source: str = ""
    grouped_by: str = ""
    doubt: str = ""
    by_file_name: bool = False
    notes: list[str] = field(default_factory=list)

    @cached_property
    def classes(self) -> set[str]:
        """Ask once `files` is complete."""
        return {name for record in set(self.files.values()) for name in record.label or ()}


def to_dataset(records: Records, root: Path, options: Options) -> Dataset:
    """Rows are sorted by label and path, so that no result depends on the order of a listing."""
    files, grouped_by = _grouped(records, root, options)
    names = label_names({record.label for record in set(files.values())}, options, records.source)
    parts: dict[str, dict[Label, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path, (label, split, _) in files.items():
        parts[UNLABELLED if label is None else split or "train"][label].append(path)
    splits = {}
    for name in filter(parts.__contains__, [*ROLES, UNLABELLED]):
        order = sorted(parts[name], key=lambda label: label or ())
        paths = [path for label in order for path in sorted(parts[name][label], key=composed)]
        targets = as_targets(order, names).repeat([len(parts[name][label]) for label in order], axis=0)
        # An image with no group is a group of its own.
        groups = (
            text_array([files[p].group or f"#{name} {n}" for n, p in enumerate(paths)])
            if grouped_by
            else None
        )
        splits[name] = Split(targets, paths, groups=groups, label_names=None if name == UNLABELLED else names)
    for note in records.notes:
        warn(note)
    dataset = Dataset.from_splits(splits, source=records.source, grouped_by=grouped_by, root=root)
    return replace(dataset, doubt=records.doubt)


def _grouped(records: Records, root: Path, options: Options) -> tuple[dict[str, Record], str]:
    """The records with their groups, and what the groups come from, if there are any."""
    files = records.files
    if options.groups == "none" or records.grouped_by:
        return files, "" if options.groups == "none" else records.grouped_by
    if options.groups == "folder":
        above = options.label_column == "subfolder"
        files = {path: r._replace(group=_subfolder(path, r, root, above)) for path, r in files.items()}
        if not any(record.group for record in files.values()):
            raise DataError(f"--groups folder needs subfolders in the class folders, and {root} has none.")
        return files, "folder"
    if options.groups:
        raise DataError(f"There is no column {options.groups!r} in {records.source}. Try --groups folder.")
    copies = {path: match for path in files if ".rf." in path and (match := _AUGMENTED.search(path))}
    photos = {path: "/".join(parts_under(root, path[: match.start()])) for path, match in copies.items()}
    if len(set(photos.values())) == len(photos):
        return files, ""
    source = "the photo that each file name starts with"
    return files | {path: files[path]._replace(group=photo) for path, photo in photos.items()}, source


def parts_under(root: Path, path: str) -> tuple[str, ...]:
    """A path's names from `root` on."""
    try:
        return Path(os.path.relpath(path or ".", root)).parts
    except ValueError:  # It is on another of Windows's drives.
        return Path(path).parts[1:]


def _subfolder(path: str, record: Record, root: Path, above: bool) -> str:
    """The folder just below the class's (or just above it), or the image's own where no class has one."""
    folders = [composed(name) for name in parts_under(root, path)[:-1]]
    place = next((place for place, name in enumerate(folders) if name in (record.label or ())), None)
    if place is None:
        return "/".join(folders)
    beside = folders[place - 1 :: -1] if above and place else folders[place + 1 :]
    return next((name for name in beside if above or not (is_container(name) or plain_split(name))), "")
