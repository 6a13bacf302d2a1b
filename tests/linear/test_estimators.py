import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import LOSSES, PENALTIES, make_problem, objective, optimum
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

from lineal import LinealError, LinearClassifier, LinearClassifierCV
from lineal.linear.losses import SquaredHinge
from lineal.linear.solvers import descent, row_space

BLOBS_OPTIMUM = 21.641987 / 300


@pytest.mark.parametrize(
    "estimator", [LinearClassifier(), LinearClassifier(tol=1e-12), LinearClassifierCV()], ids=str
)
def test_scikit_learn_checks(estimator):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(estimator, on_fail=None)
    assert len(results) > 50
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("change", "reg"),
    [
        (lambda X: X, 1 / 600),
        (lambda X: (X + 1e3).astype(np.float32), 1 / 600),
        (lambda X: X + 1e6, 1 / 600),
        (lambda X: X * 1e-6, 1e-12 / 600),
        (lambda X: (X * 1e-6).astype(np.float32), 1e-12 / 600),
        (lambda X: (X * 1e15).astype(np.float32), 1e30 / 600),
        (lambda X: np.asfortranarray(np.hstack([X, np.full((300, 2), 7.0)])), 1 / 600),
    ],
)
def test_offsets_and_units_do_not_move_the_optimum(blobs, change, reg):
    X, y = change(blobs[0]), blobs[1]
    model = LinearClassifier(reg=reg).fit(X, y)
    assert objective(model.coef_, model.intercept_, X, y, reg=reg) == pytest.approx(BLOBS_OPTIMUM, rel=1.1e-4)
    assert model.score(X, y) == 0.99
    assert model.coef_.dtype == X.dtype


