"""The default DINOv2 backbone: speed, accuracy, the feature cache, export and the size of the install.

lineal's times are whole processes. A cold cache is an empty one, so the time includes assembling the graph,
though not the download. The `transformers` script embeds every eighth photo, and its rate leaves out its
start-up. Accuracy uses the first 100 photos of each class in a seeded shuffle for training, and the others
for testing. The size is that of the files of lineal's installed dependencies, without the extras.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
from packaging.requirements import Requirement
from PIL import Image

import lineal
from benchmarks.harness import LINEAL, Row, Timing, race, timed_process
from lineal.data import open_data
from lineal.features import Backbone, cache

PEER = [sys.executable, Path(__file__).parents[1] / "peers" / "transformers_dinov2.py"]
PER_CLASS = 100


def run(data: Path) -> Iterator[Row]:
    Backbone().network().folder()  # the download
    flowers = open_data(data / "flowers").train
    photos, labels = np.array(list(map(str, flowers.images))), flowers.labels
    order = np.random.default_rng(0).permutation(len(photos))
    train = np.concatenate([order[labels[order] == label][:PER_CLASS] for label in np.unique(labels)])
    test = order[~np.isin(order, train)]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        with patch.dict(os.environ, LINEAL_CACHE_DIR=str(scratch / "train-cache")):
            yield _train_twice(photos[train], photos[test[:10]], scratch)
            yield _predict(scratch / "first.safetensors", photos[test[10]], scratch)
        with patch.dict(os.environ, LINEAL_CACHE_DIR=str(scratch / "cache")):
            yield _embed(data / "flowers", photos, scratch)
            yield from _accuracy(photos, labels, train, test, scratch)
            yield _export(scratch / "first.safetensors", photos, scratch)
            yield _scenes(data / "scenes", scratch)
    yield _install_size()


def _train_twice(photos: np.ndarray, more: np.ndarray, scratch: Path) -> Row:
    timings, entries = [], []
    for name, added in (("first", photos), ("second", more)):
        for photo in map(Path, added):
            (scratch / "photos" / photo.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, scratch / "photos" / photo.parent.name)
        model = scratch / f"{name}.safetensors"
        timings.append(timed_process([LINEAL, "train", scratch / "photos", "-o", model]))
        entries.append(cache.usage().entries)
    return Row(
        f"`train` on {len(photos)} photos, again after adding {len(more)}",
        f"{timings[0]}, then {timings[1]}",
        "",
        f"embeds {entries[1] - entries[0]}; {timings[1].seconds / timings[0].seconds:.0%} of the time",
        "embeds 10; under 20%",
    )


def _predict(model: Path, photo: str, scratch: Path) -> Row:
    loaded = lineal.load(model)
    weights, bias = loaded.raw_weights()
    np.savez(scratch / "head.npz", coef=weights, intercept=bias, classes=loaded.classes_.astype(str))
    ours = _best([LINEAL, "predict", model, photo, "--json", "--no-cache"])
    peer = _best([*PEER, Backbone().network().folder(), "predict", scratch / "head.npz", photo])
    same = json.loads(ours.output)[0]["label"] == peer.output.strip()
    note = "same class" if same else "another class"
    return race("`predict`, one photo, whole process", ours, {"transformers": peer}, "3x", note)


def _best(command: list) -> Timing:
    return min((timed_process(command) for _ in range(3)), key=lambda timing: timing.seconds)


def _embed(flowers: Path, photos: np.ndarray, scratch: Path) -> Row:
    ours = len(photos) / timed_process([LINEAL, "embed", flowers, "-o", scratch / "flowers.npz"]).seconds
    (scratch / "list.txt").write_text("\n".join(photos[::8]))
    timed_process([*PEER, Backbone().network().folder(), "embed", scratch / "list.txt", scratch / "peer.npz"])
    with np.load(scratch / "peer.npz") as saved:
        peer = len(saved["features"]) / saved["seconds"]
    rates = f"{ours:.0f} images/s", f"transformers float32 {peer:.0f} images/s"
    return Row("`embed` Flowers, cold cache", *rates, f"{ours / peer:.1f}x", "2.5x")


def _accuracy(
    photos: np.ndarray, labels: np.ndarray, train: np.ndarray, test: np.ndarray, scratch: Path
) -> Iterator[Row]:
    exact = lineal.ImageClassifier(Backbone(precision="float32")).fit(photos[train].tolist(), labels[train])
    int8, float32 = (
        100 * model.evaluate(photos[test].tolist(), labels[test]).top1
        for model in (lineal.load(scratch / "first.safetensors"), exact)
    )
    yield Row(
        f"Flowers, {PER_CLASS} photos a class, accuracy on the other {len(test):,}",
        f"{int8:.2f}%",
        f"lineal in float32 {float32:.2f}%",
        f"{int8 - float32:+.2f} points",
        "96%; within 0.5 points",
    )
    ours = Backbone(precision="float32", crop=True).transform(photos[::8].tolist()).astype(float)
    with np.load(scratch / "peer.npz") as saved:
        peer = saved["features"].astype(float)
    cosines = (ours * peer).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(peer, axis=1)
    plain = np.array([not _has_profile(photo) for photo in photos[::8]])
    work = f"Float32 features against transformers, {plain.sum()} photos with no colour profile"
    note = f"least cosine {cosines[plain].min():.6f}; {cosines.min():.2f} with one, which it ignores"
    yield Row(work, "", "", note, "0.9999")


def _has_profile(photo: str) -> bool:
    with Image.open(photo) as image:
        return "icc_profile" in image.info


def _export(model: Path, photos: np.ndarray, scratch: Path) -> Row:
    timed_process([LINEAL, "export", model, "-o", scratch / "model.onnx"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(scratch / "model.onnx", options)
    classes = np.array(json.loads(session.get_modelmeta().custom_metadata_map["classes"]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = list(pool.map(lambda path: session.run(None, {"image": lineal.read_image(path)})[0], photos))
    same = np.mean(classes[np.argmax(found, axis=1)] == lineal.load(model).predict(photos.tolist()))
    size = f"{(scratch / 'model.onnx').stat().st_size / 1e6:.0f} MB"
    return Row("Exported file against `predict`, Flowers", size, "", f"same top-1 on {same:.2%}", "99%")


def _scenes(scenes: Path, scratch: Path) -> Row:
    timing = timed_process([LINEAL, "train", scenes, "-o", scratch / "scenes.safetensors", "--json"])
    accuracy = json.loads(timing.output)["test"]["top1"]
    return Row("`train` and test on 15-Scenes, defaults", str(timing), "", f"{accuracy:.1%}", "")


def _install_size() -> Row:
    files, seen, waiting = set(), set(), [Requirement("lineal")]
    while waiting:
        needed = waiting.pop()
        package, extras = metadata.distribution(needed.name), ("", *sorted(needed.extras))
        if (package.name, extras) not in seen:
            seen.add((package.name, extras))
            files |= {Path(file.locate()) for file in package.files}
            for other in map(Requirement, package.requires or []):
                if not other.marker or any(other.marker.evaluate({"extra": extra}) for extra in extras):
                    waiting.append(other)
    size = sum(file.stat().st_size for file in files if file.is_file())
    return Row("Default install", f"{len(seen)} packages", "", f"{size / 1e6:.0f} MB", "under 800 MB")
