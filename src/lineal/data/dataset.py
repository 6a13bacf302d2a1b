"""Labelled images, or saved features, as every reader returns them."""

import os
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lineal._support.text import counted, plain
from lineal.data.decode import Images, as_images, source_name
from lineal.errors import DataError, LinealWarning

Recipe = tuple[dict[str, Any], dict[str, np.ndarray]]
"""How features are made: settings that fit in JSON, and learned arrays."""

ROLES = {"train": "training", "val": "validation", "test": "test"}
UNLABELLED = "unlabelled"
_LONG_LABEL = 256


@dataclass(frozen=True, eq=False)
class Split:
    """Labels with either images or saved (n, d) features.

    Saved features may come with their `recipe`, and with the `digests` and `paths` of their images.
    Rows with the same value in `groups` show one patient, site or object, and belong in one fold.
    With several labels an image, `labels` is an (n, K) matrix of 0 and 1, and `label_names` its columns.
    `feature_names` are the headings of a table of numbers.
    """

    labels: np.ndarray
    images: Images | None = field(default=None, repr=False)
    features: np.ndarray | None = field(default=None, repr=False)
    recipe: Recipe | None = field(default=None, repr=False)
    digests: np.ndarray | None = field(default=None, repr=False)
    paths: Sequence[str] | np.ndarray | None = field(default=None, repr=False)
    groups: np.ndarray | None = field(default=None, repr=False)
    label_names: np.ndarray | None = field(default=None, repr=False)
    feature_names: np.ndarray | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> list[str]:
        """What to call each row in a message: its file, or else its position."""
        if self.paths is not None:
            return [str(path) for path in self.paths]
        if self.images is None:
            return [f"row {index}" for index in range(len(self))]
        return [source_name(image, index) for index, image in enumerate(self.images)]

    def take(self, indices: ArrayLike) -> Split:
        """The rows at `indices` (positions or a mask), which keep their names."""
        rows = np.arange(len(self))[np.asarray(indices)] if np.size(indices) else np.arange(0)

        def pick(values: Any) -> Any:
            if values is None:
                return None
            return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]

        return Split(
            self.labels[rows],
            pick(self.images),
            pick(self.features),
            self.recipe,
            pick(self.digests),
            pick(self.names),
            pick(self.groups),
            self.label_names,
            self.feature_names,
        )

    def with_columns(self, names: np.ndarray | None) -> Split:
        """With the features in the order of `names`, if both those and the split's own are known."""
        if names is None or self.feature_names is None or np.array_equal(names, self.feature_names):
            return self
        places = {name: place for place, name in enumerate(self.feature_names.tolist())}
        if missing := [repr(name) for name in names.tolist() if name not in places]:
            raise DataError(f"The table lacks columns that the training data has: {listed(missing)}.")
        assert self.features is not None
        columns = [places[name] for name in names.tolist()]
        return replace(self, features=self.features[:, columns], feature_names=names)


