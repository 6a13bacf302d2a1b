"""Affine maps of the features, with statistics from the training rows alone."""

import warnings
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lineal._support.out_of_core import memory_bytes, require_finite
from lineal.errors import DataError, LinealError, LinealWarning

METHODS = ("none", "center", "minmax", "mean-normalize", "standardize", "decorrelate", "whiten")
ROTATIONS = ("decorrelate", "whiten")

_CACHE_BLOCK = 2**17  # values in a block of element-wise work
_PRODUCT_BLOCK = 2**26  # values in a block that goes into a matrix product
_CHEAP_COVARIANCE = 2e10  # up to this many multiplications, a covariance is taken in float64


class Preprocessor(TransformerMixin, BaseEstimator):
    """Shift, then scale or rotate: z = (x - offset_) * scale_, or z = (x - offset_) @ projection_.

    | method | z |
    |---|---|
    | `none`, `center` | x; x - mean |
    | `minmax`, `mean-normalize` | (x - min) / (max - min); (x - mean) / (max - min) |
    | `standardize` | (x - mean) / std, with N in the denominator of the variance |
    | `decorrelate`, `whiten` | the principal components; the same with unit variance |

    A constant column is not scaled. A column that is constant in all but one row, or in 99% of them, is
    divided by no less than a tenth of the other columns' median spread. `whiten` leaves out the axes along
    which the training rows do not vary. `n_components` keeps at most that many axes.

    Rows are read in blocks, so X may be a memory map. Float32 and float16 give float32.
    """

    offset_: np.ndarray
    scale_: np.ndarray
    projection_: np.ndarray

    def __init__(self, method: str = "standardize", n_components: int | None = None) -> None:
        self.method = method
        self.n_components = n_components

    def check_settings(self) -> None:
        """Raise LinealError for settings that `fit` would refuse."""
        if self.method not in METHODS:
            raise LinealError(f"Unknown preprocessing {self.method!r}. Choose from: {', '.join(METHODS)}.")
        if self.n_components is None:
            return
        if self.method not in ROTATIONS:
            message = f"n_components applies to decorrelate and whiten; {self.method} keeps every column."
            warnings.warn(message, LinealWarning, stacklevel=2)
        if not isinstance(self.n_components, Integral) or self.n_components < 1:
            raise LinealError(f"n_components must be a whole number from 1 up, not {self.n_components!r}.")

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the map. A row of weight w counts as w copies of that row."""
        self.check_settings()
        rows = self._validated(X, reset=True)
        shares = _shares(sample_weight, len(rows))
        mean = _mean(rows, shares)
        for stale in ("scale_", "projection_"):
            self.__dict__.pop(stale, None)
        self.offset_ = np.zeros_like(mean) if self.method == "none" else mean
        if self.method in ROTATIONS:
            self.projection_ = _projection(rows, shares, mean, self.method == "whiten", self.n_components)
        elif self.method in ("none", "center"):
            self.scale_ = np.ones_like(mean)
        else:
            low, high, std, seldom = _column_statistics(rows, shares, mean)
            constant = high - low <= 2 * np.finfo(_precision(rows)).eps * np.abs(mean)
            self.scale_ = _safe_inverse(std if self.method == "standardize" else high - low, constant, seldom)
            if self.method == "minmax":
                self.offset_ = low
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = self._validated(X, reset=False)
        rotates = self.method in ROTATIONS
        factor = (self.projection_ if rotates else self.scale_).astype(_precision(rows), copy=False)
        result = np.empty((len(rows), factor.shape[-1]), factor.dtype)
        apply = np.matmul if rotates else np.multiply
        size = _PRODUCT_BLOCK if rotates else _CACHE_BLOCK
        for part, centred in _centred_blocks(rows, self.offset_, factor.dtype, size):
            require_finite(centred, part.start)
            apply(centred, factor, out=result[part])
        return result

    def undo(self, coef: ArrayLike, intercept: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The float64 weights (K, d) and biases that give the same scores on untransformed features."""
        check_is_fitted(self)
        weights = np.asarray(coef, np.float64)
        weights = weights @ self.projection_.T if self.method in ROTATIONS else weights * self.scale_
        return weights, np.asarray(intercept, np.float64) - weights @ self.offset_

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole fitted state, as `from_arrays` takes it."""
        check_is_fitted(self)
        return {name: getattr(self, f"{name}_") for name in ("offset", _factor_name(self.method))}

    @classmethod
    def from_arrays(cls, method: str, arrays: Mapping[str, np.ndarray]) -> Self:
        fitted = cls(method)
        fitted.check_settings()
        name = _factor_name(method)
        offset, factor = arrays.get("offset", np.empty(())), arrays.get(name, np.empty(()))
        if offset.ndim != 1 or factor.ndim != 1 + (method in ROTATIONS) or len(factor) != len(offset):
            raise LinealError(f"Preprocessing by {method} needs an offset and a {name} of matching shapes.")
        fitted.__dict__.update({"offset_": offset, f"{name}_": factor, "n_features_in_": len(offset)})
        return fitted

    def _validated(self, X: ArrayLike, reset: bool) -> np.ndarray:
        return validate_data(self, X, reset=reset, dtype="numeric", ensure_all_finite=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _factor_name(method: str) -> str:
    return "projection" if method in ROTATIONS else "scale"


def _precision(rows: np.ndarray) -> np.dtype:
    return np.result_type(rows.dtype, np.float32)


def _shares(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Weights that sum to one."""
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights.shape != (n_rows,):
        raise DataError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise DataError("Sample weights must be finite, not negative, and not all zero.")
    return weights / weights.sum()


