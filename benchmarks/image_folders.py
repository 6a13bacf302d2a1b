"""Class folders of awkward shapes, made from the public data sets. Each has `train/` and `test/`."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

from lineal.data import open_data

TEST_PER_CLASS = 4


def _copied(source: str, counts: Sequence[int]) -> Callable[[Path, Path], None]:
    """The first `counts[k]` photos of the k-th class for training, and its last few for testing."""

    def make(data: Path, root: Path) -> None:
        classes = sorted(path for path in (data / source).iterdir() if path.is_dir())
        for folder, count in zip(classes, counts, strict=False):
            files = sorted(folder.iterdir())
            for split, chosen in ("train", files[:count]), ("test", files[-TEST_PER_CLASS:]):
                for file in chosen:
                    shutil.copy(file, _place(root, split, folder.name, file.name))

    return make


def _thousand_classes(data: Path, root: Path) -> None:
    """A class is one CIFAR-10 image, and its members are different crops of it."""
    rng = np.random.default_rng(0)
    for label, file in enumerate(open_data(data / "cifar10" / "test").train.images[::10]):
        with Image.open(file) as image:
            for index, corner in enumerate(rng.choice(49, 4, replace=False)):
                split, (left, top) = "train" if index < 3 else "test", divmod(corner, 7)
                crop = image.resize((32, 32), box=(left, top, left + 26, top + 26))
                crop.save(_place(root, split, label, f"{index}.png"))


def _tiny(data: Path, root: Path) -> None:
    digits = open_data("digits").train
    for index in range(240):
        split = "train" if index < 200 else "test"
        Image.fromarray(digits.images[index]).save(_place(root, split, digits.labels[index], f"{index}.png"))


def _large(data: Path, root: Path) -> None:
    for label in ("daisy", "tulips"):
        tiles = cycle(sorted((data / "flowers" / label).iterdir()))
        for index, split in enumerate(["train"] * 8 + ["test"] * 2):
            mosaic(tiles).save(_place(root, split, label, f"{index}.jpg"), quality=90)


def mosaic(tiles: Iterator[Path]) -> Image.Image:
    """A 4,000 x 3,000 photo with real detail at every scale. An enlarged one would be quicker to decode."""
    photo = Image.new("RGB", (4000, 3000))
    for top in range(0, 3000, 200):
        for left in range(0, 4000, 250):
            with Image.open(next(tiles)) as tile:
                photo.paste(tile, (left, top))
    return photo


def _place(root: Path, split: str, label: object, name: str) -> Path:
    folder = root / split / str(label)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


SHAPES = {
    "20 photos": _copied("flowers", [5] * 4),
    "2 classes of 40": _copied("flowers", [40] * 2),
    "15 classes of 1": _copied("scenes/train", [1] * 15),
    "15 classes of 5": _copied("scenes/train", [5] * 15),
    "200 against 2": _copied("flowers", [200, 2]),
    "200 of 8 x 8 pixels": _tiny,
    "16 of 12 megapixels": _large,
    "1,000 classes of 3": _thousand_classes,
}
