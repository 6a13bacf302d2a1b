"""What the array API lacks, and the two matrix products that a fit spends its time in.

A function whose name ends in an underscore may overwrite its first argument; use what it returns.
"""

from typing import Any

import array_api_compat as compat
import numpy as np

type Array = Any
_NUMPY = np.ndarray, np.generic

# OpenBLAS multiplies without first repacking its operands up to this many multiply-adds.
_UNPACKED_PRODUCT = 10**6
# With more classes than this, NumPy is quickest when each example's scores lie together in memory.
_LONG_ROW = 256
_LONG_TENSOR_ROW = 32


def namespace(array: Array) -> Any:
    """NumPy is used bare: it follows the standard, and the compatibility wrappers are slower."""
    return np if isinstance(array, _NUMPY) else compat.array_namespace(array)


def to_numpy(array: Array) -> np.ndarray:
    if compat.is_torch_array(array):
        # NumPy has no bfloat16.
        return (array.float() if "bfloat" in str(array.dtype) else array).detach().cpu().numpy()
    if compat.is_dask_array(array):
        return array.compute()
    return np.asanyarray(array) if namespace(array) is np else np.from_dlpack(array)


def like(values: Any, model: Array, dtype: Any = None) -> Array:
    """`values` in the library and on the device of `model`, with its dtype unless another is given."""
    if isinstance(values, np.ndarray) and not isinstance(model, np.ndarray):
        values = np.require(values, requirements=["C", "W"])  # PyTorch takes no other layout
    return namespace(model).asarray(
        values, dtype=model.dtype if dtype is None else dtype, device=model.device
    )


def cast(array: Array, dtype: Any) -> Array:
    if isinstance(array, np.ndarray):
        return array.astype(dtype, copy=False)
    return namespace(array).astype(array, dtype, copy=False)


def transposed(matrix: Array) -> Array:
    """The transpose, laid out row by row."""
    xp = namespace(matrix)
    return xp.reshape(xp.reshape(matrix.T, (-1,)), matrix.shape[::-1])


def total(array: Array) -> float:
    """The sum of all entries, accumulated in float64."""
    xp = namespace(array)
    return float(xp.sum(array, dtype=xp.float64))


def dot(a: Array, b: Array) -> float:
    xp = namespace(a)
    return float(np.vdot(a, b) if xp is np else xp.reshape(a, (-1,)) @ xp.reshape(b, (-1,)))


def column_dot(a: Array, b: Array) -> Array:
    """The sum of `a * b` over the last axis but one."""
    xp = namespace(a)
    return np.einsum("...ij,...ij->...j", a, b) if xp is np else xp.sum(a * b, axis=-2)


def take(array: Array, indices: np.ndarray) -> Array:
    """The rows at host `indices`, which may have any shape."""
    xp = namespace(array)
    if xp is np:
        return array[indices]
    rows = xp.take(array, like(indices.ravel(), array, xp.int64), axis=0)
    return xp.reshape(rows, (*indices.shape, *array.shape[1:]))


def exp_(array: Array) -> Array:
    if isinstance(array, np.ndarray):
        return np.exp(array, out=array)
    return array.exp_() if compat.is_torch_array(array) else namespace(array).exp(array)


def clip_(array: Array, low: float, high: float = np.inf) -> Array:
    if isinstance(array, np.ndarray):
        return array.clip(low, high, out=array)
    return (
        array.clamp_(low, high) if compat.is_torch_array(array) else namespace(array).clip(array, low, high)
    )


def x_log_x(x: Array) -> Array:
    if compat.is_torch_array(x):
        return x.xlogy(x)
    xp = namespace(x)
    logs = xp.log(x + float(xp.finfo(x.dtype).smallest_normal))
    logs *= x
    return logs


def pick(scores: Array, labels: Array) -> Array:
    """Entry `labels[i]` of each column i."""
    xp = namespace(scores)
    if xp is np:
        return scores[labels, np.arange(len(labels))]
    return xp.take_along_axis(scores, labels[None, :], axis=0)[0, :]


def put_(scores: Array, labels: Array, values: Any) -> Array:
    """Set entry `labels[i]` of each column i."""
    xp = namespace(scores)
    if xp is np or compat.is_torch_array(scores):
        scores[labels, xp.arange(scores.shape[1], device=scores.device)] = values
        return scores
    return xp.where(xp.arange(scores.shape[0], device=scores.device)[:, None] == labels, values, scores)


