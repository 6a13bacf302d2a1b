"""Extraction on a Dask cluster, whose workers read the image files themselves."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lineal import progress
from lineal._support.parallel import in_order
from lineal.data.decode import Images
from lineal.features.extraction import WINDOW, Extraction

Extract = Callable[[Images], Extraction]

client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def extracting_on(cluster: Any) -> Iterator[None]:
    token = client.set(cluster)
    try:
        yield
    finally:
        client.reset(token)


def _extract(wrapped: list[Extract], images: Images) -> Extraction:
    with extracting_on(None):
        return wrapped[0](images)


def _anywhere(images: Images) -> Images:
    """A worker has another working directory."""
    if isinstance(images, np.ndarray):
        return images
    return [
        str(Path(image).absolute()) if isinstance(image, str | os.PathLike) else image for image in images
    ]


def stream(extract: Extract, images: Images) -> Generator[Extraction]:
    """`extract` of each window of images, in order, with a few in flight for each worker."""
    cluster = client.get()
    shared = cluster.submit(list, (extract,), pure=False)
    starts = range(0, len(images), WINDOW)
    windows = (_anywhere(images[start : start + WINDOW]) for start in starts)
    futures = (cluster.submit(_extract, shared, window, pure=False) for window in windows)
    pieces = in_order(futures, 3 * max(sum(cluster.nthreads().values()), 1))
    with progress.task("Extracting features", len(images)) as advance:
        for start, piece in zip(starts, pieces, strict=True):
            advance(len(piece.kept) + len(piece.skipped))
            yield replace(piece, kept=piece.kept + start)
