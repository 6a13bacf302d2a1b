"""Wide data under a sparse penalty is solved on some features, and proved on all."""

import array_api_strict
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import LOSSES, make_problem, objective, optimum
from sklearn.exceptions import ConvergenceWarning

from lineal import LinearClassifier, LinearClassifierCV
from lineal.linear.solvers import driver, working_set


@pytest.fixture
def widths(monkeypatch):
    """How many features each solve had."""
    seen, solve = [], driver.solve
    monkeypatch.setattr(working_set, "_LEAST_SIZE", 8)
    monkeypatch.setattr(driver, "solve", lambda *given: seen.append(given[0].rows.shape[1]) or solve(*given))
    return seen


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("penalty", ["l1", "elastic-net"])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_gap_bounds_the_distance_to_the_whole_optimum(widths, loss, penalty, fit_intercept):
    X, y = make_problem(15, 200, 3)
    model = LinearClassifier(loss, penalty, 0.1, fit_intercept=fit_intercept).fit(X, y)
    assert len(widths) > 2 and max(widths) < 120
    assert model.objective_ == pytest.approx(
        objective(model.coef_, model.intercept_, X, y, loss, penalty, 0.1)
    )
    error = 1 - optimum(X, y, loss, penalty, 0.1, fit_intercept=fit_intercept) / model.objective_
    assert -1e-6 <= error <= model.gap_ <= 1e-3
    assert {len(column) for column in model.history_.values()} == {model.n_iter_ + 1}
    assert model.history_["gap"][-1] == model.gap_


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(1, 12))
def test_a_fit_cut_short_claims_no_more_than_is_true(seed, max_iter):
    X, y = make_problem(40, 600, 4, seed=seed)
    best = LinearClassifier(penalty="l1", reg=1e-3).fit(X, y).objective_
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}"):
        model = LinearClassifier(penalty="l1", reg=1e-3, max_iter=max_iter).fit(X, y)
    assert model.n_iter_ == max_iter
    assert model.objective_ * (1 - model.gap_) <= best


def test_a_dense_optimum_is_left_to_the_whole_problem(widths):
    X, y = make_problem(15, 100, 3)
    model = LinearClassifier(penalty="elastic-net", reg=1e-3, beta=1000).fit(X, y)
    assert widths[-1] == 100
    assert model.objective_ == pytest.approx(optimum(X, y, "softmax", "elastic-net", 1e-3, 1000), rel=1e-4)


@pytest.mark.parametrize("seed", [8, 20])
def test_neighbouring_features_that_are_nearly_alike_are_certified(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((600, 3000)).cumsum(axis=1) / 150 + 0.01 * rng.standard_normal((600, 3000))
    model = LinearClassifier(penalty="l1", reg=3e-3).fit(X.astype(np.float32), np.arange(600) % 15)
    assert model.gap_ <= 1e-4


def test_tiny_features_under_the_elastic_net_are_certified():
    X, y = make_problem(40, 2000, 4)
    assert LinearClassifier(penalty="elastic-net", reg=1e-3).fit(X.astype(np.float32) / 150, y).gap_ <= 1e-4


@pytest.mark.parametrize("loss", ["softmax", "hinge"])
def test_a_search_on_another_array_library(widths, loss):
    X, y = make_problem(24, 200, 3)
    model = LinearClassifierCV([0.3, 0.1], 2, loss=loss, penalty="l1").fit(array_api_strict.asarray(X), y)
    assert model.objective_ == pytest.approx(optimum(X, y, loss, "l1", model.reg_), rel=1e-3)