def sum_by_class(columns: Array, labels: Array, weights: Array, n_classes: int) -> Array:
    """Column y of the result is the weighted sum of the columns labelled y: (m, n) gives (m, K)."""
    shape = n_classes, columns.shape[1]
    if isinstance(columns, np.ndarray) and n_classes > 128:
        from scipy.sparse import csc_array

        return (csc_array((weights, labels, np.arange(len(labels) + 1)), shape=shape) @ columns.T).T
    members = namespace(columns).zeros(shape, dtype=columns.dtype, device=columns.device)
    return backward(put_(members, labels, weights), columns.T).T


def _tile_height(X: Array, n_classes: int) -> int:
    """Rows per tile, or 0 for one whole product. With few classes, repacking X costs more than using it."""
    if not isinstance(X, np.ndarray) or n_classes > 32 or not X.flags.c_contiguous:
        return 0
    height = min(_UNPACKED_PRODUCT // (X.shape[1] * n_classes) // 16 * 16, 128)
    return height if height < len(X) else 0


def _opposite(pair: Array) -> bool:
    """Whether these are two NumPy rows, one the other's negative, as two classes' are. One then tells all."""
    return pair.shape[0] == 2 and isinstance(pair, np.ndarray) and np.array_equal(pair[0], -pair[1])


def forward(X: Array, columns: Array) -> Array:
    """Class-major scores (K, n) from rows (n, d) and contiguous weights (d, K)."""
    n_classes = columns.shape[1]
    if _opposite(columns.T):
        return np.stack([first := np.dot(X, columns[:, 0].copy()), -first])
    if n_classes > _LONG_ROW and isinstance(X, np.ndarray):
        return (X @ columns).T
    height = _tile_height(X, n_classes)
    if not height:
        return transposed(X @ columns) if n_classes <= 32 else columns.T @ X.T
    tiled = len(X) // height * height
    scores = np.empty((n_classes, len(X)), X.dtype)
    scores[:, :tiled] = (X[:tiled].reshape(-1, height, X.shape[1]) @ columns).reshape(tiled, -1).T
    scores[:, tiled:] = (X[tiled:] @ columns).T
    return scores


def affine(X: Array, columns: Array, bias: Array) -> Array:
    """`forward` plus a bias (K, 1). PyTorch adds it within the product, and keeps a row's scores together."""
    if compat.is_torch_array(X) and columns.shape[1] >= _LONG_TENSOR_ROW:
        return bias[:, 0].contiguous().addmm(X, transposed(columns).T).T
    scores = forward(X, columns)
    scores += bias
    return scores


def backward(values: Array, X: Array) -> Array:
    """The product of class-major values (K, n) and rows (n, d)."""
    if _opposite(values):  # Unlike `@`, `dot` lets other threads run however short its result is.
        return np.stack([first := np.dot(values[0], X), -first])
    height = _tile_height(X, values.shape[0])
    if not height:
        return values @ X
    tiled = len(X) // height * height
    tiles = values[:, :tiled].reshape(len(values), -1, height).transpose(1, 0, 2)
    return (tiles @ X[:tiled].reshape(-1, height, X.shape[1])).sum(axis=0) + values[:, tiled:] @ X[tiled:]


def less_class_mean(values: Array) -> Array:
    """`values` less their mean over the last axis but one. Two classes come out as exact opposites."""
    xp = namespace(values)
    if values.shape[-2] == 2:
        return (values - xp.flip(values, axis=-2)) / 2
    return values - xp.sum(values, axis=-2, keepdims=True) / values.shape[-2]


def inverse_cholesky(matrices: Array) -> Array:
    """The inverse of the lower Cholesky factor of each matrix, by halving, so that it is all products."""
    xp, size = namespace(matrices), matrices.shape[-1]
    if size <= 16:
        return xp.linalg.inv(xp.linalg.cholesky(matrices))
    half = size // 2
    top = inverse_cholesky(matrices[..., :half, :half])
    below = matrices[..., half:, :half] @ top.mT
    bottom = inverse_cholesky(matrices[..., half:, half:] - below @ below.mT)
    inverse = xp.zeros_like(matrices)
    inverse[..., :half, :half] = top
    inverse[..., half:, half:] = bottom
    inverse[..., half:, :half] = -(bottom @ (below @ top))
    return inverse
