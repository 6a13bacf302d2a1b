import json

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_networks import pictures, write_convolution, write_dinov2

import lineal
from lineal.features import Backbone, Hog, Pixels
from lineal.model import export

CLASSES = ["<script>", "=1+1", "café"]
TRAINING = pictures(*[(40, 30)] * 18, seed=1)


def trained(features, **settings):
    return lineal.ImageClassifier(features, reg=1e-2, cv=2, **settings).fit(TRAINING, CLASSES * 6)


def opened(path):
    onnx.checker.check_model(path)
    assert {node.domain for node in onnx.load(path).graph.node} == {""}
    return onnxruntime.InferenceSession(path)


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (lambda _: Pixels((8, 6)), {"preprocess": "whiten"}),
        (lambda _: Pixels(8, color=False), {"loss": "hinge"}),
        (lambda folder: Backbone(write_dinov2(folder)), {}),
        (lambda folder: Backbone(write_dinov2(folder), "float32"), {"preprocess": "standardize"}),
        (lambda folder: Backbone(write_convolution(folder / "net.onnx", opset=9)), {}),
    ],
    ids=["pixels", "grey", "int8", "float32", "onnx"],
)
def test_one_file_goes_from_any_image_to_probabilities(tmp_path, make, settings):
    trained(make(tmp_path), **settings).save(tmp_path / "saved.safetensors")
    model = lineal.load(tmp_path / "saved.safetensors")
    assert model.export(tmp_path / "m.onnx").features_inside
    session = opened(tmp_path / "m.onnx")
    images = pictures((64, 64), (1, 1), (13, 9), (90, 171), (400, 300))
    found = [session.run(None, {"image": np.asarray(image)})[0] for image in images]
    np.testing.assert_allclose(found, model.predict_proba(images), atol=0.02)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == CLASSES
    if model.model_.rejection:
        foreign = [session.run(["foreign"], {"image": np.asarray(image)})[0] for image in images]
        assert foreign == model.model_.is_foreign(model.representation_.transform(images)).tolist()


@pytest.fixture(scope="module")
def resizer():
    op, framing = export.Builder(), export.Framing((28, 28), 32)
    op.output("pixels", op("Cast", export._framed(op, framing, None), to=export.FLOAT), None)
    return framing, onnxruntime.InferenceSession(op.model.SerializeToString())


@given(st.integers(8, 200), st.integers(8, 200))
def test_the_resize_is_pillows(resizer, width, height):
    framing, session = resizer
    (image,) = pictures((width, height))
    difference = session.run(None, {"image": np.asarray(image)})[0] - np.asarray(framing.apply(image))
    assert np.abs(difference).max() <= 2


@pytest.mark.parametrize("preprocess", ["none", "standardize", "whiten"])
@pytest.mark.parametrize(("n_classes", "shift"), [(2, 0), (3, 1e3)])
def test_a_classifier_alone_agrees_closely(tmp_path, blobs, preprocess, n_classes, shift):
    X, y = np.float32(blobs[0] + shift), blobs[1] % n_classes
    model = lineal.ImageClassifier(preprocess=preprocess, reg=1e-2, cv=0).fit(X, y)
    model.export(tmp_path / "m.onnx")
    (found,) = opened(tmp_path / "m.onnx").run(None, {"features": X})
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-6)


def test_other_features_stay_outside_and_it_says_so(tmp_path):
    model = trained(Hog())
    result = model.export(tmp_path / "m.onnx")
    assert not result.features_inside
    assert "classifier alone" in str(result)
    (found,) = opened(result.path).run(
        ["probabilities"], {"features": model.representation_.transform(TRAINING)}
    )
    np.testing.assert_allclose(found, model.predict_proba(TRAINING), atol=1e-5)


@pytest.mark.parametrize("features", [Pixels(8), Hog()], ids=["whole", "alone"])
def test_a_file_that_disagrees_is_not_written(tmp_path, monkeypatch, features):
    # Calibration would make the probabilities of these random labels uniform, and hide the fault.
    model = lineal.ImageClassifier(features, reg=1e-2, cv=0).fit(TRAINING, CLASSES * 6)
    honest = export._probabilities
    monkeypatch.setattr(export, "_probabilities", lambda op, *rest: op("Softmax", honest(op, *rest)))
    (tmp_path / "m.onnx").write_bytes(b"earlier")
    with pytest.raises(lineal.LinealError, match="not written"):
        model.export(tmp_path / "m.onnx")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_a_resize_that_disagrees_is_not_written(tmp_path, monkeypatch):
    model = trained(Pixels(8))
    monkeypatch.setattr(export, "_framing", lambda _: export.Framing((8, 8), (8, 8), "bilinear"))
    with pytest.raises(lineal.LinealError, match="resizes images differently"):
        model.export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
