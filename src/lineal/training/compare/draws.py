"""Which rows each run of a comparison trains and is tested on. Every choice of features gets the same."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from lineal.data import Dataset
from lineal.data.digests import row_digests
from lineal.errors import DataError, LinealError, warn
from lineal.features.pixels import Pixels
from lineal.linear.selection.folds import make_folds
from lineal.training.compare.statistics import deal_blocks
from lineal.training.grouping import group_rows
from lineal.training.holdout import check_classes, divide
from lineal.training.samples import Sample, warn_of_skipped, with_one_class

Shots = int | str
"""A number of images of each class, a share of each such as "10%", or "all"."""

_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Draw:
    """The rows of one run, in ascending order."""

    seed: int
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Design:
    """The draws for each number of shots, and the samples that their rows belong to.

    Without a test set the two samples are one. Each test row is in one of the `blocks` of the paired test.
    Digests are of what is read: of saved features, or of the images that some run uses.
    """

    train: Sample
    test: Sample
    blocks: np.ndarray
    draws: dict[Shots, list[Draw]]
    source: str


def read_shots(given: Any) -> list[Shots]:
    """From a list or from text with commas, without repeats."""
    values = given.split(",") if isinstance(given, str) else given if np.iterable(given) else [given]
    if not (shots := list(dict.fromkeys(map(_read_one, values)))):
        raise LinealError("shots is empty. Give values such as 1,4,16,all.")
    return shots


def _read_one(value: Any) -> Shots:
    text = str(value).strip().lower()
    if isinstance(value, Integral | str) and re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        return int(text)
    if text == "all" or (re.fullmatch(r"[0-9]*\.?[0-9]+%", text) and 0 < float(text[:-1]) < 100):
        return text
    raise LinealError(f"Shots are a number of images a class, a share such as 10%, or all, not {value!r}.")


def images_at(sample: Sample, rows: np.ndarray) -> Any:
    images = sample.split.images
    assert images is not None
    return images[rows] if isinstance(images, np.ndarray) else [images[row] for row in rows]


def check_dataset(dataset: Dataset) -> tuple[Sample, Sample | None]:
    """The training rows, and the test set or else the validation set. No image is read."""
    rows = divide(dataset, None, None, None)
    classes, test = check_classes(rows.train), rows.test or rows.val
    return rows.train, test and test.within(classes, rows.train.multi_label)


def design(
    train: Sample,
    test: Sample | None,
    shots: Sequence[Shots] | None,
    seeds: Sequence[int],
    embed: Callable[[Sample], np.ndarray] | None,
    find_copies: bool,
) -> Design:
    """Without a test set, the seeds test on one fold after another.

    Near-copies are then looked for in the features that `embed` gives, or else in thumbnails.
    """
    if test is None:
        train, thumbnails = _checked(train)
        check_classes(train)
        features = embed(train) if embed and find_copies else thumbnails
        groups = group_rows(
            _one_class(replace(train, split=replace(train.split, features=features))), find_copies
        ).groups
        folds = make_folds(_FOLDS, _one_class(train).split.labels, groups, len(seeds), seeds[0])[: len(seeds)]
        if not folds:
            raise DataError("There are too few different images to set any aside for testing.")
        pool, test, source = _Pool(train, checked=True), train, "held-out folds"
    else:
        pool, test, source = _Pool(train, checked=False), _checked(test)[0], f"{test.role} set"
        groups = group_rows(test, find_copies=False).groups
        folds = [(np.arange(len(train.split)), np.arange(len(test.split)))] * len(seeds)

    draws = {}
    for count in shots or _ladder(pool.labels[folds[0][0]]):
        # With the same rows on both sides, another seed would only reshuffle the search for reg.
        used = seeds[:1] if count == "all" and test is not train else seeds
        pairs = zip(used, folds, strict=False)
        draws[count] = [Draw(seed, pool.draw(rows, count, seed), held) for seed, (rows, held) in pairs]
    warn_of_skipped(pool.skipped, "training images")
    _warn_of_small_classes(pool.labels, draws)
    if test is not train:
        test.count_copies(pool.digests[pool.digests != 0])
        train = replace(train, split=replace(train.split, digests=pool.digests))
    draws = dict(sorted(draws.items(), key=lambda entry: (len(entry[1][0].train), entry[0] == "all")))
    return Design(train, test, deal_blocks(_one_class(test).split.labels, groups), draws, source)


def _one_class(sample: Sample) -> Sample:
    """An image with several labels counts for its rarest."""
    return with_one_class(sample)[0]


def _ladder(labels: np.ndarray) -> list[Shots]:
    """The last doubling of the images says whether more would help."""
    sizes = np.bincount(labels)
    counts = [count for count in (1, 4, 16) if 3 * count <= sizes.max() and count <= np.median(sizes)]
    return [*counts, *["50%"] * int(sizes.max() > 1), "all"]


def _warn_of_small_classes(labels: np.ndarray, draws: dict[Shots, list[Draw]]) -> None:
    for count, runs in draws.items():
        if isinstance(count, int) and any(len(run.train) < count * (labels.max() + 1) for run in runs):
            warn(f"Some classes have fewer than {count:,} training images, and give all that they have.")


def _thumbnails(images: Any) -> Pixels:
    return Pixels(size=16, color=True).fit(images)


def _checked(sample: Sample) -> tuple[Sample, np.ndarray]:
    """The rows that can be read, with digests; and their saved features or their thumbnails."""
    if sample.split.features is not None:
        return replace(
            sample, split=replace(sample.split, digests=row_digests(sample.features))
        ), sample.features
    small = sample.with_features(_thumbnails(images_at(sample, np.arange(len(sample.split)))), cache=False)
    return replace(small, split=replace(small.split, features=None)), small.features


class _Pool:
    """The training rows. An image is first read when it is drawn; if that fails, the next takes its place."""

    def __init__(self, sample: Sample, checked: bool) -> None:
        if not checked and sample.split.features is not None:
            sample, checked = _checked(sample)[0], True
        self._sample, self.labels = sample, np.unique(_one_class(sample).split.labels, return_inverse=True)[1]
        self.digests = sample.digests if checked else np.zeros(len(self.labels), np.uint64)
        self._read, self._broken = np.full(len(self.labels), checked), np.zeros(len(self.labels), bool)
        self.skipped: list[tuple[str, str]] = []

    def draw(self, rows: np.ndarray, shots: Shots, seed: int) -> np.ndarray:
        """For one seed, more shots include the fewer."""
        rows = np.random.default_rng(seed).permutation(rows)
        rows = rows[np.argsort(self.labels[rows], kind="stable")]
        while True:
            rows = rows[~self._broken[rows]]
            labels = self.labels[rows]
            ranks = np.arange(len(rows)) - np.searchsorted(labels, labels)
            chosen = np.sort(rows[ranks < _quota(shots, np.bincount(labels)[labels])])
            if not len(new := chosen[~self._read[chosen]]):
                break
            images = images_at(self._sample, new)
            found = _thumbnails(images).extract(images, cache=False)
            self._read[new] = self._broken[new] = True
            self._broken[new[found.kept]], self.digests[new[found.kept]] = False, found.digests
            self.skipped += found.skipped
        if self.skipped:
            check_classes(self._sample.keep(chosen, self.skipped))
        return chosen


def _quota(shots: Shots, sizes: np.ndarray) -> np.ndarray | int:
    if isinstance(shots, int):
        return shots
    return sizes if shots == "all" else np.maximum(np.round(sizes * float(shots[:-1]) / 100), 1)
