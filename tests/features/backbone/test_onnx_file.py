import json
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from tiny_networks import MEAN, STD, pictures, write_convolution, write_onnx

from lineal import LinealError
from lineal.features import Backbone, from_name, from_recipe, to_recipe
from lineal.features.backbone import runtime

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
    backbone = Backbone(write_convolution(tmp_path / "m.onnx"))
    recipe, arrays = to_recipe(backbone)
    onnx.save(onnx.load_from_string(arrays["graph"].tobytes()), "split.onnx", save_as_external_data=True)
    split = {"graph": np.fromfile("split.onnx", np.uint8)}
    with pytest.raises(LinealError, match=r"cannot run m\.onnx"):
        from_recipe(recipe, split).transform(images)
    # The graph is sound: it runs once the guard names its folder.
    monkeypatch.setattr(runtime, "NO_FOLDER", str(tmp_path))
    np.testing.assert_array_equal(from_recipe(recipe, split).transform(images), backbone.transform(images))


def test_a_model_in_the_hubs_cache_finds_its_config_and_weights(tmp_path, images):
    snapshot = tmp_path / "snapshot"
    (snapshot / "onnx").mkdir(parents=True)
    path = write_convolution(snapshot / "onnx" / "m.onnx", save_as_external_data=True, location="m.data")
    config = {"size": 32, "image_mean": MEAN, "image_std": STD}
    (snapshot / "preprocessor_config.json").write_text(json.dumps(config))
    expected = Backbone(path).transform(images)
    (tmp_path / "blobs").mkdir()
    for index, file in enumerate([*path.parent.iterdir(), snapshot / "preprocessor_config.json"]):
        file.symlink_to(file.rename(tmp_path / "blobs" / str(index)))
    np.testing.assert_array_equal(Backbone(path).transform(images), expected)


def test_weights_outside_the_models_folder_are_not_read(tmp_path):
    (tmp_path / "model").mkdir()
    path = write_convolution(tmp_path / "model" / "m.onnx", save_as_external_data=True, location="m.data")
    link = path.with_suffix(".data")
    link.symlink_to(link.rename(tmp_path / "private"))
    with pytest.raises(LinealError, match="outside its folder"):
        Backbone(path).network()


def test_clips_features_come_before_its_projection(tmp_path):
    nodes = [
        helper.make_node("Flatten", ["x"], ["y"]),
        helper.make_node("MatMul", ["y", "p"], ["image_embeds"]),
    ]
    model = onnx.load(write_onnx(tmp_path / "m.onnx", [1, 3, 8, 8], nodes, {"p": np.ones((192, 2), "f4")}))
    model.graph.output[0].name = "image_embeds"
    onnx.save(model, tmp_path / "m.onnx")
    np.testing.assert_allclose(features(tmp_path / "m.onnx"), PLANES.ravel(), atol=1e-5)


@pytest.mark.parametrize(("given", "expected"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_by_the_time_the_runtime_is_imported(monkeypatch, given, expected):
    def stop(name, *arguments):
        raise ImportError(name, os.environ["ORT_DISABLE_TELEMETRY"])

    monkeypatch.setattr(os, "environ", {"ORT_DISABLE_TELEMETRY": given} if given else {})
    with pytest.raises(ImportError) as caught, monkeypatch.context() as patch:
        patch.setattr("builtins.__import__", stop)
        runtime.open_session(b"")
    assert caught.value.args == ("onnxruntime", expected)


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
