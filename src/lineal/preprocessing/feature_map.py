"""A fitted preprocessing, as a value that prediction can use without scikit-learn."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lineal._support.out_of_core import require_finite, row_blocks
from lineal.errors import LinealError

UNIT_LENGTH = "l2-normalize"
ROTATIONS = ("decorrelate", "whiten")
METHODS = ("none", "center", "minmax", "mean-normalize", "standardize", *ROTATIONS, UNIT_LENGTH)

CACHE_BLOCK = 2**17  # values in a block of element-wise work
PRODUCT_BLOCK = 2**26  # values in a block that goes into a matrix product


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """z = (x - offset) * factor, or (x - offset) @ factor for a rotation.

    `l2-normalize` first brings x to unit length, which is the only step of any method that is not affine.
    """

    method: str
    offset: np.ndarray
    factor: np.ndarray

    def __post_init__(self) -> None:
        check_method(self.method)
        if (
            self.offset.ndim != 1
            or self.factor.ndim != 1 + self.rotates
            or len(self.factor) != len(self.offset)
        ):
            raise LinealError(
                f"Preprocessing by {self.method} needs an offset and a {factor_name(self.method)} "
                "of matching shapes."
            )

    @property
    def rotates(self) -> bool:
        return self.method in ROTATIONS

    @property
    def normalizes(self) -> bool:
        return self.method == UNIT_LENGTH

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """The rows are read in blocks. Float32 and float16 give float32."""
        factor = self.factor.astype(precision(rows), copy=False)
        result = np.empty((len(rows), factor.shape[-1]), factor.dtype)
        if self.normalizes:
            for part in row_blocks(rows, values=CACHE_BLOCK):
                require_finite(rows[part], part.start)
                result[part] = unit_length(rows[part])
            return result
        multiply, size = (np.matmul, PRODUCT_BLOCK) if self.rotates else (np.multiply, CACHE_BLOCK)
        for part, centred in centred_blocks(rows, self.offset, factor.dtype, size):
            require_finite(centred, part.start)
            multiply(centred, factor, out=result[part])
        return result

    def fold(self, coef: ArrayLike, intercept: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Float64 weights (K, d) and biases that take in the affine step."""
        weights = np.asarray(coef, np.float64)
        weights = weights @ self.factor.T if self.rotates else weights * self.factor
        return weights, np.asarray(intercept, np.float64) - weights @ self.offset

    def require_affine(self) -> None:
        if self.normalizes:
            raise LinealError(
                f"{self.method} is not linear, so no weights on the raw features give the same scores. "
                "coef_ applies to features of unit length."
            )

    def arrays(self) -> dict[str, np.ndarray]:
        return {"offset": self.offset, factor_name(self.method): self.factor}

    @classmethod
    def from_arrays(cls, method: str, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(method, *(arrays.get(name, np.empty(())) for name in ("offset", factor_name(method))))


def check_method(method: str) -> None:
    if method not in METHODS:
        raise LinealError(f"Unknown preprocessing {method!r}. Choose from: {', '.join(METHODS)}.")


def factor_name(method: str) -> str:
    return "projection" if method in ROTATIONS else "scale"


def precision(rows: np.ndarray) -> np.dtype:
    return np.result_type(rows.dtype, np.float32)


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Each row over its Euclidean norm, in float64. A row of zeros stays as it is."""
    rows = np.asarray(rows, np.float64)
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)


def centred_blocks(
    rows: np.ndarray, offset: np.ndarray, dtype: np.dtype, size: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of rows - offset in one reused buffer. Rounding comes after the float64 subtraction."""
    buffer = np.empty(rows[next(row_blocks(rows, values=size))].shape, dtype)
    for part in row_blocks(rows, values=size):
        yield part, np.subtract(rows[part], offset, out=buffer[: len(rows[part])], dtype=np.float64)
