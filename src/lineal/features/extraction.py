"""Turn images into features on every core, in memory that does not grow with their number.

Images go through in windows. A thread first *scans* a window: it decodes the small images and hashes the
others. What the cache then lacks is *computed* in batches. Only the caller's thread touches the cache.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from lineal import progress
from lineal._support.parallel import Threads, all_cores
from lineal.data import decode
from lineal.data.decode import Images, quiet_decoders
from lineal.data.small import Stack, decode_small
from lineal.data.workers import Workers, workers_for
from lineal.errors import DataError
from lineal.features.cache import FeatureCache, recipe_key
from lineal.features.extractor import Extractor
from lineal.features.preparing import Prepared, Step, content_keys, prepare, prepare_ordinary

WINDOW = 256
_WINDOW_VALUES = 2**24  # long vectors shorten the window
_HASHED_TOGETHER = 32


@dataclass(frozen=True, eq=False)
class Extraction:
    """Row i of `features` and of `digests` belongs to image `kept[i]`. Equal pictures have equal digests.

    `skipped` has the name and the reason for each other image. `computed` counts those not in the cache.
    """

    features: np.ndarray
    kept: np.ndarray
    digests: np.ndarray
    skipped: list[tuple[str, str]]
    computed: int


@dataclass
class _Window:
    """Consecutive images on their way through. `blocks` has each part's features, by position."""

    start: int
    sources: list[Any]
    digests: np.ndarray
    missing: np.ndarray  # (images, parts)
    blocks: dict[int, np.ndarray] = field(default_factory=dict)
    keys: dict[int, bytes] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)
    computed: int = 0

    def fill(self, part: int, rows: Any, features: np.ndarray) -> None:
        if part not in self.blocks:
            self.blocks[part] = np.empty((len(self.sources), features.shape[-1]), np.float32)
        self.blocks[part][rows] = features
        self.missing[rows, part] = False


@dataclass
class _Batch:
    """Rows of a window whose features are to be computed. After the `last`, the window is complete."""

    window: _Window
    rows: list[int]
    last: bool
    #: (part, row, digest, features)
    results: list[tuple[int, int, int, np.ndarray]] = field(default_factory=list)


def stream(parts: Sequence[Extractor], images: Images, cache: bool) -> Generator[list[Extraction]]:
    """For each window of `images` in order, the features from each of `parts`."""
    with ExitStack() as stack:
        advance = stack.enter_context(progress.task("Extracting features", len(images)))
        store = stack.enter_context(closing(FeatureCache(cache)))
        workers = stack.enter_context(workers_for(images, all(part._feeder() for part in parts)))
        stack.enter_context(quiet_decoders())
        threads = stack.enter_context(all_cores(len(images)))
        yield from _Run(parts, images, store, threads, workers, advance).windows()


