"""Decode small images in bulk, to one array for each size."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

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
    by_size: dict[tuple[int, int], dict[int, bytes]] = defaultdict(dict)
    for row, source in enumerate(images):
        try:
            header = decode.header_of(decode.content_of(source, _SMALL_FILE))
            if header.width * header.height <= SMALL_PIXELS:
                picture = decode.picture_of(header, decoding=decoding)
                by_size[picture.size][row] = picture.tobytes()
        except DataError:
            continue
    return [
        _stack(list(group), np.frombuffer(b"".join(group.values()), np.uint8).reshape(-1, height, width, 3))
        for (width, height), group in by_size.items()
    ]


def _from_array(images: np.ndarray) -> list[Stack]:
    count, height, width = images.shape[:3]
    if not 0 < height * width <= SMALL_PIXELS:
        return []
    if images.shape[3:] != (3,):
        images = images.reshape(count, height, width, 1).repeat(3, axis=3)
    return [_stack(range(count), images)]


def _stack(rows: Any, pictures: np.ndarray) -> Stack:
    return Stack(np.array(rows), pictures, row_digests(pictures))
