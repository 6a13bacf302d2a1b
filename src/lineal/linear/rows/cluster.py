"""Rows of a Dask array. They stay on the workers, and every result can be recomputed if a worker is lost."""

from collections.abc import Callable, Iterator
from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np

from lineal._support.parallel import in_order
from lineal.errors import LinealError, import_extra
from lineal.linear.arrays import Array
from lineal.linear.rows.blocks import ArrayRows, Block, Rows, add_up, working_dtype


class _Chunk:
    """One chunk's blocks, on its worker."""

    def __init__(self, rows: ArrayRows) -> None:
        self.rows = rows

    def __sizeof__(self) -> int:
        """The scheduler sends each task to the worker that holds its largest input."""
        return int(self.rows.X.nbytes)


def _open(X: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int, start: int) -> _Chunk:
    return _Chunk(ArrayRows(X, labels, weights, n_classes, start))


def _with_state(chunk: _Chunk, function: Callable[[Block], Array]) -> _Chunk:
    return _Chunk(chunk.rows.with_state(function))


def _map[R](chunk: _Chunk, function: Callable[[Block], R]) -> list[R]:
    return list(chunk.rows.map(function))


def _sum(chunk: _Chunk, function: Callable[[Block], tuple[Any, ...]]) -> list[Any]:
    return chunk.rows.sum(function)


def _take(chunk: _Chunk, indices: np.ndarray) -> np.ndarray:
    return chunk.rows.take(indices)


def _itself[R](value: R) -> R:
    return value


class ClusterRows(Rows):
    mapped = True

    def __init__(self, X: Any, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        distributed = import_extra("distributed", "dask", "A Dask array")
        try:
            self._client = distributed.get_client()
        except ValueError as error:
            raise LinealError("A Dask array needs a cluster: create a distributed.Client first.") from error
        X = X.rechunk({1: -1})
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        self.template = np.empty(0, working_dtype(np.empty(0, X.dtype)))
        filled = np.flatnonzero(X.chunks[0])
        self._edges = np.append(0, np.cumsum(X.chunks[0])[filled])
        self._arrays = self._client.compute(list(X.to_delayed()[filled, 0]))
        distributed.wait(self._arrays)
        self.labels, self.n_classes = labels, n_classes
        self._weigh(weights / weights.sum())

    def _homes(self) -> Iterator[list[str] | None]:
        """A worker for each chunk: where it is, unless that worker already has its share."""
        threads, holders = self._client.nthreads(), self._client.who_has(self._arrays)
        room = {
            worker: len(self._arrays) * count / sum(threads.values()) for worker, count in threads.items()
        }
        for array in self._arrays:
            near = [worker for worker in holders[array.key] if room.get(worker, 0) >= 0.5]
            home = max(near or room, key=room.__getitem__, default=None)
            if home:
                room[home] -= 1
            yield [home] if home else None

    def _divide(self) -> None:
        self._chunks = []
        for array, home, (start, stop) in zip(
            self._arrays, self._homes(), pairwise(self._edges), strict=True
        ):
            arguments = array, self.labels[start:stop], self.weights[start:stop], self.n_classes, int(start)
            placing = {"workers": home, "allow_other_workers": bool(home)}
            self._chunks.append(self._client.submit(_open, *arguments, pure=False, **placing))

    def _submit(self, task: Callable[..., Any], function: Callable[[Block], Any]) -> list[Any]:
        # The function carries the weights. As a task's result it crosses to each worker once, and unlike
        # scattered data it survives the loss of a worker.
        shared = self._client.submit(_itself, function, pure=False)
        return list(self._client.map(task, self._chunks, [shared] * len(self._chunks), pure=False))

    def _results(self, futures: list[Any]) -> Iterator[Any]:
        """Each result is released from its worker once it has been taken."""
        return in_order((futures.pop(0) for _ in range(len(futures))), 0)

    def map[R](self, function: Callable[[Block], R]) -> Iterator[R]:
        for results in self._results(self._submit(_map, function)):
            yield from results

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> list[Any]:
        return add_up(self._results(self._submit(_sum, function)))

    def take(self, indices: np.ndarray) -> Array:
        homes = np.searchsorted(self._edges, indices, side="right") - 1
        futures = [
            self._client.submit(
                _take, self._chunks[home], indices[homes == home] - self._edges[home], pure=False
            )
            for home in np.unique(homes)
        ]
        rows = np.empty((len(indices), self.shape[1]), self.template.dtype)
        rows[np.argsort(homes, kind="stable")] = np.concatenate(self._client.gather(futures))
        return rows

    def with_state(self, function: Callable[[Block], Array]) -> Self:
        rows = copy(self)
        rows._chunks = self._submit(_with_state, function)
        return rows
