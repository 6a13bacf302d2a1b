import array_api_strict
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss
from sklearn.model_selection import GroupKFold

from lineal import LinealError, LinearClassifier, LinearClassifierCV, losses
from lineal.linear.selection import multi_label
from lineal.linear.selection.folds import make_folds
from lineal.linear.solvers import driver


def tagged(n, seed=0):
    """Labels from common to rare, drawn with known probabilities."""
    X, rng = np.random.default_rng(seed).standard_normal((n, 8)), np.random.default_rng(seed + 1)
    chance = 1 / (1 + np.exp(-X @ np.random.default_rng(9).standard_normal((8, 4)) + [0, 1, 3, 5]))
    return X, (rng.random(chance.shape) < chance).astype(int), chance


def test_each_label_is_scikit_learns_binary_model():
    X, y, _ = tagged(300)
    model = LinearClassifier(reg=1e-2, tol=1e-10).fit(X, y)
    peers = [LogisticRegression(alpha=2e-2 * 300, tol=1e-10).fit(X, column) for column in y.T]
    expected = np.column_stack([peer.predict_proba(X)[:, 1] for peer in peers])
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-4)
    np.testing.assert_array_equal(model.predict(X), expected > 0.5)
    assert losses.Sigmoid().value(model.scores(X), y) == pytest.approx(
        sum(log_loss(column, chance) for column, chance in zip(y.T, expected.T, strict=True)), rel=1e-4
    )


@pytest.mark.parametrize("loss", ["softmax", "hinge"])
def test_a_search_gives_probabilities_and_thresholds_that_hold(loss):
    (X, y, _), (new, truth, chance) = tagged(600), tagged(4000, seed=5)
    model = LinearClassifierCV(loss=loss, cv=3).fit(X, y)
    found = model.predict_proba(new)
    assert np.abs(found - chance).mean() < 0.04
    assert average_precision_score(truth, found) > average_precision_score(truth, chance) - 0.02
    assert (
        f1_score(truth, model.predict(new), average="macro")
        > f1_score(truth, chance > 0.5, average="macro") - 0.01
    )


def test_a_label_of_one_row_or_of_none_stays_finite():
    X, y, _ = tagged(100)
    y = np.column_stack([y, np.arange(100) == 7, np.zeros(100, int)])
    model = LinearClassifierCV().fit(X, y)
    assert model.gap_ <= 1e-4 and np.isfinite(model.predict_proba(X)).all()
    assert not model.predict(X)[:, -1].any()


def test_folds_spread_a_rare_label_and_keep_groups_together():
    _, y, _ = tagged(200)
    groups = np.arange(200) // 2
    y[:, 3] = np.isin(groups, [3, 20, 41, 60, 77])
    for train, held in make_folds(5, multi_label.strata(y, 5, groups), groups):
        assert y[held, 3].sum() == 2 and not set(groups[train]) & set(groups[held])


@pytest.mark.parametrize("source", ["memory map", "tensor", "strict"])
@pytest.mark.parametrize(
    "settings", [{}, {"loss": "hinge", "penalty": "l1"}, {"solver": "minibatch"}], ids=str
)
def test_every_source_of_rows_gives_the_same_optimum(tmp_path, source, settings):
    X, y, _ = tagged(200)
    np.save(tmp_path / "X.npy", X)
    rows = {
        "memory map": lambda: np.load(tmp_path / "X.npy", mmap_mode="r"),
        "tensor": lambda: pytest.importorskip("torch").tensor(X),
        "strict": lambda: array_api_strict.asarray(X),
    }[source]()
    expected = LinearClassifier(reg=2e-2, **settings).fit(X, y).objective_
    assert LinearClassifier(reg=2e-2, **settings).fit(rows, y).objective_ == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, lambda y: 2 * y, "zeros and ones"),
        ({}, lambda y: 0 * y, "same labels"),
        ({"class_weight": "balanced"}, lambda y: y, "sample_weight"),
        ({"loss": "sigmoid"}, lambda y: y[:, 0], "matrix"),
    ],
)
def test_mistakes_are_named(settings, change, message):
    X, y, _ = tagged(30)
    with pytest.raises(LinealError, match=message):
        LinearClassifier(**settings).fit(X, change(y))


def test_a_fold_whose_labels_never_vary_is_not_fitted(monkeypatch):
    solved, solve = [], driver.solve
    monkeypatch.setattr(
        driver, "solve", lambda *given, **more: solved.append(given[0].rows) or solve(*given, **more)
    )
    LinearClassifierCV([1.0], [([0, 1], [2])]).fit(np.eye(3), [[0, 1], [0, 1], [1, 0]])
    assert [rows.shape[0] for rows in solved] == [3]


def test_log_loss_as_a_scorer_counts_absent_labels_too():
    X, y, _ = tagged(200)
    results = LinearClassifierCV([0.1, 0.01], 2, scoring="neg_log_loss").fit(X, y).cv_results_
    np.testing.assert_allclose(results["mean_score"], -results["mean_loss"] / 4)


def test_a_splitter_takes_groups():
    X, y, _ = tagged(60)
    model = LinearClassifierCV([0.1], GroupKFold(3)).fit(X, y, groups=np.arange(60) // 4)
    assert model.cv_results_["fold_accuracy"].shape == (1, 3)
