"""Labelled rows on their way to the classifier, with an account of those that were left out."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lineal._support.out_of_core import stack_rows, take_rows
from lineal._support.text import listing
from lineal.data import Split
from lineal.data.color import Decoding
from lineal.data.digests import match_jpegs, row_digests
from lineal.errors import DataError, warn
from lineal.features.base import Representation
from lineal.linear.selection.multi_label import strata
from lineal.model.prediction import require_compatible, require_representation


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

    @property
    def multi_label(self) -> bool:
        return self.split.label_names is not None

    @property
    def classes(self) -> np.ndarray:
        return np.unique(self.split.labels) if self.split.label_names is None else self.split.label_names

    def targets(self, classes: np.ndarray) -> np.ndarray:
        """Each row's place in `classes`, or the matrix of labels, whose columns they must be."""
        return self.split.labels if self.multi_label else class_indices(self.split.labels, classes)

    def relabelled(self, labels: np.ndarray, names: np.ndarray | None = None) -> Self:
        return replace(self, split=replace(self.split, labels=labels, label_names=names))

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

    def within(self, classes: np.ndarray, multi_label: bool = False) -> Self:
        """Labelled as the model is: with a column for each of `classes`, or without rows of any other."""
        if multi_label:
            return self._with_columns(classes)
        if self.multi_label:
            if (self.split.labels.sum(axis=1) != 1).any():
                raise DataError(
                    f"The {self.role} images have several labels each, or none, but the model names one "
                    "class an image. Train it on images with several labels, or with --multi-label."
                )
            return self.relabelled(self._column_names(classes)[self.split.labels.argmax(axis=1)]).within(
                classes
            )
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
        return known.relabelled(classes[indices[indices >= 0]])

    def _column_names(self, classes: np.ndarray) -> np.ndarray:
        """Columns that have no names of their own are the model's, in its order."""
        return classes if np.array_equal(self.classes, np.arange(len(classes))) else self.classes

    def _with_columns(self, classes: np.ndarray) -> Self:
        given, names = self.split.labels, self.classes
        if self.multi_label:
            names = self._column_names(classes)
        else:
            given = given[:, None] == names
        places = class_indices(names, classes)
        if (places < 0).all():
            raise DataError(
                f"The {self.role} labels ({listing(names)}) are not those of the model ({listing(classes)})."
            )
        if (places < 0).any():
            warn(f"The model has no label {listing(names[places < 0])}, so the figures leave it out.")
        if len(missing := np.delete(classes, places[places >= 0])):
            warn(f"The {self.role} data never names {listing(missing)}, so that counts as absent.")
        labels = np.zeros((len(given), len(classes)), np.uint8)
        labels[:, places[places >= 0]] = given[:, places >= 0]
        return self.relabelled(labels, classes)

    def with_features(self, representation: Representation | None, cache: bool) -> Self:
        """With features and digests, and without the images that cannot be read."""
        require_compatible(self.split, representation, self.role)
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

    def followed_by(self, other: Sample) -> Self:
        """The rows of two samples that have features."""
        first, second = self.split, other.split
        split = Split(
            np.concatenate([first.labels, second.labels]),
            None if first.images is None or second.images is None else [*first.images, *second.images],
            stack_rows([self.features, other.features]),
            digests=np.concatenate([self.digests, other.digests]),
            paths=first.names + second.names,
            label_names=first.label_names,
        )
        return replace(self, split=split, groups=None, skipped=[*self.skipped, *other.skipped])


def with_one_class(*samples: Sample) -> list[Sample]:
    """For steps that go by class: where images have several labels, the rarest stands for the class."""
    if not samples[0].multi_label:
        return list(samples)
    rarest = strata(np.concatenate([sample.split.labels for sample in samples]), cv=2, groups=None)
    return [sample.relabelled(part) for sample, part in zip(samples, _parts(rarest, samples), strict=True)]


def _parts(values: np.ndarray, samples: Sequence[Sample]) -> list[np.ndarray]:
    return np.split(values, np.cumsum([len(sample.split) for sample in samples[:-1]], dtype=int))


def with_matched_copies(samples: Sequence[Sample], decoding: Decoding) -> list[Sample]:
    """The same samples, in which a JPEG and a lossless copy of its pixels have one digest."""
    sets = [sample.split.images for sample in samples]
    if any(images is None for images in sets) or all(isinstance(images, np.ndarray) for images in sets):
        return list(samples)
    everything = [image for images in sets if images is not None for image in images]
    digests = match_jpegs(everything, np.concatenate([sample.digests for sample in samples]), decoding)
    return [
        replace(sample, split=replace(sample.split, digests=part))
        for sample, part in zip(samples, _parts(digests, samples), strict=True)
    ]
