"""The rows of each fold and of the final fit, through a preprocessor fitted on their training rows."""

from dataclasses import dataclass
from typing import Any

import array_api_compat as compat
import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from lineal._support.out_of_core import gather, is_mapped, take_rows
from lineal._support.parallel import slices
from lineal.linear.inputs import as_rows, weigh_classes
from lineal.linear.path import Path
from lineal.linear.rows.arrays import Array, like, namespace, to_numpy
from lineal.linear.rows.blocks import ArrayRows, Rows
from lineal.linear.selection.folds import Fold
from lineal.linear.selection.validation import Split
from lineal.linear.span import Shortcut
from lineal.preprocessing import Preprocessor

#: About how many values of `reg` a search tries.
FITS_PER_FOLD = 6
_COPIED_BYTES = 400 * 2**20


@dataclass(frozen=True)
class Splitter:
    X: Array
    classes: np.ndarray
    labels: np.ndarray
    sample_weights: np.ndarray
    class_weight: Any
    preprocessor: Any
    n_folds: int

    def only(self, indices: np.ndarray) -> np.ndarray:
        """The sample weights of these rows, and zero for the others."""
        return self.sample_weights * np.bincount(indices, minlength=len(self.labels))

    def rows(self, weights: np.ndarray) -> tuple[Any, Rows]:
        """A preprocessor fitted on the rows that have weight, and all the rows through it."""
        fitted = None if self.preprocessor is None else self._fit_preprocessor(weights)
        X = self.X if fitted is None else transformed(fitted, self.X, self.n_folds + 1)
        return fitted, as_rows(X, self.labels, self._weighed(weights))

    def split(self, fold: Fold, final: Shortcut) -> Split:
        """Without a preprocessor, a fold is the final fit's rows with other weights."""
        training, held = self.only(fold[0]), self._weighed(self.only(fold[1]))
        n_classes, settings = len(self.classes), final.path.settings
        if self.preprocessor is None:
            rows = final.rows.relabelled(self.labels, self._weighed(training))
            path = Path(self._trimmed(rows), n_classes, settings, final.path.objective.geometry)
        else:
            own = Shortcut(self.rows(training)[1], n_classes, settings, FITS_PER_FOLD)
            rows, path = own.rows, own.path
        return Split(path, float(training.sum()), rows.relabelled(self.labels, held), held[held > 0])

    def _trimmed(self, rows: Rows) -> Rows:
        """A copy without the rows of no weight, which every pass would read for nothing, if it is small."""
        if rows.mapped or not isinstance(rows.template, np.ndarray):
            return rows
        if self.n_folds * rows.shape[0] * rows.shape[1] * rows.template.itemsize > _COPIED_BYTES:
            return rows
        used = np.flatnonzero(rows.weights)
        return ArrayRows(rows.take(used), rows.labels[used], rows.weights[used])

    def _weighed(self, weights: np.ndarray) -> np.ndarray:
        return weigh_classes(self.class_weight, self.classes, self.labels, weights)

    def _fit_preprocessor(self, weights: np.ndarray) -> Any:
        fitted, X, y = clone(self.preprocessor), to_numpy(self.X), self.classes[self.labels]
        # Only lineal's own is known to learn nothing from a row of no weight.
        if not weights.all() and not isinstance(fitted, Preprocessor):
            used = np.flatnonzero(weights)
            X, y, weights = take_rows(X, used), y[used], weights[used]
        return fitted.fit(
            X, y, **({"sample_weight": weights} if has_fit_parameter(fitted, "sample_weight") else {})
        )


def transformed(preprocessor: Any, X: Array, copies: int = 1) -> Array:
    """X through a transformer, a slab at a time, and on disk if so many copies are too large."""
    slabs = (
        np.asarray(preprocessor.transform(to_numpy(X[part, :])))
        for part in slices(X.shape[0], 2**22 // X.shape[1])
    )
    result = gather(slabs, X.shape[0], is_mapped(X), copies)
    if isinstance(X, np.ndarray) or compat.is_dask_array(X):
        return result
    return like(result, X, getattr(namespace(X), result.dtype.name))
