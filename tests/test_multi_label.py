"""`ImageClassifier` with several labels an image."""

import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score, make_scorer

import lineal
from lineal import ImageClassifier, LinealError, LinealWarning
from lineal.features import Pixels

NAMES = ["sea", "sky", "boat"]


def problem(n=240, seed=0, width=20):
    """Three independent labels, from common to rare, each of which shifts one feature."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((n, 3)) < [0.5, 0.3, 0.1]).astype(int)
    X = rng.standard_normal((n, width)) + 3 * Y @ np.eye(3, width) + 2
    return X.astype(np.float32), Y


@pytest.fixture(scope="module")
def model():
    X, Y = problem()
    return ImageClassifier().fit(X, pd.DataFrame(Y, columns=NAMES), test=problem(2000, 1))


def test_figures_are_those_of_the_predictions(model):
    X, Y = problem(2000, 1)
    chances, predicted, found = model.predict_proba(X), model.predict(X), model.test_
    assert model.classes_.tolist() == NAMES and model.gap_ <= 1e-4
    np.testing.assert_array_equal(predicted, chances >= model.thresholds_)
    assert found.mean_average_precision == pytest.approx(average_precision_score(Y, chances))
    assert found.macro_f1 == pytest.approx(f1_score(Y, predicted, average="macro"))
    assert found.exact_match == model.score(X, Y)
    assert found.mean_average_precision > 0.9 and found.calibration_error < 0.03
    assert "mAP" in repr(found) and "mAP" in found._repr_html_()


def test_a_file_and_a_pickle_keep_the_answers(model, tmp_path):
    X = problem(50, 2)[0]
    model.save(tmp_path / "m.safetensors")
    pickled = pickle.dumps(model)
    for copy in (lineal.load(tmp_path / "m.safetensors"), pickle.loads(pickled)):
        assert copy.classify(X) == model.classify(X)
    assert pickle.loads(pickled).test_.to_json() == model.test_.to_json()
    assert model.testing_.scores[0].tobytes() not in pickled


def test_a_foreign_row_has_no_labels(model):
    X = problem(3, 2)[0] * np.float32([[1], [1], [-1]])
    records = model.classify(X)
    assert [record["status"] for record in records] == ["ok", "ok", "foreign"]
    assert records[2]["labels"] is None and model.classify(X, reject=False)[2]["labels"] == []


def test_held_out_labels_match_by_name(model):
    X, Y = problem(200, 3)
    frame, expected = pd.DataFrame(Y, columns=NAMES), model.evaluate(X, Y).to_json()
    assert model.evaluate(X, frame[NAMES[::-1]]).to_json() == expected
    with pytest.warns(LinealWarning, match="no label 'moon'"):
        assert model.evaluate(X, frame.assign(moon=1)).to_json() == expected
    with pytest.warns(LinealWarning, match="never names 'boat'"):
        found = model.evaluate(X, ["sea", "sky"] * 100)
    assert [result.n for result in found.per_class.values()] == [100, 100, 0]
    with pytest.raises(LinealError, match="not those of the model"):
        model.evaluate(X, Y[:, :2])


def test_a_model_of_classes_takes_only_one_hot_rows(blobs):
    X, y = blobs
    single = ImageClassifier(reg=0.1, cv=0).fit(X[:200], np.array(NAMES)[y[:200]])
    matrix = np.array(NAMES)[y[200:], None] == single.classes_
    assert single.evaluate(X[200:], matrix).top1 == single.score(X[200:], np.array(NAMES)[y[200:]])
    with pytest.raises(LinealError, match="several labels each"):
        single.evaluate(X[200:], ~matrix)


def test_a_test_fraction_spreads_rare_labels_and_keeps_copies_together():
    X, Y = (part.repeat(2, axis=0) for part in problem(100, width=64))
    X += np.random.default_rng(0).normal(0, 1e-2, X.shape)
    fitted = ImageClassifier(reg=0.01).fit(X, Y, test=0.3)
    photos = [int(name.split()[1]) // 2 for name in fitted.testing_.split.names]
    assert set(np.bincount(photos)) == {0, 2}
    assert abs(fitted.test_.per_class[2].n - 0.3 * Y[:, 2].sum()) <= 2


@pytest.mark.parametrize("loss", ["sigmoid", "hinge", "squared-hinge"])
def test_a_label_that_never_occurs_is_never_given(loss):
    (X, Y), (X_val, Y_val) = problem(), problem(100, 1)
    Y[:, 2] = Y_val[:, 2] = 0
    fitted = ImageClassifier(loss=loss, reg=0.01, preprocess="standardize").fit(X, Y, val=(X_val, Y_val))
    assert not fitted.predict(X_val)[:, 2].any()
    assert fitted.validation_.average_precision[2] is None
    assert fitted.validation_.mean_average_precision > 0.9


def test_an_uncalibrated_hinge_gives_labels_without_probabilities():
    X, Y = problem()
    fitted = ImageClassifier(loss="hinge", reg=0.01, cv=0).fit(X, Y[:, :2])
    np.testing.assert_array_equal(fitted.predict(X), fitted.decision_function(X) >= 0)
    assert fitted.classify(X[:1])[0]["top"][0]["probability"] is None
    assert fitted.evaluate(problem(50, 1)[0], problem(50, 1)[1][:, :2]).log_loss is None
    with pytest.raises(LinealError, match="no probabilities"):
        fitted.predict_proba(X)


def test_a_callable_chooses_reg(tmp_path):
    fitted = ImageClassifier(scoring=make_scorer(f1_score, average="micro")).fit(*problem())
    assert fitted.reg_ == fitted.cv_results_["reg"][fitted.cv_results_["mean_score"].argmax()]
    fitted.save(tmp_path / "m.safetensors")
    assert lineal.load(tmp_path / "m.safetensors").reg_ == fitted.reg_


def test_the_onnx_file_gives_probabilities_and_names_the_thresholds(model, tmp_path):
    X, Y = problem(40)
    exported = model.export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(exported.path)
    np.testing.assert_allclose(session.run(None, {"features": X})[0], model.predict_proba(X), atol=1e-6)
    thresholds = json.loads(session.get_modelmeta().custom_metadata_map["thresholds"])
    assert (
        thresholds == json.loads(exported.classes_path.read_text())["thresholds"] == list(model.thresholds_)
    )

    images = (np.random.default_rng(0).integers(0, 150, (40, 4, 4, 3)) + 80 * Y[:, None, None]).astype(
        np.uint8
    )
    whole = ImageClassifier(Pixels(4, color=True), reg=0.1).fit(images, Y)
    session = onnxruntime.InferenceSession(whole.export(tmp_path / "m.onnx").path)
    found = session.run(None, {"image": images[0]})[0]
    np.testing.assert_allclose(found, whole.predict_proba(images[:1])[0], atol=1e-4)
