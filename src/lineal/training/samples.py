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

    def followed_by(self, other: "Sample") -> Self:
        """The rows of two samples that have features."""
        first, second = self.split, other.split
        split = Split(
            np.concatenate([first.labels, second.labels]),
            None if first.images is None or second.images is None else [*first.images, *second.images],
            stack_rows([self.features, other.features]),
            digests=np.concatenate([self.digests, other.digests]),
            paths=first.names + second.names,
        )
        return replace(self, split=split, groups=None, skipped=[*self.skipped, *other.skipped])


def with_matched_copies(samples: Sequence[Sample], decoding: Decoding) -> list[Sample]:
    """The same samples, in which a JPEG and a lossless copy of its pixels have one digest."""
    sets = [sample.split.images for sample in samples]
    if any(images is None for images in sets) or all(isinstance(images, np.ndarray) for images in sets):
        return list(samples)
    everything = [image for images in sets if images is not None for image in images]
    digests = match_jpegs(everything, np.concatenate([sample.digests for sample in samples]), decoding)
    parts = np.split(digests, np.cumsum([len(sample.split) for sample in samples[:-1]], dtype=int))
    return [
        replace(sample, split=replace(sample.split, digests=part))
        for sample, part in zip(samples, parts, strict=True)
    ]
