import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from oracle import LOSSES, PENALTIES, make_problem, objective, optimum
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from lineal import LinealError, LinearClassifier, losses
from lineal.linear import balancing
from lineal.linear.balancing import balance_flows, by_rows
from lineal.linear.rows.blocks import ArrayRows
from lineal.linear.solvers import interior_point, splitting

PROBLEMS = {
    "well-conditioned": (*make_problem(90, 6, 3), None),
    "ill-conditioned": (*make_problem(90, 8, 4, decades=2), None),
    "wide": (*make_problem(18, 40, 3), None),
    "weighted": (*make_problem(80, 5, 2, decades=0.5), np.random.default_rng(1).exponential(size=80) ** 2),
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_the_gap_is_never_below_the_true_error(loss, penalty, problem, fit_intercept):
    X, y, weights = PROBLEMS[problem]
    settings = {"loss": loss, "penalty": penalty, "reg": 1e-2, "beta": 0.5}
    X = X.astype(np.float32)
    best = optimum(X, y, weights=weights, fit_intercept=fit_intercept, **settings)
    for dtype, max_iter in [(np.float64, None), (np.float32, None), (np.float64, 2), (np.float32, 8)]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore" if max_iter else "error", ConvergenceWarning)
            model = LinearClassifier(fit_intercept=fit_intercept, max_iter=max_iter, **settings)
            model.fit(X.astype(dtype), y, sample_weight=weights)
        value = objective(model.coef_, model.intercept_, X, y, weights=weights, **settings)
        assert model.objective_ == pytest.approx(value, rel=1e-10)
        assert (model.objective_ - best) / model.objective_ <= model.gap_ + 1e-9
        assert max_iter or model.gap_ <= (1e-3 if loss == "hinge" else 1e-4)
        assert abs(model.intercept_.sum()) < 1e-4
        assert fit_intercept or not model.intercept_.any()


@pytest.fixture(params=["descent", "splitting", "interior point"])
def one_method(request, monkeypatch):
    """Descent hands over at once, where this method applies, and to no other."""
    usual = splitting.cost
    chosen = {"splitting": splitting, "interior point": interior_point}.get(request.param)
    for module in (splitting, interior_point):
        monkeypatch.setattr(module, "cost", lambda objective: np.inf)
    if chosen:
        monkeypatch.setattr(
            chosen, "cost", lambda o: np.inf if chosen is splitting and usual(o) == np.inf else 0
        )


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_method_reaches_the_optimum_by_itself(one_method, loss, penalty):
    X, y = make_problem(120, 12, 3, decades=0.3, separation=0.4)
    model = LinearClassifier(loss, penalty, reg=3e-2).fit(X, y)
    assert -1e-6 <= 1 - optimum(X, y, loss, penalty, reg=3e-2) / model.objective_ <= model.gap_ + 1e-9
    assert np.mean(model.coef_ == 0) == 0 if penalty == "l2" else np.mean(model.coef_ == 0) > 0.15


@given(
    st.sampled_from(LOSSES),
    st.sampled_from(PENALTIES),
    st.integers(2, 5),
    st.integers(1, 12),
    st.floats(-4, 1),
    st.integers(0, 10**6),
)
def test_random_problems_end_certified(loss, penalty, n_classes, d, log_reg, seed):
    X, y = make_problem(30, d, n_classes, decades=1, seed=seed)
    model = LinearClassifier(loss, penalty, 10**log_reg).fit(X, y)
    assert 1 - optimum(X, y, loss, penalty, 10**log_reg) / model.objective_ <= model.gap_ + 1e-9


@given(arrays(float, (5, 5), elements=st.sampled_from([0.0, 1e-20, 1e-6, 0.1, 0.3, 1.0])))
def test_balanced_flows_are_feasible(flows):
    factors = balance_flows(flows)
    kept = flows * factors
    assert ((factors >= 0) & (factors <= 1)).all()
    np.testing.assert_allclose(kept.sum(axis=0), kept.sum(axis=1), rtol=0, atol=1e-13 * flows.sum())


@pytest.mark.parametrize("loss", LOSSES)
def test_a_fall_of_ten_decades_in_float32_still_ends_certified(loss):
    X, y = make_problem(25, 100, 5)
    model = LinearClassifier(loss, reg=1e-7).fit((255 * X).astype(np.float32), y)
    assert model.gap_ <= 1e-3
    assert np.abs(model.coef_.sum(axis=0)).max() <= 1e-4 * np.abs(model.coef_).max()


@pytest.mark.parametrize("loss", ["hinge", "squared-hinge"])
def test_a_hard_margin_under_l1_takes_few_iterations(loss):
    X, y = make_problem(20, 100, 10)
    model = LinearClassifier(loss, "l1", reg=1e-8).fit(255 * X, y)
    assert model.gap_ <= 1e-3 and model.n_iter_ < 600


def assert_honest(model, X, y, weights=None, **settings):
    """The returned weights, measured afresh in float64, are as good as the model says."""
    value = objective(model.coef_, model.intercept_, X, y, weights=weights, **settings)
    best = optimum(X, y, weights=weights, fit_intercept=model.fit_intercept, **settings)
    assert model.objective_ == pytest.approx(value, rel=1e-7)
    assert 1 - best / value <= model.gap_ + 1e-7
    assert model.gap_ <= model.check_settings().tol


AWKWARD = {
    "offset": lambda X, y: ((X + 1e6).astype(np.float32), None),
    "mixed scales": lambda X, y: ((X * np.logspace(-3, 3, X.shape[1])).astype(np.float32), None),
    "float16": lambda X, y: ((X + 100).astype(np.float16), None),
    "a class of no weight": lambda X, y: (X.astype(np.float32) + 50, (y != 1) * (np.arange(len(y)) % 5)),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_the_certificate_is_that_of_the_returned_weights(loss, penalty, kind):
    X, y = make_problem(60, 4, 4)
    X, weights = AWKWARD[kind](X, y)
    model = LinearClassifier(loss, penalty, 1e-3).fit(X, y, sample_weight=weights)
    assert_honest(model, X, y, weights, loss=loss, penalty=penalty, reg=1e-3)
    assert weights is None or 1 not in model.predict(X)


@pytest.mark.parametrize(
    ("load", "offset", "penalty", "reg"), [(load_wine, 0, "l1", 1e-8), (load_iris, 1e6, "l2", 1e-3)]
)
def test_a_model_that_float32_cannot_hold_is_returned_in_float64(load, offset, penalty, reg):
    X, y = load(return_X_y=True)
    X = (X + offset).astype(np.float32)
    model = LinearClassifier("hinge", penalty, reg).fit(X, y)
    assert_honest(model, X, y, loss="hinge", penalty=penalty, reg=reg)
    np.testing.assert_allclose(model.scores(X), X.astype(float) @ model.coef_.T + model.intercept_, atol=1e-4)


def test_a_bound_above_the_objective_is_an_error(blobs):
    class Mistaken(losses.Softmax):
        def conjugate(self, duals):
            return 1.01 * super().conjugate(duals)

    with pytest.raises(LinealError, match="conjugate of the loss Mistaken"):
        LinearClassifier(Mistaken()).fit(*blobs)


@pytest.mark.parametrize("margin", [0.1, 5.0])
@pytest.mark.parametrize(("name", "kind"), [("hinge", losses.Hinge), ("squared-hinge", losses.SquaredHinge)])
def test_the_margin_is_a_parameter(name, kind, margin):
    X, y = make_problem(80, 5, 3)
    assert_honest(
        LinearClassifier(kind(margin), reg=0.05).fit(X, y), X, y, loss=name, reg=0.05, margin=margin
    )


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_method_leaves_out_a_class_of_no_weight(one_method, loss, fit_intercept):
    X, y = make_problem(60, 4, 4)
    model = LinearClassifier(loss, "l1", 1e-2, fit_intercept=fit_intercept).fit(X, y, y != 1)
    assert_honest(model, X, y, y != 1, loss=loss, penalty="l1", reg=1e-2)


@pytest.fixture
def no_matrix_of_flows(monkeypatch):
    monkeypatch.setattr(balancing, "_MOST_FLOW_CLASSES", 0)


@pytest.mark.parametrize("max_iter", [1, 4, None])
@pytest.mark.parametrize("loss", LOSSES)
def test_many_classes_are_balanced_without_a_matrix_of_flows(no_matrix_of_flows, loss, max_iter):
    X, y = make_problem(120, 4, 12)
    weights = (1.0 + 9 * (y < 3)) * (y != 5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if max_iter else "error", ConvergenceWarning)
        model = LinearClassifier(loss, reg=1e-2, max_iter=max_iter).fit(X, y, weights)
    assert 1 - optimum(X, y, loss, reg=1e-2, weights=weights) / model.objective_ <= model.gap_ <= 1


@given(st.integers(2, 7), st.booleans(), st.sampled_from([0.0, 1e-3, 1.0]), st.integers(0, 10**6))
def test_any_dual_variables_are_made_feasible_from_the_rows(n_classes, probabilities, allowance, seed):
    rng = np.random.default_rng(seed)
    y, duals = np.arange(20) % n_classes, rng.random((n_classes, 20)) ** rng.choice([0, 1, 30])
    duals[y, np.arange(20)] = 0
    duals /= duals.sum(axis=0).clip(1) if probabilities else 1
    rows = ArrayRows(np.zeros((20, 1)), y, rng.exponential(size=20), n_classes)
    (feasible,) = rows.map(by_rows(rows, lambda block: duals.astype(np.float32), allowance, probabilities))
    assert feasible.min() >= 0 and not feasible[y, np.arange(20)].any()
    assert (feasible.sum(axis=0) if probabilities else feasible).max() <= 1 + 1e-14
    outflow = np.bincount(y, rows.weights * feasible.sum(axis=0))
    np.testing.assert_allclose(feasible @ rows.weights, outflow, rtol=0, atol=1e-14)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_independent_labels_are_one_certified_solve(one_method, loss, penalty):
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((90, 6)) + 3).astype(np.float32)
    y = ((X - 3) @ rng.standard_normal((6, 4)) + rng.standard_normal((90, 4)) > [0, 1, 2, 4]).astype(int)
    weights = rng.integers(0, 3, 90)
    for fit_intercept in (True, False):
        model = LinearClassifier(loss, penalty, 2e-2, fit_intercept=fit_intercept).fit(X, y, weights)
        assert_honest(model, X, y, weights, loss=loss, penalty=penalty, reg=2e-2)
