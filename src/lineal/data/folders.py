"""The labels and splits that the names of folders and files give."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import xxhash

from lineal._support.text import counted
from lineal.data import vocabulary as words
from lineal.data.dataset import Options, composed, listed
from lineal.data.listing import SIDECARS, Folder, images_under, stem, walk
from lineal.data.records import Record, Records
from lineal.errors import DataError

LEVELS = ("folder", "subfolder", "filename")
"""The values of `label_column` that name a part of the path."""

_NUMBERED_FILE = re.compile(r"(.*?[^-_. (])(?:[-_. ]+\(?|\(|(?<!\d))\d+\)?")
_NOT_A_CLASS = re.compile(
    r"(img|mvimg|dsc|pxl|dji|gopr|pict|cimg|sam|vid|mvi|scan)[a-z]?|p|im|(whatsapp)?images?|photos?|pic(ture)?"
    r"|screenshot.*|download|untitled|file|frame|sample|capture|copy.*|.*copy"
)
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
        if split is None and (splits := self._splits(branches)):
            return self._read_splits(folder, splits, branches)
        if inner := self._wrapped(folder, branches):
            self._set_aside(folder, [sub for sub in branches if sub not in inner], split)
            for sub in inner:
                self.read(sub, split)
            return None
        classes = [sub for sub in branches if self.level == "folder" or not words.is_container(sub.name)]
        if self.level == "subfolder":
            self._set_aside(folder, [sub for sub in branches if not sub.branches], split)
            for sub in filter(lambda sub: sub.branches, branches):
                self._read_classes(sub, sub.branches, split)
        elif self.level != "filename" and (len(classes) > 1 or self._is_known(classes)):
            self._check_one_reading(folder, classes)
            self._set_aside(None, [sub for sub in branches if sub not in classes], split)
            self._read_classes(folder, classes, split)
        elif not self._read_names(folder, branches, split):
            if classes == branches and classes and not _is_placeholder(classes[0], split):
                return self._read_classes(folder, classes, split)
            self._set_aside(folder, branches, split)
        return None

    def _is_known(self, folders: list[Folder]) -> bool:
        return any(composed(sub.name) in self.training_classes for sub in folders)

    def _without_unlabelled(self, branches: list[Folder], split: str | None) -> list[Folder]:
        spare = [sub for sub in branches if words.UNLABELLED_NAME.fullmatch(words.squashed(sub.name))]
        if self.level == "folder":
            return branches
        for sub in spare:
            self._add(images_under(sub), Record(None, split))
        return [sub for sub in branches if sub not in spare]

    def _splits(self, branches: list[Folder]) -> dict[Folder, str]:
        """The folders that are splits. One named `train` among others may just as well be a class."""
        paired = words.splits_among(sub.name for sub in branches)
        named = {sub: split for sub in branches if (split := words.split_in(sub.name)[0])}
        nested = [sub for sub in named if _holds_classes(sub)]
        plain = [sub for sub in named if sub.branches and words.plain_split(sub.name)]
        if paired or len(plain) > 1 or (nested and _shared_names(branches) and self.level != "folder"):
            return {sub: split for sub, split in named.items() if sub.name in paired or sub in nested + plain}
        if len(named) != 1:
            return {}
        (sub,) = named
        others = [other for other in branches if other is not sub and not _is_aside(other)]
        if not others and (nested or words.plain_split(sub.name)):
            return named
        if sub.branches and words.plain_split(sub.name) and self.level != "folder":
            if nested and len(others) < len(sub.branches) and not any(other.branches for other in others):
                raise DataError(
                    f"{sub} may hold the classes, or be one class like {others[0]}. In the first case, give "
                    f"{sub} itself. In the second, add --label-column folder."
                )
            self._note(
                f"{sub} is read as one class, like {others[0]}. If it holds the classes, give it instead."
            )
        return {}

    def _read_splits(self, folder: Folder, splits: dict[Folder, str], branches: list[Folder]) -> None:
        remainders = {sub: words.split_in(sub.name)[1] for sub in splits}
        if len(set(remainders.values()) - {""}) > 1 and not any(sub.branches for sub in splits):
            self.kind = "folder names"  # train_cats, test_cats, train_dogs, ...
            for sub, split in splits.items():
                self._add(images_under(sub), Record((remainders[sub],) if remainders[sub] else None, split))
            return self._set_aside(folder, [sub for sub in branches if sub not in splits], None)
        used = []
        for split in ("train", "val", "test"):
            for sub in _choose([sub for sub in splits if splits[sub] == split], split):
                used.append(sub)
                self.read(sub, split)
            self.training_classes = self.training_classes or self.records.classes
        return self._set_aside(folder, [sub for sub in branches if sub not in used], None)

    def _wrapped(self, folder: Folder, branches: list[Folder]) -> list[Folder]:
        """The subfolders that only wrap the classes or splits, as `images` in `images/cat/1.jpg` does."""
        if self._is_known(branches) or (self.level == "folder" and len(branches) > 1):
            return []
        inner = [sub for sub in branches if words.is_container(sub.name) and _holds_classes(sub)]
        if not inner:
            inner = [sub for sub in branches if not _is_aside(sub)] or branches
            inner = inner if len(inner) == 1 and _holds_classes(inner[0]) else []
        if len(inner) > 1 and len({re.sub(r"\d+", "", sub.name) for sub in inner}) > 1:
            raise DataError(f"Both {inner[0]} and {inner[1]} hold class folders. Give the one to use.")
        flat = sum(sub.n_images for sub in branches if sub not in inner and not sub.branches) if inner else 0
        return inner if sum(sub.n_images for sub in inner) > flat + len(folder.contents.images) else []

    def _check_one_reading(self, folder: Folder, classes: list[Folder]) -> None:
        if self.level or self.options.groups == "folder" or self._is_known(classes):
            return
        for sub in classes:
            inner = words.splits_among(branch.name for branch in sub.branches)
            if any(branch.name in inner and _holds_classes(branch) for branch in sub.branches):
                raise DataError(
                    f"{sub} has splits and classes of its own. Give that folder. Add --label-column folder "
                    f"if the classes are {listed([sub.name for sub in classes])}."
                )
        if (shared := _shared_names(classes)) and not words.are_numbered(shared):
            raise DataError(
                f"The folders of {folder} ({listed([sub.name for sub in classes])}) hold the same subfolders "
                f"({listed(shared)}), and either could be the classes. Add --label-column folder or "
                f"--label-column subfolder. If they are splits, give {classes[0]} with --test {classes[1]}."
            )

    def _read_classes(self, folder: Folder, classes: list[Folder], split: str | None) -> None:
        self.kind, strangers = "class folders", []
        # One walk gives a linked image to one class alone.
        for together in [[sub] for sub in classes] if self.options.multi_label else [classes]:
            for index, inner, paths in walk(together):
                top = together[index]
                self._add(paths, Record((composed(top.name),), split or _split_below(top, inner)))
                others = inner.contents.others
                strangers += [
                    inner.prefix + n for n in others if "." in n and not n.lower().endswith(_NOT_PHOTOS)
                ]
        if strangers:
            self._note(f"Left out {counted(len(strangers), 'file')} of another kind, such as {strangers[0]}.")
        self._set_aside(folder, [], split)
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
        labels = [label_in_name(Path(path).name, self.level == "filename") for path in paths]
        counts = Counter(filter(None, labels))
        if self.training_classes:
            plausible = bool(counts) and set(counts) <= self.training_classes
        else:
            plausible = 1 < len(counts) <= counts.total() / 2 and not words.splits_among(counts)
        if self.level != "filename" and not (plausible and counts.total() >= _NAMED_SHARE * len(paths)):
            return False
        self.kind = self.kind or "file names"
        for path, label in zip(paths, labels, strict=True):
            self.records.files[path] = Record((label,) if label else None, split)
        return True

    def _set_aside(self, folder: Folder | None, branches: list[Folder], split: str | None) -> None:
        """The images that lie in `folder` itself, and those of `branches`, get no label."""
        self._add(_loose(folder) if folder else [], Record(None, split))
        for sub in branches:
            if _holds_classes(sub):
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
    match = _NUMBERED_FILE.fullmatch(re.sub(r"(_[a-zA-Z]+)?\.rf\.\w+$", "", stem(name)))
    if match is None:
        return None
    label = composed(match[1])
    return (
        label
        if asked or not (re.search(r"\d", label) or _NOT_A_CLASS.fullmatch(words.squashed(label)))
        else None
    )


def _names(folders: Sequence[Folder]) -> str:
    return listed(list(map(str, folders)), 10)


def _loose(folder: Folder) -> list[str]:
    return [folder.prefix + name for name in folder.contents.images if name not in folder.mask_files]


def _holds_classes(folder: Folder) -> bool:
    """Whether most of a folder's images lie in two or more subfolders, perhaps under wrappers."""
    while folder.branches and 2 * len(folder.contents.images) < folder.n_images:
        if len(folder.branches) > 1:
            return not all(words.is_container(sub.name) and not sub.branches for sub in folder.branches)
        folder = folder.branches[0]
    return False


