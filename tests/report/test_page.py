import base64
import io
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import precision_score, recall_score

from lineal import ImageClassifier, LinealWarning, load
from lineal.report import write_report


@pytest.fixture(scope="module")
def report(pixel_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    pixel_model.report(path)
    return path


def sections(page):
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    links = page.evaluate("[...document.querySelectorAll('nav a')].map((link) => link.hash.slice(1))")
    assert all(page.locator(f"#{name}").count() == 1 for name in links)
    return set(links)


def table(page, name):
    return [row.split("\t") for row in page.locator(f"#{name} tr").all_inner_texts()[1:]]


def test_every_section_is_there_and_names_stay_text(visit, report, pixel_model):
    page = visit(report)
    assert sections(page) == {
        *("results", "mistakes", "suspects", "visual", "geometric", "algebraic", "robustness", "training"),
        "reliability",
    }
    assert page.locator("script, [onerror]").count() == 0
    assert page.locator("#visual > div figcaption").all_inner_texts() == pixel_model.classes_.tolist()
    assert page.inner_text("#suspects small") == '<script>alert(1)/"><img src=x onerror=alert(0)>.jpg'


def test_nothing_private_is_in_the_page(report):
    text = report.read_text(encoding="utf-8")
    assert "private" not in text
    pictures = [base64.b64decode(found) for found in re.findall(r"data:image/jpeg;base64,([^\"]+)", text)]
    assert len(pictures) >= 8
    for picture in pictures:
        assert b"private" not in picture
        assert not Image.open(io.BytesIO(picture)).getexif()


def test_a_loaded_model_on_new_images(visit, photos, tmp_path):
    new = shutil.copytree(photos, tmp_path / "new")
    first, second, _ = sorted(new.iterdir())
    ImageClassifier("hog", reg=0.1).fit(photos).save(tmp_path / "model")
    shutil.rmtree(second)
    (first / "empty.jpg").touch()
    with pytest.warns(LinealWarning):
        load(tmp_path / "model").report(tmp_path / "report.html", new)
    page = visit(tmp_path / "report.html")
    assert sections(page) == {
        "results",
        "reliability",
        "mistakes",
        "visual",
        "geometric",
        "algebraic",
        "training",
    }
    assert page.inner_text(".alert").startswith("30 of these are also training images")
    assert table(page, "classes")[-1][:3] == [second.name, "0", "–"]  # noqa: RUF001
    assert table(page, "skipped")[0][0] == f"{first.name}/empty.jpg"


def test_the_numbers_for_saved_features_of_many_classes(visit, tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(1100) % 110
    X = rng.standard_normal((1100, 8)) + 2 * rng.standard_normal((110, 8))[y]
    model = ImageClassifier(reg=0.01, cv=2).fit(X[:660], y[:660], test=(X[660:], y[660:]))
    model.report(tmp_path / "report.html")
    page, predicted = visit(tmp_path / "report.html"), model.predict(X[660:])
    assert not {"robustness", "visual"} & sections(page)
    assert "Robustness" not in page.inner_text("body")
    test = binomtest(int(np.sum(predicted == y[660:])), 440)
    low, high = test.proportion_ci(method="wilson")
    assert page.inner_text(".headline strong") == f"{test.statistic:.1%}"
    assert page.inner_text(".headline small") == f"{100 * low:.1f} to {high:.1%}"
    recall = recall_score(y[660:], predicted, average=None)
    precision = precision_score(y[660:], predicted, average=None, zero_division=np.nan)
    rows = table(page, "classes")
    assert len(rows) == 110
    for label, *_, shown_precision in (rows[0], rows[-1]):
        assert np.isnan(precision[int(label)]) or shown_precision.strip() == f"{precision[int(label)]:.1%}"
    assert [row[2].strip() for row in rows] == [f"{value:.1%}" for value in np.sort(recall)]


@pytest.mark.parametrize(
    "settings",
    [
        {"reg": 0.0, "cv": 0, "solver": "sgd", "epochs": 2},
        {"reg": 100.0, "penalty": "l1"},
        {"reg": 0.1, "loss": "hinge", "preprocess": "whiten", "n_components": 1},
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_unusual_models_of_two_classes(visit, blobs, settings, tmp_path):
    X, y = blobs
    model = ImageClassifier(**settings).fit(X, np.where(y == 0, "bell\a", "b"))
    model.report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert ("results" in sections(page)) == (model.cv != 0)
    assert not re.search(r"\bnan\b", page.inner_text("body"))


def test_a_hinge_model_of_one_image_a_class_has_no_probabilities(visit, blobs, tmp_path):
    X, y = blobs
    with pytest.warns(LinealWarning):
        model = ImageClassifier(loss="hinge").fit(X[:3], y[:3], test=(X[3:], y[3:]))
    model.report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert {"mistakes", "algebraic"} <= sections(page)
    assert not re.search(r"\bnan\b", page.inner_text("body"))


def test_a_loaded_model_alone_shows_what_its_file_holds(visit, pixel_model, tmp_path):
    pixel_model.save(tmp_path / "model")
    load(tmp_path / "model").report(tmp_path / "report.html")
    assert sections(visit(tmp_path / "report.html")) == {"visual", "training"}


def test_images_that_are_gone_are_listed_by_name(visit, photos, tmp_path):
    model = ImageClassifier("pixels", reg=0.1).fit(shutil.copytree(photos, tmp_path / "gone"))
    shutil.rmtree(tmp_path / "gone")
    write_report(model, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert table(page, "suspects")[0][0].endswith("alert(0)>.jpg")
    assert str(tmp_path) not in page.inner_text("body")
