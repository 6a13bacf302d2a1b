"""Labelled rows on their way to the classifier, with an account of those that were left out."""

import json
import os
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import FLOAT_DTYPES, check_array

from lineal import data as datasets
from lineal._support.out_of_core import require_finite, stack_rows, take_rows
from lineal.data import Dataset, Split
from lineal.data.digests import row_digests
from lineal.data.feature_file import holds_features, read_rows
from lineal.errors import DataError, LinealWarning
from lineal.features.base import Representation
from lineal.features.recipes import to_recipe


def as_dataset(data: Any, labels: Any = None) -> Dataset:
    """A path or name, a `Dataset`, a `Split`, or images (or features) with their labels."""
    if labels is not None and getattr(data, "ndim", None) == 2:
        return Dataset(_labelled_features(data, labels))
    if labels is not None:
        return Dataset(datasets.labelled(data, labels))
    if isinstance(data, Dataset):
        return data
    if isinstance(data, Split):
        return Dataset(data)
    if isinstance(data, str | os.PathLike):
        return datasets.open_data(data)
    if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[1], str | os.PathLike):
        return as_dataset(*data)
    raise DataError("These images have no labels. Pass labels with them, or the path of a labelled folder.")


def _labelled_features(X: Any, labels: Any) -> Split:
    X = X if isinstance(X, np.memmap) else check_array(X, dtype=FLOAT_DTYPES, ensure_all_finite=False)
    require_finite(X)
    blanks: list[Any] = [None] * len(X)
    return Split(datasets.labelled(blanks, labels).labels, features=X)


def listing(names: Iterable[Any], most: int = 5) -> str:
    """The first few names, quoted so that a control character in one stays harmless."""
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def warn(message: str) -> None:
    warnings.warn(message, LinealWarning, stacklevel=3)


def warn_of_skipped(skipped: Sequence[tuple[str, str]], images: str) -> None:
    if skipped:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in skipped)
        warn(f"Skipped {len(skipped):,} of the {images}:{reasons}")


