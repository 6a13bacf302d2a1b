"""The drop-in classes against scikit-learn's own."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.special import logsumexp
from sklearn import config_context, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold
from sklearn.utils.estimator_checks import check_estimator

from lineal import LinealError, LogisticRegression, LogisticRegressionCV
from lineal.logistic import fitting

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
EXACT = {"solver": "newton-cholesky", "tol": 1e-10}


def noisy(n_classes, seed=0, n=90, d=4):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    X = rng.standard_normal((n, d)) + rng.standard_normal((n_classes, d))[y] * 2 / d**0.5
    return X, np.array(list("abcdefghij"))[y], rng.uniform(0.1, 5, n)


@settings(max_examples=12)
@given(
    st.integers(2, 4), st.sampled_from([0.01, 1, 30, np.inf]), st.booleans(),
    st.sampled_from([None, "balanced", {"a": 4.0}]), st.integers(0, 9),
)  # fmt: skip
def test_c_and_weights_mean_what_they_do_in_scikit_learn(n_classes, C, fit_intercept, class_weight, seed):
    X, y, weights = noisy(n_classes, seed, n=200)
    params = {"C": C, "fit_intercept": fit_intercept, "class_weight": class_weight, **EXACT}
    ours = LogisticRegression(**params).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(**params | {"solver": "newton-cg"}).fit(X, y, weights)
    for name in ("coef_", "intercept_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, strict=True)
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-4)
    assert np.isnan(ours.gap_) if np.isinf(C) else ours.gap_ < 1e-8


@pytest.mark.parametrize("alpha", [0, 1.0, 25])
def test_alpha_means_what_it_does_in_scikit_learn(alpha):
    X, y, weights = noisy(3, n=200)
    ours = LogisticRegression(alpha=alpha, **EXACT).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(alpha=alpha, solver="newton-cg", tol=1e-10).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_c_is_read_back_as_given_and_without_a_warning():
    search = LogisticRegressionCV(Cs=[49.0], cv=2).fit(*noisy(3)[:2])
    assert (search.C_, search.Cs_.tolist(), search.alpha_) == (49, [49], 1 / 49)


@pytest.mark.parametrize(("n_classes", "ratio"), [(2, 1.0), (2, 0.4), (3, 0.4)])
def test_l1_ratio_gives_sagas_optimum(n_classes, ratio):
    X, y, weights = noisy(n_classes)
    params = {
        "C": 0.03,
        "l1_ratio": ratio,
        "solver": "saga",
        "tol": 1e-8,
        "max_iter": 20_000,
        "random_state": 0,
    }
    ours, theirs = (
        kind(**params).fit(X, y, weights) for kind in (LogisticRegression, linear_model.LogisticRegression)
    )
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize(
    ("n_classes", "params"),
    [
        (2, {}),
        (2, {"use_legacy_attributes": True}),
        (3, {"use_legacy_attributes": True, "fit_intercept": False, "scoring": "f1_macro"}),
        (3, {"scoring": "neg_log_loss", "class_weight": "balanced"}),
        (2, {"scoring": "roc_auc", "refit": False}),
    ],
)
@pytest.mark.parametrize(
    "grid", [{"Cs": [3, 0.002, 0.1]}, {"alphas": [0.3, 500, 10]}, {"alphas": 3}], ids=str
)
def test_cross_validation_has_scikit_learns_attributes(n_classes, params, grid):
    X, y, weights = noisy(n_classes)
    kinds = LogisticRegressionCV, linear_model.LogisticRegressionCV
    ours, theirs = (kind(**grid, cv=3, **params, **EXACT).fit(X, y, weights) for kind in kinds)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for name in ("coef_", "intercept_", "C_", "Cs_", "alpha_", "alphas_", "scores_", "coefs_paths_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        np.testing.assert_allclose(found, expected, atol=1e-5, strict=True, err_msg=name)
    np.testing.assert_array_equal(ours.l1_ratio_, theirs.l1_ratio_)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("large", [False, True])
def test_folds_reach_scikit_learns_objective_and_on_large_data_only_beaten_values_stop_early(
    monkeypatch, large
):
    monkeypatch.setattr(fitting, "_SMALL_PASS", 0 if large else np.inf)
    X, y, _ = noisy(10, n=600, d=30)
    fold, params = (np.arange(400), np.arange(400, 600)), {"scoring": "neg_log_loss"}
    kinds = LogisticRegressionCV, linear_model.LogisticRegressionCV
    ours, theirs = (kind(cv=[fold], **params).fit(X, y) for kind in kinds)

    def objectives(model):
        for W, C in zip(model.coefs_paths_[0, 0], model.Cs_, strict=True):
            scores = X[:400] @ W[:, :-1].T + W[:, -1]
            losses = logsumexp(scores, axis=1) - scores[np.arange(400), np.arange(400) % 10]
            yield losses.sum() + (W[:, :-1] ** 2).sum() / (2 * C)

    excess, beaten = np.divide([*objectives(ours)], [*objectives(theirs)]) - 1, ours.Cs_ > ours.C_
    assert ours.C_ == theirs.C_ and ours.gap_ <= 1e-5
    assert excess[~(beaten & large)].max() <= 1e-5
    assert (ours.n_iter_[0, 0, beaten].max() == 12) == large


def test_groups_are_routed_to_the_splitter():
    (X, y, _), groups = noisy(3), np.arange(90) // 9
    search = LogisticRegressionCV(Cs=2, cv=GroupKFold(2))
    with pytest.raises(LinealError, match="enable_metadata_routing"):
        search.fit(X, y, groups=groups)
    with config_context(enable_metadata_routing=True):
        routed = search.fit(X, y, groups=groups).scores_
    search.set_params(cv=list(GroupKFold(2).split(X, y, groups)))
    np.testing.assert_array_equal(routed, search.fit(X, y).scores_)


def test_a_fold_of_one_class_predicts_that_class():
    search = LogisticRegressionCV(Cs=2, cv=KFold(2), scoring="neg_brier_score")
    np.testing.assert_allclose(search.fit(np.arange(4)[:, None], list("aabb")).scores_, -1)


def test_the_usual_max_iter_is_lifted_and_a_smaller_one_warns():
    X, y, _ = noisy(3)
    assert LogisticRegression(max_iter=100, l1_ratio=1, C=1e3).fit(X * [1, 1e3, 1, 1e-2], y).gap_ <= 1e-5
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert LogisticRegression(max_iter=2).fit(X, y).n_iter_.tolist() == [2]


def test_a_warm_start_goes_on_from_the_last_fit():
    X, y, _ = noisy(3)
    model = LogisticRegression(warm_start=True)
    first = model.fit(X, y).n_iter_[0]
    assert model.fit(X, y).n_iter_[0] < first / 3
    assert model.fit(X[:, :2], y).coef_.shape == (3, 2)


def test_mistakes_are_named():
    X, y, _ = noisy(3)
    with pytest.raises(LinealError, match=r"sparse.*toarray"):
        LogisticRegression().fit(csr_array(X), y)
    with pytest.raises(LinealError, match="l1_ratios"):
        LogisticRegressionCV(l1_ratios=[2]).fit(X, y)
    with pytest.raises(LinealError, match="Cs"):
        LogisticRegressionCV(Cs=[0]).fit(X, y)
    with pytest.raises(LinealError, match="alphas must be"):
        LogisticRegressionCV(alphas=[1, -1]).fit(X, y)
    with pytest.raises(LinealError, match="either alpha or C"):
        LogisticRegression(alpha=2, C=3).fit(X, y)
    with pytest.raises(LinealError, match="either alphas or Cs"):
        LogisticRegressionCV(alphas=[2], Cs=[3]).fit(X, y)


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), LogisticRegressionCV(alphas=2, cv=2)], ids=["one", "cv"]
)
def test_scikit_learns_estimator_checks(estimator):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert {r["check_name"]: repr(r["exception"]) for r in results if r["status"] == "failed"} == {}
