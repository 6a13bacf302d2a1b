import io

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.metrics import confusion_matrix

from lineal import ImageClassifier, LinealError
from lineal.report import figures, find_suspects
from lineal.report.algebra import work_through
from lineal.report.figures.inline import InlineFigure


@pytest.mark.parametrize("name", sorted({*figures.__all__} - {"decision_regions", "solver_curves"}))
@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_figure_draws_with_awkward_names(name, pixel_model):
    figure = getattr(figures, name)(pixel_model)
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    assert all(axes.has_data() for axes in figure.axes)
    assert figure.axes
    assert isinstance(figure, InlineFigure)


def test_a_template_is_bright_where_its_class_is():
    labels = np.arange(60) % 3
    images = np.random.default_rng(0).integers(0, 50, (60, 4, 6, 3), dtype=np.uint8)
    spots = [(0, 5, 0), (3, 0, 1), (2, 2, 2)]
    for label, spot in enumerate(spots):
        images[(labels == label, *spot)] = 255
    figure = figures.templates(ImageClassifier("pixels", reg=0.01).fit(images, labels))
    templates = [axes.images[0].get_array() for axes in figure.axes]
    assert [np.unravel_index(template.argmax(), (4, 6, 3)) for template in templates] == spots


def test_confusion_counts_match_scikit_learn(blobs):
    X, y = blobs
    model = ImageClassifier(reg=0.1).fit(X[:200, 1:], y[:200], test=(X[200:, 1:], y[200:]))
    drawn, (axes,) = np.zeros((3, 3), int), figures.confusion(model).axes
    for text in axes.texts:
        if text.get_transform() is axes.transData:
            drawn[text.get_position()[::-1]] = int(text.get_text())
    assert np.array_equal(drawn, confusion_matrix(y[200:], model.predict(X[200:, 1:])))


def test_the_worked_example_adds_up(blobs):
    X, y = blobs
    model = ImageClassifier(reg=0.1, preprocess="standardize").fit(X, y)
    worked = work_through(model.model_, model.training_, row=4)
    assert worked.x == pytest.approx((X[4] - X.mean(0)) / X.std(0))
    assert worked.weights @ worked.x + worked.bias == pytest.approx(worked.scores)
    true = worked.scores[worked.classes.index(y[4])]
    assert worked.losses["softmax"] == pytest.approx(logsumexp(worked.scores) - true)
    assert worked.losses["hinge"] == pytest.approx(np.maximum(worked.scores - true + 1, 0).sum() - 1)


def test_figures_that_do_not_apply_say_why(blobs):
    model = ImageClassifier(reg=0.1, cv=0).fit(*blobs)
    for draw, reason in [(figures.templates, "pixel features"), (figures.validation_curve, "held out")]:
        with pytest.raises(LinealError, match=reason):
            draw(model)


def test_the_worked_example_is_not_a_mislabelled_image(pixel_model):
    (suspect,) = find_suspects(pixel_model)
    assert work_through(pixel_model.model_, pixel_model.training_).case.name != suspect.name


def test_a_figure_takes_labelled_data_as_it_is(blobs):
    X, y = blobs
    model = ImageClassifier(reg=0.1, cv=0).fit(X[:200], y[:200])
    top1 = figures.accuracy(model, (X[200:], y[200:])).axes[0].patches[0].get_width()
    assert top1 == pytest.approx(model.score(X[200:], y[200:]))


def test_a_notebook_shows_results_as_a_table_and_names_as_text(pixel_model):
    results = pixel_model.training_.evaluation(pixel_model.classes_)
    shown = results._repr_html_()
    assert f"<b>{results.top1:.1%}</b>" in shown
    assert "&lt;script&gt;" in shown and "<script>" not in shown
