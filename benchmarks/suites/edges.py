"""Awkward inputs, cut from the CIFAR-100 embeddings, against scikit-learn at the same error.

Peers are stopped at twice lineal's time, or half a second if that is longer. The other losses and
penalties have no peer here: each is fitted once on every case, for at most ten minutes.
"""

import signal
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import problems
from benchmarks.fits import fit, softmax_race
from benchmarks.harness import Row, Timing, timed
from lineal import LinearClassifier
from lineal.linear.losses import LOSSES
from lineal.linear.penalties import PENALTIES

QUICK, LIMIT = 10, 600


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
        timings = [_limited(LinearClassifier(loss, penalty, reg), X, y) for _, X, y, reg in cases]
        median = sorted(timings, key=lambda timing: timing.seconds)[len(cases) // 2]
        slow = [
            f"{case[0]} at {case[3]:g}, {t}"
            for case, t in zip(cases, timings, strict=True)
            if t.seconds > QUICK
        ]
        longest = max(t.seconds for t in timings if t.seconds <= QUICK)
        result = (
            f"{sum(t.finished for t in timings)} certified; {len(cases) - len(slow)} within {longest:.1f} s"
        )
        yield Row(f"{loss} + {penalty}", f"median {median}", "", "; ".join([result, *slow]), "13; 12 in 10 s")


def _limited(model: LinearClassifier, X: np.ndarray, y: np.ndarray) -> Timing:
    """A fit counts as finished if it was certified in time."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(LIMIT)
    try:
        timing, _ = timed(lambda: model.fit(X, y))
    except KeyboardInterrupt:
        if signal.alarm(0):  # A real Ctrl-C.
            raise
        return Timing(LIMIT, finished=False)
    signal.alarm(0)
    return Timing(timing.seconds, finished=model.gap_ <= model.check_settings().tol)
