"""The one way in which solvers reach the data: a pure function applied to each block of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lineal._support.out_of_core import allocate, is_mapped
from lineal._support.parallel import map_blocks, slices
from lineal.linear import arrays
from lineal.linear.arrays import Array, backward, cast, dot, like, namespace
from lineal.linear.rows.devices import memory_factor, on_gpu

_CONVERTED_BYTES = 200 * 2**20
# Times the memory factor, this is a quarter of a GPU. Rows that take more leave no room for copies.
_ROOMY_BYTES = 2**30
# A product of more multiply-adds than this repays a second thread.
_SHARED_PRODUCT = 2**25


@dataclass(frozen=True)
class Block:
    """Consecutive rows. `X` is as the caller gave it; `read` gives it ready for arithmetic."""

    X: Array
    start: int
    #: Class indices (n,), or zeros and ones (K, n).
    labels: Array
    #: In float64.
    weights: Array
    #: What a solver keeps for these rows between passes, (K, n).
    state: Array = None

    def read(self, dtype: Any, origin: Array = None) -> Array:
        return cast(self.X if origin is None else self.X - origin, dtype)

    def total(self, per_row: Array) -> float:
        return per_row if isinstance(per_row, float) else dot(cast(per_row, self.weights.dtype), self.weights)

    def weighted(self, per_score: Array) -> Array:
        return per_score * cast(self.weights, per_score.dtype)

    @staticmethod
    def pull_back(per_score: Array, X: Array) -> tuple[Array, Array]:
        """Derivatives in the scores, (K, n), to derivatives in the weights and in the bias."""
        return backward(per_score, X), namespace(X).sum(per_score, axis=1)


#: Gives the dual variables of any block of rows, (K, n), in an array that the caller must not change.
DualPoint = Callable[[Block], Array]


class Rows(ABC):
    """A source of blocks. Labels and weights also stay with the caller, as NumPy arrays."""

    shape: tuple[int, int]
    n_classes: int
    #: Class indices (n,), or zeros and ones (n, K).
    labels: np.ndarray
    #: Non-negative, and summing to one.
    weights: np.ndarray
    #: Whether each class is left with no weight.
    absent: np.ndarray
    #: An empty array in the library, on the device and of the dtype that a solver should work in.
    template: Array
    #: Whether the rows are kept out of memory, so that large results should be too.
    mapped: bool

    @abstractmethod
    def map[R](self, function: Callable[[Block], R]) -> Iterator[R]:
        """The function's value on each block, in order."""

    @abstractmethod
    def take(self, indices: np.ndarray) -> Array:
        """The rows at these indices, in the working dtype."""

    @abstractmethod
    def with_state(self, function: Callable[[Block], Array]) -> Self:
        """The same rows, each block keeping the function's value as its state."""

    @abstractmethod
    def _divide(self) -> None:
        """Hand the labels and weights out to blocks, which then have no state."""

    def _weigh(self, weights: np.ndarray) -> None:
        self.weights, self.absent = weights, np.zeros(self.n_classes, bool)
        if self.labels.ndim == 1:
            self.absent = self.class_shares() == 0
        self._divide()

    def class_shares(self) -> np.ndarray:
        """The weight of each class, where each row has one."""
        return np.bincount(self.labels, self.weights, self.n_classes)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.template, np.ndarray) and not self.mapped

    def has_room(self, width: int, allowance: int) -> bool:
        """Whether `width` more numbers may be kept for each row. The `allowance` is the host's, in bytes."""
        if not (self.in_memory or on_gpu(self.template)):
            return False
        size = self.shape[0] * self.template.dtype.itemsize
        roomy = self.in_memory or size * self.shape[1] <= _ROOMY_BYTES * memory_factor(self.template)
        return roomy and size * width <= allowance * memory_factor(self.template)

    @property
    def labels_vary(self) -> bool:
        used = self.labels[self.weights > 0]
        return bool((used != used[0]).any())

    def reweighted(self, weights: np.ndarray) -> Self:
        rows = copy(self)
        rows._weigh(weights / weights.sum())
        return rows

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> list[Any]:
        """Add up each of the function's results over the blocks, in float64 and in a fixed order."""
        return add_up(self.map(function))

    def gathered(self, function: Callable[[Block], Array]) -> DualPoint:
        """The function's (K, n) values, stored for any blocks of these rows, whatever their features."""
        return partial(columns_of, namespace(self.template).concat(list(self.map(function)), axis=1))


