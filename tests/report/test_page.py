import base64
import io
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, precision_score, recall_score

from lineal import ImageClassifier, LinealWarning, load
from lineal.data.color import DEFAULT
from lineal.report import write_report
from lineal.report.cards import make_cards
from lineal.report.cases import Case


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
        *("reliability", "confusion"),
    }
    assert page.locator("script, [onerror]").count() == 1  # The page's own.
    assert "top-5" not in page.inner_text("body").lower()
    page.click(".pairs button")
    assert page.inner_text("#pair small") == page.inner_text("#suspects small")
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
        "confusion",
        "mistakes",
        "suspects",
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
    assert page.inner_text(".headline .interval") == f"{100 * low:.1f} to {high:.1%}"
    recall = recall_score(y[660:], predicted, average=None)
    precision = precision_score(y[660:], predicted, average=None, zero_division=np.nan)
    rows = table(page, "classes")
    assert len(rows) == 110
    for label, *_, shown_precision, _ in (rows[0], rows[-1]):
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
    assert page.inner_text("#suspects small").endswith("alert(0)>.jpg")
    assert str(tmp_path) not in page.inner_text("body")


def test_several_labels_an_image(visit, tmp_path):
    rng = np.random.default_rng(0)
    Y = rng.integers(0, 2, (240, 3))
    images = (rng.integers(0, 90, (240, 8, 8, 3)) + 150 * Y[:, None, None]).astype(np.uint8)
    Y[200, 1] ^= 1
    model = ImageClassifier("pixels", reg=0.01).fit(images[:160], Y[:160], test=(images[160:], Y[160:]))
    model.report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert {"results", "mistakes", "suspects", "robustness", "algebraic"} <= sections(page)
    ranking = average_precision_score(Y[160:], model.predict_proba(images[160:]))
    assert page.locator(".headline strong").all_inner_texts()[:2] == [f"{79 / 80:.1%}", f"{ranking:.1%}"]
    assert page.inner_text("#likely small") == "image 40 (test set)"
    assert page.inner_text("#likely .wrong").startswith("may not show 1" if Y[200, 1] else "may also show 1")
    page.click("#classes button")
    assert page.locator("#pair small").all_inner_texts() == ["image 40 (test set)"]
    assert not re.search(r"\bnan\b|None", page.inner_text("main"))


def test_pictures_keep_to_their_bytes_even_if_they_are_noise():
    noise = np.random.default_rng(0).integers(0, 256, (600, 600, 3), dtype=np.uint8)
    cards = make_cards([Case(0, "", 0, 1, 0.5, 1, noise, DEFAULT)] * 10, [""] * 10, 100_000)
    assert 50_000 < sum(len(base64.b64decode(card.picture.split(",")[1])) for card in cards) <= 100_000
