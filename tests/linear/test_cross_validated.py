import numpy as np
import pandas as pd
import pytest
from oracle import LOSSES, PENALTIES, make_problem
from scipy.special import softmax
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lineal import LinealWarning, LinearClassifier, LinearClassifierCV
from lineal.linear.path import Path
from lineal.linear.probability import probabilities
from lineal.linear.selection import protocols, search
from lineal.linear.solvers import row_space
from lineal.preprocessing import Preprocessor


@pytest.mark.parametrize("preprocessor", [None, StandardScaler()])
def test_held_out_scores_are_those_of_independent_fits(preprocessor):
    X, y = make_problem(150, 8, 3, decades=1)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    model = LinearClassifierCV([1e-2], folds, preprocessor=preprocessor, tol=1e-12).fit(X, y)
    peer = make_pipeline(preprocessor, LogisticRegression(alpha=2e-2 * 100, tol=1e-10, max_iter=9999))
    expected = cross_val_predict(peer, X, y, cv=folds, method="decision_function")
    np.testing.assert_allclose(model.held_out_scores_, expected, atol=2e-3)
    assert model.cv_results_["mean_accuracy"] == pytest.approx([np.mean(expected.argmax(1) == y)])
    whole = make_pipeline(preprocessor, LinearClassifier(reg=1e-2, tol=1e-12)).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), whole.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("method", ["minmax", "standardize", "whiten"])
@pytest.mark.parametrize("width", [8, 200])
def test_a_held_out_row_changes_no_other_held_out_score(method, width):
    X, y = make_problem(60, width, 3)
    model = LinearClassifierCV(
        [0.1], [(range(45), range(45, 60))], preprocessor=Preprocessor(method), tol=1e-10
    )
    before = model.fit(X, y).held_out_scores_[45:59]
    X[59] *= 50
    np.testing.assert_allclose(model.fit(X, y).held_out_scores_[45:59], before, atol=1e-3)


def test_random_labels_are_not_learned_from_the_held_out_rows():
    rng = np.random.default_rng(0)
    model = LinearClassifierCV().fit(rng.standard_normal((400, 1200)), np.arange(400) % 2)
    assert model.cv_results_["mean_accuracy"].max() < 0.6


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_pair_chooses_well_and_gives_calibrated_probabilities(loss, penalty):
    X, y = make_problem(2300, 10, 3)
    model = LinearClassifierCV(loss=loss, penalty=penalty, cv=3).fit(X[:300], y[:300])
    peer = LogisticRegression().fit(X[:300], y[:300])
    assert model.gap_ <= 1e-3
    assert model.score(X[300:], y[300:]) > peer.score(X[300:], y[300:]) - 0.025
    assert log_loss(y[300:], model.predict_proba(X[300:])) < 1.15 * log_loss(
        y[300:], peer.predict_proba(X[300:])
    )


def test_the_range_follows_the_scale_of_the_data(blobs):
    X, y = blobs
    assert LinearClassifierCV().fit(X * 1e4, y).reg_ == pytest.approx(
        1e8 * LinearClassifierCV().fit(X, y).reg_
    )


@pytest.mark.parametrize("mistake", [1e-4, 1e3])
def test_the_range_widens_until_the_best_is_inside(monkeypatch, mistake):
    X, y = make_problem(200, 60, 3, separation=0.2)
    expected = LinearClassifierCV().fit(X, y).reg_
    monkeypatch.setattr(search, "typical_reg", lambda *arguments: expected * mistake)
    model = LinearClassifierCV().fit(X, y)
    assert model.cv_results_["reg"].min() < model.reg_ < model.cv_results_["reg"].max()
    assert abs(np.log10(model.reg_ / expected)) < 1.1  # so far out, the steps are decades


def test_a_strong_penalty_still_fits_the_bias():
    X, y = np.random.default_rng(0).standard_normal((200, 3)), (np.arange(200) >= 20).astype(int)
    model = LinearClassifierCV([1e3]).fit(X, y)
    assert model.cv_results_["mean_accuracy"] == pytest.approx([0.9])
    assert model.cv_results_["mean_loss"] == pytest.approx([0.325], abs=0.01)


def test_a_class_of_one_is_named_and_kept(blobs):
    X, y = np.vstack([blobs[0], np.full(10, 9.0)]), [*map(str, blobs[1]), "rare"]
    with pytest.warns(LinealWarning, match="'rare'"):
        model = LinearClassifierCV().fit(X, y)
    assert np.isfinite(model.cv_results_["fold_accuracy"]).all()
    assert np.isfinite(model.held_out_scores_[:-1]).all()
    assert model.predict(X[-1:]) == ["rare"]


