"""The photos to label, with the labels that their folders or table already give."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import xxhash

from lineal._support.text import counted
from lineal.data import Dataset, open_data
from lineal.data.dataset import UNLABELLED
from lineal.data.labels import Label
from lineal.data.listing import Folder, images_under
from lineal.data.tables.text import TABLE_SUFFIXES
from lineal.data.vocabulary import are_numbered
from lineal.errors import DataError, warn


@dataclass(frozen=True)
class Pile:
    """`paths` are in a random order that is the same at every start. A photo's number is its place there.

    `labels` and `columns` (a split and a group, under their headings) are by path.
    """

    source: Path
    root: Path
    paths: Sequence[str]
    labels: dict[str, Label] = field(default_factory=dict)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    multi_label: bool = False

    def name(self, photo: int) -> str:
        return self.paths[photo].removeprefix(f"{self.root}{os.sep}")


def open_pile(source: Path, take_labels: bool, classes: Sequence[str], **reading: Any) -> Pile:
    """`reading` goes to `open_data`.

    Unless it names them, a folder's labels are dropped if they share none of `classes`, or only count days.
    """
    if not source.exists():
        raise DataError(f"There is no file or folder {source}.")
    if not source.is_dir() and source.suffix.lower() not in TABLE_SUFFIXES:
        raise DataError(f"Give a folder of photos, or a table that lists them, not {source}.")
    if not source.is_dir() or reading.get("label_column") or reading.get("images"):
        pile = _from_dataset(source, open_data(source, require_labels=False, **reading))
        return _shuffled(pile if take_labels else replace(pile, labels={}))
    pile = Pile(source, source, images_under(Folder(source)))
    if not pile.paths:
        raise DataError(f"There are no images in {source}.")
    if take_labels:
        try:
            found = _from_dataset(source, open_data(source, require_labels=False, **reading))
        except DataError as error:
            warn(f"Starting with no labels. {error}")
        else:
            pile = found if _are_classes(found, classes) else pile
    return _shuffled(pile)


def _are_classes(pile: Pile, wanted: Sequence[str]) -> bool:
    names = {name for label in pile.labels.values() for name in label or ()}
    if wanted:
        return not names.isdisjoint(wanted)
    return not are_numbered(names) if len(names) > 1 else len(pile.labels) < len(pile.paths)


def _from_dataset(source: Path, dataset: Dataset) -> Pile:
    paths: list[str] = []
    labels: dict[str, Label] = {}
    columns: dict[str, dict[str, str]] = {}
    for role, part in dataset.parts.items():
        if not isinstance(part.images, list) or part.paths is not None:
            raise DataError(f"{source} does not hold image files, so there is nothing to show.")
        paths += (names := part.names)
        if part.groups is not None:
            groups = zip(names, part.groups.tolist(), strict=True)
            columns.setdefault("group", {}).update(pair for pair in groups if not pair[1].startswith("#"))
        if role == UNLABELLED:
            continue
        for name, label in zip(names, part.labels.tolist(), strict=True):
            several = part.label_names
            labels[name] = (label,) if several is None else tuple(several[list(map(bool, label))].tolist())
        if role != "train" or len(dataset.splits) > 1:
            columns.setdefault("split", {}).update(dict.fromkeys(names, role))
    root = dataset.root or source.parent
    return Pile(source, root, paths, labels, columns, dataset.label_names is not None)


def _shuffled(pile: Pile) -> Pile:
    """Sorted by a hash of the name, so that added photos fall among the others and move none of them."""
    odd = {path for path in pile.paths if path.encode(errors="ignore").decode() != path}
    if odd:
        warn(f"Left out {counted(len(odd), 'image')} with a name that is not UTF-8, such as {min(odd)}.")
    order = [photo for photo, path in enumerate(pile.paths) if path not in odd]
    order.sort(key=lambda photo: xxhash.xxh3_64_intdigest(pile.name(photo).encode()))
    return replace(pile, paths=[pile.paths[photo] for photo in order])
