"""The labelled rows of one job, and the paths on them: of the final fit, and of each fold."""

from collections.abc import Callable, Mapping
from typing import Any

import array_api_compat as compat
import numpy as np

from lineal._support.out_of_core import gather, is_mapped, row_blocks
from lineal._support.weights import check_weights
from lineal.errors import DataError, LinealError
from lineal.linear.arrays import Array, like, namespace, to_numpy
from lineal.linear.path import Path
from lineal.linear.rows.blocks import ArrayRows, Rows
from lineal.linear.rows.cluster import ClusterRows
from lineal.linear.selection.folds import Fold
from lineal.linear.settings import Settings

# About how many whole fits a search costs on all the folds, and on one of them.
_FITS_IN_SEARCH, _FITS_IN_FOLD = 9, 3
_COPIED_BYTES = 400 * 2**20
# With so few classes, a smooth loss and l2, copying a fold costs more than its passes would save.
_FEW_CLASSES = 32

#: Learns from X, y and weights, and not from rows of no weight. Gives what it learned, and its transform.
Preprocess = Callable[[Any, np.ndarray, np.ndarray], tuple[Any, Callable[[Any], np.ndarray]]]


def as_rows(X: Array, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> Rows:
    return (ClusterRows if compat.is_dask_array(X) else ArrayRows)(X, labels, weights, n_classes)


def weigh_classes(
    class_weight: Any, classes: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Sample weights times class weights. "balanced" gives every class the same total."""
    if class_weight is None:
        return weights
    if labels.ndim == 2:
        raise LinealError(
            "class_weight needs one class for each row. With several labels, use sample_weight."
        )
    if isinstance(class_weight, Mapping):
        factors = np.array([class_weight.get(name, 1.0) for name in classes.tolist()], float)
        unknown = set(class_weight) - set(classes.tolist())
        if unknown and set(classes.tolist()) - set(class_weight):
            raise LinealError(f"class_weight has {unknown.pop()!r}, but there is no such class.")
    else:
        totals = np.bincount(labels, weights, len(classes))
        factors = weights.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    return check_weights(weights * factors[labels], len(labels))


class Examples:
    """`y` has a class for each row, or is an (n, K) matrix of zeros and ones. `labels` is it for solvers."""

    def __init__(
        self,
        X: Any,
        y: np.ndarray,
        settings: Settings,
        weights: Any = None,
        groups: Any = None,
        preprocess: Preprocess | None = None,
    ) -> None:
        self.X, self.y, self.groups, self._preprocess = X, y, groups, preprocess
        self.settings, self.weights = settings.for_labels(y), check_weights(weights, len(y))
        self.classes: np.ndarray
        self.labels: np.ndarray
        self.classes, self.labels = (
            np.unique(y, return_inverse=True) if y.ndim == 1 else (np.arange(y.shape[1]), y.astype(np.int8))
        )
        self.members = None if groups is None else np.unique(groups, return_inverse=True)[1]
        used = self.labels[self.weighed(self.weights) > 0]
        if (used == used[0]).all():
            if y.ndim == 2:
                raise DataError("Every row has the same labels, so there is nothing to learn.")
            raise DataError(
                f"Training needs two classes or more, but there is one class: {str(self.classes[used[0]])!r}."
            )

    def only(self, indices: np.ndarray) -> np.ndarray:
        """The sample weights of these rows, and zero for the others."""
        return self.weights * np.bincount(indices, minlength=len(self.labels))

    def weighed(self, weights: np.ndarray) -> np.ndarray:
        return weigh_classes(self.settings.class_weight, self.classes, self.labels, weights)

    def count(self, weights: np.ndarray) -> float:
        """How many independent examples have weight: groups, or rows, whose weights count as repeats."""
        if self.members is not None:
            return len(np.unique(self.members[weights > 0]))
        return float(np.clip(weights.sum(), np.count_nonzero(weights), 100 * np.count_nonzero(weights)))

    def path(self, weights: np.ndarray, with_folds: bool = False) -> tuple[Any, Path]:
        """What the preprocessing learned from these weights, and the path on its output."""
        return self._path(
            weights, _FITS_IN_SEARCH if with_folds and not self._preprocess else 1, 1 + with_folds
        )

    def split(self, fold: Fold, final: Path, copies: int) -> tuple[Path, Rows]:
        """A path on the fold's training rows, and all the rows weighted so that only the held-out count.

        Without preprocessing, these are the final fit's rows. So many `copies` of folds are held at once.
        """
        training, held, rows = self.only(fold[0]), self.weighed(self.only(fold[1])), final.objective.rows
        if self._preprocess:
            path = self._path(training, _FITS_IN_FOLD, copies + 1)[1]
            return path, path.objective.rows.reweighted(held)
        own, used = rows.reweighted(self.weighed(training)), np.flatnonzero(self.weighed(training))
        quick = (
            rows.n_classes <= _FEW_CLASSES and self.settings.penalty == "l2" and not self.settings.loss.box
        )
        if not quick and rows.has_room(copies * rows.shape[1], _COPIED_BYTES):
            # Every pass would read the rows of no weight for nothing.
            own = ArrayRows(rows.take(used), rows.labels[used], own.weights[used], rows.n_classes)
        return Path(own, self.settings, spectrum=final.objective.spectrum), rows.reweighted(held)

    def _path(self, weights: np.ndarray, n_fits: int, copies: int) -> tuple[Any, Path]:
        X, learned = self.X, None
        if self._preprocess:
            learned, transform = self._preprocess(_on_host(X), self.y, weights)
            X = transformed(transform, X, copies)
        return learned, Path(
            as_rows(X, self.labels, self.weighed(weights), len(self.classes)), self.settings, n_fits
        )


def _on_host(X: Any) -> Any:
    return X if hasattr(X, "iloc") else to_numpy(X)


def transformed(transform: Callable[[Any], np.ndarray], X: Any, copies: int = 1) -> Array:
    """An array or a data frame, transformed a block at a time; on disk if so many copies are too large."""
    blocks = (transform(_on_host(getattr(X, "iloc", X)[part, :])) for part in row_blocks(X))
    result = gather(blocks, X.shape[0], is_mapped(X), copies)
    if isinstance(X, np.ndarray) or hasattr(X, "iloc") or compat.is_dask_array(X):
        return result
    return like(result, X, getattr(namespace(X), result.dtype.name))