def test_one_example_a_class():
    with pytest.warns(LinealWarning):
        model = LinearClassifierCV(loss="hinge").fit(np.eye(4), list("abcd"))
    assert model.predict(np.eye(4)).tolist() == list("abcd")
    assert (model.predict_proba(np.eye(4)).diagonal() > 0.9).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_splitter_may_leave_a_class_out_of_a_fold(blobs, n_classes):
    y = blobs[1] % n_classes
    model = LinearClassifierCV(cv=GroupKFold(n_classes)).fit(blobs[0], y, groups=y)
    assert not model.cv_results_["mean_accuracy"].any()
    assert np.isfinite(model.held_out_scores_).all()


def test_without_refit_the_validation_rows_are_not_trained_on(blobs):
    X, y = blobs
    model = LinearClassifierCV(cv=[(np.arange(200), np.arange(200, 300))], refit=False).fit(X, y)
    assert model.objective_ == pytest.approx(
        LinearClassifier(reg=model.reg_).fit(X[:200], y[:200]).objective_, rel=1e-4
    )
    assert np.isnan(model.held_out_scores_[:200]).all()


@pytest.mark.parametrize("preprocessor", [None, Preprocessor("standardize")])
def test_wide_data_gives_the_same_results_in_the_span_of_its_rows(monkeypatch, preprocessor):
    X, y = make_problem(60, 200, 3, separation=0.2)
    direct = LinearClassifierCV([0.1], tol=1e-9, preprocessor=preprocessor).fit(X, y)
    monkeypatch.setattr(row_space, "pays", lambda *arguments: True)
    model = LinearClassifierCV([0.1], tol=1e-9, preprocessor=preprocessor).fit(X, y)
    np.testing.assert_allclose(model.held_out_scores_, direct.held_out_scores_, atol=1e-2)
    np.testing.assert_allclose(model.coef_, direct.coef_, atol=1e-4)


def test_the_dinov2_sweep_refits_at_the_chosen_c():
    X, y = make_problem(300, 10, 3)
    model = LinearClassifierCV("dinov2", cv=0.1).fit(X, y)
    np.testing.assert_allclose(model.cv_results_["C"], np.logspace(-6, 5, 45))
    assert model.cv_results_["gap"].max() <= 1e-3
    assert model.cv_results_["C"][model.cv_results_["mean_accuracy"].argmax()] == model.C_
    peer = LogisticRegression(alpha=1 / model.C_, tol=1e-10, max_iter=999).fit(X, y)
    np.testing.assert_allclose(probabilities(model.scores(X)), peer.predict_proba(X), atol=0.02)


@pytest.mark.parametrize("peak", [-48, -13, 0, 7, 48])
def test_the_clip_sweep_finds_a_peak_to_an_eighth_of_a_decade(peak):
    tried = {}
    protocols.clip(lambda C: tried.setdefault(round(8 * np.log10(C)), -abs(8 * np.log10(C) - peak)))
    assert list(tried)[:7] == list(range(-48, 49, 16))
    assert peak in tried
    assert len(tried) <= 15


def test_a_candidate_stops_once_its_objective_has_settled(monkeypatch):
    X, y = make_problem(3000, 10, 3)
    fits, solve = [], Path.solve
    monkeypatch.setattr(Path, "solve", lambda *given: fits.append(solve(*given)) or fits[-1])
    model = LinearClassifierCV("clip", [(np.arange(2500), np.arange(2500, 3000))]).fit(X, y)
    weakest = fits[6]
    assert weakest.history.iterations <= 10
    assert model.cv_results_["gap"][-1] == weakest.gap
    expected = LogisticRegression(alpha=1e-6, tol=1e-10).fit(X[:2500], y[:2500])
    np.testing.assert_allclose(weakest.proof.coef, expected.coef_, atol=1e-2)


