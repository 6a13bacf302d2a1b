"""The labels and splits that the names of folders and files give."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import xxhash

from lineal._support.text import counted
from lineal.data import shapes
from lineal.data import vocabulary as words
from lineal.data.dataset import Options, composed, listed
from lineal.data.listing import SIDECARS, Folder, images_under, stem, walk
from lineal.data.records import Record, Records

LEVELS = ("folder", "subfolder", "filename")
"""The values of `label_column` that name a part of the path."""

_NUMBERED_FILE = re.compile(r"(.*?[^-_. (])(?:[-_. ]+\(?|\(|(?<=\D\D))\d+\)?")
_NOT_A_CLASS = re.compile(
    r"(img|mvimg|dsc|pxl|dji|gopr|pict|cimg|sam|vid|mvi|scan)[a-z]?|p|im|(whatsapp)?images?|photos?|pic(ture)?"
    r"|screenshot.*|download|untitled|file|frame|sample|capture|copy.*|.*copy"
)
_TO_PREDICT = re.compile(r"pred(ict(ions?)?)?|inference|test(ing|images)?")
_NAMED_SHARE = 0.9  # of the files must be named LABEL_NUMBER; a stray cover.jpg should not hide the rest
_NOT_PHOTOS = (*SIDECARS, ".md", ".db", ".ini", ".py", ".ipynb", ".tsv", ".jsonl", ".xmp", ".aae", ".yaml")


def read_folders(root: Folder, options: Options) -> Records:
    """Every image under `root` gets a record, with or without a label, or a note says why it has none."""
    reader = _Reader(options)
    reader.read(root, None)
    reader.records.source = f"the {reader.kind} of {root}" if reader.kind else str(root)
    reader.records.by_file_name = reader.kind == "file names"
    if options.multi_label:
        reader.records.files = _merge_copies(reader.records.files)
    return reader.records


class _Reader:
    """Goes down from the root, through splits and wrappers, to the class folders or the named files."""

    def __init__(self, options: Options) -> None:
        self.options, self.records = options, Records()
        self.level = options.label_column if options.label_column in LEVELS else None
        self.kind = ""
        self.training_classes: set[str] = set()

    def read(self, folder: Folder, split: str | None) -> None:
        branches = self._without_unlabelled(folder.branches, split)
        if split is None and (splits := shapes.find_splits(branches, self.level == "folder")):
            self._read_splits(folder, splits, branches)
        elif not self._are_classes(branches) and (inner := shapes.wrappers(folder, branches)):
            self._set_aside(folder, [sub for sub in branches if sub not in inner], split)
            for sub in inner:
                self.read(sub, split)
        elif self.level == "subfolder":
            self._set_aside(folder, [sub for sub in branches if not sub.branches], split)
            for sub in (shapes.unwrapped(sub) for sub in branches if sub.branches):
                self._read_classes(sub, sub.branches, split)
        else:
            self._read_labels(folder, branches, split)

    def _are_classes(self, folders: list[Folder]) -> bool:
        """Whether the user says so, or the training split has one of them."""
        known = any(composed(sub.name) in self.training_classes for sub in folders)
        return known or (self.level == "folder" and len(folders) > 1)

    def _without_unlabelled(self, branches: list[Folder], split: str | None) -> list[Folder]:
        if self.level == "folder":
            return branches
        others = [sub for sub in branches if not _TO_PREDICT.fullmatch(words.squashed(sub.name))]
        n_classes = sum(not (words.split_in(sub.name)[0] or words.is_container(sub.name)) for sub in others)
        spare = [sub for sub in branches if _is_unlabelled(sub, n_classes)]
        for sub in spare:
            self._add(images_under(sub), Record(None, split or words.plain_split(sub.name)))
        return [sub for sub in branches if sub not in spare]

    def _read_labels(self, folder: Folder, branches: list[Folder], split: str | None) -> None:
        """From the class folders if there are several, else from the files' names, else from one folder."""
        repeats = [] if self.level else shapes.repeating(branches)
        classes = [
            sub
            for sub in branches
            if sub not in repeats and (self.level == "folder" or not words.is_container(sub.name))
        ]
        if self.level != "filename" and (len(classes) > 1 or self._are_classes(classes)):
            if not (self._are_classes(classes) or self.options.groups == "folder"):
                shapes.require_one_reading(folder, classes)
            self._read_classes(folder, classes, split)
            held_out = {sub: role for sub in repeats if (role := words.split_in(sub.name)[0]) and not split}
            for sub, role in held_out.items():
                self.read(sub, role)
            self._set_aside(
                None, [sub for sub in branches if sub not in classes and sub not in held_out], split
            )
        elif not self._read_names(folder, branches, split):
            if classes == branches and classes and not _is_placeholder(classes[0], split):
                self._read_classes(folder, classes, split)
            else:
                self._set_aside(folder, branches, split)

    def _read_splits(self, folder: Folder, splits: dict[Folder, str], branches: list[Folder]) -> None:
        remainders = {sub: words.split_in(sub.name)[1] for sub in splits}
        if len(set(remainders.values()) - {""}) > 1 and not any(sub.branches for sub in splits):
            self.kind = "folder names"  # train_cats, test_cats, train_dogs, ...
            for sub, split in splits.items():
                self._add(images_under(sub), Record((remainders[sub],) if remainders[sub] else None, split))
            return self._set_aside(folder, [sub for sub in branches if sub not in splits], None)
        used = []
        for split in ("train", "val", "test"):
            for sub in shapes.folders_of_split([sub for sub in splits if splits[sub] == split], split):
                used.append(sub)
                self.read(sub, split)
            self.training_classes = self.training_classes or Records(self.records.files).classes
        return self._set_aside(folder, [sub for sub in branches if sub not in used], None)

    def _read_classes(self, folder: Folder, classes: list[Folder], split: str | None) -> None:
        self.kind, strangers = "class folders", []
        # One walk gives a linked image to one class alone.
        for together in [[sub] for sub in classes] if self.options.multi_label else [classes]:
            for index, inner, paths in walk(together):
                top = together[index]
                self._add(paths, Record((composed(top.name),), split or shapes.split_below(top, inner)))
                others = inner.contents.others
                strangers += [
                    inner.prefix + n for n in others if "." in n and not n.lower().endswith(_NOT_PHOTOS)
                ]
        if strangers:
            self._note(f"Left out {counted(len(strangers), 'file')} of another kind, such as {strangers[0]}.")
        for sub in classes:
            if sub.branches and words.plain_split(sub.name) and not (self.level or split):
                self._note(f"{sub} is read as one class. If it holds the classes, give it instead.")
        self._set_aside(folder, [], split)
        self._note_unused_folders(folder, split)

    def _note_unused_folders(self, folder: Folder, split: str | None) -> None:
        unused = [sub for sub in folder.contents.folders if not sub.has_images and not sub.contents.error]
        empty = [sub for sub in unused if not (sub.contents.others or sub.contents.folders)]
        if empty and split in (None, "train"):
            self._note(f"Left out {counted(len(empty), 'empty class folder')}: {_names(empty)}.")
        if others_only := [sub for sub in unused if sub not in empty]:
            self._note(
                f"Left out {counted(len(others_only), 'folder')} with no images: {_names(others_only)}."
            )
        if hidden := [sub for sub in folder.contents.hidden if sub.has_images]:
            self._note(
                f"Left out {_names(hidden)}: a name that starts with a dot is hidden. Rename it to use it."
            )

    def _read_names(self, folder: Folder, branches: list[Folder], split: str | None) -> bool:
        """Label files named like `crazing_17.jpg` or `dog.3.jpg`, if nearly all are and the names recur."""
        paths = _loose(folder) + [path for _, _, paths in walk(branches) for path in paths]
        labels = [label_in_name(path.rpartition(os.sep)[2], self.level == "filename") for path in paths]
        counts = Counter(filter(None, labels))
        if self.training_classes:
            plausible = bool(counts) and set(counts) <= self.training_classes
        else:
            plausible = 1 < len(counts) <= counts.total() / 2 and not words.splits_among(counts)
        if self.level != "filename" and not (plausible and counts.total() >= _NAMED_SHARE * len(paths)):
            return False
        self.kind = self.kind or "file names"
        records = {label: Record((label,) if label else None, split) for label in set(labels)}
        self.records.files.update(zip(paths, map(records.__getitem__, labels), strict=True))
        return True

    def _set_aside(self, folder: Folder | None, branches: list[Folder], split: str | None) -> None:
        """The images that lie in `folder` itself, and those of `branches`, get no label."""
        self._add(_loose(folder) if folder else [], Record(None, split))
        for sub in branches:
            if shapes.inner_names(sub) and self.options.require_labels:
                self._note(
                    f"Left out the images in {sub}: it is not a split. To test on it, add --test {sub}."
                )
            else:
                self._add(images_under(sub), Record(None, split or words.plain_split(sub.name)))

    def _add(self, paths: list[str], record: Record) -> None:
        self.records.files.update(dict.fromkeys(paths, record))

    def _note(self, message: str) -> None:
        self.records.notes.append(message)


