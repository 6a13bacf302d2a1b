"""A model as one ONNX file, which is run against the model before it is written."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from PIL import Image

from lineal._support.files import replacing
from lineal.errors import LinealError
from lineal.features.backbone import Backbone
from lineal.features.backbone.builder import FLOAT, UINT8, Builder, opset_of
from lineal.features.backbone.framing import Framing
from lineal.features.backbone.networks import GraphNetwork
from lineal.features.backbone.runtime import explained, open_session
from lineal.features.pixels import Pixels
from lineal.model.decision import MultiLabel
from lineal.model.fitted import Model
from lineal.model.rejection import Rejection

ANTIALIAS_OPSET = 18
# Pillow's grey is (r, g, b) @ LUMA / 65536, rounded. Float32 holds these sums exactly.
LUMA = np.array([[19595], [38470], [7471]], np.float32)
# The largest disagreement in a probability, and the mean one between resized images, in levels of 255.
CLASSIFIER_TOLERANCE, IMAGE_TOLERANCE, RESIZE_TOLERANCE = 1e-5, 1e-3, 1.5


@dataclass(frozen=True)
class Exported:
    """`input` says in words what the file takes. `difference` is the largest seen in a probability.

    `classes_path` is a JSON file of the class names, as a browser's ONNX Runtime cannot read the metadata.
    """

    path: Path
    features_inside: bool
    input: str
    difference: float
    classes_path: Path

    def __str__(self) -> str:
        holds = "the whole model" if self.features_inside else "the classifier alone, without the features"
        return (
            f"{self.path} holds {holds}. It takes {self.input}, "
            f"and gives the probabilities of the classes in {self.classes_path}."
        )


def export_model(model: Model, path: str | os.PathLike[str]) -> Exported:
    """Write the whole model if its features are pixels or an ONNX-run backbone, else the classifier alone."""
    names = Path(path).with_suffix(".classes.json")
    _require_replaceable(names)
    framing = _framing(model.representation)
    if framing:
        takes, tolerance = "a uint8 RGB image of any size, (height, width, 3)", IMAGE_TOLERANCE
        if levels := model.decoding.sample_range:
            takes += ", with 16-bit samples scaled so that {} is 0 and {} is 255".format(*levels)
        graph = _finished(_whole_model(model, framing), model, takes)
        difference = _check_images(graph, model, framing)
    else:
        length = model.n_features
        takes, tolerance = f"float32 features before preprocessing, (n, {length})", CLASSIFIER_TOLERANCE
        graph = _finished(_classifier_alone(model, length), model, takes)
        difference = _check_rows(graph, model)
    if not difference <= tolerance:
        raise LinealError(
            f"The exported probabilities differ from the model's by {difference:.2g}, "
            f"more than the {tolerance:g} allowed. {path} was not written."
        )
    with replacing(names) as names_draft, replacing(path) as draft:
        names_draft.write_text(json.dumps({"producer": "lineal", **_metadata(model)}, default=str))
        draft.write_bytes(graph)
    return Exported(Path(path), framing is not None, takes, difference, names)


def _metadata(model: Model) -> dict[str, list[Any]]:
    """The class names and, with several labels, the probability from which each is given."""
    columns = {"classes": model.classes}
    if isinstance(model.decision, MultiLabel):
        columns["thresholds"] = model.decision.thresholds
    return {name: values.tolist() for name, values in columns.items()}


def _require_replaceable(names: Path) -> None:
    """The user did not choose this name, so only an earlier export's file may be replaced."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if names.is_file() and json.loads(names.read_bytes())["producer"] == "lineal":
            return
    if os.path.lexists(names):
        raise LinealError(
            f"The class names would go to {names}, which lineal did not write. Choose another name."
        )


