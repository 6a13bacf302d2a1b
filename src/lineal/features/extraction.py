"""Turn images into features on every core, in memory that does not grow with their number.

Images go through in windows. A thread first *scans* a window: it decodes the small images and hashes the
others. What the cache then lacks is *computed* in batches. Only the caller's thread touches the cache.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from lineal import progress
from lineal._support.parallel import Threads, all_cores
from lineal.data import decode
from lineal.data.decode import Images, quiet_decoders
from lineal.data.digests import picture_digest
from lineal.data.small import Stack
from lineal.data.workers import small_decoder
from lineal.errors import DataError
from lineal.features.cache import FeatureCache, recipe_key
from lineal.features.extractor import Extractor

WINDOW = 256
_WINDOW_VALUES = 2**24  # long vectors shorten the window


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


def stream(
    parts: Sequence[Extractor], images: Images, cache: bool
) -> Generator[list[Extraction], None, None]:
    """For each window of `images` in order, the features from each of `parts`."""
    with ExitStack() as stack:
        advance = stack.enter_context(progress.task("Extracting features", len(images)))
        store = stack.enter_context(closing(FeatureCache(cache)))
        decode_small = stack.enter_context(small_decoder(images, parts[0].decoding_))
        stack.enter_context(quiet_decoders())
        threads = stack.enter_context(all_cores(len(images)))
        yield from _Run(parts, images, store, threads, decode_small, advance).windows()


@dataclass
class _Run:
    parts: Sequence[Extractor]
    images: Images
    cache: FeatureCache
    threads: Threads
    decode_small: Callable[[Images], list[Stack]]
    advance: progress.Advance

    def __post_init__(self) -> None:
        self.recipes = [recipe_key(part._recipe()) if self.cache.enabled else b"" for part in self.parts]
        self.decoding = self.parts[0].decoding_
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
        images = self.images[start : start + self.window_size]
        missing = np.ones((len(images), len(self.parts)), bool)
        window = _Window(start, list(images), np.zeros(len(images), np.uint64), missing)
        for stack in self.decode_small(images):
            self._take_stack(window, stack)
        if self.cache.enabled:
            for row in np.flatnonzero(window.missing.any(axis=1)).tolist():
                if row not in window.keys and not self.threads.stopping.is_set():
                    with suppress(DataError):
                        window.keys[row] = self._content_key(decode.content_of(window.sources[row]))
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
        size = max(1, min(max(part._batch_size() for part in self.parts), len(rows) // self.threads.count))
        for start in range(0, max(1, len(rows)), size):
            yield _Batch(window, rows[start : start + size], last=start + size >= len(rows))

    def _compute(self, batch: _Batch) -> _Batch:
        prepared: list[list[tuple[int, int, Any]]] = [[] for _ in self.parts]
        for row in batch.rows:
            if self.threads.stopping.is_set():
                return batch
            try:
                for index, digest, item in self._prepare(batch.window, row):
                    prepared[index].append((row, digest, item))
            except DataError as error:
                batch.window.reasons[row] = str(error)
        for index, part in enumerate(self.parts):
            for start in range(0, len(prepared[index]), size := part._batch_size()):
                rows, digests, items = zip(*prepared[index][start : start + size], strict=True)
                features = part._compute(list(items))
                batch.results += zip([index] * len(rows), rows, digests, features, strict=True)
        return batch

    def _prepare(self, window: _Window, row: int) -> list[tuple[int, int, Any]]:
        """The part, the picture's digest and the prepared image, for each part that lacks this row."""
        indices = np.flatnonzero(window.missing[row]).tolist()
        content = decode.content_of(window.sources[row])
        if self.cache.enabled and isinstance(content, bytes):
            window.keys[row] = self._content_key(content)  # the file may have changed since the scan
        min_sides = [self.parts[index]._min_side() for index in indices]
        with decode.decoded(content, min_sides, self.decoding) as pictures:
            distinct = {picture.size: picture for picture in pictures}
            digests = {size: picture_digest(picture) for size, picture in distinct.items()}
            return [
                (index, digests[picture.size], self.parts[index]._prepare(picture))
                for index, picture in zip(indices, pictures, strict=True)
            ]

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

    def _content_key(self, content: bytes | Image.Image) -> bytes:
        if isinstance(content, bytes):
            return decode.file_key(content, self.decoding)
        with decode.decoded(content, [None], self.decoding) as (picture,):
            return picture_digest(picture).to_bytes(8)
