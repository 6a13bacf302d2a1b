"""Which rows are not independent of each other, and so are held out together and counted once."""

from dataclasses import dataclass

import numpy as np

from lineal._support.out_of_core import stack_rows
from lineal.training.near_copies import join_groups, near_copy_groups
from lineal.training.samples import Sample

#: Near-copies do not join given groups that are larger than this. A few look-alikes among the many images of
#: each patient would chain all the patients into one.
_LARGEST_JOINED = 4


@dataclass(frozen=True, eq=False)
class Grouping:
    """`groups` has a number for each row, or is None if all rows are independent.

    `n_given` counts the groups that came with the data. `near_copies` counts the rows beyond the first of
    each set of identical or nearly identical ones.
    """

    groups: np.ndarray | None = None
    n_given: int | None = None
    near_copies: int = 0


def group_rows(sample: Sample, find_copies: bool) -> Grouping:
    """Join the given groups, identical images and, with `find_copies`, near-copies."""
    return _grouping(sample, near_copy_groups(sample.features, sample.split.labels) if find_copies else None)


def compare_with_training(sample: Sample, train: Sample, find_copies: bool) -> tuple[Grouping, np.ndarray]:
    """The groups of held-out rows, and whether each row has a copy or a group in common with training."""
    seen, alike = np.isin(sample.digests, train.digests), None
    if sample.groups is not None and train.groups is not None:
        seen |= np.isin(sample.groups, train.groups)
    if find_copies:
        labels = np.concatenate([train.split.labels, sample.split.labels])
        both = near_copy_groups(stack_rows([train.features, sample.features]), labels)
        trained, alike = np.split(both, [len(train.split)])
        seen |= np.isin(alike, trained)
    return _grouping(sample, alike), seen


def _grouping(sample: Sample, alike: np.ndarray | None) -> Grouping:
    n, n_given = len(sample.split), None
    groups = copies = join_groups(sample.digests, *([] if alike is None else [alike]))
    if sample.groups is not None:
        _, given, sizes = np.unique(sample.groups, return_inverse=True, return_counts=True)
        joining = np.where(sizes[given] <= _LARGEST_JOINED, copies, n + np.arange(n))
        groups, n_given = join_groups(given, sample.digests, joining), len(sizes)
    is_trivial = n_given is None and groups.max() + 1 == n
    return Grouping(None if is_trivial else groups, n_given, n - 1 - int(copies.max()))
