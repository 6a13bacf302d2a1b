"""Image files to a float32 matrix: lineal against a plain Pillow loop, with the feature cache off.

Each side starts from a folder whose files the system has in memory, lists it, and ends with the same (n, d)
matrix. lineal's time includes starting its workers and hashing every picture. The best of three runs counts.

The large photos are 4,000 x 3,000 JPEGs of quality 90. Each is a mosaic of Flowers photos at their own
resolution, so it has real detail at every scale; enlarged photos would be much quicker to decode.
"""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.harness import Row, race, timed
from benchmarks.image_folders import mosaic
from lineal.data import find_images
from lineal.features import Pixels

PHOTOS = 24


def run(data: Path) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        make_photos(data / "flowers", Path(folder))
        yield compare("12-megapixel JPEGs to 224 px", Path(folder), "*.jpg", 224, "5x")
    yield compare("CIFAR-10 PNGs", data / "cifar10", "*.png", 32, "2x")


def compare(what: str, folder: Path, pattern: str, side: int, target: str) -> Row:
    ours, features = timed(lambda: Pixels(side).fit_transform(find_images([folder])), repeats=3)
    plain, expected = timed(lambda: pillow_loop(folder, pattern, side), repeats=3)
    difference = np.abs(features - expected).mean() * 255
    note = f"mean difference {difference:.2g} of 255" if difference else "identical values"
    return race(f"Load {len(features):,} {what}", ours, {"Pillow loop": plain}, target, note)


def pillow_loop(folder: Path, pattern: str, side: int) -> np.ndarray:
    paths = sorted(map(str, folder.rglob(pattern)))
    features = np.empty((len(paths), 3 * side * side), np.float32)
    for row, path in enumerate(paths):
        image = Image.open(path).convert("RGB")
        if image.size != (side, side):
            image = image.resize((side, side))
        features[row] = np.asarray(image).ravel()
    features /= 255
    return features


def make_photos(flowers: Path, folder: Path) -> None:
    tiles = cycle(sorted(flowers.rglob("*.jpg")))
    for index in range(PHOTOS):
        mosaic(tiles).save(folder / f"{index:02}.jpg", quality=90)
