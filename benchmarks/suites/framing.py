"""The whole picture against the centre crop, and heat maps, with the default DINOv2.

Flowers photos are pasted at the left or right edge of a 640 x 360 frame: 40 a class for training, and 20
others for testing. The frame is plain grey for the accuracy, and a photo of 15-Scenes for the heat maps.
Ordinary sets give the mean accuracy over ten splits, with 70% of the photos for training.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score

from benchmarks.harness import Row
from benchmarks.photo_sets import photos
from lineal import LinearClassifierCV
from lineal.features import Backbone
from lineal.features.heat_maps import heat_map

FRAME = (640, 360)
TRAIN, TEST = slice(0, 40), slice(100, 120)
PER_CLASS = {"flowers": 100, "steel": 50, "solar": 100, "scenes": 40}


class Pasted(NamedTuple):
    image: Image.Image
    label: int
    corner: np.ndarray


def run(data: Path) -> Iterator[Row]:
    train, test = _pasted(data, TRAIN, 0, 180, []), _pasted(data, TEST, 1, 180, [])
    whole, cropped = (_fit(train, crop).score(*_rows(test, crop)) for crop in (False, True))
    yield Row("Flowers at the edge of a 16:9 frame", f"{whole:.0%}", f"centre crop {cropped:.0%}", "", "85%")
    yield _heat_maps(data)
    for name, count in PER_CLASS.items():
        yield _ordinary(name, {label: paths[:count] for label, paths in photos(data, name).items()})


def _pasted(data: Path, rows: slice, seed: int, side: int, scenes: list[Path]) -> list[Pasted]:
    rng, made = np.random.default_rng(seed), []
    for label, paths in enumerate(photos(data, "flowers").values()):
        for path in paths[rows]:
            frame = Image.open(scenes[rng.integers(len(scenes))]) if scenes else Image.new("L", FRAME, 128)
            frame = frame.convert("RGB").resize(FRAME)
            corner = np.array([rng.choice([0, FRAME[0] - side]), rng.integers(FRAME[1] - side + 1)])
            frame.paste(Image.open(path).convert("RGB").resize((side, side)), corner.tolist())
            made.append(Pasted(frame, label, corner))
    return made


def _rows(cases: list[Pasted], crop: bool) -> tuple[np.ndarray, list[int]]:
    features = Backbone(crop=crop).extract([case.image for case in cases]).features
    return features, [case.label for case in cases]


def _fit(cases: list[Pasted], crop: bool) -> LinearClassifierCV:
    return LinearClassifierCV().fit(*_rows(cases, crop))


def _heat_maps(data: Path, side: int = 240) -> Row:
    scenes = sorted(data.glob("scenes/**/train/*/*.jpg"))
    weights = _fit(_pasted(data, TRAIN, 0, side, scenes), crop=False).coef_
    backbone, hits, seconds = Backbone(), [], []
    for image, label, corner in _pasted(data, TEST, 1, side, scenes):
        began = time.perf_counter()
        heat = heat_map(backbone, image, weights[label] - weights.mean(axis=0))
        seconds.append(time.perf_counter() - began)
        hottest = (np.array(np.unravel_index(heat.argmax(), heat.shape))[::-1] + 0.5) * FRAME / len(heat)
        hits.append(np.all((corner <= hottest) & (hottest <= corner + side)))
    result = f"hottest spot on the flowers for {np.mean(hits):.0%}"
    return Row(
        "Heat maps of flowers pasted on scenes", f"{np.median(seconds):.2f} s", "", result, "85%; 0.5 s"
    )


def _ordinary(name: str, classes: dict[str, list[Path]]) -> Row:
    paths = [path for label in sorted(classes) for path in classes[label]]
    labels = [label for label in sorted(classes) for _ in classes[label]]
    splits = StratifiedShuffleSplit(10, test_size=0.3, random_state=0)
    whole, cropped = (
        100 * cross_val_score(LinearClassifierCV(), features, labels, cv=splits).mean()
        for features in (Backbone(crop=crop).extract(paths).features for crop in (False, True))
    )
    change = f"{whole - cropped:+.1f} points"
    return Row(
        f"Whole picture, {name}", f"{whole:.1f}%", f"centre crop {cropped:.1f}%", change, "-0.5 points"
    )
