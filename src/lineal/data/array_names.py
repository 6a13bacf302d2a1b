"""What each array of a feature file is, by its name or else by its shape."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lineal.data.arrays import Loaders
from lineal.data.dataset import UNLABELLED, listed, warn
from lineal.data.vocabulary import GROUP_HEADING, split_in, squashed
from lineal.errors import DataError

Key = tuple[str, str]
"""What an array holds, and its split."""

# Where a file has several arrays of one kind, the earliest pattern wins.
_KINDS = {
    "X": ["x", r"(image|img)?(feat(ure)?|emb(ed(ding)?)?)s?", r"data|inputs?|vectors", r"images?|imgs?"],
    "y": ["y", r"labels?|targets?|lbls?"],
    "classes": ["classes", r"(class|label|target)names|listclasses"],
    "groups": ["groups", rf"({GROUP_HEADING.pattern})s?"],
    "paths": ["paths", r"(image|img|file)(path|name)s|files"],
    "digests": ["digests"],
    "split": ["splits?"],
}
_SPLIT = r"(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|unlabell?ed)(?:set)?"
_WITH_SPLIT = re.compile(rf"({_SPLIT})?(.*?)({_SPLIT})?")
_SPLIT_ROWS = re.compile(r"(is)?(train|val|valid|test)(idx|index|indices|ids|mask)?")


def meaning(name: str) -> tuple[Key, int] | None:
    """An array's kind and split, and how far its name is from lineal's own: ("X", "test") for `testfeat`."""
    match = _WITH_SPLIT.fullmatch(squashed(name))
    assert match
    word = match[1] or match[3] or "train"
    split = UNLABELLED if word.startswith("un") else split_in(word)[0] or "train"
    for kind, patterns in _KINDS.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(pattern, match[2]):
                return (kind, split), rank
    return None


def is_own(name: str) -> bool:
    """Whether an array is part of the record of how the features were made."""
    return name == "lineal" or name.startswith("recipe.")


def identify(loaders: Loaders, place: object, label_array: object = None) -> dict[Key, str]:
    """The name of the array for each purpose. A conflict is refused, and what is not used is named."""
    rivals: dict[Key, list[tuple[int, str]]] = {}
    for name in loaders:
        if known := (("y", "train"), -1) if name == label_array else meaning(name):
            rivals.setdefault(known[0], []).append((known[1], name))
    names = {}
    for key, (best, *rest) in zip(rivals, map(sorted, rivals.values()), strict=True):
        if rest and rest[0][0] == best[0]:
            raise DataError(
                f"{place} has both {best[1]} and {rest[0][1]}, which mean the same. Keep one of them."
            )
        names[key] = best[1]
    unused = [name for name in loaders if name not in names.values() and not is_own(name)]
    if not any(kind == "X" for kind, _ in names):
        names["X", "train"] = _only(unused, loaders, lambda array: array.ndim > 1 and array.shape[1] > 1)
        if not names["X", "train"]:
            raise DataError(
                f"{place} has no array called X, only {list(loaders)[:8]}. "
                "Save features with numpy.savez(file, X=X, y=y)."
            )
    if (
        ("X", "train") in names
        and not any(kind == "y" for kind, _ in names)
        and len(set(unused) - {names["X", "train"]}) == 1
    ):
        rows = loaders[names["X", "train"]]().shape[:1]
        if name := _only(unused, loaders, lambda array: array.shape in (rows, (*rows, 1)) and _recurs(array)):
            names["y", "train"] = name
    names = {key: name for key, name in names.items() if key[0] in ("y", "classes") or ("X", key[1]) in names}
    _report_unused([name for name in loaders if name not in names.values() and not is_own(name)], place)
    return names


def _recurs(array: np.ndarray) -> bool:
    return len(np.unique(array)) < len(array)


def _only(names: list[str], loaders: Loaders, test: Callable[[np.ndarray], bool]) -> str:
    """The one array that passes `test`, unless its name puts it in a held-out split."""
    passed = []
    for name in names[:10]:
        with suppress(DataError):
            passed += [name] * bool(test(loaders[name]()))
    return (
        passed[0]
        if len(passed) == 1 and len(names) <= 10 and split_in(passed[0])[0] in (None, "train")
        else ""
    )


def _report_unused(unused: list[str], place: object) -> None:
    if splitting := [name for name in unused if _SPLIT_ROWS.fullmatch(squashed(name))]:
        raise DataError(
            f"{place} has the array {splitting[0]}, which may mark held-out rows. Save them as X_test and "
            "y_test, or add an array `split` of train, val and test."
        )
    if unused:
        warn(f"Did not use {listed(list(map(repr, unused)), 10)} in {place}.")
