"""One softmax + L2 fit on each of 14 problems, at the `reg` that cross-validation picks, against six peers.

A peer runs until it arrives, or for 30 times lineal's time, or until it is slower than a peer that arrived.
Quick fits are the best of three on both sides.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks import problems
from benchmarks.chase import chase
from benchmarks.fits import fit
from benchmarks.harness import Row, Timing, allowance, timed
from benchmarks.problems import embeddings, features, some_embeddings, subclasses
from lineal import LinearClassifierCV
from lineal.features import Backbone, Gist, Hog, Pixels, Sift

PEERS = "PyTorch", "newton-cg", "lbfgs", "intelex", "cyanure", "newton-cholesky"
# Past this many weights, one of newton-cholesky's Hessians takes longer than any other peer's whole fit.
MOST_CHOLESKY_WEIGHTS = 2500


def _unit_length(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


Problems = dict[str, Callable[[Path], tuple[np.ndarray, np.ndarray]]]

PROBLEMS: Problems = {
    "Embeddings": embeddings,
    "Embeddings, ten classes": lambda data: some_embeddings(data, 10, 500),
    "Embeddings, two classes": lambda data: (embeddings(data)[0], embeddings(data)[1] % 2),
    "Embeddings, 16 a class": lambda data: some_embeddings(data, 100, 16),
    "Fashion-MNIST pixels": lambda data: features(data / "fashion-mnist", Pixels(), step=2),
    "CIFAR-10 HOG": lambda data: features(data / "cifar10", Hog(), step=2),
    "15-Scenes GIST": lambda data: features(data / "scenes", Gist()),
    "Embeddings at unit length": lambda data: _unit_length(*some_embeddings(data, 100, 100)),
    "Embeddings, six classes": lambda data: some_embeddings(data, 6, 130),
    "Embeddings, subclasses": lambda data: subclasses(data, 100, 80),
    "CIFAR-10 pixels": lambda data: features(data / "cifar10", Pixels(), step=3),
    "Flowers HOG": lambda data: features(data / "flowers", Hog()),
    "15-Scenes SIFT": lambda data: features(data / "scenes", Sift()),
    "Flowers ResNet-18": lambda data: features(data / "flowers", Backbone("timm:resnet18.a1_in1k"), step=3),
}


def _race(problem: problems.Problem, reg: float, optimum: float, ours: Timing) -> dict[str, Timing]:
    limit, times = max(allowance(ours, 30), 0.5), {}
    weights = problem.X.shape[1] * (problem.y.max() + 1)
    for peer in PEERS if weights <= MOST_CHOLESKY_WEIGHTS else PEERS[:-1]:
        times[peer] = chase(peer, problem.folder, reg, 0, optimum, limit)
        for _ in range(2 * (times[peer].finished and times[peer].seconds < 1)):
            again = chase(peer, problem.folder, reg, 0, optimum, limit)
            times[peer] = min(times[peer], again, key=lambda timing: (not timing.finished, timing.seconds))
        limit = min(limit, times[peer].seconds) if times[peer].finished else limit
    return times


def run(data: Path, chosen: Problems = PROBLEMS) -> Iterator[Row]:
    ratios = []
    for name, load in chosen.items():
        with problems.centred(name, *load(data)) as problem:
            search, tuned = timed(lambda: LinearClassifierCV().fit(problem.X, problem.y))
            ours, model = fit(problem, reg=tuned.reg_)
            times = _race(problem, tuned.reg_, model.objective_, ours)
        peer = min(
            times, key=lambda peer: (not times[peer].finished, times[peer].gave_up, times[peer].seconds)
        )
        ratios.append(times[peer].seconds / ours.seconds)
        shape = f"{len(problem.y):,} x {problem.X.shape[1]:,} x {len(model.classes_):,}"
        yield Row(
            f"{name}, {shape}",
            f"{ours}; the search {search}",
            f"{peer} {times[peer]}",
            f"{ratios[-1]:.1f}x",
            "2x",
        )
    yield Row(
        "Geometric mean",
        "",
        "",
        f"{geometric_mean(ratios):.1f}x, from {min(ratios):.1f}x to {max(ratios):.1f}x",
        "4x",
    )
