"""Sample weights, as every estimator takes them."""

import numpy as np
from numpy.typing import ArrayLike

from lineal.errors import DataError


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """One float64 weight for each row: finite, not negative, and not all zero. None weighs every row 1."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise DataError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    weights = np.broadcast_to(weights, (n_rows,))
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise DataError(f"Weights must be finite and not negative, but row {bad[0]} has {weights[bad[0]]}.")
    if not weights.any():
        raise DataError("Every sample weight is zero.")
    return weights