def test_a_large_search_steers_on_some_folds_and_scores_every_row():
    X, y = make_problem(6000, 10, 3, separation=0.3)
    model = LinearClassifierCV().fit(X, y)
    table = pd.DataFrame(model.cv_results_).set_index("reg")
    assert table["split4_accuracy"].notna().tolist() == (table.index == model.reg_).tolist()
    assert table["mean_accuracy"][model.reg_] == pytest.approx(np.mean(model.held_out_scores_.argmax(1) == y))
    every = LinearClassifierCV(table.index.tolist()).fit(X, y).cv_results_
    assert np.isfinite(every["fold_accuracy"][0]).all()
    reached = np.isfinite(every["mean_loss"])
    np.testing.assert_allclose(table["mean_loss"][reached], every["mean_loss"][reached], atol=0.01)


@pytest.mark.parametrize(
    "scoring",
    ["balanced_accuracy", "neg_log_loss", make_scorer(f1_score, average="macro", pos_label=None)],
    ids=str,
)
def test_a_scorer_gives_what_it_gives_in_a_grid_search(scoring):
    X, y = make_problem(180, 6, 3)
    y, folds = np.array(list("aab"))[y], StratifiedKFold(3)
    model = LinearClassifierCV([1, 0.03], folds, scoring=scoring, tol=1e-10).fit(X, y)
    peer = GridSearchCV(LinearClassifier(tol=1e-10), {"reg": [1, 0.03]}, scoring=scoring, cv=folds).fit(X, y)
    np.testing.assert_allclose(
        model.cv_results_["mean_score"], peer.cv_results_["mean_test_score"], atol=1e-4
    )
    assert model.reg_ == peer.best_params_["reg"]


def test_copies_in_groups_choose_the_reg_of_their_originals():
    X, y = make_problem(90, 30, 3, separation=0.3)
    search, groups = LinearClassifierCV(cv=GroupKFold(5), tol=1e-9), np.arange(90)
    expected = search.fit(X, y, groups=groups).reg_
    assert search.fit(X.repeat(8, axis=0), y.repeat(8), groups=groups.repeat(8)).reg_ == expected


def test_held_out_scores_survive_a_large_offset_in_float32():
    X, y = make_problem(200, 4, 3, separation=2)
    far = (8 * X + 1e6).astype(np.float32)
    model, near = (LinearClassifierCV([1.0], tol=1e-9).fit(rows, y) for rows in (far, far - np.float32(1e6)))
    np.testing.assert_allclose(model.held_out_scores_, near.held_out_scores_, atol=1e-2)


def test_a_preprocessor_may_pick_columns_by_name(blobs):
    table = pd.DataFrame(blobs[0]).add_prefix("x").assign(site=list("pq") * 150)
    picker = ColumnTransformer(
        [("n", StandardScaler(), ["x0", "x1", "x2"]), ("c", OneHotEncoder(), ["site"])]
    )
    model = LinearClassifierCV(preprocessor=picker).fit(table, blobs[1])
    assert model.coef_.shape == (3, 5) and model.score(table, blobs[1]) > 0.95


def test_groups_are_routed_to_the_splitter(blobs):
    groups = np.arange(300) // 10
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(LinearClassifierCV(cv=GroupKFold(3))).fit(*blobs, groups=groups)[-1]
    direct = LinearClassifierCV(cv=GroupKFold(3)).fit(*blobs, groups=groups)
    np.testing.assert_array_equal(routed.held_out_scores_, direct.held_out_scores_)


def test_a_ranking_scorer_does_not_choose_a_model_that_predicts_one_class():
    X, y = make_problem(150, 10, 3, separation=1)
    model = LinearClassifierCV([1e4, 1e-1, 1e-3], scoring="roc_auc").fit(X, y > 0)
    assert model.cv_results_["mean_score"][0] > 0.97 * model.cv_results_["mean_score"].max()
    assert model.score(X, y > 0) > 0.8  # One class alone is right for two rows in three.


@pytest.mark.parametrize("separation", [0.0, 0.3])
def test_folds_that_share_work_and_stop_early_score_as_exact_fits_do(separation):
    X, y = make_problem(6000, 100, 8, decades=1, separation=separation)
    folds = list(StratifiedKFold(5).split(X, y))
    model = LinearClassifierCV(cv=folds).fit(X, y)
    exact = LogisticRegression(alpha=2 * model.reg_ * 4800, solver="newton-cholesky")
    expected = cross_val_predict(exact, X, y, cv=folds, method="predict_proba")
    ours = softmax(model.held_out_scores_, axis=1)
    assert np.mean(ours.argmax(1) == y) == pytest.approx(np.mean(expected.argmax(1) == y), abs=0.005)
    assert log_loss(y, ours) == pytest.approx(log_loss(y, expected), rel=0.01)
