"""The feature matrices that the solver is measured on: centred, float32, and saved for the peers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lineal.data import open_data
from lineal.features import Pixels, Representation

FASHION, CIFAR10, CIFAR100 = "Fashion-MNIST", "CIFAR-10", "CIFAR-100"
WIDE, SMALL_WIDE = "wide", "small and wide"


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


def features(folder: Path, representation: Representation, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Of every `step`th training image."""
    train = open_data(folder).train
    images, labels = train.images[::step], np.unique(train.labels[::step], return_inverse=True)[1]
    return representation.fit(images, cache=True).transform(images), labels


def some_embeddings(data: Path, classes: int, each: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = embeddings(data)
    rows = np.concatenate([np.flatnonzero(y == label)[:each] for label in range(classes)])
    return X[rows], y[rows]


def subclasses(data: Path, classes: int, each: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class cut into ten along its own widest axis."""
    X, y = some_embeddings(data, classes, each)
    members = X.reshape(classes, each, -1)
    along = np.linalg.svd(members - members.mean(axis=1, keepdims=True), full_matrices=False)[0][..., 0]
    return X, 10 * y + along.argsort().argsort().ravel() * 10 // each


_LOADERS = {
    FASHION: lambda data: features(data / "fashion-mnist", Pixels()),
    CIFAR10: lambda data: features(data / "cifar10", Pixels()),
    CIFAR100: embeddings,
    WIDE: lambda data: features(data / "scenes", Pixels(100)),
    SMALL_WIDE: lambda data: features(data / "scenes", Pixels(32), step=5),
}


def load(data: Path, name: str) -> AbstractContextManager[Problem]:
    return centred(name, *_LOADERS[name](data))


def centred(name: str, X: np.ndarray, y: np.ndarray) -> AbstractContextManager[Problem]:
    return saved(name, X - X.mean(axis=0, dtype=np.float64).astype(np.float32), y)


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
