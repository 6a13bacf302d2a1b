"""Wrap any ONNX image model as a graph from one uint8 image to one row of features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from lineal.errors import LinealError
from lineal.features.backbone.builder import FLOAT, UINT8, Builder, free_inputs
from lineal.features.backbone.framing import Framing, View
from lineal.features.backbone.processor_config import Normalization, read_preprocessing
from lineal.features.backbone.runtime import explained, open_session

MAX_BYTES = 2 * 10**9  # protocol buffers end at 2 GiB
EMBEDDINGS = ("pooler_output", "image_embeds", "features", "embedding", "embeddings")
GREY = np.array([[0.299], [0.587], [0.114]], np.float32)


@dataclass(frozen=True)
class Layout:
    """The model's input. `size` is (width, height), or None where the model leaves it open."""

    kind: int
    batch: int | None
    channels: int
    channels_last: bool
    size: tuple[int, int] | None


def wrap(path: Path, view: View, mean: Any, std: Any) -> tuple[Framing, bytes]:
    """The framing that the model in `path` needs, and its graph from "image" to "features"."""
    model = _load(path)
    layout = _layout(model.graph, path)
    # Exports of hub models keep the network in onnx/, below their settings.
    folder = path.absolute().parent
    framing, normalization = read_preprocessing(folder, *[folder.parent] * (folder.name == "onnx"))
    wanted = view.size or layout.size
    if layout.size not in (None, wanted):
        raise LinealError(f"{path} takes images of {layout.size} pixels only. Leave out the size.")
    framing = framing.changed(replace(view, size=wanted))
    if layout.kind == UINT8 and not (mean is None and std is None):
        raise LinealError(f"{path} takes raw uint8 pixels. Leave out mean and std.")

    op = Builder()
    image = op.input("image", UINT8, [framing.size[1], framing.size[0], 3])
    output = op.include(
        model, _feed(op, image, layout, normalization.changed(mean, std)), _features(model.graph)
    )
    output = op("Cast", output, to=FLOAT)
    features, length = _pooled(op, output, _probe(op.model, output, framing, path), layout)
    op.output("features", features, [1, length])
    return framing, op.model.SerializeToString()


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
        parts = [_part(tensor, path) for tensor in _tensors(model.graph) if uses_external_data(tensor)]
        if path.stat().st_size + sum(length for *_, length in parts) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**9} GB")
        for tensor, file, offset, length in parts:
            tensor.raw_data = np.fromfile(file, np.uint8, length, offset=offset).tobytes()
            tensor.data_location = onnx.TensorProto.DEFAULT
            tensor.ClearField("external_data")
    except Exception as error:  # from the system, from protobuf or from onnx
        cause = getattr(error, "strerror", None) or error
        raise LinealError(f"Cannot read {path} as an ONNX model: {cause}.") from error
    if not model.graph.output:
        raise LinealError(f"Cannot read {path} as an ONNX model: it has no output.")
    return model


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        yield attribute.t
        yield from _tensors(attribute.g)


def _part(tensor: onnx.TensorProto, path: Path) -> tuple[onnx.TensorProto, Path, int, int]:
    """The file, offset and length of weights that are stored beside the model in `path`.

    The onnx package refuses links, of which the hub's cache is made. Here a link may lead to wherever the
    model's own file really is, and nowhere else.
    """
    info = ExternalDataInfo(tensor)
    file = (path.parent / info.location).resolve()
    if not (file.is_relative_to(path.parent.resolve()) or file.parent == path.resolve().parent):
        raise ValueError(f"its weights, {info.location!r}, are outside its folder")
    if not file.is_file():
        raise ValueError(f"its weights, {info.location!r}, are missing")
    offset = info.offset or 0
    return tensor, file, offset, info.length or file.stat().st_size - offset


def _features(graph: onnx.GraphProto) -> str:
    """The tensor to take. CLIP's paper probes the features before their projection to `image_embeds`."""
    names = [output.name for output in graph.output]
    chosen = next((name for name in EMBEDDINGS if name in names), names[0])
    if chosen == "image_embeds":
        makers = (node for node in graph.node if chosen in node.output and node.op_type in ("MatMul", "Gemm"))
        return next((node.input[0] for node in makers), chosen)
    return chosen


def _layout(graph: onnx.GraphProto, path: Path) -> Layout:
    inputs = free_inputs(graph)
    if len(inputs) != 1:
        names = [value.name for value in inputs]
        raise LinealError(f"{path} has the inputs {names}, but a backbone takes an image and nothing else.")
    tensor = inputs[0].type.tensor_type
    shape = [dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim]
    shape = shape if tensor.HasField("shape") else [None] * 4
    if len(shape) in (3, 4):
        batch = (shape[0] or 1) if len(shape) == 4 else None
        last = shape[-3] != 3 and shape[-1] in (1, 3)
        channels, height, width = (shape[-1], *shape[-3:-1]) if last else shape[-3:]
        if channels in (1, 3, None):
            size = (width, height) if width and height else None
            return Layout(tensor.elem_type, batch, channels or 3, last, size)
    raise LinealError(f"{path} takes an input of shape {shape}, which is not a grey or RGB image.")


def _feed(op: Builder, image: str, layout: Layout, normalization: Normalization) -> str:
    """The model's input. These operators mean the same in every opset from 7 on."""
    x = op("Cast", image, to=FLOAT)
    if layout.channels == 1:
        x = op("MatMul", x, GREY)
    if layout.kind == UINT8:
        x = op("Add", x, np.float32(0.5))  # the cast below rounds down
    else:
        mean, std = normalization.per_channel(layout.channels)
        x = op("Div", op("Sub", x, 255 * mean), 255 * std)
    if not layout.channels_last:
        x = op("Transpose", x, perm=[2, 0, 1])
    if layout.batch:
        x = op("Add", x, np.zeros((layout.batch, 1, 1, 1), np.float32))
    return op("Cast", x, to=layout.kind)


def _probe(model: onnx.ModelProto, output: str, framing: Framing, path: Path) -> tuple[int, ...]:
    """The shape of an output, from a run, because files often leave it unstated."""
    model.graph.output.append(onnx.helper.make_tensor_value_info(output, FLOAT, None))
    image = np.zeros((framing.size[1], framing.size[0], 3), np.uint8)
    with explained(str(path)):
        shape = open_session(model.SerializeToString(), optimize=False).run(None, {"image": image})[0].shape
    model.graph.output.pop()
    return shape


def _pooled(op: Builder, output: str, shape: tuple[int, ...], layout: Layout) -> tuple[str, int]:
    """One row, and its length: a feature map's mean, a transformer's class token, or the output as it is."""
    if layout.batch and len(shape) > 1 and shape[0] == layout.batch:
        output, shape = op("Gather", output, [0]), shape[1:]
    elif len(shape) > 1 and shape[0] == 1:
        shape = shape[1:]
    if len(shape) not in (2, 3) or (len(shape) == 2 and shape[1] == 1):
        return op("Reshape", output, [1, -1]), math.prod(shape)
    if len(shape) == 3 and not layout.channels_last:
        output, length = op("Transpose", op("Reshape", output, [shape[0], -1])), shape[0]
    else:
        output, length = op("Reshape", output, [-1, shape[-1]]), shape[-1]
    places = math.prod(shape) // length
    # Tokens that are not a square grid of patches have a class token in front.
    if len(shape) == 2 and math.isqrt(places) ** 2 != places:
        return op("Gather", output, [0]), length
    return op("MatMul", np.full((1, places), 1 / places, np.float32), output), length