def _blocks(rows: np.ndarray, size: int) -> Iterator[slice]:
    step = max(size // rows.shape[1], 16)
    return (slice(start, start + step) for start in range(0, len(rows), step))


def _centred_blocks(
    rows: np.ndarray, offset: np.ndarray, dtype: np.dtype, size: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of rows - offset in one reused buffer. Rounding comes after the float64 subtraction."""
    buffer = np.empty(rows[next(_blocks(rows, size))].shape, dtype)
    for part in _blocks(rows, size):
        yield part, np.subtract(rows[part], offset, out=buffer[: len(rows[part])], dtype=np.float64)


def _mean(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    # Summing differences from one row makes the mean of a constant column exact.
    anchor = rows[shares.argmax()].astype(np.float64)
    total = np.zeros_like(anchor)
    for part in _blocks(rows, _CACHE_BLOCK):
        require_finite(rows[part], part.start)
        with np.errstate(invalid="ignore"):  # a bad anchor is reported when its block comes
            total += shares[part] @ (rows[part] - anchor)
    return anchor + total


def _column_statistics(rows: np.ndarray, shares: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, ...]:
    """Minimum, maximum, standard deviation, and whether the column seldom leaves its usual value."""
    present = np.flatnonzero(shares)
    usual = np.median(rows[present[:: max(len(present) // 15, 1)]], axis=0)
    low, high = np.full_like(mean, np.inf), np.full_like(mean, -np.inf)
    variance, unusual = np.zeros_like(mean), np.zeros_like(mean)
    for part in _blocks(rows, _CACHE_BLOCK):
        counted = shares[part] > 0
        block, weights = rows[part][counted].astype(np.float64, copy=False), shares[part][counted]
        np.minimum(low, block.min(axis=0, initial=np.inf), out=low)
        np.maximum(high, block.max(axis=0, initial=-np.inf), out=high)
        unusual += weights @ (block != usual)
        block -= mean
        variance += weights @ np.square(block, out=block)
    return low, high, np.sqrt(variance), unusual < np.clip(1.5 / len(present), 0.01, 0.15)


def _safe_inverse(spread: np.ndarray, constant: np.ndarray, seldom: np.ndarray) -> np.ndarray:
    """1 / spread, except where the training rows say too little about a column's spread on new data."""
    trusted = spread[~constant & ~seldom]
    floor = 0.1 * (np.median(trusted) if trusted.size else spread.max())
    return 1 / np.where(constant, 1.0, np.where(seldom, np.maximum(spread, floor), spread))


def _projection(
    rows: np.ndarray, shares: np.ndarray, mean: np.ndarray, whiten: bool, n_components: int | None
) -> np.ndarray:
    """Principal axes (d, k) by falling variance, each with its largest entry positive."""
    count, width = int(np.count_nonzero(shares)), rows.shape[1]
    wide = count <= width
    # At the peak there are about four float64 arrays of the size of the axes.
    if (size := 32 * min(count, width) * width) > memory_bytes():
        raise DataError(
            f"The principal axes of {count:,} rows of {width:,} features need {size / 1e9:,.1f} GB, "
            "more than the memory here. Choose smaller features, or standardize."
        )
    variances, axes, noise = (_axes_from_gram if wide else _axes_from_covariance)(rows, shares, mean)
    # An axis is real if its variance exceeds the rounding in the sums and in the features themselves.
    noise += (np.finfo(_precision(rows)).eps * mean) ** 2
    least = variances[-1] * len(variances) * np.finfo(np.float64).eps
    limit = np.maximum(np.einsum("i,ij,ij->j", noise, axes, axes), least)
    real = (variances > limit) | (not whiten and not wide)
    chosen = np.flatnonzero(real)[::-1][:n_components]
    if not chosen.size:
        return np.zeros((rows.shape[1], 1), _precision(rows))
    axes = axes.take(chosen, axis=1)
    axes *= np.where(axes.max(axis=0) >= -axes.min(axis=0), 1, -1) / (
        np.sqrt(variances[chosen]) if whiten else 1
    )
    return np.ascontiguousarray(axes, _precision(rows))


def _axes_from_covariance(rows: np.ndarray, shares: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, ...]:
    """Rising variances, their axes, and the variance that rounding may have added to each column."""
    width = rows.shape[1]
    dtype = np.dtype(np.float64) if rows.size * width <= _CHEAP_COVARIANCE else _precision(rows)
    covariance = np.zeros((width, width))
    relative = np.sqrt(shares / shares.max()).astype(dtype)[:, None]
    for part, centred in _centred_blocks(rows, mean, dtype, _PRODUCT_BLOCK):
        if relative[part].min() < 1:
            centred *= relative[part]
        covariance += centred.T @ centred
    covariance *= shares.max()
    rounding = np.finfo(dtype).eps * (4 + np.sqrt(width)) + np.finfo(_precision(rows)).eps ** 2
    return *np.linalg.eigh(covariance), rounding * covariance.diagonal()


def _axes_from_gram(rows: np.ndarray, shares: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, ...]:
    """The same through the N x N matrix of inner products, for more columns than rows."""
    counted = shares > 0
    centred = rows[counted] - mean
    centred *= np.sqrt(shares[counted, None])
    variances, mixtures = np.linalg.eigh(centred @ centred.T)
    axes = centred.T @ mixtures
    axes /= np.maximum(np.sqrt(np.einsum("ij,ij->j", axes, axes)), np.finfo(np.float64).tiny)
    return variances, axes, np.finfo(_precision(rows)).eps ** 2 * np.einsum("ij,ij->j", centred, centred)
