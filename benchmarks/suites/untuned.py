"""The `softmax` suite's race on ten other problems. Tune nothing on them: they show what carries over."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row
from benchmarks.photo_sets import photos
from benchmarks.problems import features
from benchmarks.suites import softmax
from lineal.features import Backbone, Gist, Hog, Pixels, Representation, Sift


def _photo_set(data: Path, name: str, representation: Representation) -> tuple[np.ndarray, np.ndarray]:
    classes = list(photos(data, name).values())
    paths = [path for members in classes for path in members]
    labels = np.repeat(np.arange(len(classes)), list(map(len, classes)))
    return representation.fit(paths, cache=True).transform(paths), labels


PROBLEMS: softmax.Problems = {
    "Steel GIST": lambda data: _photo_set(data, "steel", Gist()),
    "Steel HOG": lambda data: _photo_set(data, "steel", Hog()),
    "Solar pixels": lambda data: _photo_set(data, "solar", Pixels()),
    "Solar SIFT": lambda data: _photo_set(data, "solar", Sift()),
    "Solar DINOv2": lambda data: _photo_set(data, "solar", Backbone()),
    "Flowers DINOv2": lambda data: _photo_set(data, "flowers", Backbone()),
    "15-Scenes DINOv2": lambda data: _photo_set(data, "scenes", Backbone()),
    "15-Scenes HOG": lambda data: _photo_set(data, "scenes", Hog()),
    "Fashion-MNIST HOG": lambda data: features(data / "fashion-mnist", Hog(), step=2),
    "CIFAR-10 GIST": lambda data: features(data / "cifar10", Gist(), step=5),
}


def run(data: Path) -> Iterator[Row]:
    return softmax.run(data, PROBLEMS)
