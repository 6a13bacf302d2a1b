"""Refuse NaN and infinity, and say where they are."""

import numpy as np

from lineal.big_arrays import row_blocks
from lineal.errors import DataError


def require_finite(X: np.ndarray, first_row: int = 0, name: str = "the features") -> None:
    """Raise DataError for the first such row of a 2-D array, which is read in blocks.

    Where X is itself a block of a longer array, `first_row` is its place in that.
    """
    for rows in row_blocks(X):
        if not (finite := np.isfinite(X[rows])).all():
            row = first_row + rows.start + finite.all(axis=1).argmin()
            raise DataError(f"Row {row} of {name} holds NaN or infinity.")
