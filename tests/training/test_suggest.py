import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import RidgeClassifier

from lineal.errors import DataError
from lineal.training.suggest import suggest


@settings(max_examples=40, deadline=None)
@given(st.lists(st.sampled_from([None, None, "a", "b", 3]), min_size=1, max_size=40), st.integers(0, 50))
def test_suggestions_are_distinct_unlabelled_rows(labels, n):
    X = np.random.default_rng(0).integers(2, size=(len(labels), 3)).astype(float)
    chosen = suggest(X, labels, n).tolist()
    assert len(set(chosen)) == len(chosen) == min(n, labels.count(None))
    assert all(labels[row] is None for row in chosen)


def test_the_first_suggestions_reach_every_cluster():
    X, y = make_blobs([200, 100, 50, 20, 10], 30, random_state=0)
    assert set(y[suggest(X, [None] * len(X), 5)]) == set(y)


@pytest.mark.parametrize("n_labelled", [0, 12])
def test_one_of_each_burst_is_suggested(n_labelled):
    X, y = make_blobs(80, 100, centers=3, center_box=(-1, 1), random_state=0)
    X = X.repeat(5, axis=0) + 0.2 * np.random.default_rng(0).standard_normal((400, 100))
    labels = [y[row // 5] if row % 5 == 0 and row < 5 * n_labelled else None for row in range(400)]
    bursts = suggest(X, labels, 16) // 5
    assert len(set(bursts)) == 16
    assert bursts.min() >= n_labelled


def test_suggested_labels_teach_more_than_random_ones():
    X, y = load_digits(return_X_y=True)
    labels = np.full(len(y), None)
    for _ in range(5):
        chosen = suggest(X, labels, 12)
        labels[chosen] = y[chosen]

    def accuracy(rows):
        return RidgeClassifier(1000).fit(X[rows], y[rows]).score(X, y)

    random = [accuracy(np.random.default_rng(seed).permutation(len(y))[:60]) for seed in range(5)]
    assert accuracy(np.not_equal(labels, None)) > max(random)


def test_labels_must_match_the_rows():
    with pytest.raises(DataError, match="3 rows but 2 labels"):
        suggest(np.eye(3), [None, "a"], 1)
