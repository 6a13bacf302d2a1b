import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lineal import LinealError, LinealWarning
from lineal.preprocessing import METHODS, Preprocessor, feature_map, statistics
from lineal.preprocessing.feature_map import FeatureMap

SCALINGS = ["minmax", "mean-normalize", "standardize"]


def small_blocks(monkeypatch, name):
    for module in (feature_map, statistics):
        monkeypatch.setattr(module, name, 100)


def correlated(n=200, d=6, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)) @ rng.standard_normal((d, d)) + rng.standard_normal(d)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("none", lambda X, new: new),
        ("center", lambda X, new: new - X.mean(0)),
        ("minmax", lambda X, new: MinMaxScaler().fit(X).transform(new)),
        ("mean-normalize", lambda X, new: (new - X.mean(0)) / np.ptp(X, axis=0)),
        ("standardize", lambda X, new: StandardScaler().fit(X).transform(new)),
    ],
)
def test_scalings_follow_their_formula_whatever_the_columns_units(method, expected, monkeypatch):
    small_blocks(monkeypatch, "CACHE_BLOCK")
    X, new = (correlated(seed=seed) * np.logspace(-6, 6, 6) for seed in (0, 1))
    assert_allclose(Preprocessor(method).fit(X).transform(new), expected(X, new), rtol=1e-9)


@pytest.mark.parametrize("shape", [(200, 6), (20, 100)])
@pytest.mark.parametrize("whiten", [False, True])
def test_rotations_agree_with_pca(shape, whiten, monkeypatch):
    small_blocks(monkeypatch, "PRODUCT_BLOCK")
    X, new = correlated(*shape), correlated(*shape, seed=1)
    ours = Preprocessor("whiten" if whiten else "decorrelate", n_components=4).fit(X).transform(new)
    bessel = np.sqrt(len(X) / (len(X) - 1)) if whiten else 1
    assert_allclose(ours, PCA(4, whiten=whiten, svd_solver="full").fit(X).transform(new) * bessel, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e6 / 3])
def test_a_constant_column_does_not_blow_up(method, value):
    X = np.random.default_rng(0).random((300, 5))
    X[:, 2] = value
    fitted = Preprocessor(method).fit(X)
    assert np.abs(fitted.transform(X + np.eye(5)[2]) - fitted.transform(X)).max() < 1.001


@pytest.mark.parametrize("method", SCALINGS)
@pytest.mark.parametrize("n", [10, 300, 20_000])
def test_a_pixel_that_is_black_in_all_images_but_one_does_not_blow_up(method, n):
    X = np.random.default_rng(0).random((n, 5), np.float32)
    X[:, 2] = 0
    X[0, 2] = 1 / 255
    assert np.abs(Preprocessor(method).fit(X).transform(np.ones((1, 5)))).max() < 50


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_whitening_wide_data_is_bounded_on_new_rows(dtype, offset):
    X, new = (np.random.default_rng(0).standard_normal((2, 20, 100)) + offset).astype(dtype)
    fitted = Preprocessor("whiten").fit(X)
    assert_allclose(np.cov(fitted.transform(X).T, bias=True), np.eye(19), atol=1e-4)
    assert np.abs(fitted.transform(new)).max() < 5


@pytest.mark.parametrize("cheap", [0, 1e10])
@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("shape", [(3000, 8), (3000, 200), (30, 200)])
def test_whitening_leaves_out_axes_that_are_only_rounding(cheap, offset, shape, monkeypatch):
    monkeypatch.setattr(statistics, "_CHEAP_COVARIANCE", cheap)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((shape[0], 5)) @ rng.standard_normal((5, shape[1])) + offset
    assert Preprocessor("whiten").fit(X.astype(np.float32)).projection_.shape == (shape[1], 5)


def test_decorrelating_float32_far_from_zero_gives_the_same_variances():
    X = correlated(5000)
    near, far = (Preprocessor("decorrelate").fit_transform(np.float32(X + at)) for at in (0, 1e4))
    assert far.dtype == np.float32
    assert_allclose(far.var(0), near.var(0), rtol=1e-3)
    assert_allclose(far.mean(0), 0, atol=1e-5)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "l2-normalize"])
@given(n=st.integers(1, 30), d=st.integers(1, 12), seed=st.integers(0, 99))
def test_undone_weights_give_the_same_scores_on_raw_features(method, n, d, seed):
    fitted = Preprocessor(method).fit(correlated(n, d, seed))
    new = correlated(5, d, seed + 1)
    Z = fitted.transform(new)
    coef, intercept = np.random.default_rng(seed).standard_normal((3, Z.shape[1])), np.arange(3.0)
    raw_coef, raw_intercept = fitted.undo(coef, intercept)
    assert_allclose(new @ raw_coef.T + raw_intercept, Z @ coef.T + intercept, rtol=1e-6, atol=1e-6)
    assert_array_equal(FeatureMap.from_arrays(method, fitted.map_.arrays()).apply(new), Z)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(60, 4), (12, 50)])
def test_integer_weights_are_repeated_rows(method, shape):
    X = correlated(*shape)
    weights = np.arange(len(X)) % 4
    weighted = Preprocessor(method).fit(X, sample_weight=weights)
    repeated = Preprocessor(method).fit(X.repeat(weights, axis=0))
    assert_allclose(weighted.transform(X), repeated.transform(X), atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_read_only_float16_memory_map_gives_float32(method, tmp_path):
    X = correlated().astype(np.float16)
    np.save(tmp_path / "X.npy", X)
    Z = Preprocessor(method).fit_transform(np.load(tmp_path / "X.npy", mmap_mode="r"))
    assert Z.dtype == np.float32
    assert_allclose(Z, Preprocessor(method).fit_transform(X.astype(np.float64)), atol=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 137])
def test_the_first_row_that_is_not_finite_is_named(bad, row, monkeypatch):
    small_blocks(monkeypatch, "CACHE_BLOCK")
    X = correlated()
    fitted = Preprocessor().fit(X)
    X[[row, 150], 3] = bad
    for step in (Preprocessor().fit, fitted.transform):
        with pytest.raises(LinealError, match=f"Row {row} "):
            step(X)


@pytest.mark.parametrize(
    ("settings", "message"),
    [(("zca",), "Choose from"), (("whiten", 0), "from 1 up")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(LinealError, match=message):
        Preprocessor(*settings).fit(correlated())


def test_components_without_a_rotation_warn():
    with pytest.warns(LinealWarning, match="keeps every column"):
        assert Preprocessor("center", 3).fit_transform(correlated()).shape == (200, 6)


def test_arrays_that_do_not_match_are_refused():
    with pytest.raises(LinealError, match="matching shapes"):
        FeatureMap.from_arrays("whiten", {"offset": np.zeros(3), "scale": np.ones(3)})


@pytest.mark.filterwarnings("ignore:n_components applies")
@pytest.mark.parametrize("method", ["standardize", "whiten"])
def test_it_is_a_scikit_learn_transformer(method):
    check_estimator(Preprocessor(method), on_skip=None)


def test_axes_beyond_the_memory_are_refused(blobs, monkeypatch):
    monkeypatch.setattr(statistics, "memory_bytes", lambda: 1000)
    with pytest.raises(LinealError, match=r"300 rows of 10 features .* standardize"):
        Preprocessor("whiten").fit(blobs[0])