@pytest.mark.parametrize("n_classes", [2, 4])
def test_agrees_with_scikit_learn_at_the_matching_c(n_classes):
    X, y = make_problem(200, 6, n_classes)
    ours = LinearClassifier(reg=1e-2, tol=1e-12).fit(X, y)
    theirs = LogisticRegression(alpha=(1 if n_classes == 2 else 2) * 1e-2 * 200, tol=1e-10, max_iter=999).fit(
        X, y
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert ours.coef_.shape == (n_classes, 6)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_integer_weights_are_repeats(blobs, loss, penalty):
    X, y = blobs
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = LinearClassifier(loss, penalty, 1e-2).fit(X, y, sample_weight=counts)
    repeated = LinearClassifier(loss, penalty, 1e-2).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.objective_ == pytest.approx(
        repeated.objective_, rel=1.01 * max(weighted.gap_, repeated.gap_)
    )


def test_class_weights_are_sample_weights(blobs):
    X, y = (part[(blobs[1] > 0) | (np.arange(300) < 30)] for part in blobs)
    balanced = LinearClassifier(class_weight="balanced").fit(X, y)
    named = LinearClassifier(class_weight={"a": 10}).fit(X, np.array(list("abc"))[y])
    by_hand = LinearClassifier().fit(X, y, sample_weight=np.where(y == 0, 10, 1))
    assert balanced.objective_ == pytest.approx(by_hand.objective_) == named.objective_


def test_a_class_with_no_weight_is_left_out(blobs):
    X, y = blobs
    model = LinearClassifier().fit(X, y, sample_weight=y != 1)
    assert model.objective_ == pytest.approx(
        LinearClassifier().fit(X[y != 1], y[y != 1]).objective_, rel=1e-4
    )
    assert set(model.predict(100 * X)) == {0, 2}
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("reg", [1e-8, 1e2])
def test_separable_float32_data_is_certified_at_any_reg(loss, reg):
    X, y = make_problem(100, 80, 5, separation=1)
    model = LinearClassifier(loss, reg=reg).fit(X.astype(np.float32), y)
    assert model.gap_ <= 1e-3
    assert objective(model.coef_, model.intercept_, X.astype(np.float32), y, loss, reg=reg) == pytest.approx(
        model.objective_, rel=1e-4
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_solving_in_the_span_of_the_rows_gives_the_same_optimum(monkeypatch, loss, fit_intercept):
    X, y = make_problem(30, 200, 3, decades=1)
    X[1] = X[0]
    direct = LinearClassifier(loss, fit_intercept=fit_intercept).fit(X, y)
    monkeypatch.setattr(row_space, "pays", lambda *arguments: True)
    model = LinearClassifier(loss, fit_intercept=fit_intercept).fit(X, y)
    assert objective(model.coef_, model.intercept_, X, y, loss) == pytest.approx(model.objective_)
    assert model.objective_ * (1 - model.gap_) <= direct.objective_ <= model.objective_ * 1.0011


def test_many_classes():
    X, y = make_problem(600, 20, 150, separation=1)
    theirs = LogisticRegression(alpha=2e-2 * 600, tol=1e-8, max_iter=999).fit(X, y)
    model = LinearClassifier(reg=1e-2).fit(X, y)
    assert (
        -1e-7
        <= 1 - objective(theirs.coef_, theirs.intercept_, X, y, reg=1e-2) / model.objective_
        <= model.gap_
    )


def test_no_penalty_has_no_certificate():
    X, y = make_problem(200, 4, 3)
    model = LinearClassifier(reg=0).fit(X, y)
    theirs = LogisticRegression(alpha=0, tol=1e-10, max_iter=999).fit(X, y)
    assert np.isnan(model.gap_)
    assert model.objective_ == pytest.approx(
        objective(theirs.coef_, theirs.intercept_, X, y, reg=0), rel=1e-5
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_no_penalty_on_separable_data_stops(loss):
    X, y = make_problem(30, 40, 3)
    assert LinearClassifier(loss, reg=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("penalty", PENALTIES)
def test_constant_features_give_the_class_frequencies(penalty):
    model = LinearClassifier(penalty=penalty, tol=1e-10).fit(np.ones((10, 3)), [0] * 7 + [1] * 3)
    np.testing.assert_allclose(model.predict_proba(np.ones((1, 3))), [[0.7, 0.3]], atol=1e-4)


def test_stopping_short_warns_and_says_why(blobs):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = LinearClassifier(max_iter=2).fit(*blobs)
    assert model.history_["objective"][0] == pytest.approx(np.log(3))
    assert len(model.history_["gap"]) == model.n_iter_ + 1 == 3


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_first_bad_row_is_named(blobs, bad):
    X, y = blobs
    model = LinearClassifier().fit(X, y)
    X[[17, 40], 3] = bad
    for call in (
        lambda: model.predict(X),
        lambda: LinearClassifier().fit(X, y),
        lambda: LinearClassifierCV().fit(X, y),
    ):
        with pytest.raises(LinealError, match="Row 17 "):
            call()


@pytest.mark.parametrize(
    "setting",
    [{"loss": "log"}, {"penalty": "L3"}, {"reg": -1}, {"reg": "auto"}, {"solver": "x"}, {"epochs": 0}],
    ids=str,
)
def test_a_bad_setting_is_named(blobs, setting):
    with pytest.raises(LinealError, match=next(iter(setting))):
        LinearClassifier(**setting).fit(*blobs)


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_missing_label_is_named(missing):
    with pytest.raises(LinealError, match="row 2 has"):
        LinearClassifier().fit(np.eye(3), np.array(["a", "b", missing], object))


def test_ties_go_to_the_first_class_and_low_scores_stay_finite(blobs):
    model = LinearClassifier().fit(*blobs)
    model.coef_[:], model.intercept_[:] = 0, -1000
    assert not model.predict(blobs[0]).any()
    np.testing.assert_allclose(model.predict_proba(blobs[0]), 1 / 3)


def test_hinge_scores_are_not_passed_off_as_probabilities():
    assert not hasattr(LinearClassifier("hinge"), "predict_proba")


@pytest.mark.parametrize("estimator", [LinearClassifier(), LinearClassifierCV(cv=2)], ids=str)
def test_the_same_seed_gives_the_same_model_on_any_number_of_threads(estimator):
    X, y = make_problem(6000, 400, 3, separation=0.1)
    weights = np.ones(len(y))
    for array in (X, y, weights):
        array.setflags(write=False)
    first = pickle.loads(pickle.dumps(estimator.fit(X, y, weights)))
    with threadpool_limits(1):
        np.testing.assert_array_equal(estimator.fit(X, y, weights).coef_, first.coef_)


def test_overlapping_fits_give_the_blas_its_threads_back(blobs):
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: LinearClassifier(reg=1 / 600).fit(*blobs), range(8)))
    assert threadpool_info() == before
    assert [model.objective_ for model in models] == pytest.approx([BLOBS_OPTIMUM] * 8, rel=1e-4)


def test_pipeline_and_grid_search(blobs):
    grid = {"linearclassifier__reg": [1e-2, 1e2], "linearclassifier__penalty": ["l1"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LinearClassifier()), grid).fit(*blobs)
    assert search.best_params_["linearclassifier__reg"] == 1e-2
    assert search.best_score_ > 0.95


def test_a_new_loss_is_one_class(blobs):
    from lineal.linear.losses import Loss

    class Doubled(Loss):
        def evaluate(self, scores, labels):
            losses, duals = SquaredHinge().evaluate(scores, labels)
            return 2 * losses, 2 * duals

        def conjugate(self, duals):
            return 2 * SquaredHinge().conjugate(duals / 2)

        def curvature(self, duals, labels):
            return 2 * SquaredHinge().curvature(duals, labels)

    doubled = LinearClassifier(Doubled(), reg=2e-2).fit(*blobs)
    assert doubled.objective_ == pytest.approx(
        2 * LinearClassifier("squared-hinge", reg=1e-2).fit(*blobs).objective_, rel=1e-4
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_few_rows_a_class_need_no_curvature_model(monkeypatch, loss):
    X, y = make_problem(24, 40, 8)
    monkeypatch.setattr(descent.ClassBlocks, "__init__", lambda *arguments: pytest.fail("a model was built"))
    model = LinearClassifier(loss, reg=1e-2).fit(X, y)
    assert model.objective_ == pytest.approx(optimum(X, y, loss, reg=1e-2), rel=model.gap_ + 1e-6)