def columns_of(values: Array, block: Block) -> Array:
    return values[:, block.start : block.start + block.X.shape[0]]


def add_up(results: Iterator[Any]) -> list[Any]:
    def widen(part: Any) -> Any:
        return part if isinstance(part, float) else cast(part, namespace(part).float64)

    sums = [widen(part) + 0.0 for part in next(results)]
    for parts in results:
        for index, part in enumerate(parts):
            sums[index] += part if isinstance(part, np.ndarray) else widen(part)
    return sums


def working_dtype(X: Array) -> Any:
    """float32 where that holds every value of X's type, else float64."""
    xp = namespace(X)
    bits = xp.finfo(X.dtype).bits if xp.isdtype(X.dtype, "real floating") else 2 * X.dtype.itemsize * 8
    return xp.float32 if bits <= 32 else xp.float64


def block_height(X: Array, n_classes: int) -> int:
    """On a processor, a block and its scores fit in a core's cache; on a GPU, they fill its many cores."""
    if on_gpu(X):
        return max(2**23 * memory_factor(X) // max(n_classes, X.shape[1]), 1)
    n, d = X.shape
    height = max(min(2**21 // d, 2**18 // n_classes), min(8 * n_classes, 2 * d, 1024), 32)
    return min(height, -(-n // 2)) if n * d * n_classes > _SHARED_PRODUCT else height


class ArrayRows(Rows):
    """Rows of one array: in memory, memory-mapped, or a tensor on any device.

    With `start`, they are part of a larger set from that row on, and their weights are already its shares.
    """

    def __init__(
        self, X: Array, labels: np.ndarray, weights: np.ndarray, n_classes: int, start: int | None = None
    ) -> None:
        self._start, self.mapped = start or 0, is_mapped(X)
        dtype = working_dtype(X)
        if isinstance(X, np.ndarray):
            small = X.size * np.dtype(dtype).itemsize <= _CONVERTED_BYTES
            X = np.ascontiguousarray(X, dtype) if small and not self.mapped else np.asarray(X)
        self.X, self.labels, self.n_classes = X, labels, n_classes
        self.shape, self.template = (X.shape[0], X.shape[1]), like([], X, dtype)
        # Tensor cores are fastest on rows that start at round addresses.
        self._parts = slices(X.shape[0], block_height(X, n_classes), 64 if on_gpu(X) else 1)
        self._weigh(weights / weights.sum() if start is None else weights)

    def _divide(self) -> None:
        xp, X = namespace(self.X), self.X
        labels = like(np.ascontiguousarray(self.labels.T), X, xp.int64 if self.labels.ndim == 1 else xp.int8)
        weights = like(self.weights, X, xp.float64)
        self._blocks = [
            Block(X[part, :], self._start + part.start, labels[..., part], weights[part])
            for part in self._parts
        ]

    def with_features(self, X: Array) -> ArrayRows:
        return ArrayRows(X, self.labels, self.weights, self.n_classes)

    def map[R](self, function: Callable[[Block], R]) -> Iterator[R]:
        return map_blocks(function, self._blocks, self.X)

    def take(self, indices: np.ndarray) -> Array:
        return cast(arrays.take(self.X, indices), self.template.dtype)

    def with_state(self, function: Callable[[Block], Array]) -> Self:
        rows, store = copy(self), None
        rows._blocks = []
        for block, part, state in zip(self._blocks, self._parts, self.map(function), strict=True):
            if store is None and isinstance(state, np.ndarray):
                # Each fold has a state, and for a moment two.
                store = allocate((self.shape[0], len(state)), state.dtype, self.mapped, copies=8)
            if isinstance(store, np.memmap):
                kept = np.asarray(store[part]).reshape(state.shape)
                kept[...] = state
                state = kept
            rows._blocks.append(replace(block, state=state))
        return rows
