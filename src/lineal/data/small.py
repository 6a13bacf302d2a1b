"""Decode small images in bulk, to one array for each size."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from lineal.data import decode
from lineal.data.color import DEFAULT, Decoding
from lineal.data.decode import SMALL_PIXELS, Images
from lineal.data.digests import row_digests
from lineal.errors import DataError

_SMALL_FILE = 2**16


class Stack(NamedTuple):
    """Pictures of one size, (n, height, width, 3), with their positions in the list they came from."""

    rows: np.ndarray
    pictures: np.ndarray
    digests: np.ndarray


def decode_small(images: Images, decoding: Decoding = DEFAULT) -> list[Stack]:
    """Decode the small images. Large and unreadable ones are left out, to be opened one at a time."""
    if isinstance(images, np.ndarray) and images.shape[3:] != (4,):
        return _from_array(images)
    # One step at a time over all the images keeps its code in the processor's caches: a quarter quicker.
    small = _each(_small_header, _each(_small_content, dict(enumerate(images))))
    by_size: dict[tuple[int, int], dict[int, bytes]] = defaultdict(dict)
    for row, picture in _each(partial(decode.picture_of, decoding=decoding), small).items():
        by_size[picture.size][row] = picture.tobytes()
    return [
        _stack(list(group), np.frombuffer(b"".join(group.values()), np.uint8).reshape(-1, height, width, 3))
        for (width, height), group in by_size.items()
    ]


def _small_content(source: decode.Source) -> bytes | Image.Image:
    """A large array is turned away before it is copied into an image."""
    if isinstance(source, np.ndarray) and source.size > 4 * SMALL_PIXELS:
        raise DataError("it is not small")
    return decode.content_of(source, _SMALL_FILE)


def _small_header(content: bytes | Image.Image) -> Image.Image:
    header = decode.header_of(content)
    if header.width * header.height > SMALL_PIXELS:
        raise DataError("it is not small")
    return header


def _each(step: Callable[[Any], Any], items: dict[int, Any]) -> dict[int, Any]:
    """The results for the rows that `step` can read."""
    results = {}
    for row, item in items.items():
        try:
            results[row] = step(item)
        except DataError:
            continue
    return results


def _from_array(images: np.ndarray) -> list[Stack]:
    count, height, width = images.shape[:3]
    if not 0 < height * width <= SMALL_PIXELS:
        return []
    if images.shape[3:] != (3,):
        images = images.reshape(count, height, width, 1).repeat(3, axis=3)
    return [_stack(range(count), images)]


def _stack(rows: Any, pictures: np.ndarray) -> Stack:
    return Stack(np.array(rows), pictures, row_digests(pictures))
