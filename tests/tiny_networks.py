"""Small random networks and images for the backbone and export tests."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.numpy import save_file

WIDTH, HEADS, LAYERS, PATCH, GRID = 32, 4, 3, 14, 6
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]


def pictures(*sizes, seed=0):
    """Smooth random colours, one image for each (width, height)."""
    rng = np.random.default_rng(seed)
    return [Image.fromarray(rng.integers(0, 256, (6, 6, 3), np.uint8)).resize(size) for size in sizes]


def cosines(a, b):
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def write_dinov2(folder, seed=0, **changes):
    """A `transformers` folder that resizes to 64 and crops to 56."""
    rng = np.random.default_rng(seed)
    weights = {
        "embeddings.cls_token": rng.normal(size=(1, 1, WIDTH)),
        "embeddings.mask_token": np.zeros((1, WIDTH)),
        "embeddings.position_embeddings": rng.normal(size=(1, GRID**2 + 1, WIDTH)),
    }

    def add(name, *shape):
        is_norm = len(shape) == 1
        weights[f"{name}.weight"] = rng.normal(is_norm, 0.2 if is_norm else np.prod(shape[1:]) ** -0.5, shape)
        weights[f"{name}.bias"] = rng.normal(0, 0.2, shape[0])

    add("embeddings.patch_embeddings.projection", WIDTH, 3, PATCH, PATCH)
    add("layernorm", WIDTH)
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            add(f"{layer}.attention.{name}", WIDTH, WIDTH)
        add(f"{layer}.mlp.fc1", 4 * WIDTH, WIDTH)
        add(f"{layer}.mlp.fc2", WIDTH, 4 * WIDTH)
        for number in (1, 2):
            add(f"{layer}.norm{number}", WIDTH)
            weights[f"{layer}.layer_scale{number}.lambda1"] = rng.uniform(0.5, 1.5, WIDTH)
    config = {
        "model_type": "dinov2",
        "hidden_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "patch_size": PATCH,
        "image_size": PATCH * GRID,
    }
    preprocessing = {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": 64},
        "crop_size": {"height": 56, "width": 56},
        "image_mean": MEAN,
        "image_std": STD,
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: np.float32(array) for name, array in weights.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    return folder


def write_onnx(path, shape, nodes=None, weights=None, kind=onnx.TensorProto.FLOAT, opset=13, **saving):
    """A model from "x" to "y"; without `nodes`, y is x laid out in one row."""
    graph = helper.make_graph(
        nodes or [helper.make_node("Flatten", ["x"], ["y"], axis=int(len(shape) == 4))],
        "tiny",
        [helper.make_tensor_value_info("x", kind, shape)],
        [helper.make_tensor_value_info("y", kind, None)],
        [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=7), path, **saving
    )
    return path


def write_convolution(path, shape=("n", 3, 32, 32), **options):
    """One convolution, whose output is a map of 12 features."""
    kernel = np.random.default_rng(0).normal(0, 0.1, (12, 3, 5, 5)).astype(np.float32)
    nodes = [helper.make_node("Conv", ["x", "k"], ["c"]), helper.make_node("Relu", ["c"], ["y"])]
    return write_onnx(path, shape, nodes, {"k": kernel}, **options)