def _framing(representation: Any) -> Framing | None:
    """How the image is resized, for the features that can go inside the file."""
    if isinstance(representation, Pixels):
        return Framing(representation.size_, representation.size_)
    if isinstance(representation, Backbone) and isinstance(network := representation.network(), GraphNetwork):
        # ONNX and Pillow pick different pixels as the nearest.
        return None if network.framing.resample == "nearest" else network.framing
    return None


def _whole_model(model: Model, framing: Framing) -> Builder:
    op = Builder()
    representation: Any = model.representation
    pixels = _framed(op, framing, representation)
    if isinstance(representation, Pixels):
        features = op("Div", op("Reshape", op("Cast", pixels, to=FLOAT), [1, -1]), np.float32(255))
    else:
        features = op.include(_with_antialias(representation.network()), pixels, "features")
    probabilities = _probabilities(op, features, model, np.float32)
    op.output("probabilities", op("Reshape", probabilities, [-1]), [len(model.classes)])
    if model.rejection:
        op.output("foreign", op("Squeeze", _foreign(op, features, model.rejection)), [])
    return op


def _classifier_alone(model: Model, length: int) -> Builder:
    """In float64, since features of unknown origin may lie far from zero."""
    op = Builder()
    features = op("Cast", op.input("features", FLOAT, ["n", length]), to=onnx.TensorProto.DOUBLE)
    probabilities = op("Cast", _probabilities(op, features, model, np.float64), to=FLOAT)
    op.output("probabilities", probabilities, ["n", len(model.classes)])
    if model.rejection:
        op.output("foreign", op("Reshape", _foreign(op, "features", model.rejection), [-1]), ["n"])
    return op


def _foreign(op: Builder, features: str, rejection: Rejection) -> str:
    """1 for each float32 row that is foreign and 0 for the others, as a column."""
    lengths = op("Max", op("ReduceL2", features, [1]), np.float32(1e-20))
    centred = op("Sub", op("Div", features, lengths), rejection.mean)
    along = op("MatMul", centred, rejection.axes)
    distances = op("Sub", op("ReduceSumSquare", centred, [1]), op("ReduceSumSquare", along, [1]))
    return op("Cast", op("Greater", distances, np.float32(rejection.threshold)), to=FLOAT)


def _probabilities(op: Builder, features: str, model: Model, dtype: type) -> str:
    weights, bias = model.affine
    if model.normalizes:
        norms = op("Sqrt", op("MatMul", op("Mul", features, features), np.ones((weights.shape[1], 1), dtype)))
        features = op("Div", features, op("Max", norms, np.array(np.finfo(dtype).tiny)))
    elif model.preprocessing is not None:  # centring first keeps large weights from cancelling
        offset: np.ndarray = model.preprocessing.offset.astype(dtype)
        features, bias = op("Sub", features, offset), bias + weights @ offset
    weights, bias, link = weights.T / model.temperature, bias / model.temperature, "Softmax"
    if isinstance(model.decision, MultiLabel):
        bias, link = bias + model.decision.offset, "Sigmoid"
    return op(link, op("Add", op("MatMul", features, weights.astype(dtype)), bias.astype(dtype)))


def _framed(op: Builder, framing: Framing, representation: Any) -> str:
    """From the input "image" to the uint8 pixels that the representation prepares."""
    image = op.input("image", UINT8, ["height", "width", 3])
    if isinstance(framing.resize, tuple):
        sides = op("Identity", framing.resize[::-1])
    else:
        sides = op("Shape", image, end=2)
        sides = op("Div", op("Mul", sides, [framing.resize]), op("ReduceMin", sides))
    resized = op(
        "Resize",
        op("Unsqueeze", op("Transpose", image, perm=[2, 0, 1]), [0]),
        "",
        "",
        op("Concat", [1, 3], sides, axis=0),
        # Pillow's filters, which widen when they shrink an image and stop at its edge.
        mode=framing.resample.removeprefix("bi"),
        antialias=1,
        cubic_coeff_a=-0.5,
        exclude_outside=1,
    )
    corner = op("Div", op("Sub", sides, framing.size[::-1]), [2])
    cropped = op("Slice", op("Squeeze", resized, [0]), corner, op("Add", corner, framing.size[::-1]), [1, 2])
    pixels = op("Transpose", cropped, perm=[1, 2, 0])
    if isinstance(representation, Pixels) and not representation.color_:
        grey = op("Div", op("MatMul", op("Cast", pixels, to=FLOAT), LUMA), np.float32(65536))
        return op("Cast", op("Floor", op("Add", grey, np.float32(0.5))), to=UINT8)
    return pixels


