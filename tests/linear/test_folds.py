import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal import LinealError
from lineal.linear.selection.folds import make_folds

sizes = st.lists(st.integers(2, 30), min_size=2, max_size=6)


@given(sizes, st.integers(2, 6), st.integers(0, 99))
def test_folds_are_a_stratified_partition(counts, k, seed):
    y = np.arange(len(counts)).repeat(counts)
    folds = make_folds(k, y, seed=seed)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(y)))
    assert np.ptp([np.bincount(y[held], minlength=len(counts)) for _, held in folds], axis=0).max() <= 1
    assert all(sorted([*train, *held]) == list(range(len(y))) for train, held in folds)


@given(sizes, st.floats(0.01, 0.99), st.integers(0, 99))
def test_a_fraction_leaves_every_class_in_training(counts, fraction, seed):
    y = np.arange(len(counts)).repeat(counts)
    ((train, held),) = make_folds(fraction, y, seed=seed)
    assert len(held)
    assert set(y[train]) == set(y)
    assert np.abs(np.bincount(y[held], minlength=len(counts)) - fraction * np.array(counts)).max() <= 1


@given(st.sampled_from([3, 0.3]), st.integers(0, 99))
def test_a_group_stays_on_one_side(cv, seed):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(3, size=90), rng.integers(25, size=90)
    for train, held in make_folds(cv, y, groups, repeats=2, seed=seed):
        assert not set(groups[train]) & set(groups[held])


def test_the_seed_fixes_the_folds_and_repeats_reshuffle():
    first, again, other = (
        [held.tolist() for _, held in make_folds(5, np.arange(50) % 2, repeats=2, seed=seed)]
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert first[:5] != first[5:]


@pytest.mark.parametrize("cv", [1, 1.5, "five", None])
def test_bad_values_are_refused(cv):
    with pytest.raises(LinealError, match=r"folds|fraction"):
        make_folds(cv, [0, 1, 0, 1])


@pytest.mark.parametrize("shots", [2, 3, 4])
def test_few_shots_hold_out_one_of_every_class(shots):
    y = np.arange(7).repeat(shots)
    assert [sorted(y[held]) for _, held in make_folds(5, y)] == [list(range(7))] * shots


def test_joining_two_rows_moves_no_other():
    y, joined = np.arange(4).repeat(50), np.r_[0, 0, 2:200]
    pairs = zip(make_folds(5, y), make_folds(5, y, joined), strict=True)
    assert sum(len(np.setdiff1d(one[1], other[1])) for one, other in pairs) <= 1
