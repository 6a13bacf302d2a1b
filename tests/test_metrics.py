import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import binomtest
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from lineal.errors import DataError
from lineal.model.decision import MultiLabel, SingleLabel
from lineal.model.prediction import ranking
from lineal.training.metrics import Scored, wilson_interval


def evaluate(scores, labels):
    scores = np.asarray(scores, float)
    return Scored(None, None, np.asarray(labels), scores).evaluation(np.arange(scores.shape[1]))


def test_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 12, 500)
    scores = rng.standard_normal((500, 12)) + np.eye(12)[labels]
    result, predicted = evaluate(scores, labels), scores.argmax(1)
    assert result.n == 500
    assert result.top1 == pytest.approx(reference.accuracy_score(labels, predicted))
    assert result.error_rate == pytest.approx(reference.zero_one_loss(labels, predicted))
    assert result.top5 == pytest.approx(reference.top_k_accuracy_score(labels, scores, k=5))
    assert result.mean_recall == pytest.approx(reference.balanced_accuracy_score(labels, predicted))
    np.testing.assert_array_equal(result.confusion, reference.confusion_matrix(labels, predicted))
    precision, recall, _, support = reference.precision_recall_fscore_support(labels, predicted, average=None)
    ours = [(c.precision, c.recall, c.n) for c in result.per_class.values()]
    np.testing.assert_allclose(ours, np.c_[precision, recall, support])


@given(st.integers(0, 1000), st.integers(2, 6))
def test_figures_of_probabilities_agree_with_scikit_learn(seed, n_classes):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(n_classes), rng.integers(0, n_classes, 60)]
    scores = rng.integers(0, 3, (len(labels), n_classes)) + np.eye(n_classes)[labels]  # with ties
    result = Scored(None, None, labels, scores, decision=SingleLabel(2.0)).evaluation(np.arange(n_classes))
    chances, truth = softmax(scores / 2, axis=1), np.eye(n_classes)[labels]
    assert result.macro_f1 == pytest.approx(reference.f1_score(labels, scores.argmax(1), average="macro"))
    assert result.auroc == pytest.approx(reference.roc_auc_score(truth, chances))
    assert result.mean_average_precision == pytest.approx(reference.average_precision_score(truth, chances))
    assert result.log_loss == pytest.approx(reference.log_loss(labels, chances))


@given(st.integers(0, 1000), st.integers(2, 6))
def test_figures_of_several_labels_agree_with_scikit_learn(seed, n_labels):
    rng = np.random.default_rng(seed)
    truth = np.r_[np.eye(n_labels, dtype=int), rng.integers(0, 2, (60, n_labels))]
    scores = rng.integers(-3, 3, truth.shape) + 2.0 * truth
    decision = MultiLabel(*rng.uniform([[0.5], [-1], [0.2]], [[2], [1], [0.6]], (3, n_labels)))
    result = Scored(None, None, truth, scores, decision=decision).evaluation(np.arange(n_labels))
    chances = expit(scores / decision.temperature + decision.offset)
    given = chances >= decision.thresholds
    np.testing.assert_array_equal(result.confusion, reference.multilabel_confusion_matrix(truth, given))
    frequency, stated = calibration_curve(truth.ravel(), chances.ravel(), n_bins=15, strategy="uniform")
    sizes = np.histogram(chances, 15, (0, 1))[0]
    expected = {
        "exact_match": reference.accuracy_score(truth, given),
        "macro_f1": reference.f1_score(truth, given, average="macro"),
        "micro_f1": reference.f1_score(truth, given, average="micro"),
        "balanced_accuracy": np.mean(
            list(map(reference.balanced_accuracy_score, truth.T, given.T, strict=True))
        ),
        "auroc": reference.roc_auc_score(truth, chances),
        "mean_average_precision": reference.average_precision_score(truth, chances),
        "log_loss": reference.log_loss(truth.ravel(), chances.ravel()),
        "calibration_error": np.average(abs(frequency - stated), weights=sizes[sizes > 0]),
    }
    assert {name: result.to_json()[name] for name in expected} == pytest.approx(expected)


def test_equal_scores_go_to_the_first_classes():
    result = evaluate(np.zeros((10, 10)), np.arange(10))
    assert (result.top1, result.top5) == (0.1, 0.5)
    assert result.confusion[:, 0].sum() == 10


@given(st.integers(0, 1000), st.integers(2, 9))
def test_top_k_counts_match_the_printed_ranking_under_ties(seed, n_classes):
    rng = np.random.default_rng(seed)
    scores, labels = rng.integers(0, 3, (40, n_classes)).astype(float), rng.integers(0, n_classes, 40)
    result, hits = evaluate(scores, labels), ranking(scores, 5) == labels[:, None]
    assert result.top1 == hits[:, 0].mean() == (scores.argmax(1) == labels).mean()
    assert result.top5 == hits.any(1).mean()


@given(st.integers(1, 5000), st.floats(0, 1))
def test_wilson_interval_agrees_with_scipy(n, share):
    correct = round(share * n)
    expected = binomtest(correct, n).proportion_ci(method="wilson")
    assert wilson_interval(correct, n) == pytest.approx(tuple(expected), abs=1e-12)


def test_undefined_rates_are_null_in_json():
    result = json.loads(json.dumps(evaluate([[1, 0, 0], [1, 0, 0]], [0, 1]).to_json(), allow_nan=False))
    assert result["per_class"]["2"]["recall"] is None
    assert result["per_class"]["1"]["precision"] is None
    assert result["per_class"]["1"]["recall"] == 0
    assert result["mean_recall"] == result["balanced_accuracy"] == 0.5
    assert result["per_class"]["2"]["auroc"] is result["per_class"]["2"]["f1"] is result["log_loss"] is None


def test_rows_without_scores_are_not_counted():
    assert evaluate([[np.nan, np.nan], [0, 1]], [0, 1]).confusion.tolist() == [[0, 0], [0, 1]]
    with pytest.raises(DataError, match="no scored images"):
        evaluate([[np.nan, np.nan]], [0])
