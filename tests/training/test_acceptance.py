import numpy as np
import pytest
from scipy.stats import binomtest

from lineal import LinealError
from lineal.training.acceptance import accuracy_curve


def calibrated(n, seed):
    rng = np.random.default_rng(seed)
    confidence = 1 - 0.5 * rng.random(n) ** 3
    return confidence, rng.random(n) < confidence


def test_the_wanted_accuracy_holds_on_new_rows():
    future = calibrated(100_000, 999)[0]
    cutoffs = [accuracy_curve(*calibrated(500, seed)).cutoff(0.95) for seed in range(40)]
    met = [future[future >= cutoff.confidence].mean() >= 0.95 for cutoff in cutoffs if cutoff]
    assert len(met) >= 36
    assert np.mean(met) >= 0.9
    for cutoff in filter(None, cutoffs):
        assert cutoff.share == pytest.approx(np.mean(future >= cutoff.confidence), abs=0.08)


def test_the_bound_is_wilsons():
    confidence, hits = calibrated(200, 0)
    expected = binomtest(int(hits.sum()), 200).proportion_ci(method="wilson").low
    assert accuracy_curve(confidence, hits).accuracy[0] == pytest.approx(expected)


def test_copies_are_no_evidence():
    confidence, hits = np.full(600, 0.99), np.ones(600, bool)
    assert accuracy_curve(confidence, hits).cutoff(0.98) == (0, 1)
    assert accuracy_curve(confidence, hits, np.arange(600) // 20).cutoff(0.98) is None


def test_a_percentage_is_refused():
    with pytest.raises(LinealError, match="between 0 and 1"):
        accuracy_curve(*calibrated(10, 0)).cutoff(98)
