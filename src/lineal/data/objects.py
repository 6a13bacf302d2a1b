"""Data that a Python program holds, as a `Dataset`."""

import os
from typing import Any

import numpy as np

from lineal._support.out_of_core import require_finite
from lineal.data.dataset import Dataset, Split, labelled
from lineal.data.sources import open_data
from lineal.errors import DataError


def as_dataset(data: Any, labels: Any = None, **options: Any) -> Dataset:
    """A path or name, a `Dataset`, a `Split`, or images (or features) with their labels.

    `options` are those of `open_data`.
    """
    if labels is not None and getattr(data, "ndim", None) == 2:
        X = as_features(data)
        blanks: list[Any] = [None] * len(X)
        return Dataset(Split(labelled(blanks, labels).labels, features=X))
    if labels is not None:
        return Dataset(labelled(data, labels))
    if isinstance(data, Dataset):
        return data
    if isinstance(data, Split):
        return Dataset(data)
    if isinstance(data, str | os.PathLike):
        return open_data(data, **options)
    if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[1], str | os.PathLike):
        return as_dataset(*data, **options)
    raise DataError("These images have no labels. Pass labels with them, or the path of a labelled folder.")


def as_features(X: Any) -> np.ndarray:
    """Any array, tensor or data frame of numbers as finite floats of shape (n, d)."""
    X = X if isinstance(X, np.memmap) else np.asarray(X)
    X = X if X.dtype.kind == "f" else X.astype(float)
    require_finite(X)
    return X
