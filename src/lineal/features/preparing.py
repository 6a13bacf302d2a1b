"""From an image's source to its key in the cache and its input for an extractor.

These functions hold no state, so they can run in another process.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import Image

from lineal.data import decode
from lineal.data.color import Decoding
from lineal.data.decode import Source
from lineal.data.digests import picture_digest
from lineal.errors import DataError


class Step(NamedTuple):
    """An extractor's `_min_side` and `_prepare`."""

    min_side: int | None
    prepare: Callable[[Image.Image], Any]


class Prepared(NamedTuple):
    """A file's key as it was read, if that is wanted; and for each step, the picture's digest and input."""

    key: bytes | None
    digests: list[int]
    inputs: list[Any]


def content_keys(sources: dict[int, Source], decoding: Decoding) -> dict[int, bytes]:
    """Of those that can be read."""
    keys = {}
    for row, source in sources.items():
        with suppress(DataError):
            keys[row] = _key(decode.content_of(source), decoding)
    return keys


def _key(content: bytes | Image.Image, decoding: Decoding) -> bytes:
    if isinstance(content, bytes):
        return decode.file_key(content, decoding)
    with decode.decoded(content, [None], decoding) as (picture,):
        return picture_digest(picture).to_bytes(8)


def prepare(content: bytes | Image.Image, steps: Sequence[Step], decoding: Decoding, keyed: bool) -> Prepared:
    key = _key(content, decoding) if keyed and isinstance(content, bytes) else None
    with decode.decoded(content, [step.min_side for step in steps], decoding) as pictures:
        distinct = {picture.size: picture for picture in pictures}
        digests = {size: picture_digest(picture) for size, picture in distinct.items()}
        inputs = [step.prepare(picture) for step, picture in zip(steps, pictures, strict=True)]
        return Prepared(key, [digests[picture.size] for picture in pictures], inputs)


def prepare_ordinary(
    jobs: dict[int, tuple[Source, list[Step]]], decoding: Decoding, keyed: bool
) -> dict[int, Prepared]:
    """Unreadable images are left for the caller to explain, and huge ones for it to open one at a time."""
    done = {}
    for row, (source, steps) in jobs.items():
        with suppress(DataError):
            if not decode.is_huge(decode.header_of(content := decode.content_of(source))):
                done[row] = prepare(content, steps, decoding, keyed)
    return done
