"""Decode small images in bulk, to one array for each size."""

from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lineal.data import decode, png_stack
from lineal.data.decode import SMALL_PIXELS, Images
from lineal.data.digests import row_digests
from lineal.errors import DataError

_SMALL_FILE = 2**16


class Stack(NamedTuple):
    """Pictures of one size, (n, height, width, 3), with their positions in the list they came from."""

    rows: np.ndarray
    pictures: np.ndarray
    digests: np.ndarray


def decode_small(images: Images) -> list[Stack]:
    """Decode the small images. Large and unreadable ones are left out, to be opened one at a time."""
    if isinstance(images, np.ndarray):
        return _from_array(images)
    pngs: dict[png_stack.Layout, dict[int, bytes]] = defaultdict(dict)
    others: dict[tuple[int, ...], dict[int, np.ndarray]] = defaultdict(dict)
    for row, source in enumerate(images):
        try:
            content = decode.content_of(source, _SMALL_FILE)
            if isinstance(content, bytes) and (png := png_stack.filtered_rows(content, SMALL_PIXELS)):
                pngs[png[0]][row] = png[1]
            elif (header := decode.header_of(content)).width * header.height <= SMALL_PIXELS:
                picture = np.asarray(decode.picture_of(header))
                others[picture.shape][row] = picture
        except DataError:
            continue
    stacks = [_stack(list(group), np.stack(list(group.values()))) for group in others.values()]
    for layout, group in pngs.items():
        with suppress(ValueError):
            stacks.append(_stack(list(group), png_stack.unfilter(layout, list(group.values()))))
    return stacks


def _from_array(images: np.ndarray) -> list[Stack]:
    count, height, width = images.shape[:3]
    if not 0 < height * width <= SMALL_PIXELS:
        return []
    if images.shape[3:] != (3,):
        tall = decode.open_image(images.reshape(count * height, *images.shape[2:]))
        images = np.asarray(tall).reshape(count, height, width, 3)
    return [_stack(range(count), images)]


def _stack(rows: Any, pictures: np.ndarray) -> Stack:
    return Stack(np.array(rows), pictures, row_digests(pictures))
