"""Four real photo sets as class folders, with and without altered copies of each photo.

The folders are built once, in $LINEAL_BENCHMARK_PHOTOS or else in the cache folder.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from PIL import Image, ImageEnhance, ImageOps

from lineal._support.files import cache_dir

SETS = ("flowers", "scenes", "steel", "solar")
MOST_SHOTS, TEST_SHOTS = 100, 40


def photos(data: Path, name: str) -> dict[str, list[Path]]:
    """Each class's photos: those for training in sorted order, then those for testing."""
    pairs: Iterable[tuple[str, Path]]
    if name == "flowers":
        pairs = ((path.parent.name, path) for path in sorted(data.glob("flowers/**/*.jpg")))
    elif name == "scenes":
        paths = [
            *sorted(data.glob("scenes/**/train/*/*.jpg")),
            *sorted(data.glob("scenes/**/test/*/*.jpg")),
        ]
        pairs = ((path.parent.name, path) for path in paths)
    elif name == "steel":
        pairs = ((path.stem.rpartition("_")[0], path) for path in sorted(data.glob("steel/*/IMAGES/*.jpg")))
    else:
        root = data / "solar/src/elpv_dataset/data"
        rows = sorted(map(str.split, (root / "labels.csv").read_text().splitlines()))
        pairs = ((f"grade-{round(3 * float(row[1]))}", root / row[0]) for row in rows)
    classes = defaultdict(list)
    for label, path in pairs:
        classes[label].append(path)
    return classes


def _shrunk(photo: Image.Image, share: float = 0.6) -> Image.Image:
    return photo.resize((round(photo.width * share), round(photo.height * share)), Image.Resampling.LANCZOS)


def _shifted(photo: Image.Image) -> Image.Image:
    return photo.crop((round(0.08 * photo.width), round(0.08 * photo.height), photo.width, photo.height))


def _mirrored(photo: Image.Image) -> Image.Image:
    return ImageEnhance.Brightness(ImageOps.mirror(photo)).enhance(1.2)


#: For each kind of folder, the copies that it adds: a change, and the JPEG quality.
COPIES: dict[str, list[tuple[Callable[[Image.Image], Image.Image], int]]] = {
    "plain": [],
    "altered": [(_shrunk, 60), (_shifted, 90), (_mirrored, 90)],
    "resaved": [(_shrunk, 60), (lambda photo: photo, 75), (lambda photo: _shrunk(photo, 0.8), 90)],
}


def folder(data: Path, name: str, kind: str, shots: int = MOST_SHOTS) -> Path:
    """`kind` is "test" or a key of COPIES. `7.jpg` has the copies `7-0.jpg`, `7-1.jpg` and so on."""
    scratch = Path(os.environ.get("LINEAL_BENCHMARK_PHOTOS") or cache_dir() / "photo-sets")
    root = scratch / (f"{name}-test" if kind == "test" else f"{name}-{kind}-{shots}")
    if root.exists():
        return root
    draft = root.with_suffix(".draft")
    for label, paths in photos(data, name).items():
        (draft / label).mkdir(parents=True, exist_ok=True)
        chosen = paths[MOST_SHOTS : MOST_SHOTS + TEST_SHOTS] if kind == "test" else paths[:shots]
        for number, path in enumerate(chosen):
            shutil.copyfile(path, draft / label / f"{number:03}{path.suffix}")
            for index, (change, quality) in enumerate(COPIES.get(kind, [])):
                with Image.open(path) as photo:
                    change(photo).save(draft / label / f"{number:03}-{index}.jpg", quality=quality)
    return draft.rename(root)


def true_groups(paths: Iterable[str | Path]) -> list[str]:
    """The photo that each file of a `folder` was made from."""
    return [f"{Path(path).parent.name}/{Path(path).name[:3]}" for path in paths]
