"""Training and validation rows: stratified, shuffled, seeded, and with each group on one side."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np

from lineal._support.checks import require_count
from lineal.errors import LinealError, LinealWarning

Fold = tuple[np.ndarray, np.ndarray]
_USUAL_FOLDS = 5
_MOSTLY_SINGLE = 0.9


def check_cv(cv: Any, repeats: int) -> None:
    require_count("repeats", repeats)
    if isinstance(cv, Integral):
        require_count("The number of folds", cv, least=2)
    elif isinstance(cv, Real):
        if not 0 < float(cv) < 1:
            raise LinealError(f"The fraction to hold out must be between 0 and 1, not {cv}.")
    elif isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise LinealError(
            f"cv must be a number of folds, a fraction, a splitter or a list of splits, not {cv!r}."
        )


def make_folds(cv: Any, y: Any, groups: Any = None, repeats: int = 1, seed: int = 0) -> list[Fold]:
    """Pairs of (training, validation) row indices.

    `cv` is a number of folds, a fraction to hold out, a scikit-learn splitter or a list of such pairs. With
    the first two, a class that is too small to be on both sides stays in training, and there may be no fold.
    """
    check_cv(cv, repeats)
    y = np.asarray(y)
    if groups is not None and np.shape(groups) != y.shape[:1]:
        raise LinealError(
            f"groups needs one entry for each of the {len(y)} rows, not shape {np.shape(groups)}."
        )
    everything = np.arange(len(y))
    if not isinstance(cv, Real):
        grouping = {} if groups is None else {"groups": groups}
        splits = cv.split(np.empty((len(y), 0)), y, **grouping) if hasattr(cv, "split") else cv
        return [(everything[train], everything[held]) for train, held in splits]
    classes, labels = np.unique(y, return_inverse=True)
    members = everything if groups is None else _number_by_first_row(np.asarray(groups))
    strata, free = _strata(classes, labels, members)
    sizes, rng, folds = np.bincount(members), np.random.default_rng(seed), []
    firsts = np.unique(members, return_index=True)[1]
    # Where few rows share a group, all rows are dealt, and each group goes where its first row does.
    dealt = everything if len(sizes) >= _MOSTLY_SINGLE * len(y) else firsts
    dealt = dealt[free[members[dealt]]]
    for _ in range(repeats):
        draws = rng.random(len(y))
        if isinstance(cv, Integral):
            count = _fold_count(int(cv), labels, members)
            shares = _deal(dealt, strata[members[dealt]], draws[dealt], count)
            hands = [members[rows] for share in shares if len(rows := share[firsts[members[share]] == share])]
        else:
            order = np.lexsort((draws[firsts], -sizes, strata))
            hands = [_share(order[free[order]], strata, float(cv), rng)] if free.any() else []
        masks = (np.isin(members, hand) for hand in hands)
        folds += [(everything[~mask], everything[mask]) for mask in masks]
    return folds


def _deal(rows: np.ndarray, strata: np.ndarray, draws: np.ndarray, count: int) -> list[np.ndarray]:
    """Each fold takes an even share of every class, as a run of its rows in the order of their draws.

    Joining two groups then moves few others, so the accuracy shows the effect of grouping and not of a new
    shuffle.
    """
    order, turns = np.lexsort((draws, strata)), np.arange(len(rows)) % count
    turns = turns[np.lexsort((turns, strata[order]))]
    return [rows[order[turns == fold]] for fold in range(count)]


def _fold_count(wanted: int, labels: np.ndarray, members: np.ndarray) -> int:
    """With two to four examples in the largest class, that many folds, so that each takes one of every class.

    More folds would leave the held-out classes with fewer training examples than the others. At two images a
    class of CIFAR-100, held-out accuracy then reads 16% where the model's is 34%.
    """
    n_classes = labels.max() + 1
    largest = int(np.bincount(np.unique(members * n_classes + labels) % n_classes).max())
    return min(wanted, max(largest, 2)) if largest < _USUAL_FOLDS else wanted


def _number_by_first_row(groups: np.ndarray) -> np.ndarray:
    """So that folds depend on which rows belong together, and not on what their groups are called."""
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[members]


def _strata(classes: np.ndarray, labels: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's commonest class, and whether the group may be held out."""
    pairs, counts = np.unique(members * len(classes) + labels, return_counts=True)
    group, label = np.divmod(pairs, len(classes))
    commonest_first = np.lexsort((-counts, group))
    strata = label[commonest_first][np.unique(group[commonest_first], return_index=True)[1]]
    lonely = np.bincount(label) == 1
    if lonely.any():
        names = ", ".join(repr(str(name)) for name in classes[lonely][:10])
        more = f" and {lonely.sum() - 10} more" if lonely.sum() > 10 else ""
        warnings.warn(
            f"Too few distinct examples to hold any out: {names}{more}. "
            "Such a class is trained on, but held-out figures say nothing about it.",
            LinealWarning,
            stacklevel=3,
        )
    return strata, np.bincount(group, lonely[label]) == 0


def _share(order: np.ndarray, strata: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Evenly spaced groups: at least one, and never all of a class's."""
    chosen = np.diff(np.floor(np.arange(len(order) + 1) * fraction + rng.random())) > 0
    chosen[-1] |= not chosen.any()
    kinds, first = np.unique(strata[order], return_index=True)
    emptied = np.bincount(strata[order], chosen)[kinds] == np.bincount(strata)[kinds]
    chosen[first[emptied]] = False
    return order[chosen]
