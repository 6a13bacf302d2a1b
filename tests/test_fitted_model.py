"""The model is a value, and ImageClassifier only a view of it."""

import pickle
from dataclasses import FrozenInstanceError
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from photo_folders import pictures, write_folder
from PIL import Image
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import lineal
from lineal import ImageClassifier, LinealError, LinealWarning
from lineal.data import as_dataset
from lineal.model.prediction import classify
from lineal.report import figures, write_report
from lineal.report.plane import find_plane
from lineal.training.fitting import train
from lineal.training.settings import TrainingSettings

FORMAT_1 = Path(__file__).with_name("fixtures") / "format-1"


def test_training_needs_no_facade_and_its_result_cannot_be_changed(blobs):
    result = train(as_dataset(blobs), TrainingSettings(reg=1 / 600))
    assert 300 * result.model.record.objective == pytest.approx(21.641987, rel=1e-4)
    assert figures.confusion(result).axes and figures.accuracy(result.model, (blobs[0] + 1, blobs[1])).axes
    with pytest.raises(FrozenInstanceError):
        result.model.temperature = 2
    with pytest.raises(AttributeError):
        ImageClassifier.from_model(result.model).coef_ = 0


def test_the_search_is_a_table_also_after_saving(blobs, tmp_path):
    ImageClassifier(cv=2).fit(*blobs).save(tmp_path / "model")
    results = lineal.load(tmp_path / "model").cv_results_
    np.testing.assert_array_equal(pd.DataFrame(results)["split1_accuracy"], results["fold_accuracy"][:, 1])


def test_the_facade_has_the_defaults_of_the_settings():
    assert ImageClassifier().get_params() | {"find_copies": True} == vars(TrainingSettings())


def test_a_pickle_and_a_report_hold_no_row_or_private_folder(tmp_path):
    photos = write_folder(tmp_path / "private" / "photos", 300)
    others = write_folder(tmp_path / "confidential", 2, seed=1)
    for folder in (photos, others):
        (folder / "red" / f"empty-{len(folder.name)}.png").touch()
    with pytest.warns(LinealWarning, match="Skipped"):
        model = ImageClassifier("pixels", reg=0.01).fit(photos, val=others)
    content = pickle.dumps(model)
    copy = pickle.loads(content)
    assert len(content) < model.training_.features.nbytes / 5
    assert (copy.validation_.top1, copy.training_) == (model.validation_.top1, None)
    np.testing.assert_array_equal(copy.predict_proba(pictures(1)[0]), model.predict_proba(pictures(1)[0]))
    write_report(model, tmp_path / "report.html", robustness=False)
    for shared in (content, (tmp_path / "report.html").read_bytes()):
        assert b"empty-6.png" in shared and b"empty-12.png" in shared
        assert b"private" not in shared and tmp_path.name.encode() not in shared


def test_columns_in_another_order_are_refused_even_after_saving(blobs, tmp_path):
    frame, y = pd.DataFrame(blobs[0], columns=list("abcdefghij")), blobs[1]
    mixed = frame[list("jihgfedcba")]
    model = ImageClassifier(reg=1 / 600, cv=0).fit(frame, y)
    model.save(tmp_path / "model")
    assert lineal.load(tmp_path / "model").score(frame, y) == 0.99
    for call in (
        lambda: model.predict(mixed),
        lambda: model.evaluate(mixed, y),
        lambda: lineal.load(tmp_path / "model").predict_proba(mixed),
        lambda: ImageClassifier().fit(frame, y, test=(mixed, y)),
    ):
        with pytest.raises(ValueError, match="same order"):
            call()


def test_a_lossless_copy_of_a_large_jpeg_is_a_copy(tmp_path):
    images, labels = pictures(1, side=600)
    for index, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{index}.jpg")
    with Image.open(tmp_path / "0.jpg") as first:
        first.save(tmp_path / "0.bmp")
    model = ImageClassifier("pixels", reg=0.01, cv=0)
    with pytest.warns(LinealWarning, match="identical to training images"):
        model.fit(sorted(tmp_path.glob("*.jpg")), labels, test=([tmp_path / "0.bmp"], labels[:1]))
    assert model.test_.copies == 1


@pytest.mark.parametrize("cv", [0, 3])
def test_l2_normalize_agrees_with_scikit_learn_in_the_file_the_export_and_the_plane(blobs, cv, tmp_path):
    X, y = blobs[0] * np.geomspace(0.01, 100, 300)[:, None], blobs[1]
    X[0] = 0
    fitted = ImageClassifier(preprocess="l2-normalize", reg=1 / 600, cv=cv, tol=1e-8).fit(X, y)
    fitted.save(tmp_path / "model")
    model = lineal.load(tmp_path / "model")
    scores = LogisticRegression(tol=1e-10).fit(normalize(X), y).decision_function(normalize(X))
    expected = softmax(scores / model.temperature_, axis=1)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-3)
    np.testing.assert_allclose(model.preprocessor_.transform(X), normalize(X))
    session = onnxruntime.InferenceSession(model.export(tmp_path / "m.onnx").path)
    np.testing.assert_allclose(session.run(None, {"features": np.float32(X)})[0], expected, atol=1e-3)
    assert find_plane(fitted.model_, fitted.training_).agreement == 1
    with pytest.raises(LinealError, match="not linear"):
        model.raw_weights()


@pytest.mark.parametrize("name", ["hog-hinge", "sift", "whitened", "joined"])
def test_models_of_format_1_give_the_probabilities_that_they_gave(name):
    """These fixtures are never made again: they stand for the files that users have saved."""
    with np.load(FORMAT_1 / "expected.npz") as expected:
        found = lineal.load(FORMAT_1 / f"{name}.safetensors").predict_proba(expected["images"])
        np.testing.assert_allclose(found, expected[name], atol=1e-4)


def test_features_of_format_1_serve_old_and_new_models():
    saved = FORMAT_1 / "features.npz"
    with np.load(FORMAT_1 / "expected.npz") as expected:
        found = lineal.load(FORMAT_1 / "whitened.safetensors").predict_proba(saved)
        np.testing.assert_allclose(found, expected["features"], atol=1e-6)
    model = ImageClassifier(lineal.features.Pixels(4), reg=0.1, cv=0).fit(*pictures(3, seed=2, side=24))
    assert model.evaluate(saved).top1 == 1


def test_a_column_of_labels_is_taken_as_labels(blobs):
    X, y = blobs
    assert ImageClassifier(reg=1 / 600, cv=0).fit(X, y[:, None]).score(X, y) == 0.99


def test_photos_come_before_an_array_in_their_folder(tmp_path):
    model = ImageClassifier("pixels", reg=0.01, cv=0).fit(*pictures())
    np.save(write_folder(tmp_path, 1, seed=1) / "X.npy", np.zeros((5, 108)))
    records = classify(model.model_, [str(tmp_path)], 1, False)
    assert (
        [record["label"] for record in records]
        == model.predict(tmp_path).tolist()
        == ["blue", "green", "red"]
    )
