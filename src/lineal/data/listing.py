"""The image files under folders: each once, whatever links lead to it."""

import os
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lineal._support.text import counted
from lineal.data import formats
from lineal.data.vocabulary import MASK_FOLDER, is_container, squashed
from lineal.errors import DataError, LinealWarning

_CLUTTER = re.compile(
    r"__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN|System Volume Information|\.(git|svn|hg|dvc|cache|idea"
    r"|vscode|ipynb_checkpoints|thumb|trash|Trash|AppleDouble|Spotlight|fseventsd|Temporary|picasa|venv"
    r"|lineal|_).*"
)
SIDECARS = (".txt", ".json", ".xml", ".csv", ".npy")  # often one for each image: not worth opening
_MASK_ENDING = re.compile(r"[-_. ](mask|seg|segmentation|gt)([-_ ]?\d+)?\.\w+$", re.IGNORECASE | re.MULTILINE)


@dataclass
class Contents:
    """What a folder holds, by name. `links` are those `images` that are symbolic links."""

    folders: list[Folder] = field(default_factory=list)
    hidden: list[Folder] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    links: set[str] = field(default_factory=set)
    others: list[str] = field(default_factory=list)
    error: str = ""


class Folder:
    """A folder, listed when it is first looked into. Links that lead back up are not followed."""

    def __init__(self, path: str | Path, parent: Folder | None = None, is_link: bool = False) -> None:
        self.path, self.parent, self.is_link = str(path), parent, is_link
        self.name = os.path.basename(self.path)  # noqa: PTH119 (there may be a great many)
        self.prefix = "" if self.path == "." else self.path.rstrip(os.sep) + os.sep
        self.real: str = (
            parent.real + os.sep + self.name if parent and not is_link else os.path.realpath(path)
        )

    def __str__(self) -> str:
        return self.path

    @cached_property
    def contents(self) -> Contents:
        found = Contents()
        try:
            with os.scandir(self.path) as entries:
                for entry in entries:
                    self._add(entry, found)
        except OSError as error:
            found.error = str(error.strerror).lower()
            if self.parent is None:
                raise DataError(f"Cannot list {self}: {found.error}.") from error
        found.folders.sort(key=str)
        found.images.sort()
        found.others.sort()
        return found

    def _add(self, entry: os.DirEntry[str], found: Contents) -> None:
        name = entry.name
        try:
            is_folder = entry.is_dir()
        except OSError:  # a link to itself
            is_folder = False
        if is_folder:
            child = Folder(self.prefix + name, self, entry.is_symlink())
            if not _CLUTTER.fullmatch(name) and not (child.is_link and self._lies_in(child.real)):
                (found.hidden if name[0] == "." else found.folders).append(child)
        elif name[0] == ".":
            return
        elif formats.has_image_suffix(name) or _starts_like_image(entry):
            found.images.append(name)  # A broken link is kept, to be reported.
            if entry.is_symlink():
                found.links.add(name)
        else:
            found.others.append(name)

    def _lies_in(self, real: str) -> bool:
        if Path(self.real).is_relative_to(real):
            return True
        if self.parent is None:
            return Path(os.path.normpath(Path(self.path).absolute())).is_relative_to(real)
        return self.parent._lies_in(real)

    def descendants(self) -> Iterator[Folder]:
        """This folder and those under it."""
        return (folder for _, folder in _descend([self], masks=True))

    @cached_property
    def has_images(self) -> bool:
        return any(folder.contents.images for folder in self.descendants())

    @cached_property
    def n_images(self) -> int:
        return sum(len(folder.contents.images) for folder in self.descendants())

    @cached_property
    def branches(self) -> list[Folder]:
        """The subfolders that lead to images, other than masks."""
        return [sub for sub in self.contents.folders if sub.has_images and sub not in self.mask_folders]

    @cached_property
    def mask_files(self) -> set[str]:
        """Files such as `a_mask.png` that lie beside their image."""
        names = self.contents.images
        if not _MASK_ENDING.search("\n".join(names)):
            return set()
        stems = set(map(stem, names))
        return {name for name in names if (end := _MASK_ENDING.search(name)) and name[: end.start()] in stems}

    @cached_property
    def mask_folders(self) -> list[Folder]:
        """Subfolders such as `masks` that lie beside `images`, or beside images with the same names."""
        folders = self.contents.folders
        named = [sub for sub in folders if MASK_FOLDER.fullmatch(squashed(sub.name))]
        if not named or any(is_container(sub.name) and sub.has_images for sub in folders):
            # `with_mask` and `without_mask` are classes, whatever lies beside them.
            return named if sum("mask" in sub.name.lower() for sub in named) < 2 else []
        stems = set(map(stem, self.contents.images))
        return [
            sub
            for sub in named
            if (names := sub.contents.images)
            and all(stem(_MASK_ENDING.sub(".png", name)) in stems for name in names)
        ]


