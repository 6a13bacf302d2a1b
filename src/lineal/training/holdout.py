"""Decide which rows train, validate and test, before anything is learned from any of them."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from lineal._support.text import listing
from lineal.data import Dataset
from lineal.data.color import Decoding
from lineal.errors import DataError, LinealError, warn
from lineal.features.backbone import Backbone
from lineal.features.base import Representation
from lineal.features.pixels import Pixels
from lineal.linear.selection.folds import make_folds
from lineal.training.grouping import group_rows
from lineal.training.samples import Sample, with_matched_copies, with_one_class
from lineal.training.settings import TrainingSettings

HeldOut = Dataset | float | None
"""Images to hold out, or the fraction of the training images to."""


@dataclass(frozen=True)
class Division:
    """The rows of one run, by their role."""

    train: Sample
    val: Sample | None
    test: Sample | None

    def with_matched_copies(self, decoding: Decoding) -> Self:
        present = {name: sample for name, sample in vars(self).items() if sample}
        matched = with_matched_copies(list(present.values()), decoding)
        return replace(self, **dict(zip(present, matched, strict=True)))

    def with_test_fraction(
        self, fraction: float, representation: Representation | None, settings: TrainingSettings
    ) -> Self:
        train, test = _set_aside(self.train, fraction, representation, settings)
        return replace(self, train=train, test=test)


def check_fraction(value: Any, role: str) -> None:
    if isinstance(value, Real) and not 0 < float(value) < 1:
        raise LinealError(f"A {role} fraction lies between 0 and 1, such as 0.2, not {value}.")


def divide(dataset: Dataset, val: HeldOut, test: HeldOut, groups: Any) -> Division:
    """`val` and `test` replace the data set's own splits. A fraction is left for later."""
    dataset.require_classes()
    if dataset.train is None:
        raise DataError(
            f"There is nothing to train on: the data has only {' and '.join(dataset.splits)} images."
        )
    if groups is not None and np.shape(groups) != (len(dataset.train),):
        raise DataError(
            f"There are {len(dataset.train):,} training images, but groups has shape {np.shape(groups)}."
        )
    train = Sample(dataset.train, "training", dataset.train.groups if groups is None else np.asarray(groups))
    return Division(
        train, _held_out(dataset, val, "val", "validation"), _held_out(dataset, test, "test", "test")
    )


def check_classes(train: Sample) -> np.ndarray:
    """The training classes, of which there must be two or more, or the names of the labels."""
    classes, labels = train.classes, train.split.labels
    if train.multi_label:
        if (labels == labels[0]).all():
            raise DataError(
                "The usable training images all have the same labels, so there is nothing to learn."
            )
    elif len(classes) < 2:
        raise DataError(
            f"The usable training images all belong to one class, {listing(classes)}. A classifier needs two "
            "or more: give the folder that holds one folder for each class."
        )
    return classes


def warn_of_conflicts(train: Sample) -> None:
    """Name the images that appear under two labels, since at least one of those is wrong."""
    _, first, inverse = np.unique(train.digests, return_index=True, return_inverse=True)
    labels, originals = train.split.labels, first[inverse]
    if len(rows := np.flatnonzero((labels != labels[originals]).reshape(len(labels), -1).any(axis=1))):
        names = train.split.names
        warn(
            f"Identical training images have different labels ({len(rows):,} in all), such as "
            f"{names[originals[rows[0]]]!r} and {names[rows[0]]!r}."
        )


def _held_out(dataset: Dataset, given: HeldOut, name: str, role: str) -> Sample | None:
    columns = None if dataset.train is None else dataset.train.feature_names
    if given is None:
        split = dataset.splits.get(name)
        return None if split is None else Sample(split.with_columns(columns), role, split.groups)
    if not isinstance(given, Dataset):
        return None
    splits = given.splits
    if name not in splits and len(splits) > 1:
        raise DataError(f"The {role} data has the splits {listing(splits)}. Give just one of them.")
    split = splits.get(name, next(iter(splits.values())))
    return Sample(split.with_columns(columns), role, split.groups)


def _set_aside(
    sample: Sample, fraction: float, representation: Representation | None, settings: TrainingSettings
) -> tuple[Sample, Sample]:
    """A stratified split that keeps each group, and the copies of an image, on one side."""
    images = sample.split.images if sample.split.features is None else None
    if images is None:
        compared = sample = sample.with_features(None, settings.cache)
    elif isinstance(representation, Backbone):
        compared = sample = sample.with_features(representation.fit(images), settings.cache)
    else:  # The others may learn from the images, so copies are found through thumbnails.
        compared = sample.with_features(Pixels(size=16, color=True).fit(images), settings.cache)
        sample = replace(compared, split=replace(compared.split, features=None))
    (compared,) = with_one_class(compared)
    groups = group_rows(compared, settings.groups_near_copies).groups
    folds = make_folds(fraction, compared.split.labels, groups=groups, seed=settings.random_state)
    if not folds or not len(folds[0][1]):
        raise DataError(f"There are too few different images to set {fraction:.0%} aside for testing.")
    train, test = map(np.sort, folds[0])
    return sample.keep(train), replace(sample.keep(test), role="test", skipped=[])