def class_indices(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's place in `classes`, or -1. Labels match by name, so the folder `3` is the class 3."""

    def name(label: Any) -> str:
        whole = isinstance(label, float) and label.is_integer()
        return unicodedata.normalize("NFC", str(int(label) if whole else label))

    places = {name(label): place for place, label in enumerate(classes.tolist())}
    places |= {label: place for place, label in enumerate(classes.tolist())}
    distinct, inverse = np.unique(labels, return_inverse=True)
    return np.array([places.get(label, places.get(name(label), -1)) for label in distinct.tolist()])[inverse]


@dataclass(frozen=True, eq=False)
class Sample:
    """A split with its role ("training", "test", ...), the caller's groups, and the rows skipped so far."""

    split: Split
    role: str
    groups: np.ndarray | None = None
    skipped: Sequence[tuple[str, str]] = field(default_factory=list)

    @property
    def features(self) -> np.ndarray:
        assert self.split.features is not None
        return self.split.features

    @property
    def digests(self) -> np.ndarray:
        assert self.split.digests is not None
        return self.split.digests

    def keep(self, rows: np.ndarray, skipped: Sequence[tuple[str, str]] = ()) -> Self:
        """Only `rows`, which are ascending positions; `skipped` says why others are gone."""
        if len(rows) == len(self.split):
            return self
        if not len(rows):
            name, reason = skipped[0]
            raise DataError(f"No {self.role} image can be used. The first, {name}: {reason}")
        split = replace(self.split, features=None).take(rows)
        if self.split.features is not None:
            split = replace(split, features=take_rows(self.features, rows))
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, split=split, groups=groups, skipped=[*self.skipped, *skipped])

    def within(self, classes: np.ndarray) -> Self:
        """Labelled with `classes`, without the rows of any other class."""
        indices = class_indices(self.split.labels, classes)
        known = self
        if len(unknown := np.flatnonzero(indices < 0)):
            strangers = listing(np.unique(self.split.labels[unknown]))
            if len(unknown) == len(indices):
                numbered = [names.dtype.kind in "iu" for names in (self.split.labels, classes)]
                advice = " Numbers stand for names only in a file that has `classes`." * (sum(numbered) == 1)
                raise DataError(
                    f"The {self.role} classes ({strangers}) are not those of the model ({listing(classes)})."
                    + advice
                )
            warn(
                f"The model has no class {strangers}, so {len(unknown):,} of the {self.role} images "
                "cannot be scored and are left out."
            )
            names, reason = self.split.names, "the model has no class {!r}"
            skipped = [(names[row], reason.format(str(self.split.labels[row]))) for row in unknown]
            known = self.keep(np.flatnonzero(indices >= 0), skipped)
        return replace(known, split=replace(known.split, labels=classes[indices[indices >= 0]]))

    def check_fits(self, representation: Representation | None) -> None:
        """Refuse rows that cannot give the features which `representation` stands for."""
        if self.split.features is None:
            require_representation(representation)
        elif representation is not None and self.split.recipe is not None:
            (ours, our_arrays), (theirs, their_arrays) = to_recipe(representation), self.split.recipe
            same_arrays = all(
                np.array_equal(our_arrays[key], their_arrays.get(key, ())) for key in our_arrays
            )
            if _plain(ours) != _plain(theirs) or not same_arrays:
                raise DataError(
                    f"The saved {self.role} features were not made in the same way as the model's. "
                    "Give the images instead, or embed all the splits in one run."
                )

    def described(self, representation: Representation | None, cache: bool) -> Self:
        """With features and digests, and without the images that cannot be read."""
        self.check_fits(representation)
        if self.split.features is not None:
            digests = row_digests(self.features) if self.split.digests is None else self.digests
            return replace(self, split=replace(self.split, digests=digests))
        assert self.split.images is not None
        found = require_representation(representation).extract(self.split.images, cache=cache)
        readable = self.keep(found.kept, found.skipped)
        warn_of_skipped(found.skipped, f"{self.role} images")
        return replace(
            readable, split=replace(readable.split, features=found.features, digests=found.digests)
        )

    def fold_groups(self) -> np.ndarray | None:
        """What must stay together: identical images, and the caller's groups. None if nothing must."""
        distinct, pictures = np.unique(self.digests, return_inverse=True)
        if len(distinct) == len(pictures):
            return self.groups
        if self.groups is None:
            return pictures
        from scipy.sparse import coo_matrix, csgraph

        given, size = np.unique(self.groups, return_inverse=True)[1], 2 * len(pictures)
        links = coo_matrix((np.ones(len(pictures)), (pictures, len(pictures) + given)), shape=(size, size))
        return csgraph.connected_components(links, directed=False)[1][pictures]

    def count_copies(self, training_digests: np.ndarray) -> int:
        """How many rows are also training images, with a warning if any are."""
        rows = np.flatnonzero(np.isin(self.digests, training_digests))
        if len(rows):
            names = self.split.names
            warn(
                f"{len(rows):,} of the {len(names):,} {self.role} images are identical to training images, "
                f"which inflates the accuracy: {listing((names[row] for row in rows), 3)}."
            )
        return len(rows)

    def followed_by(self, other: "Sample") -> Self:
        """The rows of two described samples."""
        first, second = self.split, other.split
        split = Split(
            np.concatenate([first.labels, second.labels]),
            None if first.images is None or second.images is None else [*first.images, *second.images],
            stack_rows([self.features, other.features]),
            digests=np.concatenate([self.digests, other.digests]),
            paths=first.names + second.names,
        )
        return replace(self, split=split, groups=None)


def held_out_sample(data: Any, labels: Any = None) -> Sample:
    """The test split of `data` if it has one, else the validation split, else all of it."""
    splits = as_dataset(data, labels).splits
    name = next(name for name in ("test", "val", "train") if name in splits)
    return Sample(splits[name], "validation" if name == "val" else "test")


def saved_rows(path: str | os.PathLike[str]) -> Sample | None:
    """The rows to predict, if `path` holds saved features. They need no labels."""
    return Sample(read_rows(Path(path)), "input") if holds_features(Path(path)) else None


def require_representation(representation: Representation | None) -> Representation:
    if representation is None:
        raise DataError(
            "This model comes from saved features that do not say how they were made, so it cannot read "
            "images. Give it an (n, d) array of features, or train it on images or on a file from "
            "`lineal embed`."
        )
    return representation


def _plain(recipe: dict[str, Any]) -> str:
    return json.dumps(recipe, sort_keys=True)
