"""Awkward inputs, cut from the CIFAR-100 embeddings, against scikit-learn at the same error.

Peers are stopped at twice lineal's time, or half a second if that is longer. The other losses and
penalties have no peer here: each is fitted once on every case but the one with 1,000 classes.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import problems
from benchmarks.fits import fit, softmax_race
from benchmarks.harness import Row, timed
from lineal import LinearClassifier
from lineal.linear.losses import LOSSES
from lineal.linear.penalties import PENALTIES


def _cases(X: np.ndarray, y: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray, float]]:
    rng = np.random.default_rng(1)

    def cut(counts: list[int]) -> tuple[np.ndarray, np.ndarray]:
        rows = np.concatenate([np.flatnonzero(y == 99 - label)[:count] for label, count in enumerate(counts)])
        return X[rows], 99 - y[rows]

    yield "20 rows", *cut([5] * 4), 1e-3
    yield "1 row a class", *cut([1] * 100), 1e-3
    yield "5 rows a class", *cut([5] * 100), 1e-3
    yield "100:1 imbalance", *cut([500, 500, 5, 5]), 1e-3
    rows, labels = cut([200] * 20)
    yield "2 classes", rows, labels % 2, 1e-3
    yield "1,000 classes of 5", X[y < 10], np.argsort(np.argsort(y[y < 10], kind="stable")) // 5, 1e-3
    for reg in (1e2, 1e-1, 1e-5, 1e-8):
        yield "separable, 20 classes", rows, labels, reg
    yield "non-negative", np.maximum(rows + 3, 0), labels, 1e-3
    yield "scales from 1e-2 to 1e2", rows * 10 ** rng.uniform(-2, 2, 384), labels, 1e-3
    yield "rank 20", rows[:, :20] @ rng.standard_normal((20, 384)), labels, 1e-3


def run(data: Path) -> Iterator[Row]:
    cases = [(name, X.astype(np.float32), y, reg) for name, X, y, reg in _cases(*problems.embeddings(data))]
    for name, X, y, reg in cases:
        with problems.saved(name, X, y) as problem:
            yield softmax_race(
                problem, *fit(problem, reg=reg), ("lbfgs", "newton-cg"), 2, "at most 20 ms slower"
            )
    for loss, penalty in list(product(LOSSES, PENALTIES))[1:]:
        seconds, certified = {}, 0
        for name, X, y, reg in (case for case in cases if case[2].max() < 100):
            timing, model = timed(partial(LinearClassifier(loss, penalty, reg).fit, X, y))
            seconds[f"{name}, reg {reg:g}"] = timing.seconds
            certified += model.gap_ <= LOSSES[loss].tolerance
        slowest = max(seconds, key=seconds.get)
        times = f"median {np.median(list(seconds.values())):.2g} s; {seconds[slowest]:.3g} s on {slowest}"
        yield Row(f"{loss} + {penalty}", times, "", f"{certified} of {len(seconds)} certified", "certified")
