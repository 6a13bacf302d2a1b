"""The image files under folders: each once, whatever links lead to it."""

import os
import warnings
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from lineal._support.text import counted
from lineal.data import formats
from lineal.errors import DataError, LinealWarning

_SYSTEM_NAMES = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_SIDECARS = (".txt", ".json", ".xml", ".csv", ".npy")  # often one for each image: not worth opening


def find_images(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Replace each folder with the images under it, sorted. Other paths stay, to be read or reported."""
    found = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fsdecode(given)
        if not Path(path).is_dir():
            found.append(path)
        elif images := sorted(image for _, image in walk([Path(path)], Path(path))):
            found += images
        else:
            raise DataError(f"There are no images in {path}.")
    return found


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a folder holds, sorted, without what is hidden or was left by the system."""
    try:
        with os.scandir(folder) as listing:
            shown = [entry for entry in listing if entry.name[0] != "." and entry.name not in _SYSTEM_NAMES]
    except OSError as error:
        raise DataError(f"Cannot list {folder}: {str(error.strerror).lower()}.") from error
    return sorted(shown, key=lambda entry: entry.name)


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def is_image(entry: os.DirEntry[str]) -> bool:
    """Whether a file is named like an image, or starts like one. A broken link is kept, to be reported."""
    if formats.has_image_suffix(entry.name):
        return not is_folder(entry)
    try:
        if entry.name.lower().endswith(_SIDECARS) or not entry.is_file():
            return False
        with Path(entry).open("rb") as file:
            return formats.decoder_name(file.read(formats.SIGNATURE_LENGTH)) is not None
    except OSError:
        return False


def walk(folders: Sequence[Path], root: Path) -> list[tuple[int, str]]:
    """Each image under `folders`, which are `root` or lie in it, with the index of its folder.

    Links wait until all else is listed, so that a file belongs to the folder that really holds it.
    A link to `root` or above it is not followed.
    """
    real_root = root.resolve()
    barred = {
        str(path)
        for path in (real_root, *real_root.parents, *Path(os.path.normpath(root.absolute())).parents)
    }
    starts = sorted(enumerate(folders), key=lambda start: start[1].is_symlink())
    queue = deque((index, str(folder), os.path.realpath(folder)) for index, folder in starts)
    seen: set[str] = set()
    files: dict[str, tuple[int, str]] = {}
    linked_files = []
    while queue:
        index, folder, real = queue.popleft()
        if real in seen or (real in barred and folder != str(root)):
            continue
        seen.add(real)
        for entry in entries(folder):
            image = is_image(entry)
            if image and entry.is_symlink():
                linked_files.append((index, entry.path))
            elif image:
                files[real + os.sep + entry.name] = index, entry.path
            elif is_folder(entry) and entry.is_symlink():
                queue.append((index, entry.path, os.path.realpath(entry)))
            elif is_folder(entry):
                queue.appendleft((index, entry.path, real + os.sep + entry.name))
    clashes = []
    for index, path in linked_files:
        owner, other = files.setdefault(os.path.realpath(path), (index, path))
        if owner != index:
            clashes.append(f"{path} is the same file as {other}")
    if clashes:
        message = f"Left out {counted(len(clashes), 'link')} to an image of another class: {clashes[0]}."
        warnings.warn(message, LinealWarning, stacklevel=2)
    return list(files.values())
