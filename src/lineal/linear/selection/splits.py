"""The rows of each fold and of the final fit, through a preprocessor fitted on their training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import array_api_compat as compat
import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from lineal._support.out_of_core import gather, is_mapped, row_blocks, take_rows
from lineal.linear.arrays import Array, like, namespace, to_numpy
from lineal.linear.inputs import as_rows, weigh_classes
from lineal.linear.path import Path
from lineal.linear.rows.blocks import ArrayRows, Rows
from lineal.linear.selection.folds import Fold
from lineal.linear.settings import Settings

# About how many whole fits a search costs on all the folds, and on one of them.
_FITS_IN_SEARCH, _FITS_IN_FOLD = 9, 3
_COPIED_BYTES = 400 * 2**20


@dataclass(frozen=True)
class Splitter:
    X: Any
    classes: np.ndarray
    labels: np.ndarray
    sample_weights: np.ndarray
    groups: Any
    class_weight: Any
    preprocessor: Any
    settings: Settings

    def only(self, indices: np.ndarray) -> np.ndarray:
        """The sample weights of these rows, and zero for the others."""
        return self.sample_weights * np.bincount(indices, minlength=len(self.labels))

    def weighed(self, weights: np.ndarray) -> np.ndarray:
        return weigh_classes(self.class_weight, self.classes, self.labels, weights)

    @cached_property
    def group_numbers(self) -> np.ndarray | None:
        return None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    def count(self, weights: np.ndarray) -> float:
        """How many independent examples have weight: groups, or rows, whose weights count as repeats."""
        if self.group_numbers is not None:
            return len(np.unique(self.group_numbers[weights > 0]))
        return float(np.clip(weights.sum(), np.count_nonzero(weights), 100 * np.count_nonzero(weights)))

    def final(self, weights: np.ndarray, shared: bool) -> tuple[Any, Path]:
        """The preprocessor and the path of the final fit, whose set-up may be `shared` with folds."""
        return self._path(weights, _FITS_IN_SEARCH if shared and self.preprocessor is None else 1, copies=2)

    def split(self, fold: Fold, final: Path, copies: int) -> tuple[Path, Rows]:
        """A path on the fold's training rows, and all the rows weighted so that only the held-out count.

        Without a preprocessor, these are the final fit's rows. So many `copies` of folds are held at once.
        """
        training, held = self.only(fold[0]), self.weighed(self.only(fold[1]))
        if self.preprocessor is not None:
            path = self._path(training, _FITS_IN_FOLD, copies + 1)[1]
            return path, path.objective.rows.reweighted(held)
        rows = final.objective.rows
        own = _without_idle_rows(rows.reweighted(self.weighed(training)), copies)
        return Path(own, self.settings, spectrum=final.objective.spectrum), rows.reweighted(held)

    def _path(self, weights: np.ndarray, n_fits: int, copies: int) -> tuple[Any, Path]:
        fitted = None if self.preprocessor is None else self._fit_preprocessor(weights)
        X = self.X if fitted is None else transformed(fitted, self.X, copies)
        return fitted, Path(
            as_rows(X, self.labels, self.weighed(weights), len(self.classes)), self.settings, n_fits
        )

    def _fit_preprocessor(self, weights: np.ndarray) -> Any:
        fitted, X = clone(self.preprocessor), _on_host(self.X)
        y = self.classes[self.labels] if self.labels.ndim == 1 else self.labels
        if not weights.all() and not getattr(fitted, "ignores_rows_of_no_weight", False):
            used = np.flatnonzero(weights)
            X, y, weights = X.iloc[used] if hasattr(X, "iloc") else take_rows(X, used), y[used], weights[used]
        weighting = {"sample_weight": weights} if has_fit_parameter(fitted, "sample_weight") else {}
        return fitted.fit(X, y, **weighting)


def _without_idle_rows(rows: Rows, copies: int) -> Rows:
    """A copy without the rows of no weight, which every pass would read for nothing, if it is small."""
    in_memory = isinstance(rows.template, np.ndarray) and not rows.mapped
    if not in_memory or copies * rows.shape[0] * rows.shape[1] * rows.template.itemsize > _COPIED_BYTES:
        return rows
    used = np.flatnonzero(rows.weights)
    return ArrayRows(rows.take(used), rows.labels[used], rows.weights[used], rows.n_classes)


def _on_host(X: Any) -> Any:
    return X if hasattr(X, "iloc") else to_numpy(X)


def transformed(preprocessor: Any, X: Any, copies: int = 1) -> Array:
    """X through a transformer, a block at a time, and on disk if so many copies are too large."""
    blocks = (preprocessor.transform(_on_host(getattr(X, "iloc", X)[part, :])) for part in row_blocks(X))
    dense = (block.toarray() if issparse(block) else np.asarray(block) for block in blocks)
    result = gather(dense, X.shape[0], is_mapped(X), copies)
    if isinstance(X, np.ndarray) or hasattr(X, "iloc") or compat.is_dask_array(X):
        return result
    return like(result, X, getattr(namespace(X), result.dtype.name))
