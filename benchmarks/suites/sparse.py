"""L1 and elastic net, at values of `reg` that leave about a fifth of the weights.

Softmax races cyanure and saga. The hinges have no peer, and are compared with their own time under L2.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import problems
from benchmarks.fits import fit, softmax_race
from benchmarks.harness import Row
from benchmarks.suites import margins

REG = {
    problems.FASHION: {"softmax": 1.7e-4, "hinge": 5e-4, "squared-hinge": 8e-4},
    problems.CIFAR10: {"softmax": 8e-5, "hinge": 4e-4, "squared-hinge": 8e-4},
    problems.CIFAR100: {"softmax": 1.5e-3, "hinge": 1.7e-2, "squared-hinge": 3.5e-2},
    problems.SMALL_WIDE: {"softmax": 1e-4, "hinge": 1e-3, "squared-hinge": 1e-3},
}


def run(data: Path) -> Iterator[Row]:
    for name, regs in REG.items():
        with problems.load(data, name) as problem:
            for loss, reg in regs.items():
                dense = None if loss == "softmax" else fit(problem, loss=loss, reg=margins.REG[name])[0]
                for penalty in ("l1", "elastic-net"):
                    ours, model = fit(problem, loss=loss, penalty=penalty, reg=reg)
                    kept = f"{np.mean(model.coef_ != 0):.0%} of weights"
                    if dense is None:
                        yield softmax_race(problem, ours, model, ("cyanure", "saga"), 3, "3x", kept)
                    else:
                        ratio = ours.seconds / dense.seconds
                        result = f"{ratio:.1f}x its time under l2; gap {model.gap_:.0e}; {kept}"
                        yield Row(
                            f"{loss} + {penalty}, {name}, reg {reg:g}",
                            str(ours),
                            "",
                            result,
                            "certified; aim 5x",
                        )
    with problems.load(data, problems.WIDE) as problem:
        ours, model = fit(problem, penalty="l1", reg=4e-3)
        kept = f"{np.mean(model.coef_.any(axis=0)):.0%} of features"
        yield softmax_race(problem, ours, model, ("cyanure", "saga"), 3, "3x", kept)
