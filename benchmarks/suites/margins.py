"""The two hinges with L2 against LinearSVC, mini-batch descent against PyTorch, and the hinge's accuracy.

LinearSVC minimises other objectives (Crammer-Singer, and one-vs-rest), at `C = 1 / (2 reg N)`, to its own
default tolerance. The mini-batch times are for five epochs, and lineal's include its history and its gap.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import problems
from benchmarks.fits import fit
from benchmarks.harness import LINEAL, Row, allowance, race, timed_child, timed_process
from benchmarks.peers.estimators import linear_svc, pytorch_minibatch

REG = {problems.FASHION: 1e-4, problems.CIFAR10: 1e-2, problems.CIFAR100: 1e-2, problems.SMALL_WIDE: 1e-2}
PEERS = {"hinge": ("Crammer-Singer", {"multi_class": "crammer_singer"}), "squared-hinge": ("LinearSVC", {})}


def run(data: Path) -> Iterator[Row]:
    for name, reg in REG.items():
        ratio, target = (20, "20x") if name == problems.FASHION else (3, "1x")
        with problems.load(data, name) as problem:
            for loss, (label, settings) in PEERS.items():
                ours, model = fit(problem, loss=loss, reg=reg)
                settings = {**settings, "C": 1 / (2 * reg * len(problem.y))}
                peer, _ = timed_child(linear_svc, problem.folder, settings, limit=allowance(ours, ratio))
                yield race(
                    f"{loss} + l2, {name}, reg {reg:g}", ours, {label: peer}, target, f"gap {model.gap_:.0e}"
                )
            ours, model = fit(problem, solver="minibatch", reg=reg, epochs=5)
            peer, _ = timed_child(pytorch_minibatch, problem.folder, model.reg, model.learning_rate_, 5)
            yield race(f"minibatch at 128, 5 epochs, {name}", ours, {"PyTorch": peer}, "2x")
    with TemporaryDirectory() as scratch:
        options = [
            "--features",
            "pixels",
            "--loss",
            "hinge",
            "--val",
            "0.1",
            "--json",
            "-o",
            Path(scratch, "model"),
        ]
        ours = timed_process([LINEAL, "train", data / "cifar10", *options])
    top1 = json.loads(ours.output)["test"]["top1"]
    yield Row("CIFAR-10 pixels, hinge, `--val 0.1`", str(ours), "", f"test top-1 {top1:.1%}", "39%")