def stem(name: str) -> str:
    """A file's name without the suffix of an image."""
    return name.rpartition(".")[0] if formats.has_image_suffix(name) else name


def _starts_like_image(entry: os.DirEntry[str]) -> bool:
    try:
        if entry.name.lower().endswith(SIDECARS) or not entry.is_file():
            return False
        with Path(entry).open("rb") as file:
            return formats.decoder_name(file.read(formats.SIGNATURE_LENGTH)) is not None
    except OSError:
        return False


def find_images(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Replace each folder with the images under it, sorted. Other paths stay, to be read or reported."""
    found = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fsdecode(given)
        if not Path(path).is_dir():
            found.append(path)
            continue
        root = Folder(Path(path))
        images = sorted(images_under(root, masks=True))
        for note in unreadable_under(root):
            warnings.warn(note, LinealWarning, stacklevel=2)
        if not images:
            raise DataError(f"There are no images in {path}.")
        found += images
    return found


def unreadable_under(root: Folder) -> list[str]:
    return [
        f"Left out {folder}, which cannot be listed: {folder.contents.error}."
        for folder in root.descendants()
        if folder.contents.error
    ]


def images_under(folder: Folder, masks: bool = False) -> list[str]:
    return [path for _, _, paths in walk([folder], masks) for path in paths]


def _descend(folders: Sequence[Folder], masks: bool) -> Iterator[tuple[int, Folder]]:
    """Links wait until all else is listed, so that a folder belongs to the one that really holds it."""
    queue, seen = deque(sorted(enumerate(folders), key=lambda start: start[1].is_link)), set()
    while queue:
        index, folder = queue.popleft()
        if folder.real not in seen:
            seen.add(folder.real)
            yield index, folder
            for sub in folder.contents.folders:
                if masks or sub not in folder.mask_folders:
                    (queue.append if sub.is_link else queue.appendleft)((index, sub))


def walk(folders: Sequence[Folder], masks: bool = False) -> list[tuple[int, Folder, list[str]]]:
    """For each folder at any depth: the index of the one of `folders` it is under, itself, and its images."""
    found, links = [], []
    for index, folder in _descend(folders, masks):
        skip = folder.contents.links if masks else folder.contents.links | folder.mask_files
        paths = [folder.prefix + name for name in folder.contents.images if name not in skip]
        found.append((index, folder, paths))
        linked = folder.contents.links if masks else folder.contents.links - folder.mask_files
        links += [(index, paths, folder.prefix + name) for name in sorted(linked)]
    if links:
        owners = {
            folder.real + os.sep + path[len(folder.prefix) :]: (index, path)
            for index, folder, paths in found
            for path in paths
        }
        _add_links(links, owners)
    return found


def _add_links(links: list[tuple[int, list[str], str]], owners: dict[str, tuple[int, str]]) -> None:
    """Append each link to its folder's images, unless its file is listed already."""
    clashes = []
    for index, paths, path in links:
        owner, other = owners.setdefault(os.path.realpath(path), (index, path))
        if other == path:
            paths.append(path)
        elif owner != index:
            clashes.append(f"{path} is the same file as {other}")
    if clashes:
        message = f"Left out {counted(len(clashes), 'link')} to an image of another class: {clashes[0]}."
        warnings.warn(message, LinealWarning, stacklevel=2)
