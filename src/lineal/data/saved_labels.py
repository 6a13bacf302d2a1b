"""The labels in a file of arrays: text, numbers that may stand for names, or a matrix of 0 and 1."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from lineal.data.array_names import Key
from lineal.data.dataset import UNLABELLED, Split, decoded, text_array
from lineal.data.labels import doubt_about, marks_unlabelled
from lineal.data.vocabulary import split_in
from lineal.errors import DataError

_SPLIT_NAME = f"U{len(UNLABELLED)}"


class SavedLabels:
    """The labels of all splits. What -1 means, and whether rows have several labels, is decided for all."""

    def __init__(self, arrays: Mapping[Key, np.ndarray], names: Mapping[Key, str], path: Path, several: bool):
        self.arrays, self.path = arrays, path
        self.places = {split: f"{name} in {path}" for (kind, split), name in names.items() if kind == "y"}
        for split, place in self.places.items():
            if ("X", split) not in names:
                raise DataError(f"There are labels, {place}, but no X_{split} to give their features.")
        self.labels = {split: _whole(arrays["y", split], place) for split, place in self.places.items()}
        self.classes = next(
            (as_text(np.array(a)).ravel() for key, a in arrays.items() if key[0] == "classes"), None
        )
        matrices = [y for y in self.labels.values() if y.ndim == 2]
        self.several = several or any((y.sum(axis=1) != 1).any() for y in matrices)
        self.minus_one = self._minus_one_is_unlabelled()

    def attach(self, rows: Split, split: str) -> tuple[Split, np.ndarray]:
        """The rows with their labels, and the split of each."""
        y, place, classes = self.labels[split], self.places[split], self.classes
        if len(y) != len(rows):
            raise DataError(
                f"{place} must have one label for each of {len(rows):,} rows, not shape {y.shape}."
            )
        where = self._splits(split, len(y))
        if y.ndim == 2:
            if classes is not None and len(classes) != y.shape[1]:
                raise DataError(f"{place} has {y.shape[1]} columns, but classes has {len(classes)} names.")
            if self.several:
                names = np.arange(y.shape[1]) if classes is None else classes
                return replace(rows, labels=y.astype(np.uint8), label_names=names), where
            y = y.argmax(axis=1)
        known = y != "" if y.dtype.kind in "UO" else (y.astype(np.int64) != -1) | (not self.minus_one)
        where[~known] = UNLABELLED
        if classes is not None and y.dtype.kind in "iu":
            if len(odd := np.flatnonzero(known & ((y < 0) | (y >= len(classes))))):
                raise DataError(
                    f"Row {odd[0]} of {place} is {y[odd[0]]}, but classes has only {len(classes)} names."
                )
            y = classes[np.where(known, y, 0)]
        return replace(rows, labels=y), where

    def doubt(self, train: Split | None) -> str:
        if (
            train is None
            or self.classes is not None
            or train.labels.ndim > 1
            or train.labels.dtype.kind in "UO"
        ):
            return ""
        return doubt_about(train.labels.tolist(), str(self.path), "save them as y.astype(str)")

    def _minus_one_is_unlabelled(self) -> bool:
        values = {str(v) for y in self.labels.values() if y.dtype.kind == "i" for v in np.unique(y).tolist()}
        if values == {"-1", "0", "1"} and self.classes is None:
            raise DataError(
                f"The labels in {self.path} are -1, 0 and 1. If -1 means no label, add an array `classes` of "
                "two names. If it is a class, save the labels as y.astype(str)."
            )
        return "-1" in values and (self.classes is not None or marks_unlabelled(values))

    def _splits(self, split: str, n_rows: int) -> np.ndarray:
        if (column := self.arrays.get(("split", split))) is None:
            return np.full(n_rows, split, _SPLIT_NAME)
        values, inverse = np.unique(as_text(column), return_inverse=True)
        splits = [split_in(str(value))[0] for value in values]
        if None in splits or column.shape != (n_rows,):
            raise DataError(f"The array `split` in {self.path} must say train, val or test for each row.")
        return np.array(splits, _SPLIT_NAME)[inverse]


def as_text(array: np.ndarray) -> np.ndarray:
    """Bytes and objects as text; other arrays as they are."""
    if array.dtype.kind not in "SO":
        return array
    distinct, inverse = np.unique(array, return_inverse=True)
    texts = [decoded(value) if isinstance(value, bytes) else str(value) for value in distinct.tolist()]
    return text_array(texts)[inverse].reshape(array.shape)


def _whole(y: np.ndarray, place: str) -> np.ndarray:
    """Text or whole numbers of shape (n,), or an (n, K) matrix of 0 and 1."""
    y = as_text(np.array(y).ravel() if y.ndim == 2 and 1 in y.shape else np.array(y))
    if y.dtype.kind not in "iubfUO":
        raise DataError(f"{place} holds {y.dtype}. A label is text or a whole number.")
    if y.ndim != 1 and not (y.ndim == 2 and y.dtype.kind in "iubf" and np.isin(y, (0, 1)).all()):
        raise DataError(f"{place} has shape {y.shape}. Give one label for each row, or a matrix of 0 and 1.")
    if y.dtype.kind == "f":
        if len(
            odd := np.flatnonzero(
                ~(np.abs(y) < 2.0**63 if y.itemsize > 2 else np.isfinite(y)) | (y != y.round())
            )
        ):
            raise DataError(f"Row {odd[0]} of {place} is {y[odd[0]]}. A label is text or a whole number.")
        y = y.astype(np.int64)
    return y
