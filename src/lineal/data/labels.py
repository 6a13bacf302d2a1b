"""Labels as people write them: one, several in a cell, none, or numbers that are not classes at all."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from lineal.data.dataset import Options, composed, text_array, warn
from lineal.data.vocabulary import UNLABELLED_NAME, squashed
from lineal.errors import DataError

Label = tuple[str, ...] | None
"""An image's labels, sorted. None means not labelled yet, and () that no label applies."""

_BRACKETED = re.compile(r"""\[\s*(("[^"]*"|'[^']*'|\d+)\s*,?\s*)*\]""")
_FEW_CLASSES = 20  # scikit-learn's bound, too, for its warning about targets that look like quantities


def tidy(text: str) -> str:
    """One spelling for accents and for every kind of space."""
    return " ".join(composed(text).replace("\0", "").split())


def parse_cells(cells: Iterable[str], options: Options, place: str, single: bool) -> dict[str, Label]:
    """The labels in each distinct cell of a column. With `single`, only a list in brackets holds several."""
    texts = {cell: tidy(cell) for cell in set(cells)}
    filled = {text for text in texts.values() if text and not UNLABELLED_NAME.fullmatch(squashed(text))}
    if "-1" in filled and marks_unlabelled(filled):
        filled.remove("-1")
    if filled and all(map(_BRACKETED.fullmatch, filled)):
        parts = {t: [part.strip("\"'") for part in re.findall(r""""[^"]*"|'[^']*'|\d+""", t)] for t in filled}
    elif not single and (separator := _separator(filled, options.multi_label, place)):
        parts = {text: text.split(separator) for text in filled}
    else:
        parts = {text: [text] for text in filled}
    labels = {text: tuple(sorted({name.strip() for name in names} - {""})) for text, names in parts.items()}
    if labels and (options.multi_label or any(len(label) > 1 for label in labels.values())):
        labels[""] = ()
    return {cell: labels.get(text) for cell, text in texts.items()}


def marks_unlabelled(values: Collection[str]) -> bool:
    """Whether -1 stands for no label: it does beside 0, 1, 2, ..., but not beside 1, or 0 and 1, alone."""
    others = set(values) - {"-1"}
    return not others or (all(map(str.isdecimal, others)) and not others <= {"0", "1"})


def _separator(texts: set[str], multi_label: bool, place: str) -> str | None:
    """What separates several labels in a cell. They show themselves by also standing alone."""
    for separator in ";|, ":
        lists = [
            [part.strip() for part in text.split(separator)] for text in sorted(texts) if separator in text
        ]
        if not lists:
            continue
        counts = Counter(part for parts in lists for part in parts)
        alone = any(part in texts for part in counts)
        combined = any(all(part in texts for part in parts) for parts in lists) or len(lists) > len(counts)
        if separator == " " and multi_label and not combined and max(counts.values()) == 1:
            return None  # names of several words, as in `red fox`
        if multi_label or (separator in ";|" and alone) or (separator == "," and alone and combined):
            return separator
        if separator in ";|" or (alone and (combined or separator == ",")):
            raise DataError(
                f"In {place}, {separator.join(lists[0])!r} may be one label or several. For several, add "
                f"--multi-label. For one, replace the {separator!r} in the name."
            )
    return None


def label_names(labels: Collection[Label], options: Options, place: str) -> np.ndarray | None:
    """The columns of the 0/1 matrix, or None if each image has exactly one label."""
    known = [label for label in labels if label is not None]
    names = sorted({name for label in known for name in label})
    if known and (options.multi_label or any(len(label) > 1 for label in known)):
        return text_array(names)
    if () in known:
        raise DataError(
            f"In {place}, some images have no label and the others have one. If no label applies to them, "
            "add --multi-label. If they are not labelled yet, leave their cells empty."
        )
    return None


def as_targets(labels: Sequence[Label], names: np.ndarray | None) -> np.ndarray:
    """Text labels, or with `names` the (n, K) matrix of 0 and 1. Unlabelled images get empty text."""
    if names is None or labels[0] is None:
        return text_array([label[0] if label else "" for label in labels])
    columns = {name: column for column, name in enumerate(names.tolist())}
    matrix = np.zeros((len(labels), len(names)), np.uint8)
    for row, label in enumerate(labels):
        matrix[row, [columns[name] for name in label or ()]] = 1
    return matrix


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def doubt_about(labels: Iterable[object], place: str, remedy: str) -> str:
    """A message if the labels are numbers with about as many values as rows, such as ages.

    Classes numbered without a gap and with equally many rows each are a few-shot sample, and raise no doubt.
    """
    counts = Counter(labels)
    if len(counts) <= max(_FEW_CLASSES, counts.total() / 3) or not all(is_number(str(v)) for v in counts):
        return ""
    values = sorted(float(str(value)) for value in counts)
    if len(set(counts.values())) == 1 and values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1:
        return ""
    return (
        f"The labels in {place} look like quantities, not classes: {len(counts):,} different numbers in "
        f"{counts.total():,} rows. Group them into a few ranges. If they are classes, {remedy}."
    )


def warn_of_near_twins(labels: Iterable[str], place: str) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".,;")
        if (twin := seen.setdefault(plain, label)) != label:
            warn(f"{place} has both {twin!r} and {label!r} as labels. They count as two classes.")
            return
