import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from lineal import LinealError, LinearClassifier
from lineal.report.figures.inline import InlineFigure
from lineal.report.figures.teaching import decision_regions, solver_curves


def shaded(figure, points):
    """For each point, which of the filled regions hold it."""
    regions = [part.get_paths()[0] for part in figure.axes[0].collections if part.filled]
    outlines = [[type(region)(loop) for loop in region.to_polygons()] for region in regions]
    return np.array([sum(loop.contains_points(points) for loop in loops) % 2 for loops in outlines]).T


def legend_of(figure):
    return [text.get_text().strip() for text in figure.legends[0].get_texts()]


def test_a_figure_gives_a_notebook_its_picture():
    assert Image.open(io.BytesIO(InlineFigure((3, 2), dpi=50)._repr_png_())).size == (150, 100)


def test_curves_show_each_history_and_its_distance_from_an_independent_optimum(blobs):
    X, y = blobs
    fits = [LinearClassifier(solver=s, reg=0.01, epochs=4, tol=1e-8).fit(X, y) for s in ("gd", "sgd", "auto")]
    peer = LogisticRegression(alpha=2 * 0.01 * len(y), tol=1e-10).fit(X, y)
    optimum = -peer.predict_log_proba(X)[np.arange(len(y)), y].mean() + 0.01 * np.sum(peer.coef_**2)
    figure = solver_curves(fits)
    assert legend_of(figure) == ["gd", "sgd", "auto"]
    for fit, upper, lower in zip(fits, *(axes.lines for axes in figure.axes), strict=True):
        assert list(upper.get_ydata()) == fit.history_["objective"]
        assert lower.get_ydata() == pytest.approx(1 - optimum / upper.get_ydata(), abs=1e-6)
    assert list(solver_curves(fits, by="seconds").axes[0].lines[0].get_xdata()) == fits[0].history_["seconds"]


@pytest.mark.parametrize("other", [{"reg": 0.1}, {"loss": "squared-hinge"}, {"fit_intercept": False}])
def test_different_objectives_share_no_optimum(blobs, other):
    fits = {"_$a": LinearClassifier().fit(*blobs), "$\\b$": LinearClassifier(**other).fit(*blobs)}
    figure = solver_curves(fits)
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    assert len(figure.axes) == 1
    assert legend_of(figure) == list(fits)


@settings(max_examples=6)
@given(st.integers(2, 8), st.sampled_from([0.01, 1, 1000]))
def test_each_point_lies_in_the_region_of_its_predicted_class(n_classes, scale):
    y = np.arange(80) % n_classes
    angles = 2 * np.pi * y / n_classes
    noise = np.random.default_rng(0).normal(0, 0.4, (80, 2))
    X = scale * (np.column_stack([np.cos(angles), np.sin(angles)]) + noise)
    model = LinearClassifier(reg=0.01 * scale**2).fit(X, y)
    figure = decision_regions(model, X, y)
    assert np.array_equal(shaded(figure, X), np.eye(n_classes)[model.predict(X)])
    assert np.array_equal(figure.axes[0].lines[-1].get_xydata(), X[model.predict(X) != y])


def test_a_pipeline_draws_curved_regions_and_a_table_names_the_axes():
    pandas = pytest.importorskip("pandas")
    X = pandas.DataFrame(np.random.default_rng(0).standard_normal((100, 2)), columns=["width", "$height"])
    y = np.where((X**2).sum(axis=1) < 1.4, "inside", "outside")
    model = make_pipeline(PolynomialFeatures(2), LinearClassifier()).fit(X, y)
    figure = decision_regions(model, X, y)
    assert shaded(figure, [[0, 0], [2, 0], [-2, 0], [0, 2]]).argmax(axis=1).tolist() == [0, 1, 1, 1]
    assert figure.axes[0].get_ylabel() == "$height"


def test_the_margin_of_a_separable_hinge_passes_through_the_nearest_points():
    X, y = np.array([[-2, 0], [-1, 1], [1, 1], [3, 0.0]]), [0, 0, 1, 1]
    figure = decision_regions(LinearClassifier("hinge", reg=0.01, tol=1e-6).fit(X, y), X, y, margin=1)
    left, right = (part.get_paths()[0].vertices for part in figure.axes[0].collections if not part.filled)
    assert left[:, 0] == pytest.approx(-1, abs=0.01)
    assert right[:, 0] == pytest.approx(1, abs=0.01)


def test_equal_scores_are_shaded_as_the_first_class():
    X, y = np.zeros((4, 2)), [0, 1, 0, 1]
    assert shaded(decision_regions(LinearClassifier().fit(X, y), X, y), X).tolist() == [[1]] * 4


def test_bad_input_is_named(blobs):
    X, y = blobs
    model = LinearClassifier().fit(X[:, :2], y)
    for arguments, reason in [
        ((X, y), r"shape \(n, 2\), not \(300, 10\)"),
        ((X[:, :2], y[:5]), "one label for each"),
        ((X[:, :2] * np.nan, y), "NaN"),
        ((X[:, :2], y + 1), "label '3'"),
        ((X[:, :2], y, -1), "margin"),
    ]:
        with pytest.raises(LinealError, match=reason):
            decision_regions(model, *arguments)
    with pytest.raises(NotFittedError):
        decision_regions(LinearClassifier(), X[:, :2], y)
    for models, reason in [([], "list"), (model, "list"), ([LinearClassifier()], "Fit a")]:
        with pytest.raises(LinealError, match=reason):
            solver_curves(models)
