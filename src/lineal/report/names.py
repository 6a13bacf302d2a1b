"""File names that keep private folders off the page, and still tell the files apart."""

from collections import Counter
from pathlib import PureWindowsPath

from lineal._support.text import shareable_names
from lineal.data.dataset import ROLES
from lineal.training.metrics import Scored


def split_of(training: Scored, row: int) -> str:
    return "train" if training.validation_start is None or row < training.validation_start else "val"


def file_names(training: Scored | None, testing: Scored | None) -> list[list[str]]:
    """For each of the two that is there, its names without the folders above the data.

    Folders side by side, such as train/ and test/, keep their names. A name that could still mean two images
    says which set it is in, and which row.
    """
    parts = [part for part in (training, testing) if part]
    roots = _roots({folder for part in parts for folder in part.folders})
    names = [_relative(part, roots) for part in parts]
    counts = Counter(name for each in names for name in each)
    for part, each in zip(parts, names, strict=True):
        for row, name in enumerate(each):
            if counts[name] > 1:
                role = ROLES[split_of(part, row) if part is training else "test"]
                each[row] = f"{name} ({role} set)"
        repeats = Counter(each)
        each[:] = [f"{name} #{row}" if repeats[name] > 1 else name for row, name in enumerate(each)]
    return names


def _roots(folders: set[str]) -> dict[str, str]:
    """The outermost folders, the longest first, each with what is shown of it."""
    # A split that was drawn from one folder may happen to lie in one of its subfolders.
    roots = [
        one
        for one in folders
        if not any(other and one != other and one.startswith(other) for other in folders)
    ]
    side_by_side = len(roots) > 1 and len({PureWindowsPath(root).parent for root in roots}) == 1
    return {
        root: (PureWindowsPath(root).name + root[-1:]) * side_by_side
        for root in sorted(roots, key=len, reverse=True)
    }


def _relative(part: Scored, roots: dict[str, str]) -> list[str]:
    full = part.split.names
    names = shareable_names(full, list(roots))
    for row, (path, name) in enumerate(zip(full, names, strict=True)):
        root = path.removesuffix(name)
        if roots.get(root):
            names[row] = roots[root] + name
        elif (
            root
            and root not in roots
            and (folder := PureWindowsPath(root).name) == str(part.split.labels[row])
        ):
            names[row] = folder + root[-1] + name  # A class's folder is no secret.
    return names
