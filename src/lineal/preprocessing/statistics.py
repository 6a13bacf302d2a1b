"""What each preprocessing method learns from the training rows, which are read in blocks."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from lineal._support.out_of_core import memory_bytes, require_finite, row_blocks
from lineal.errors import DataError, LinealError, warn
from lineal.preprocessing.feature_map import (
    CACHE_BLOCK,
    PRODUCT_BLOCK,
    ROTATIONS,
    UNIT_LENGTH,
    FeatureMap,
    centred_blocks,
    check_method,
    precision,
)

_CHEAP_COVARIANCE = 2e10  # up to this many multiplications, a covariance is taken in float64


@dataclass(frozen=True)
class Preprocessing:
    """A method with its settings checked, before it has seen any row."""

    method: str
    n_components: int | None = None

    def __post_init__(self) -> None:
        check_method(self.method)
        if self.n_components is None:
            return
        if self.method not in ROTATIONS:
            warn(f"n_components applies to decorrelate and whiten; {self.method} keeps every column.")
        if not isinstance(self.n_components, Integral) or self.n_components < 1:
            raise LinealError(f"n_components must be a whole number from 1 up, not {self.n_components!r}.")

    def fit(self, rows: np.ndarray, weights: np.ndarray) -> FeatureMap:
        """Nothing is learned from a row of no weight."""
        return _fit_map(self.method, rows, weights / weights.sum(), self.n_components)


def _fit_map(method: str, rows: np.ndarray, shares: np.ndarray, n_components: int | None) -> FeatureMap:
    """`shares` are the rows' weights, which sum to one."""
    mean = _mean(rows, shares)
    if method in ROTATIONS:
        return FeatureMap(method, mean, _projection(rows, shares, mean, method == "whiten", n_components))
    if method in ("none", "center", UNIT_LENGTH):
        return FeatureMap(method, mean if method == "center" else np.zeros_like(mean), np.ones_like(mean))
    low, high, std, seldom = _column_statistics(rows, shares, mean)
    constant = high - low <= 2 * np.finfo(precision(rows)).eps * np.abs(mean)
    scale = _safe_inverse(std if method == "standardize" else high - low, constant, seldom)
    return FeatureMap(method, low if method == "minmax" else mean, scale)


def _mean(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    # Summing differences from one row makes the mean of a constant column exact.
    anchor = rows[shares.argmax()].astype(np.float64)
    total = np.zeros_like(anchor)
    for part in row_blocks(rows, values=CACHE_BLOCK):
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
    for part in row_blocks(rows, values=CACHE_BLOCK):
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
    noise += (np.finfo(precision(rows)).eps * mean) ** 2
    least = variances[-1] * len(variances) * np.finfo(np.float64).eps
    limit = np.maximum(np.einsum("i,ij,ij->j", noise, axes, axes), least)
    real = (variances > limit) | (not whiten and not wide)
    chosen = np.flatnonzero(real)[::-1][:n_components]
    if not chosen.size:
        return np.zeros((rows.shape[1], 1), precision(rows))
    axes = axes.take(chosen, axis=1)
    axes *= np.where(axes.max(axis=0) >= -axes.min(axis=0), 1, -1) / (
        np.sqrt(variances[chosen]) if whiten else 1
    )
    return np.ascontiguousarray(axes, precision(rows))


def _axes_from_covariance(rows: np.ndarray, shares: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, ...]:
    """Rising variances, their axes, and the variance that rounding may have added to each column."""
    width = rows.shape[1]
    dtype = np.dtype(np.float64) if rows.size * width <= _CHEAP_COVARIANCE else precision(rows)
    covariance = np.zeros((width, width))
    relative = np.sqrt(shares / shares.max()).astype(dtype)[:, None]
    for part, centred in centred_blocks(rows, mean, dtype, PRODUCT_BLOCK):
        if relative[part].min() < 1:
            centred *= relative[part]
        covariance += centred.T @ centred
    covariance *= shares.max()
    rounding = np.finfo(dtype).eps * (4 + np.sqrt(width)) + np.finfo(precision(rows)).eps ** 2
    return *np.linalg.eigh(covariance), rounding * covariance.diagonal()


def _axes_from_gram(rows: np.ndarray, shares: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, ...]:
    """The same through the N x N matrix of inner products, for more columns than rows."""
    counted = shares > 0
    centred = rows[counted] - mean
    centred *= np.sqrt(shares[counted, None])
    variances, mixtures = np.linalg.eigh(centred @ centred.T)
    axes = centred.T @ mixtures
    axes /= np.maximum(np.sqrt(np.einsum("ij,ij->j", axes, axes)), np.finfo(np.float64).tiny)
    return variances, axes, np.finfo(precision(rows)).eps ** 2 * np.einsum("ij,ij->j", centred, centred)