def _with_antialias(network: GraphNetwork) -> onnx.ModelProto:
    """The network, in an opset whose Resize can match Pillow's."""
    graph = network.graph()
    try:
        backbone = onnx.load_from_string(graph)
        if opset_of(backbone.opset_import) < ANTIALIAS_OPSET:
            return onnx.version_converter.convert_version(backbone, ANTIALIAS_OPSET)
    except Exception as error:  # from protobuf or from the converter
        raise LinealError(
            f"Cannot bring {network} to ONNX opset {ANTIALIAS_OPSET}, which the resize needs ({error}). "
            "Save the backbone in that opset or a later one, and train again."
        ) from error
    return backbone


def _finished(op: Builder, model: Model, takes: str) -> bytes:
    op.model.doc_string = f'Takes {takes}. Gives probabilities, in the order of the metadata "classes".'
    metadata = {name: json.dumps(values, default=str) for name, values in _metadata(model).items()}
    onnx.helper.set_model_props(op.model, metadata)
    return op.model.SerializeToString()


def _run(graph: bytes, name: str, inputs: list[np.ndarray]) -> list[np.ndarray]:
    with explained("the exported model"):
        session = open_session(graph)
        return [session.run(None, {name: value})[0] for value in inputs]


def _difference(probabilities: Any, model: Model, features: np.ndarray) -> float:
    return float(np.abs(probabilities - model.probabilities(model.scores(features))).max())


def _check_rows(graph: bytes, model: Model) -> float:
    """On rows whose scores are close together, where a fault shows in the probabilities."""
    weights, bias = model.affine
    scores = np.random.default_rng(0).standard_normal((32, len(bias)))
    rows = np.linalg.lstsq(weights, (scores - bias).T, rcond=1e-3)[0].T.astype(np.float32, order="C")
    return _difference(_run(graph, "features", [rows])[0], model, rows)


def _check_images(graph: bytes, model: Model, framing: Framing) -> float:
    """The resize is checked apart from the rest, as it may round a pixel the other way."""
    representation: Any = model.representation
    representation._start()
    images = _test_images(framing.min_side)
    op = Builder()
    op.output("pixels", op("Cast", _framed(op, framing, representation), to=FLOAT), None)
    framed = _run(op.model.SerializeToString(), "image", images)
    for image, pixels in zip(images, framed, strict=True):
        expected = representation._prepare(Image.fromarray(image))
        if np.abs(pixels.ravel() - expected.ravel()).mean() > RESIZE_TOLERANCE:
            raise LinealError(
                "This ONNX Runtime resizes images differently from Pillow. Nothing was written."
            )
    features = representation._compute([pixels.astype(np.uint8) for pixels in framed])
    return _difference(_run(graph, "image", images), model, features)


def _test_images(side: int) -> list[np.ndarray]:
    """Patches of colour, in images smaller and larger than `side`, upright and wide."""
    rng = np.random.default_rng(0)
    sizes = [(side, side), (side // 2 + 1, side // 3 + 1), (2 * side + 1, side + 3), (side + 5, 3 * side)]
    patches = (Image.fromarray(rng.integers(0, 256, (5, 6, 3), np.uint8)) for _ in sizes)
    nearest = Image.Resampling.NEAREST
    return [np.asarray(image.resize(size, nearest)) for image, size in zip(patches, sizes, strict=True)]
