"""Hashes that tell which images are copies of each other."""

from contextlib import suppress

import numpy as np
import xxhash
from PIL import Image

from lineal.data import decode
from lineal.data.color import Decoding
from lineal.data.formats import JPEG_SUFFIXES
from lineal.errors import DataError


def row_digests(rows: np.ndarray) -> np.ndarray:
    """A uint64 for each row of features, or each picture of an (n, height, width, 3) stack."""
    seed = rows.shape[1]
    hashes = (xxhash.xxh3_64_intdigest(np.ascontiguousarray(row).data, seed) for row in np.asarray(rows))
    return np.fromiter(hashes, np.uint64, len(rows))


def picture_digest(picture: Image.Image) -> int:
    """What `row_digests` gives for the same RGB pixels, whatever file or metadata they came with."""
    return xxhash.xxh3_64_intdigest(picture.tobytes(), picture.height)


def match_jpegs(images: decode.Images, digests: np.ndarray, decoding: Decoding) -> np.ndarray:
    """`digests`, in which an image with the very pixels of a JPEG has that JPEG's digest.

    A large JPEG is hashed at the reduced scale that it was decoded at. Decoding it whole takes several times
    as long, so that is done only for a JPEG whose size an image of another format shares.
    """
    if isinstance(images, np.ndarray):
        return digests
    is_jpeg = np.array([decode.source_name(image, 0).lower().endswith(JPEG_SUFFIXES) for image in images])
    if is_jpeg.all() or not is_jpeg.any():
        return digests
    matched = digests.copy()
    with decode.quiet_decoders():
        sizes = {_sides(images[row]) for row in np.flatnonzero(~is_jpeg).tolist()} - {None}
        for row in np.flatnonzero(is_jpeg).tolist():
            if sizes and _sides(images[row]) in sizes:
                with suppress(DataError):
                    whole = picture_digest(decode.open_image(images[row], None, decoding))
                    matched[digests == np.uint64(whole)] = digests[row]
    return matched


def _sides(source: decode.Source) -> frozenset[int] | None:
    """In either order, as one copy may be stored on its side. None for an image that is never reduced."""
    with suppress(DataError):
        width, height = decode.header_of(decode.content_of(source)).size
        if width * height > decode.SMALL_PIXELS:
            return frozenset((width, height))
    return None
