"""The feature matrices that the solver is measured on: centred, float32, and saved for the peers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lineal.data import open_data
from lineal.features import Pixels

FASHION, CIFAR10, CIFAR100 = "Fashion-MNIST", "CIFAR-10", "CIFAR-100"
SMALL, EXPANDED, WIDE, SMALL_WIDE = "small", "expanded", "wide", "small and wide"
L2_REG = {FASHION: 1e-4, CIFAR10: 1e-3, CIFAR100: 1e-3, SMALL: 1e-3, EXPANDED: 1e-3, WIDE: 1e-3}


@dataclass(frozen=True)
class Problem:
    name: str
    X: np.ndarray
    y: np.ndarray
    folder: Path


def read(folder: Path, mmap_mode: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    return np.load(folder / "X.npy", mmap_mode), np.load(folder / "y.npy")


def embeddings(data: Path, split: str = "") -> tuple[np.ndarray, np.ndarray]:
    with np.load(data / "cifar100-dinov2.npz") as file:
        return file[f"X{split}"].astype(np.float32), file[f"y{split}"].astype(int)


def _pixels(folder: Path, size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    train = open_data(folder).train
    return Pixels(size).fit_transform(train.images), np.unique(train.labels, return_inverse=True)[1]


def _some_embeddings(data: Path, classes: int, each: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = embeddings(data)
    rows = np.concatenate([np.flatnonzero(y == label)[:each] for label in range(classes)])
    return X[rows], y[rows]


def _expanded(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative features of a ResNet's width: the embeddings through a random ReLU layer."""
    X, y = _some_embeddings(data, 100, 30)
    layer = np.random.default_rng(0).standard_normal((X.shape[1], 2048)) / X.shape[1] ** 0.5
    return np.maximum(X @ layer, 0).astype(np.float32), y


_LOADERS = {
    FASHION: lambda data: _pixels(data / "fashion-mnist"),
    CIFAR10: lambda data: _pixels(data / "cifar10"),
    CIFAR100: embeddings,
    SMALL: lambda data: _some_embeddings(data, 5, 100),
    EXPANDED: _expanded,
    WIDE: lambda data: _pixels(data / "scenes", 100),
    SMALL_WIDE: lambda data: tuple(part[::5].copy() for part in _pixels(data / "scenes", 32)),
}


def load(data: Path, name: str) -> AbstractContextManager[Problem]:
    X, y = _LOADERS[name](data)
    X -= X.mean(axis=0, dtype=np.float64).astype(np.float32)
    return saved(name, X, y)


@contextmanager
def saved(name: str, X: np.ndarray, y: np.ndarray) -> Iterator[Problem]:
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), X)
        np.save(Path(folder, "y.npy"), y)
        yield Problem(name, X, y, Path(folder))


@contextmanager
def synthetic(n: int, n_classes: int, d: int = 768) -> Iterator[Problem]:
    """Like embeddings: correlated features whose variances fall as 1/rank, and families of ten close classes.

    The rows are written a block at a time, and mapped.
    """
    rng = np.random.default_rng(0)
    mixing = np.linalg.qr(rng.standard_normal((d, d)))[0] * 16 / np.sqrt(np.arange(1, d + 1))[:, None]
    families = rng.standard_normal((-(-n_classes // 10), d)).repeat(10, axis=0)[:n_classes]
    means = (families + 0.5 * rng.standard_normal((n_classes, d))) / np.arange(1, d + 1) ** 0.25
    means, mixing = (means - means.mean(axis=0)).astype(np.float32), mixing.astype(np.float32)
    y = rng.permutation(n) % n_classes
    with TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder, "X.npy"), "w+", np.float32, (n, d))
        for start in range(0, n, 10_000):
            labels = y[start : start + 10_000]
            X[start : start + 10_000] = (
                rng.standard_normal((len(labels), d), np.float32) + means[labels]
            ) @ mixing
        X.flush()
        np.save(Path(folder, "y.npy"), y)
        yield Problem("synthetic", *read(Path(folder), "r"), Path(folder))
