"""Simulated labelling: how many random labels it takes to match the accuracy of suggested ones."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.harness import Row, timed
from benchmarks.photo_sets import folder
from benchmarks.problems import embeddings
from lineal import LinearClassifier, suggest
from lineal.features import Backbone

SEEDS, ROUNDS = 5, 32
#: Random labelling is judged after these rounds, each of as many labels as there are classes.
JUDGED = (4, 8, 16, 32)
Problem = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def run(data: Path) -> Iterator[Row]:
    X, y = embeddings(data)
    shares = []
    for name in ("flowers", "scenes", "CIFAR-100"):
        if name == "CIFAR-100":
            problems = [_imbalanced(X, y, *embeddings(data, "_test"), seed) for seed in range(SEEDS)]
        else:
            problems = [(*_photos(data, name, "plain"), *_photos(data, name, "test"))] * SEEDS
        chosen, random = (
            np.mean([_curve(problem, seed, active) for seed, problem in enumerate(problems)], axis=0)
            for active in (True, False)
        )
        rounds = np.arange(1, ROUNDS + 1)
        needed = [np.interp(random[at - 1], np.maximum.accumulate(chosen), rounds) / at for at in JUDGED]
        shares.append(gmean(needed))
        ours, theirs = (", ".join(f"{curve[at - 1]:.1%}" for at in JUDGED) for curve in (chosen, random))
        work = f"{name}: 4, 8, 16 and 32 labels a class"
        yield Row(work, ours, f"random {theirs}", f"{shares[-1]:.2f} of the labels", "")
    yield Row("Simulated labelling, geometric mean", "", "", f"{gmean(shares):.2f} of the labels", "0.5")
    labels = np.full(len(y), None)
    known = np.random.default_rng(0).permutation(len(y))[:2000]
    labels[known] = y[known]
    seconds = timed(partial(suggest, X, labels, 24), repeats=3)[0]
    yield Row("24 suggestions from 50,000 rows with 2,000 labels", str(seconds), "", "", "under 0.3 s")


def _photos(data: Path, name: str, kind: str) -> tuple[np.ndarray, np.ndarray]:
    paths = sorted(folder(data, name, kind).glob("*/*"))
    return Backbone("dinov2").fit_transform(paths), np.array([path.parent.name for path in paths])


def _imbalanced(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray, seed: int) -> Problem:
    """Twenty classes of 500 down to 25 rows, and their balanced test rows."""
    rng = np.random.default_rng(seed)
    classes, sizes = rng.permutation(100)[:20], np.geomspace(500, 25, 20).astype(int)
    rows = np.concatenate([np.flatnonzero(y == k)[:size] for k, size in zip(classes, sizes, strict=True)])
    return X[rows], y[rows], X_test[np.isin(y_test, classes)], y_test[np.isin(y_test, classes)]


def _curve(problem: Problem, seed: int, active: bool) -> list[float]:
    """Test accuracy after each round. Each seed has another four fifths of the photos to choose from."""
    pool = np.random.default_rng(seed).permutation(len(problem[1]))[: len(problem[1]) * 4 // 5]
    X, y, batch = problem[0][pool], problem[1][pool], len(np.unique(problem[1]))
    labels, curve = np.full(len(y), None), []
    for done in range(ROUNDS):
        rows = suggest(X, labels, batch, random_state=seed) if active else done * batch + np.arange(batch)
        labels[rows] = y[rows]
        known = np.not_equal(labels, None)
        is_needed = active or done + 1 in JUDGED
        model = LinearClassifier(reg=0.003 * X.var(axis=0).sum() / known.sum(), tol=1e-2)
        curve.append(model.fit(X[known], y[known]).score(*problem[2:]) if is_needed else np.nan)
    return curve
