"""A probe of ImageNet's size on one GPU, on synthetic embeddings. It needs no data.

The fit and the peers start with the rows on the GPU, each after a short run that loads its kernels. PyTorch
is timed in float32, its default, and on tensor cores (TF32). The command's time is a whole process that reads
the rows from disk.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.fits import fit, softmax_race
from benchmarks.harness import Row, timed, timed_process
from benchmarks.problems import synthetic
from lineal import LinearClassifier, LinearClassifierCV
from lineal.linear.rows.devices import to_device
from lineal.linear.selection.protocols import HELD_OUT

ROWS, REG = 1_281_167, 1e-4


def run(data: Path) -> Iterator[Row]:
    with synthetic(ROWS, 1000) as problem:
        name = f"{ROWS:,} x 768, 1,000 classes, {torch.cuda.get_device_name()}"
        problem = replace(problem, name=name, X=to_device(problem.X, "cuda"))
        with warnings.catch_warnings(action="ignore"):
            LinearClassifier(max_iter=10).fit(problem.X[:100_000], problem.y[:100_000])
        ours, model = fit(problem, reg=REG)
        memory = f"{torch.cuda.max_memory_allocated() / 1e9:.0f} GB with X"
        yield softmax_race(problem, ours, model, ("PyTorch cuda", "PyTorch TF32"), 3, "5 s; 3x", memory)

        ours, model = timed(lambda: LinearClassifierCV("clip", HELD_OUT).fit(problem.X, problem.y))
        accuracy = model.cv_results_["mean_accuracy"]
        note = f"{len(accuracy)} values; {accuracy.max():.2%} at C = {model.C_:.2g}; gap {model.gap_:.0e}"
        yield Row("The CLIP sweep and refit on those rows", str(ours), "", note, "60 s")

        options = ["--protocol", "clip", "--device", "cuda", "--json", "-o", problem.folder / "model"]
        ours = timed_process([sys.executable, "-m", "lineal", "train", problem.folder, *options])
        note = f"gap {json.loads(ours.output)['gap']:.0e}"
        yield Row("The same by `train --protocol clip --device cuda`", str(ours), "", note, "60 s")