@dataclass
class _Run:
    parts: Sequence[Extractor]
    images: Images
    cache: FeatureCache
    threads: Threads
    workers: Workers
    advance: progress.Advance

    def __post_init__(self) -> None:
        self.recipes = [recipe_key(part._recipe()) if self.cache.enabled else b"" for part in self.parts]
        self.decoding = self.parts[0].decoding_
        self.steps = [Step(part._min_side(), part._feeder() or part._prepare) for part in self.parts]
        self.feeding = all(part._feeder() for part in self.parts)
        length = max(sum(part._length_hint() for part in self.parts), 1)
        self.window_size = min(WINDOW, max(_WINDOW_VALUES // length, self.threads.count))

    def windows(self) -> Iterator[list[Extraction]]:
        scanned = self.threads.map(self._scan, range(0, len(self.images), self.window_size), ahead=2)
        batches = (batch for window in scanned for batch in self._batches(window))
        for batch in self.threads.map(self._compute, batches):
            self._record(batch)
            if batch.last:
                yield self._finish(batch.window)

    def _scan(self, start: int) -> _Window:
        images = self.workers.portable(self.images[start : start + self.window_size])
        missing = np.ones((len(images), len(self.parts)), bool)
        window = _Window(start, list(images), np.zeros(len(images), np.uint64), missing)
        for stack in self.workers.run(decode_small, images, self.decoding):
            self._take_stack(window, stack)
        rows = [row for row in np.flatnonzero(window.missing.any(axis=1)).tolist() if row not in window.keys]
        for start in range(0, len(rows) * self.cache.enabled, _HASHED_TOGETHER):
            if not self.threads.stopping.is_set():
                sources = {row: window.sources[row] for row in rows[start : start + _HASHED_TOGETHER]}
                window.keys |= self.workers.run(content_keys, sources, self.decoding)
        return window

    def _take_stack(self, window: _Window, stack: Stack) -> None:
        window.digests[stack.rows] = stack.digests
        for index, part in enumerate(self.parts):
            if (features := part._compute_stack(stack.pictures)) is not None:
                window.fill(index, stack.rows, features)
        if not window.missing[stack.rows].any():
            window.computed += len(stack.rows)
            return
        for row, picture, digest in zip(
            stack.rows.tolist(), stack.pictures, stack.digests.tolist(), strict=True
        ):
            window.sources[row], window.keys[row] = picture, digest.to_bytes(8)

    def _batches(self, window: _Window) -> Iterator[_Batch]:
        for part, recipe in enumerate(self.recipes):
            keys = {row: recipe + key for row, key in window.keys.items() if window.missing[row, part]}
            found = self.cache.get(list(keys.values()))
            for row, key in keys.items():
                if key in found:
                    self._accept(window, part, row, *found[key])
        rows = np.flatnonzero(window.missing.any(axis=1)).tolist()
        self.advance(len(window.sources) - len(rows))
        size = max(part._batch_size() for part in self.parts)
        if not self.feeding:  # A GPU takes as long over a part of a batch.
            size = max(1, min(size, len(rows) // self.threads.count))
        for start in range(0, max(1, len(rows)), size):
            yield _Batch(window, rows[start : start + size], last=start + size >= len(rows))

    def _compute(self, batch: _Batch) -> _Batch:
        prepared: list[list[tuple[int, int, Any]]] = [[] for _ in self.parts]
        for row, (key, digests, inputs) in self._prepare(batch.window, batch.rows):
            if key:
                batch.window.keys[row] = key  # the file may have changed since the scan
            indices = np.flatnonzero(batch.window.missing[row]).tolist()
            for index, digest, item in zip(indices, digests, inputs, strict=True):
                prepared[index].append((row, digest, item))
        if self.threads.stopping.is_set():
            return batch
        for index, part in enumerate(self.parts):
            for start in range(0, len(prepared[index]), size := part._batch_size()):
                rows, hashes, items = zip(*prepared[index][start : start + size], strict=True)
                features = part._compute(list(items))
                batch.results += zip([index] * len(rows), rows, hashes, features, strict=True)
        return batch

    def _prepare(self, window: _Window, rows: list[int]) -> Iterator[tuple[int, Prepared]]:
        """Each row that can be read, for the parts that lack it."""
        jobs = {row: (window.sources[row], list(compress(self.steps, window.missing[row]))) for row in rows}
        settings = self.decoding, self.cache.enabled
        done = (
            self.workers.run(prepare_ordinary, jobs, *settings) if self.feeding and self.workers.pool else {}
        )
        for row, (source, steps) in jobs.items():
            if self.threads.stopping.is_set():
                return
            try:
                yield row, done.get(row) or prepare(decode.content_of(source), steps, *settings)
            except DataError as error:
                window.reasons[row] = str(error)

    def _record(self, batch: _Batch) -> None:
        window = batch.window
        for part, row, digest, features in batch.results:
            self._accept(window, part, row, digest, features)
            if row in window.keys:
                self.cache.put(self.recipes[part] + window.keys[row], digest, features)
        window.computed += sum(row not in window.reasons for row in batch.rows)
        self.advance(len(batch.rows))

    @staticmethod
    def _accept(window: _Window, part: int, row: int, digest: int, features: np.ndarray) -> None:
        window.fill(part, row, features)
        if part == 0:
            window.digests[row] = digest

    def _finish(self, window: _Window) -> list[Extraction]:
        kept = np.flatnonzero(~window.missing.any(axis=1))
        skipped = [
            (decode.source_name(self.images[window.start + row], window.start + row), reason)
            for row, reason in sorted(window.reasons.items())
        ]
        blocks = [window.blocks.get(part, np.empty((0, 0), np.float32)) for part in range(len(self.parts))]
        return [
            Extraction(
                block[kept] if skipped else block,
                window.start + kept,
                window.digests[kept],
                skipped,
                window.computed,
            )
            for block in blocks
        ]
