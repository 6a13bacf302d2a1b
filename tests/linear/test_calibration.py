import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from lineal.linear.selection.calibration import fit_temperature, prior_temperature, two_shot_temperature


@settings(max_examples=8, deadline=None)
@given(st.sampled_from([2, 10]), st.floats(-8, 8))
def test_the_temperature_that_drew_the_labels_is_recovered(n_classes, log_temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((8000, n_classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    found = fit_temperature(logits * np.exp(log_temperature), labels, np.ones(8000))
    assert found == pytest.approx(np.exp(log_temperature), rel=0.08)


@pytest.mark.parametrize("n", [4, 400])
def test_flawless_rows_earn_confidence_by_their_number(n):
    labels = np.arange(n) % 2
    scores = np.eye(2)[labels]
    confidence = softmax(scores / fit_temperature(scores, labels, np.ones(n)), axis=1).max()
    assert 1 - confidence == pytest.approx(0.5 / (n + 2), rel=0.02)


def test_rows_without_scores_give_no_temperature():
    assert np.isnan(fit_temperature(np.full((3, 2), np.nan), np.array([0, 1, 0]), np.ones(3)))


def test_the_prior_does_not_depend_on_the_scale_of_the_scores():
    scores, labels = np.eye(5), np.arange(5)
    assert prior_temperature(1e-3 * scores, labels) == pytest.approx(1e-3 * prior_temperature(scores, labels))
    assert prior_temperature(0 * scores, labels) == 1


@pytest.mark.parametrize(("held_out", "expected"), [(0.5, 0.5), (1.2, 1), (30, 20)])
def test_two_shots_move_toward_the_prior_but_weak_scores_stay_doubtful(held_out, expected):
    assert two_shot_temperature(held_out, 1) == expected
