"""The photos' features, which arrive from a background thread while the user labels."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise

import numpy as np

from lineal import progress
from lineal._support.out_of_core import allocate
from lineal.features.base import Representation
from lineal.features.extraction import Extraction
from lineal.training.near_copies import join_groups, near_copy_groups

#: The first photos go through in short runs, so that the first guesses come within seconds.
_FIRST_RUNS = (32, 96, 224)
#: Near-copies are sought again each time that the photos have grown by this factor.
_REGROUP = 1.5


class Activity:
    """What a thread is busy with, for the page to show."""

    def __init__(self) -> None:
        self._tasks: list[list] = []

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        task: list = [description, 0, total]
        self._tasks.append(task)
        try:
            yield lambda steps: task.__setitem__(1, task[1] + steps)
        finally:
            self._tasks.remove(task)

    def __str__(self) -> str:
        for description, done, total in self._tasks[:1]:
            return f"{description}: {done:,.0f} of {total:,}" if total else description
        return ""


class Feed:
    """Row i of `X` holds photo i once `ready[i]` is set. Near-copies share a number in `groups`."""

    def __init__(self, n_photos: int) -> None:
        self.X = np.empty((n_photos, 0), np.float32)
        self.ready = np.zeros(n_photos, bool)
        self.groups = np.arange(n_photos)
        self.unreadable: dict[int, str] = {}
        self.representation: Representation | None = None
        self.activity, self.error = Activity(), ""
        self.n_done, self._n_grouped = 0, 0
        self._digests = np.zeros(n_photos, np.uint64)
        self._stopping = threading.Event()

    @property
    def is_complete(self) -> bool:
        return self.n_done == len(self.ready)

    @contextmanager
    def running(self, representation: Representation, paths: Sequence[str]) -> Iterator[None]:
        thread = threading.Thread(target=self.fill, args=(representation, paths), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()

    def fill(self, representation: Representation, paths: Sequence[str]) -> None:
        """Extract every photo's features. A failure is kept in `error`, as labelling can go on without."""
        edges = sorted({0, len(paths), *(edge for edge in _FIRST_RUNS if edge < len(paths))})
        try:
            with progress.reporting(self.activity.task):
                self.representation = representation.fit(list(paths), cache=True)
                for start, stop in pairwise(edges):
                    with closing(representation.stream(list(paths[start:stop]))) as pieces:
                        for piece in pieces:
                            self.add(piece, start)
                            if self._stopping.is_set():
                                return
        except Exception as error:
            self.error = str(error) or type(error).__name__

    def add(self, piece: Extraction, start: int = 0) -> None:
        """The next photos in order. `piece.kept` counts from `start`."""
        rows, stop = start + piece.kept, self.n_done + len(piece.kept) + len(piece.skipped)
        failed = np.setdiff1d(np.arange(self.n_done, stop), rows).tolist()
        reasons = (reason for _, reason in piece.skipped)
        self.unreadable = self.unreadable | dict(zip(failed, reasons, strict=True))
        ready = self.ready.copy()
        if len(rows):
            if not self.X.shape[1]:
                self.X = allocate((len(ready), piece.features.shape[1]), np.float32)
            self.X[rows], self._digests[rows], ready[rows] = piece.features, piece.digests, True
        if ready.any() and (stop == len(ready) or stop >= _REGROUP * self._n_grouped):
            self._group(np.flatnonzero(ready), stop)
        self.ready, self.n_done = ready, stop

    def _group(self, rows: np.ndarray, stop: int) -> None:
        # Indexing would copy the features, which may be larger than the memory. Blank rows do no harm.
        groups = np.arange(len(self.ready))
        alike = near_copy_groups(self.X[:stop])[rows]
        groups[rows] = len(groups) + join_groups(alike, self._digests[rows])
        self.groups, self._n_grouped = groups, stop
