"""Check what a caller passes to an estimator, without copying X."""

from typing import Any

import array_api_compat as compat
import numpy as np
from scipy.sparse import issparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from lineal._support.weights import check_weights
from lineal.errors import DataError
from lineal.linear.arrays import Array, to_numpy


def _is_foreign(array: Any) -> bool:
    return compat.is_array_api_obj(array) and not isinstance(array, np.ndarray | np.generic)


def _on_host(values: Any) -> Any:
    return to_numpy(values) if _is_foreign(values) else values


def check_features(estimator: Any, X: Any, reset: bool) -> Array:
    """Tensors, Dask arrays and memory maps stay where they are. NaN is found later, by the first pass."""
    if not _is_foreign(X) and not isinstance(X, np.memmap):
        return validate_data(estimator, X, reset=reset, ensure_all_finite=False)
    if X.ndim != 2 or not all(size > 0 for size in X.shape):
        raise DataError(
            f"X must have a known shape (n_samples, n_features), with some of each, not {tuple(X.shape)}."
        )
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return X.detach() if compat.is_torch_array(X) else X


def _label_matrix(y: np.ndarray) -> np.ndarray:
    if y.ndim != 2 or not ((y == 0) | (y == 1)).all():
        raise DataError(f"Labels of shape {y.shape} must be zeros and ones, with a column for each label.")
    return y.astype(np.int8)


def check_labels(y: Any, n_rows: int) -> np.ndarray:
    """One label for each row, or an (n, K) matrix of zeros and ones."""
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None.")
    y = y.toarray() if issparse(y) else _on_host(y)
    if (table := np.asarray(y)).shape[1:] > (1,):
        y = _label_matrix(table)
    elif not (isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "iubU"):
        y = column_or_1d(y, warn=True)
        if y.dtype.kind == "f" and not np.isfinite(y).all():
            raise DataError(f"The label of row {np.argmin(np.isfinite(y))} is NaN or infinity.")
        if y.dtype.kind == "O" and (
            odd := [row for row, label in enumerate(y) if isinstance(label, str) != isinstance(y[0], str)]
        ):
            raise DataError(
                f"Labels are of mixed kinds: row 0 has {y[0]!r}, but row {odd[0]} has {y[odd[0]]!r}."
            )
        check_classification_targets(np.unique(y).repeat(2) if y.dtype.kind != "O" else y[:1])
    if len(y) != n_rows:
        raise DataError(f"X has {n_rows} rows but y has {len(y)} labels: inconsistent numbers of samples.")
    return y


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    return check_weights(_on_host(sample_weight), n_rows)
