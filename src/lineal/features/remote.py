"""Extraction on a Dask cluster, whose workers read the image files themselves."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lineal import progress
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


def stream(extract: Extract, images: Images) -> Generator[Extraction, None, None]:
    """`extract` of each window of images, in order, with a few in flight for each worker."""
    cluster = client.get()
    shared = cluster.submit(list, (extract,), pure=False)
    starts, ahead = deque(range(0, len(images), WINDOW)), deque[tuple[int, Any]]()
    with progress.task("Extracting features", len(images)) as advance:
        while starts or ahead:
            while starts and len(ahead) < 3 * max(sum(cluster.nthreads().values()), 1):
                start = starts.popleft()
                part = _anywhere(images[start : start + WINDOW])
                ahead.append((start, cluster.submit(_extract, shared, part, pure=False)))
            start, future = ahead.popleft()
            piece = future.result()
            advance(len(piece.kept) + len(piece.skipped))
            yield replace(piece, kept=piece.kept + start)
