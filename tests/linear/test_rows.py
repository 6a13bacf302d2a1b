"""Every source of rows gives the optimum that an array in memory gives."""

import tracemalloc

import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import make_problem

from lineal import LinearClassifier, LinearClassifierCV
from lineal._support import out_of_core
from lineal.linear import arrays, balancing
from lineal.linear.arrays import backward, forward, less_class_mean, transposed
from lineal.linear.rows import blocks as rows
from lineal.linear.solvers import interior_point, splitting

SETTINGS = [
    {},
    {"loss": "hinge"},
    {"loss": "squared-hinge", "penalty": "l1"},
    {"penalty": "elastic-net", "fit_intercept": False},
    {"solver": "minibatch", "epochs": 2},
]


def as_tensor(X):
    torch = pytest.importorskip("torch")
    return torch.tensor(X, requires_grad=True, device="cuda" if torch.cuda.is_available() else "cpu")


def as_strict(X):
    return array_api_strict.asarray(X)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(rows, "block_height", lambda X, n_classes: 100)


@pytest.mark.parametrize("convert", [as_tensor, as_strict])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_other_array_libraries(small_blocks, convert, settings):
    X, y = make_problem(300, 70, 3, separation=0.2)
    X = X.astype(np.float32)
    expected = LinearClassifier(reg=2e-2, **settings).fit(X, y)
    model = LinearClassifier(reg=2e-2, **settings).fit(convert(X), y)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-3)
    assert np.mean(model.predict(convert(X)) == expected.predict(X)) > 0.98


@pytest.mark.parametrize("convert", [as_tensor, as_strict])
def test_cross_validation_in_other_array_libraries(blobs, convert):
    X, y = blobs
    ours, expected = (LinearClassifierCV(tol=1e-8).fit(rows, y) for rows in (convert(X), X))
    assert ours.reg_ == expected.reg_
    np.testing.assert_allclose(ours.cv_results_["mean_loss"], expected.cv_results_["mean_loss"], rtol=1e-2)


@pytest.mark.parametrize("convert", [as_tensor, as_strict])
@pytest.mark.parametrize("method", [interior_point, splitting], ids=["interior point", "splitting"])
def test_the_fallbacks_in_other_array_libraries(monkeypatch, blobs, convert, method):
    X, y = blobs
    expected = LinearClassifier("hinge", "l1").fit(X, y)
    monkeypatch.setattr(method, "cost", lambda objective: 0)
    model = LinearClassifier("hinge", "l1").fit(convert(X), y)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-3)


@pytest.mark.parametrize("convert", [as_tensor, as_strict])
def test_flows_are_balanced_from_the_rows_in_other_array_libraries(monkeypatch, convert):
    monkeypatch.setattr(balancing, "_MOST_FLOW_CLASSES", 0)
    X, y = make_problem(900, 6, 40)
    expected, model = (LinearClassifier(reg=1e-2).fit(rows, y) for rows in (X, convert(X)))
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-4)


@pytest.mark.parametrize("convert", [as_tensor, as_strict])
@pytest.mark.parametrize("loss", ["softmax", "hinge"])
def test_many_classes_in_other_array_libraries(convert, loss):
    X, y = make_problem(400, 80, 40, separation=0.3)
    expected = LinearClassifier(loss, reg=1e-2).fit(X, y).objective_
    assert LinearClassifier(loss, reg=1e-2).fit(convert(X), y).objective_ == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("loss", ["softmax", "hinge"])
def test_a_float16_memory_map_is_never_held_whole(tmp_path, monkeypatch, loss):
    X, y = make_problem(60_000, 64, 4)
    np.save(tmp_path / "X.npy", X.astype(np.float16))
    expected = LinearClassifier(loss).fit(X.astype(np.float16).astype(np.float32), y)
    monkeypatch.setattr(out_of_core, "_SMALL_BYTES", 1000)
    monkeypatch.setattr(rows, "block_height", lambda X, n_classes: 2000)
    tracemalloc.start()
    model = LinearClassifier(loss).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-3)
    assert peak < 4 * X.size


@given(st.integers(1, 400), st.integers(1, 900), st.integers(1, 40))
def test_tiled_products_are_the_plain_ones(n, d, n_classes):
    rng = np.random.default_rng(n)
    X, W, G = rng.random((n, d)), rng.random((n_classes, d)), rng.random((n_classes, n))
    np.testing.assert_allclose(arrays.forward(X, W.T.copy()), W @ X.T)
    np.testing.assert_allclose(arrays.backward(G, X), G @ X)


@given(st.integers(1, 70))
def test_inverse_cholesky(size):
    rows = np.random.default_rng(size).standard_normal((2, size + 5, size))
    matrices = rows.mT @ rows
    np.testing.assert_allclose(
        arrays.inverse_cholesky(matrices), np.linalg.inv(np.linalg.cholesky(matrices)), atol=1e-9
    )


@given(st.sampled_from([2, 3, 40, 300]), st.integers(1, 200), st.booleans(), st.integers(0, 10**6))
def test_each_form_of_the_two_products_is_the_plain_one(n_classes, n, centred, seed):
    rng = np.random.default_rng(seed)
    X, weights, values = (rng.standard_normal(shape) for shape in [(n, 7), (n_classes, 7), (n_classes, n)])
    if centred:
        np.testing.assert_allclose(less_class_mean(weights), weights - weights.mean(axis=0), atol=1e-12)
        weights, values = less_class_mean(weights), less_class_mean(values)
    np.testing.assert_allclose(forward(X, transposed(weights)), weights @ X.T, atol=1e-12)
    np.testing.assert_allclose(backward(values, X), values @ X, atol=1e-12)
