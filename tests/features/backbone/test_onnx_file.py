import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from tiny_networks import MEAN, STD, pictures, write_convolution, write_onnx

from lineal import LinealError
from lineal.features import Backbone, from_name, from_recipe, to_recipe

(IMAGE,) = pictures((8, 8))
PIXELS = np.asarray(IMAGE)
NORMALIZED = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
PLANES = NORMALIZED.transpose(2, 0, 1)


def features(path, **settings):
    return Backbone(path, **{"size": 8, "resize": 8} | settings).transform([IMAGE])[0]


@pytest.mark.parametrize(
    ("shape", "kind", "expected"),
    [
        (["n", 3, 8, 8], TensorProto.FLOAT, PLANES),
        ([4, 3, 8, 8], TensorProto.FLOAT, PLANES),
        ([3, 8, 8], TensorProto.FLOAT, PLANES),
        (["n", "c", "h", "w"], TensorProto.FLOAT, PLANES),
        ([1, 3, 8, 8], TensorProto.FLOAT16, PLANES),
        ([None, 8, 8, 3], TensorProto.FLOAT, NORMALIZED),
        ([1, 8, 8, 3], TensorProto.UINT8, PIXELS),
    ],
)
def test_every_input_layout_gets_the_image(tmp_path, shape, kind, expected):
    found = features(write_onnx(tmp_path / "m.onnx", shape, kind=kind))
    np.testing.assert_allclose(found, expected.ravel(), atol=2e-3)


def test_a_grey_model_with_its_own_range(tmp_path):
    found = features(write_onnx(tmp_path / "m.onnx", [1, 1, 8, 8]), mean=0, std=1)
    np.testing.assert_allclose(255 * found, np.ravel(IMAGE.convert("L")), atol=0.51)


@pytest.mark.parametrize("below", ["", "onnx"])
def test_the_preprocessor_config_is_followed(tmp_path, below):
    config = {"size": {"height": 4, "width": 6}, "resample": 2, "image_mean": MEAN, "image_std": STD}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    (tmp_path / below).mkdir(exist_ok=True)
    path = write_onnx(tmp_path / below / "m.onnx", ["n", "h", "w", 3])
    expected = (np.asarray(IMAGE.resize((6, 4), 2)) / 255 - MEAN) / STD
    np.testing.assert_allclose(Backbone(path).transform([IMAGE])[0], expected.ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "output", "expected"),
    [
        ([1, 3, 8, 8], [1, 3, 8, 8], PLANES.mean(axis=(1, 2))),
        ([1, 8, 8, 3], [1, 8, 8, 3], PLANES.mean(axis=(1, 2))),
        ([1, 3, 8, 8], [1, 192, 1, 1], PLANES.ravel()),
        ([1, 8, 8, 3], [1, 64, 3], PLANES.mean(axis=(1, 2))),
        ([1, 3, 8, 8], [1, 2, 96], PLANES.ravel()[:96]),
    ],
)
def test_maps_are_averaged_and_a_class_token_is_taken(tmp_path, shape, output, expected):
    nodes = [helper.make_node("Reshape", ["x", "s"], ["y"])]
    path = write_onnx(tmp_path / "m.onnx", shape, nodes, {"s": np.array(output)})
    np.testing.assert_allclose(features(path), expected, atol=1e-5)


def test_a_named_embedding_is_preferred_to_the_first_output(tmp_path):
    path = write_onnx(tmp_path / "m.onnx", [1, 3, 8, 8])
    model = onnx.load(path)
    model.graph.node.append(helper.make_node("Neg", ["y"], ["pooler_output"]))
    model.graph.output.append(helper.make_tensor_value_info("pooler_output", TensorProto.FLOAT, None))
    onnx.save(model, path)
    np.testing.assert_allclose(features(path), -PLANES.ravel(), atol=1e-5)


def test_an_old_file_that_lists_its_weights_as_inputs(tmp_path, images):
    expected = Backbone(write_convolution(tmp_path / "new.onnx")).transform(images)
    model = onnx.load(write_convolution(tmp_path / "old.onnx", opset=7))
    model.ir_version = 3
    model.graph.input.insert(0, helper.make_tensor_value_info("k", TensorProto.FLOAT, [12, 3, 5, 5]))
    onnx.save(model, tmp_path / "old.onnx")
    np.testing.assert_allclose(Backbone(tmp_path / "old.onnx").transform(images), expected, atol=1e-6)


def test_a_recipe_holds_the_weights_even_from_a_second_file(tmp_path, images):
    backbone = from_name(str(write_convolution(tmp_path / "m.onnx", save_as_external_data=True)))
    expected = backbone.transform(images)
    assert len([file.unlink() for file in tmp_path.iterdir()]) == 2
    np.testing.assert_array_equal(from_recipe(*to_recipe(backbone)).transform(images), expected)


def test_a_graph_in_a_recipe_reads_no_files(tmp_path, images, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe, arrays = to_recipe(Backbone(write_convolution(tmp_path / "m.onnx")))
    model = onnx.load_from_string(arrays["graph"].tobytes())
    onnx.save(model, tmp_path / "split.onnx", save_as_external_data=True)
    restored = from_recipe(recipe, {"graph": np.fromfile("split.onnx", np.uint8)})
    with pytest.raises(LinealError, match=r"cannot run m\.onnx"):
        restored.transform(images)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ([1, 10], {}, "not a grey or RGB image"),
        ([1, 5, 8, 8], {}, "not a grey or RGB image"),
        ([1, 3, 9, 9], {}, r"\(9, 9\) pixels only"),
        ([1, 3, 8, 8], {"std": 0}, "positive"),
        ([1, 3, 8, 8], {"mean": [1, 2]}, "one number or three"),
        ([1, 3, 8, 8], {"precision": "int8"}, "as it is saved"),
    ],
)
def test_what_does_not_fit_is_explained(tmp_path, shape, settings, message):
    with pytest.raises(LinealError, match=message):
        features(write_onnx(tmp_path / "m.onnx", shape), **settings)


@pytest.mark.parametrize("content", [None, b"", b"not a model"])
def test_an_unreadable_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(LinealError, match=r"Cannot read .*m\.onnx"):
        features(tmp_path / "m.onnx")


def test_an_unknown_operator_is_named_and_nothing_is_printed(tmp_path, capfd):
    with pytest.raises(LinealError, match="Frobnicate"):
        features(
            write_onnx(tmp_path / "m.onnx", [1, 3, 8, 8], [helper.make_node("Frobnicate", ["x"], ["y"])])
        )
    assert capfd.readouterr() == ("", "")
