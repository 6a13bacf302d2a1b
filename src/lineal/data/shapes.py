"""Tell splits, wrappers and classes apart, by the names of folders and by what they hold."""

import re
from collections import Counter

from lineal.data import vocabulary as words
from lineal.data.dataset import listed
from lineal.data.listing import Folder
from lineal.errors import DataError


def unwrapped(folder: Folder) -> Folder:
    """The first folder down from `folder` that has images of its own, or that forks."""
    while len(folder.branches) == 1 and 2 * len(folder.contents.images) < folder.n_images:
        folder = folder.branches[0]
    return folder


def inner_names(folder: Folder) -> list[str]:
    """The subfolders that could be classes or splits: two or more, with most of the images."""
    folder = unwrapped(folder)
    if len(folder.branches) < 2 or 2 * len(folder.contents.images) >= folder.n_images:
        return []
    return [sub.name for sub in folder.branches if sub.branches or not words.is_container(sub.name)]


def shared_names(folders: list[Folder]) -> list[str]:
    """The names of the subfolders, if most of them recur in most of `folders`."""
    nested = list(filter(None, map(inner_names, folders)))
    counts = Counter(name for names in nested for name in names if not words.plain_split(name))
    shared = sorted(name for name, count in counts.items() if count > 1)
    most = 2 * sum(counts[name] for name in shared) > counts.total() and 2 * len(nested) >= len(folders)
    return shared if len(shared) > 1 and most else []


def repeating(folders: list[Folder]) -> list[Folder]:
    """Those that hold their siblings' names again, as `test` does in `cat`, `dog`, `test/cat`, `test/dog`."""
    names = {folder.name for folder in folders}
    found = [sub for sub in folders if len(names.intersection(inner_names(sub)) - {sub.name}) > 1]
    return found if 2 * len(found) <= len(folders) else []


def is_aside(folder: Folder) -> bool:
    """Whether a folder is named for a project's figures, or for images to predict."""
    name = words.squashed(folder.name)
    return bool(words.FIGURE_FOLDER.fullmatch(name) or re.fullmatch(r".*pred(ict(ion)?)?s?", name))


def find_splits(folders: list[Folder], are_classes: bool) -> dict[Folder, str]:
    """The folders that are splits. With `are_classes`, only those that have subfolders may be."""
    named = {sub: split for sub in folders if (split := words.split_in(sub.name)[0])}
    if not named or (are_classes and not any(sub.branches for sub in named)):
        return {}
    paired = words.splits_among(sub.name for sub in named)
    nested = [sub for sub in named if inner_names(sub)]
    plain = [sub for sub in named if sub.branches and words.plain_split(sub.name)]
    if paired or len(plain) > 1 or (nested and shared_names(folders) and not are_classes):
        return {sub: split for sub, split in named.items() if sub.name in paired or sub in nested + plain}
    others = [sub for sub in folders if sub not in named and not is_aside(sub)]
    if len(named) == 1 and not others and (nested or words.plain_split(next(iter(named)).name)):
        return named
    # One folder named `train` among others may just as well be a class.
    lone = plain[0] if plain and plain[0] in nested and others and not are_classes else None
    if (
        lone
        and not repeating(folders)
        and len(others) < len(lone.branches)
        and not any(s.branches for s in others)
    ):
        raise DataError(
            f"{lone} may hold the classes, or be one class like {others[0]}. In the first case, give "
            f"{lone} itself. In the second, add --label-column folder."
        )
    return {}


def folders_of_split(folders: list[Folder], split: str) -> list[Folder]:
    """Of several folders for one split: all if they are numbered parts, else the one that plainly is it."""
    folders = [sub for sub in folders if sub.branches] or folders
    folders = [sub for sub in folders if words.plain_split(sub.name)] or folders
    if len(folders) > 1 and any(sub.branches for sub in folders) and not _are_parts(folders):
        raise DataError(
            f"Both {folders[0]} and {folders[1]} look like the {split} split. Rename or move one."
        )
    return folders


def _are_parts(folders: list[Folder]) -> bool:
    return (
        len({re.sub(r"\d+", "", sub.name) for sub in folders}) == 1 and "fold" not in folders[0].name.lower()
    )


def wrappers(folder: Folder, folders: list[Folder]) -> list[Folder]:
    """Those of `folders` that only wrap the classes or splits, as `images` in `images/cat/1.jpg`."""
    inner = [sub for sub in folders if words.is_container(sub.name) and inner_names(sub)]
    if not inner:
        inner = [sub for sub in folders if not is_aside(sub)] or folders
        inner = inner if len(inner) == 1 and inner_names(inner[0]) else []
    if len(inner) > 1 and not _are_parts(inner):
        raise DataError(f"Both {inner[0]} and {inner[1]} hold class folders. Give the one to use.")
    flat = sum(sub.n_images for sub in folders if sub not in inner and not sub.branches) if inner else 0
    return inner if sum(sub.n_images for sub in inner) > flat + len(folder.contents.images) else []


def require_one_reading(folder: Folder, classes: list[Folder]) -> None:
    """Refuse class folders whose own subfolders could as well be the classes."""
    names = listed([sub.name for sub in classes])
    for sub in classes:
        inner = unwrapped(sub).branches
        splits = words.splits_among(branch.name for branch in inner)
        if any(b.name in splits and inner_names(b) for b in inner):
            raise DataError(
                f"{sub} has splits and classes of its own. Give that folder, or if the classes are {names}, "
                "add --label-column folder."
            )
    if (shared := shared_names(classes)) and not words.are_numbered(shared):
        first, second, *_ = sorted(classes, key=lambda sub: -sub.n_images)
        raise DataError(
            f"The folders of {folder} ({names}) hold the same subfolders ({listed(shared)}), and either "
            "could be the classes. Add --label-column folder or --label-column subfolder. If they are "
            f"splits, give {first} with --test {second}."
        )


def split_below(top: Folder, folder: Folder) -> str | None:
    """The split of a folder inside a class's, as in `cat/test`."""
    while folder is not top and folder.parent:
        split = words.split_in(folder.name)[0]
        siblings = (sub.name for sub in folder.parent.branches)
        if split and (words.plain_split(folder.name) or folder.name in words.splits_among(siblings)):
            return split
        folder = folder.parent
    return None