def _is_aside(folder: Folder) -> bool:
    """Whether a folder is named for a project's figures or for images to predict."""
    name = words.squashed(folder.name)
    return bool(words.FIGURE_FOLDER.fullmatch(name) or re.fullmatch(r".*pred(ict(ion)?)?s?|inference", name))


def _is_placeholder(folder: Folder, split: str | None) -> bool:
    """Whether a lone subfolder, as in `test/unknown` or `test/test`, is there only to hold the images."""
    return split is not None and bool(folder.name.lower() == "unknown" or words.split_in(folder.name)[0])


def _shared_names(folders: list[Folder]) -> list[str]:
    """The names of the subfolders, if most of them recur in most of `folders`."""
    nested = [folder for folder in folders if len(folder.branches) > 1 and _holds_classes(folder)]
    names = (sub.name for folder in nested for sub in folder.branches)
    counts = Counter(name for name in names if not (words.is_container(name) or words.plain_split(name)))
    shared = sorted(name for name, count in counts.items() if count > 1)
    most = 2 * sum(counts[name] for name in shared) > counts.total() and 2 * len(nested) >= len(folders)
    return shared if len(shared) > 1 and most else []


def _choose(folders: list[Folder], split: str) -> list[Folder]:
    """Of several folders for one split: all if they are numbered parts, else the one that plainly is it."""
    folders = [sub for sub in folders if sub.branches] or folders
    folders = [sub for sub in folders if words.plain_split(sub.name)] or folders
    parts = (
        len({re.sub(r"\d+", "", sub.name) for sub in folders}) == 1 and "fold" not in folders[0].name.lower()
    )
    if len(folders) > 1 and not parts and any(sub.branches for sub in folders):
        raise DataError(
            f"Both {folders[0]} and {folders[1]} look like the {split} split. Rename or move one."
        )
    return folders


def _split_below(top: Folder, folder: Folder) -> str | None:
    """The split of a folder inside a class's, as in `cat/test`."""
    while folder is not top and folder.parent:
        paired = words.split_in(folder.name)[0] and words.splits_among(s.name for s in folder.parent.branches)
        if split := words.plain_split(folder.name) or (paired or {}).get(folder.name):
            return split
        folder = folder.parent
    return None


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
