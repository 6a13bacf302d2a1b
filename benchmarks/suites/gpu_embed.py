"""`embed` on one GPU, against a PyTorch DataLoader script in bfloat16.

The Flowers photos are copied until there are 100,000 files, each with its own last bytes, so that the cache
never helps. Both times are whole processes, and lineal's cache starts empty.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.harness import Row, race, timed_process
from lineal.features import Backbone

PEER = [sys.executable, Path(__file__).parents[1] / "peers" / "dataloader_dinov2.py"]
FILES = 100_000


def copy_photos(photos: list[Path], folder: Path, count: int) -> None:
    for index, photo in enumerate(islice(cycle(photos), count)):
        (folder / photo.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / photo.parent.name / f"{index:06}.jpg").write_bytes(photo.read_bytes() + index.to_bytes(4))


def run(data: Path) -> Iterator[Row]:
    photos = sorted(data.glob("flowers/*/*.jpg"))
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, LINEAL_CACHE_DIR=f"{name}/cache"):
        folder = Path(name, "photos")
        half, whole = (Backbone(precision=p, device="cuda").transform(photos) for p in ("auto", "float32"))
        cosines = (half * whole).sum(axis=1) / np.linalg.norm(half, axis=1) / np.linalg.norm(whole, axis=1)
        work = f"Default features against float32, {len(photos):,} photos"
        yield Row(work, "", "", f"least cosine {cosines.min():.6f}", "0.9999")

        copy_photos(photos, folder, FILES)
        options = ["--device", "cuda", "-o", Path(name, "ours.npz")]
        ours = timed_process([sys.executable, "-m", "lineal", "embed", folder, *options])
        peer = timed_process([*PEER, Backbone().network().folder(), folder, Path(name, "peer.npz")])
        with np.load(Path(name, "peer.npz")) as saved:
            note = f"{FILES / ours.seconds:,.0f} images/s; the peer's loop alone {saved['seconds']:.1f} s"
        work = f"`embed` {FILES:,} photos, {torch.cuda.get_device_name()} and {os.cpu_count()} cores"
        yield race(work, ours, {"DataLoader": peer}, "2,500 images/s; 1x", note)
