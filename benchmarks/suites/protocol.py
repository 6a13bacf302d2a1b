"""`--protocol dinov2` on the CIFAR-100 embeddings, as a whole process.

scikit-learn's time is nine times that of five of the 45 fits, the middle one of each nine. It has 1,000
iterations and its default tolerance, which is looser than the paper's, and a minute for each fit.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import problems
from benchmarks.harness import LINEAL, Row, Timing, race, timed_child, timed_process
from benchmarks.peers.estimators import logistic


def sweep(data: Path) -> tuple[Timing, str]:
    with TemporaryDirectory() as scratch:
        command = [LINEAL, "train", data, "--protocol", "dinov2", "--json", "-o", Path(scratch, "model")]
        timing = timed_process(command, limit=7200)
    result = json.loads(timing.output)
    return timing, f"test top-1 {result['test']['top1']:.2%} at C = {result['C']:.2g}"


def run(data: Path) -> Iterator[Row]:
    ours, note = sweep(data / "cifar100-dinov2.npz")
    with problems.load(data, problems.CIFAR100) as problem:
        rows = np.random.default_rng(0).permutation(len(problem.y))[len(problem.y) // 10 :]
        fits = [
            timed_child(logistic, problem.folder, C, rows, limit=60)[0] for C in np.logspace(-6, 5, 45)[4::9]
        ]
    peer = Timing(9 * sum(fit.seconds for fit in fits), all(fit.finished for fit in fits))
    yield race(
        "`--protocol dinov2`, CIFAR-100 embeddings", ours, {"scikit-learn, estimated": peer}, "20x", note
    )
