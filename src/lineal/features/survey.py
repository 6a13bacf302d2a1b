"""Look through the training images, for the settings that follow them."""

from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from threading import Event

import numpy as np
from PIL import Image

from lineal import progress
from lineal._support.parallel import all_cores
from lineal.data import decode
from lineal.data.color import DEFAULT, Decoding
from lineal.data.decode import Images
from lineal.data.small import Stack
from lineal.data.workers import small_decoder
from lineal.errors import DataError, LinealError
from lineal.features.extraction import WINDOW


def evenly_spaced(images: Images, count: int) -> Images:
    """Up to `count` of the images. Of a list sorted by class, each class gets its share."""
    rows = np.linspace(0, len(images) - 1, min(count, len(images))).round().astype(int)
    return images[rows] if isinstance(images, np.ndarray) else [images[row] for row in rows]


def sample[T](
    images: Images,
    count: int,
    min_side: int,
    function: Callable[[Image.Image], T],
    decoding: Decoding = DEFAULT,
) -> Generator[T]:
    """`function` of up to `count` evenly spaced images, in order, leaving out the unreadable."""

    def visit(source: decode.Source) -> list[T]:
        with suppress(DataError), decode.decoded(decode.content_of(source), [min_side], decoding) as (image,):
            return [function(image)]
        return []

    with decode.quiet_decoders(), all_cores(min(count, len(images))) as threads:
        for results in threads.map(visit, evenly_spaced(images, count)):
            yield from results


def shared_size(images: Images, max_pixels: int) -> tuple[int, int] | None:
    """The upright (width, height) of the readable images, if they have just one, of at most `max_pixels`."""
    sizes = set()
    with decode.quiet_decoders():
        for source in images:
            with suppress(DataError):
                header = decode.header_of(decode.content_of(source))
                if header.width * header.height > max_pixels:
                    return None
                sizes.add(decode.picture_of(header).size)
    return sizes.pop() if len(sizes) == 1 else None


def choose_color(color: bool | None, images: Images, min_side: int, decoding: Decoding) -> bool:
    """`color`, or for None whether even one image has any. Only an all-grey set is read to its end."""
    if color not in (None, True, False):
        raise LinealError(f"color must be True, False or None, not {color!r}.")
    if color is not None:
        return bool(color)
    if isinstance(images, np.ndarray) and images.shape[3:] in ((), (1,)):
        return False
    # A few images settle most sets, before any worker process is started.
    return _search(evenly_spaced(images, 4), min_side, decoding) or _search(images, min_side, decoding)


def _search(images: Images, min_side: int, decoding: Decoding) -> bool:
    with (
        progress.task("Looking for colour", len(images)) as advance,
        small_decoder(images, decoding) as decoder,
        decode.quiet_decoders(),
        all_cores(len(images)) as threads,
    ):
        size = min(len(images) // threads.count + 1, WINDOW)
        parts = [images[start : start + size] for start in range(0, len(images), size)]
        look = partial(
            _has_color, decoder=decoder, min_side=min_side, decoding=decoding, stopping=threads.stopping
        )
        for part, found in zip(parts, threads.map(look, parts), strict=True):
            if found:
                return True
            advance(len(part))
    return False


def _has_color(
    images: Images,
    decoder: Callable[[Images], list[Stack]],
    min_side: int,
    decoding: Decoding,
    stopping: Event,
) -> bool:
    stacks = decoder(images)
    if any(_is_colored(stack.pictures) for stack in stacks):
        return True
    for row in sorted(set(range(len(images))).difference(*(stack.rows.tolist() for stack in stacks))):
        if stopping.is_set():
            break
        with suppress(DataError):
            content = decode.content_of(images[row])
            if decode.header_of(content).mode not in ("1", "L", "LA", "I", "I;16", "I;16B", "F"):
                with decode.decoded(content, [min_side], decoding) as (picture,):
                    if _is_colored(np.asarray(picture)):
                        return True
    return False


def _is_colored(pixels: np.ndarray) -> bool:
    return bool((pixels[..., 0] != pixels[..., 1]).any() or (pixels[..., 1] != pixels[..., 2]).any())
