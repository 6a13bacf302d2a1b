"""The command, timed as a whole process.

`lineal train` runs on the CIFAR-10 PNG folders with pixels, default settings and an empty cache. Its peer is
a Pillow loop and a default LogisticRegressionCV (5 folds, 10 values, at most 100 iterations each, converged
or not) on the same centred float32 pixels, stopped at the target ratio. The files are read once beforehand,
so that both find them in the page cache. The short commands are each the median of nine runs, on pixels
of 20 of those images: nearly all of that time is start-up.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import LINEAL, Row, allowance, race, timed_process

PEER = Path(__file__).parents[1] / "peers" / "pillow_logistic_cv.py"


def run(data: Path) -> Iterator[Row]:
    folder = data / "cifar10"
    yield from _short_commands(folder / "test")
    for file in folder.rglob("*.png"):
        file.read_bytes()
    with TemporaryDirectory() as scratch:
        command = [LINEAL, "train", folder, "--features", "pixels", "-o", Path(scratch, "model"), "--json"]
        ours = timed_process(command, env={**os.environ, "LINEAL_CACHE_DIR": scratch})
    peer = timed_process([sys.executable, PEER, folder], allowance(ours, 10))
    note = f"test top-1 {json.loads(ours.output)['test']['top1']:.1%}" if ours.finished else ""
    if peer.finished:
        note += f" (peer {float(peer.output):.1%})"
    work = "`lineal train` on the CIFAR-10 PNGs, pixels"
    yield race(work, ours, {"Pillow + LogisticRegressionCV": peer}, "10x; 40%", note)


def _short_commands(classes: Path) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        for folder in sorted(classes.glob("*/")):
            (copy := Path(scratch, "images", folder.name)).mkdir(parents=True)
            for file in sorted(folder.iterdir())[:2]:
                shutil.copy(file, copy)
        for work, line, target in [
            ("`lineal --help`", "--help", "under 0.3 s"),
            ("`lineal train` on 20 images", "train images --features pixels -o model.safetensors", ""),
            ("`lineal predict` on 20 images", "predict model.safetensors images", ""),
        ]:
            runs = [timed_process([LINEAL, *line.split()], cwd=scratch) for _ in range(9)]
            median = sorted(runs, key=lambda timing: timing.seconds)[4]
            yield Row(work, str(median), "", str(median), target)
