"""Decide which rows train, validate and test, before anything is learned from any of them."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from lineal._support.text import listing
from lineal.data import Dataset
from lineal.data.color import Decoding
from lineal.errors import DataError, LinealError, warn
from lineal.features.pixels import Pixels
from lineal.linear.selection.folds import make_folds
from lineal.training.samples import Sample, with_matched_copies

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

    def with_test_fraction(self, fraction: float, seed: int, cache: bool) -> Self:
        train, test = _set_aside(self.train, fraction, seed, cache)
        return replace(self, train=train, test=test)


def check_fraction(value: Any, role: str) -> None:
    if isinstance(value, Real) and not 0 < float(value) < 1:
        raise LinealError(f"A {role} fraction lies between 0 and 1, such as 0.2, not {value}.")


def divide(dataset: Dataset, val: HeldOut, test: HeldOut, groups: Any) -> Division:
    """`val` and `test` replace the data set's own splits. A fraction is left for later."""
    dataset.require_one_label().require_classes()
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
    """The training classes, of which there must be two or more."""
    classes = np.unique(train.split.labels)
    if len(classes) < 2:
        raise DataError(
            f"The usable training images all belong to one class, {listing(classes)}. A classifier needs two "
            "or more: give the folder that holds one folder for each class."
        )
    return classes


def warn_of_conflicts(train: Sample) -> None:
    """Name the images that appear under two labels, since at least one of those is wrong."""
    _, first, inverse = np.unique(train.digests, return_index=True, return_inverse=True)
    labels, originals = train.split.labels, first[inverse]
    if len(rows := np.flatnonzero(labels != labels[originals])):
        names = train.split.names
        warn(
            f"Identical training images have different labels ({len(rows):,} in all), such as "
            f"{names[originals[rows[0]]]!r} and {names[rows[0]]!r}."
        )


def _held_out(dataset: Dataset, given: HeldOut, name: str, role: str) -> Sample | None:
    columns = None if dataset.train is None else dataset.train.feature_names
    if given is None:
        return Sample(dataset.splits[name].with_columns(columns), role) if name in dataset.splits else None
    if not isinstance(given, Dataset):
        return None
    splits = given.require_one_label().splits
    if name not in splits and len(splits) > 1:
        raise DataError(f"The {role} data has the splits {listing(splits)}. Give just one of them.")
    return Sample(splits.get(name, next(iter(splits.values()))).with_columns(columns), role)


def _set_aside(sample: Sample, fraction: float, seed: int, cache: bool) -> tuple[Sample, Sample]:
    """A stratified split that keeps identical images on one side.

    Copies are found through thumbnails, because the real representation may learn from the images.
    """
    if sample.split.features is None:
        thumbnails = Pixels(size=1, color=True)
        (sample,) = with_matched_copies([sample.with_features(thumbnails, cache)], thumbnails.decoding_)
        sample = replace(sample, split=replace(sample.split, features=None))
    else:
        sample = sample.with_features(None, cache)
    folds = make_folds(fraction, sample.split.labels, groups=sample.fold_groups(), seed=seed)
    if not folds or not len(folds[0][1]):
        raise DataError(f"There are too few different images to set {fraction:.0%} aside for testing.")
    train, test = map(np.sort, folds[0])
    return sample.keep(train), replace(sample.keep(test), role="test", skipped=[])
