"""A folder of class folders, or a folder of splits that each hold class folders."""

import warnings
from pathlib import Path

from lineal._support.text import counted
from lineal.data.dataset import SPLIT_NAMES, Dataset, Split, from_files
from lineal.data.listing import entries, is_folder, is_image, walk
from lineal.errors import DataError, LinealWarning

_ADVICE = "Put each class's images in a folder named after it."


def read_folder(root: Path) -> Dataset:
    """Folders called `train`, `val` and `test` are splits if they hold folders and little else does."""
    children = _subfolders(root)
    named = [child for child in children if child.name.lower() in SPLIT_NAMES]
    nested = [child for child in named if _holds_classes(child)]
    others = [child for child in children if child not in named and walk([child], root)] if named else []
    if len(named) > 1 and not nested and not others and any(walk([child], root) for child in named):
        raise DataError(f"{named[0]} and {named[1]} hold images but no class folders. {_ADVICE}")
    if len(nested) > 1 or (nested and not others):
        return _read_splits(root, nested, [child for child in children if child not in nested])
    if nested:
        _warn(
            f"{nested[0]} is read as one class, like {others[0]}. If it holds the classes, give it instead."
        )
    return Dataset(_read_classes(root, training=True))


def _subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in entries(folder) if is_folder(entry)]


def _holds_classes(folder: Path) -> bool:
    """Whether a folder has images further down, not just subfolders that are empty or lead back up."""
    return any(any(map(is_image, entries(child))) or walk([child], folder) for child in _subfolders(folder))


def _read_splits(root: Path, folders: list[Path], unused: list[Path]) -> Dataset:
    splits: dict[str, Path] = {}
    for folder in folders:
        name = SPLIT_NAMES[folder.name.lower()]
        if splits.setdefault(name, folder) != folder:
            raise DataError(
                f"Both {splits[name]} and {folder} look like the {name} split. Rename or move one."
            )
    for folder in unused:
        if walk([folder], root):
            _warn(f"Left out the images in {folder}: it is not a split that holds class folders.")
    return Dataset.from_splits({name: _read_classes(path, name == "train") for name, path in splits.items()})


def _read_classes(root: Path, training: bool) -> Split:
    classes = _subfolders(root)
    names = [folder.name for folder in classes]
    files = [(names[index], path) for index, path in walk(classes, root)]
    loose = [entry.path for entry in entries(root) if is_image(entry)]
    if not files and loose:
        raise DataError(f"{root} holds images but no class folders. {_ADVICE}")
    if not files:
        tables = [entry.path for entry in entries(root) if entry.name.lower().endswith((".csv", ".npz"))]
        raise DataError(
            f"There are no images in {root}. {f'Did you mean {tables[0]}?' if tables else _ADVICE}"
        )
    if loose:
        _warn(f"Left out {counted(len(loose), 'image')} in no class folder, such as {loose[0]}.")
    used = {label for label, _ in files}
    if training and (
        empty := [folder for folder in classes if folder.name not in used and not entries(folder)]
    ):
        _warn(f"Left out {counted(len(empty), 'empty class folder')}, such as {empty[0]}.")
    return from_files(files)


def _warn(message: str) -> None:
    warnings.warn(message, LinealWarning, stacklevel=3)
