import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score

from lineal.training.near_copies import join_groups, near_copy_groups


def photos(n, width, seed=0):
    return make_blobs(n, width, centers=5, center_box=(-2, 2), random_state=seed)


def jittered(X, seed=0):
    return X + 0.3 * np.random.default_rng(seed).standard_normal(X.shape)


@pytest.mark.parametrize(
    ("n", "width", "copies"), [(40, 100, 4), (30, 3000, 3), (20, 200, 20), (2500, 96, 2)]
)
def test_copies_are_grouped_with_their_originals(n, width, copies):
    X, y = photos(n, width)
    groups = near_copy_groups(jittered(X.repeat(copies, axis=0)), y.repeat(copies))
    assert adjusted_rand_score(np.arange(n).repeat(copies), groups) > 0.98


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 8), st.integers(2, 12), st.sampled_from([1, 2, 10, 64, 500]), st.integers(0, 99))
def test_a_tight_class_of_few_rows_is_not_a_burst(shots, n_classes, width, seed):
    X, y = make_blobs(shots * n_classes, width, centers=n_classes, random_state=seed)
    assert len(set(near_copy_groups(X, y))) == len(X)


def test_a_wrong_label_does_not_make_a_burst_of_its_class():
    X, y = make_blobs(45, 150, centers=3, cluster_std=0.1, random_state=0)
    y[0] = (y[0] + 1) % 3
    assert len(set(near_copy_groups(X, y))) == len(X)


@pytest.mark.parametrize("load", [load_digits, load_iris, load_breast_cancer])
def test_tables_of_few_dimensions_keep_their_rows_apart(load):
    X, y = load(return_X_y=True)
    assert len(set(near_copy_groups(X, y))) >= 0.995 * len(X)


def test_rows_that_are_all_the_same_do_no_harm():
    assert near_copy_groups(np.ones((50, 8), np.float16)).shape == (50,)


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=40))
def test_joined_groups_are_connected_components(pairs):
    a, b = np.transpose(pairs)
    expected = connected_components((a[:, None] == a) | (b[:, None] == b))[1]
    assert join_groups(a.astype(str), b).tolist() == expected.tolist()
