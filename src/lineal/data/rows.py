"""Rows of features, and their division into splits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lineal._support.out_of_core import map_rows, require_finite, stack_rows, take_rows
from lineal.data.arrays import to_numpy
from lineal.data.dataset import ROLES, UNLABELLED, Dataset, Split
from lineal.errors import DataError


def as_features(X: Any, name: str = "the features") -> np.ndarray:
    """An array, tensor or data frame as finite floats of shape (n, d). Axes of length one are dropped."""
    if hasattr(X, "tocsr"):
        raise DataError("Sparse features are not supported. Convert them with .toarray().")
    try:
        X = to_numpy(X)
        X = X.astype(float) if X.dtype == object else X
    except (TypeError, ValueError) as error:
        raise DataError(f"Cannot use {name} as numbers of shape (rows, features): {error}.") from error
    if X.ndim > 2 and X.size and X.size == len(X) * max(X.shape[1:]):
        X = X.reshape(len(X), -1)
    if not X.size or X.ndim != 2 or X.dtype.kind not in "fiub":
        raise DataError(f"Expected {name} to be numbers of shape (rows, features), not {X.dtype}, {X.shape}.")
    if X.dtype not in (np.float16, np.float32, np.float64):
        X = map_rows(
            X.__getitem__,
            X,
            X.shape[1],
            np.float64 if X.itemsize > 4 else np.result_type(X.dtype, np.float32),
        )
    require_finite(X, name=name)
    return X


def divide(parts: Sequence[tuple[Split, np.ndarray]], **about: Any) -> Dataset:
    """Each part comes with the name of the split for each of its rows. `about` are fields of `Dataset`."""
    splits = {}
    for name in (*ROLES, UNLABELLED):
        if pieces := [_rows_of(rows, where == name) for rows, where in parts if (where == name).any()]:
            if name == UNLABELLED:
                pieces = [
                    replace(piece, labels=np.full(len(piece), ""), label_names=None) for piece in pieces
                ]
            splits[name] = pieces[0] if len(pieces) == 1 else _joined(pieces)
    return Dataset.from_splits(splits, **about)


def _rows_of(rows: Split, mask: np.ndarray) -> Split:
    if mask.all():
        return rows
    features = None if rows.features is None else take_rows(rows.features, np.flatnonzero(mask))
    return replace(replace(rows, features=None).take(mask), features=features)


def _joined(pieces: list[Split]) -> Split:
    def join(field: str) -> Any:
        values = [getattr(piece, field) for piece in pieces]
        if any(value is None for value in values):
            return None
        if field == "features" and len({value.shape[1] for value in values}) > 1:
            raise DataError("The parts of the data have different numbers of features.")
        if field == "images":
            return [image for value in values for image in value]
        return stack_rows(values) if field == "features" else np.concatenate(values)

    fields = ("labels", "images", "features", "digests", "paths", "groups")
    return replace(pieces[0], **{field: join(field) for field in fields})