def label_in_name(name: str, asked: bool) -> str | None:
    """What comes before a file's number. Unless `asked` for, it has no digits and is no camera's prefix."""
    name = re.sub(r"(_[a-zA-Z]+)?\.rf\.\w+$", "", stem(name)) if ".rf." in name else stem(name)
    match = _NUMBERED_FILE.fullmatch(name)
    return composed(match[1]) if match and (asked or _could_be_class(match[1])) else None


@lru_cache(4096)
def _could_be_class(prefix: str) -> bool:
    return not (re.search(r"\d", prefix) or _NOT_A_CLASS.fullmatch(words.squashed(prefix)))


def _names(folders: Sequence[Folder]) -> str:
    return listed(list(map(str, folders)), 10)


def _loose(folder: Folder) -> list[str]:
    return [folder.prefix + name for name in folder.contents.images if name not in folder.mask_files]


def _is_unlabelled(folder: Folder, n_classes: int) -> bool:
    """Whether a folder is named like `no_label`, or like `test` or `predict` beside two or more classes."""
    name = words.squashed(folder.name)
    to_predict = n_classes > 1 and not folder.branches and _TO_PREDICT.fullmatch(name)
    return bool(to_predict or words.UNLABELLED_NAME.fullmatch(name))


def _is_placeholder(folder: Folder, split: str | None) -> bool:
    """Whether a lone subfolder, as in `test/unknown` or `scans/scans`, is there only to hold the images."""
    if folder.name.lower() in ("photos", "pictures", "dcim") or (
        folder.parent and folder.parent.name == folder.name
    ):
        return True
    return split is not None and bool(folder.name.lower() == "unknown" or words.split_in(folder.name)[0])


def _merge_copies(files: dict[str, Record]) -> dict[str, Record]:
    """One record, with all their labels, for the files of a split that have the same bytes."""
    copies = defaultdict(list)
    for path, record in sorted(files.items()):
        try:
            content = xxhash.xxh3_128_digest(Path(path).read_bytes()) if Path(path).is_file() else path
        except OSError:  # It is named when it is decoded.
            content = path
        copies[content if record.label else path, record.split].append(path)
    merged = {}
    for paths in copies.values():
        label = tuple(sorted({name for path in paths for name in files[path].label or ()}))
        merged[paths[0]] = files[paths[0]]._replace(label=label or None)
    return merged
