"""Image folders of awkward shapes, end to end, with default settings. `image_folders.py` makes them.

A command is timed as a whole process, once, with no feature cache. The networks are downloaded and DINOv2's
graph is assembled beforehand. `timm` is resnet18, and `onnx` is the same network as a file. The peer is
`peers/usual_script.py`, also a whole process; its features are the nearest that the usual libraries give, and
it is stopped at three times lineal's time, or 1.2 times where that is over 10 s. Both sides train, and then
score the test folder.

The Python rows time `ImageClassifier.fit` on the same folders, after the imports. A gap is the largest of the
row, and every fit must be within the default tolerance.
"""

import json
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks.harness import LINEAL, Row, Timing, allowance, race, timed, timed_process
from benchmarks.image_folders import SHAPES
from lineal import ImageClassifier
from lineal.features import Backbone
from lineal.preprocessing import METHODS

RESNET = "resnet18.a1_in1k"
TOLERANCE = 1e-4
MANY_CLASSES = "1,000 classes of 3"


def run(data: Path) -> Iterator[Row]:
    with TemporaryDirectory() as name, patch.dict(os.environ, LINEAL_CACHE_DIR=name, LINEAL_CACHE_MB="0"):
        scratch = Path(name)
        features = _representations(scratch)
        for shape, make in SHAPES.items():
            make(data, scratch / shape)
        for label, chosen in features.items():
            yield _train(f"20 photos, {label}", scratch / "20 photos", chosen, scratch, commands=True)
        for shape in list(SHAPES)[1:]:
            yield _train(f"{shape}, hog", scratch / shape, "hog", scratch)
        yield _train("50,000 images, pixels", data / "cifar10", "pixels", scratch, commands=True, peer=False)

        for shape in (shape for shape in SHAPES if shape != MANY_CLASSES):
            yield _fits(shape, scratch / shape, {label: {"features": f} for label, f in features.items()})
        for chosen in ("pixels", "sift"):
            settings = {method: {"features": chosen, "preprocess": method} for method in METHODS}
            yield _fits(f"15 classes of 5, {chosen}", scratch / "15 classes of 5", settings)


def _representations(scratch: Path) -> dict[str, str]:
    import timm
    import torch

    Backbone().network().graph()
    network = timm.create_model(RESNET, pretrained=True, num_classes=0).eval()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, torch.zeros(1, 3, 224, 224), scratch / "resnet.onnx", dynamo=False)
    named = {name: name for name in ("pixels", "hog", "gist", "sift", "gist+hog", "dinov2")}
    return named | {"timm": f"timm:{RESNET}", "onnx": str(scratch / "resnet.onnx")}


def _train(
    work: str, folder: Path, features: str, scratch: Path, commands: bool = False, peer: bool = True
) -> Row:
    """`lineal train`, with the other `commands` on the same folder if they are wanted."""
    model, work = scratch / "model.safetensors", f"`train`, {work}"
    ours = timed_process([LINEAL, "train", folder, "--features", features, "-o", model, "--json"])
    result = json.loads(ours.output)
    notes = [_verdict(result["gap"])]
    if commands:
        others = {
            "evaluate": [model, folder],
            "predict": [model, folder / "test"],
            "embed": [folder, "--features", features, "-o", scratch / "features.npz"],
        }
        notes.append(", ".join(f"`{c}` {timed_process([LINEAL, c, *rest])}" for c, rest in others.items()))
    if not peer:
        return Row(work, str(ours), "", "; ".join(notes), "certified")
    script = [sys.executable, "-m", "benchmarks.peers.usual_script", folder, features]
    theirs = timed_process(script, allowance(ours, 3 if ours.seconds < 10 else 1.2))
    return race(work, ours, {"script": theirs}, "1x; certified", "; ".join(notes))


def _fits(work: str, folder: Path, settings: Mapping[str, dict[str, Any]]) -> Row:
    timings: dict[str, Timing] = {}
    gaps = []
    for label, chosen in settings.items():
        with warnings.catch_warnings(action="ignore"):
            timings[label], model = timed(partial(ImageClassifier(**chosen).fit, folder))
        gaps.append(model.gap_)
    listed = ", ".join(f"{label} {timing.seconds:.2f}" for label, timing in timings.items())
    return Row(f"Python, {work}", f"{listed} s", "", _verdict(*gaps), "certified")


def _verdict(*gaps: float) -> str:
    return f"gap {max(gaps):.0e}" + ("" if all(gap <= TOLERANCE for gap in gaps) else ", NOT CERTIFIED")