@dataclass(frozen=True)
class Dataset:
    """The splits of one source. A source without splits is all `train`.

    `unlabelled` holds the rows that have no label; its labels are empty strings. `source` says where the
    labels were found, and `grouped_by` where the groups were. Paths that are saved start from `root`.
    `doubt` is a reason not to train on these labels, though a model can be scored on them.
    """

    train: Split | None
    val: Split | None = None
    test: Split | None = None
    unlabelled: Split | None = None
    source: str = ""
    grouped_by: str = ""
    root: Path | None = None
    doubt: str = ""

    @classmethod
    def from_splits(cls, splits: Mapping[str, Split], **about: Any) -> Dataset:
        """The inverse of `parts`."""
        return cls(
            splits.get("train"), splits.get("val"), splits.get("test"), splits.get(UNLABELLED), **about
        )

    @property
    def splits(self) -> dict[str, Split]:
        """The labelled splits that exist, by name."""
        return {name: split for name in ROLES if (split := getattr(self, name)) is not None}

    @property
    def parts(self) -> dict[str, Split]:
        """The splits, and then the unlabelled rows if there are any."""
        return self.splits | ({} if self.unlabelled is None else {UNLABELLED: self.unlabelled})

    @property
    def label_names(self) -> np.ndarray | None:
        """The columns of the labels' matrix, or None where each image has one label."""
        return next((split.label_names for split in self.splits.values()), None)

    @property
    def summary(self) -> list[str]:
        """What was understood, in a line or two that are safe to print."""
        first = next(iter(self.parts.values()))
        counts = listed([f"{len(part):,} {ROLES.get(name, name)}" for name, part in self.parts.items()], 4)
        lines = [f"Found {counts} {'rows' if first.images is None else 'images'}"]
        lines[0] += f" in {self.source}." if self.source else "."
        if self.splits:
            names = np.unique(first.labels) if first.label_names is None else first.label_names
            kind = (
                "class" + "es" * (len(names) != 1)
                if first.label_names is None
                else "labels, several an image"
            )
            lines.append(f"{len(names):,} {kind}: {listed([str(name)[:40] for name in names], 6)}.")
        if self.splits and first.groups is not None:
            lines[1] += (
                f" {counted(len(np.unique(first.groups)), 'group')}, by {self.grouped_by or 'groups'}."
            )
        return [plain(line) for line in lines]

    def require_one_label(self) -> Dataset:
        """The data set itself, unless an image may have several labels."""
        if self.label_names is not None:
            one_hot = all((split.labels.sum(axis=1) == 1).all() for split in self.splits.values())
            raise DataError(
                f"The images in {self.source or 'this data'} have several labels each "
                f"({listed(list(map(str, self.label_names)))}). This needs exactly one label an image."
                + " For one-hot rows, use y.argmax(axis=1)."
                * one_hot
            )
        return self

    def require_classes(self) -> Dataset:
        """The data set itself, unless its labels look like quantities. This is asked before training."""
        if self.doubt:
            raise DataError(self.doubt)
        return self


@dataclass(frozen=True)
class Options:
    """What the user has settled about a source: see `open_data`."""

    label_column: str | int | None = None
    images: str | os.PathLike[str] | None = None
    groups: str | None = None
    multi_label: bool = False
    require_labels: bool = True


def listed(names: Sequence[str], most: int = 5) -> str:
    """As in "a, b and c" and "a, b and 7 more"."""
    shown = list(names) if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def labelled(images: Images, labels: ArrayLike) -> Split:
    """Images given in Python with their labels, in the order given."""
    images = as_images(images)
    if not len(images):
        raise DataError("There are no images.")
    return Split(checked_labels(labels, images), images)


def checked_labels(labels: Any, rows: Sequence[Any] | np.ndarray) -> np.ndarray:
    """One label for each of `rows`: all text, or all numbers."""
    values = np.asarray(labels, None if hasattr(labels, "dtype") else object)
    if values.shape != (len(rows),):
        raise DataError(
            f"Each of the {len(rows):,} images needs one label, but the labels have shape {values.shape}."
        )
    if values.dtype.kind in "cmMV":
        raise DataError(
            f"A label is text or a whole number, not {values.dtype}. Convert them with .astype(str)."
        )
    if values.dtype.kind in "iub":
        return values
    items = values.tolist()
    for index, label in enumerate(items):
        if label is None or type(label).__name__ == "NAType" or (isinstance(label, Real) and label != label):
            raise DataError(f"There is no label for {source_name(rows[index], index)}.")
        if not isinstance(label, str | bytes | Real | np.bool_):
            raise DataError(
                f"A label is text or a whole number, not {type(label).__name__}, as in row {index}."
            )
    if not any(isinstance(label, str | bytes) for label in items):
        return values if values.dtype.kind == "f" else np.array(items)
    return text_array(
        [composed(decoded(label) if isinstance(label, bytes) else str(label)) for label in items]
    )


def decoded(label: bytes) -> str:
    """Bytes that are not UTF-8 become escapes, so that different labels stay different."""
    return label.decode(errors="backslashreplace")


def text_array(texts: Sequence[str]) -> np.ndarray:
    """NumPy pads all text to the longest, so where one is long, the array holds references."""
    return np.array(texts, object if max(map(len, texts), default=0) > _LONG_LABEL else str)


def warn(message: str) -> None:
    warnings.warn(message, LinealWarning, stacklevel=3)


def composed(text: str) -> str:
    """One spelling for the two ways of storing an accent. Bytes that are not text become escapes."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).encode(errors="backslashreplace").decode()
