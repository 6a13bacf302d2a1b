"""Hashes that tell which images are copies of each other."""

import numpy as np
import xxhash
from PIL import Image


def row_digests(rows: np.ndarray) -> np.ndarray:
    """A uint64 for each row of features, or each picture of an (n, height, width, 3) stack."""
    seed = rows.shape[1]
    hashes = (xxhash.xxh3_64_intdigest(np.ascontiguousarray(row).data, seed) for row in np.asarray(rows))
    return np.fromiter(hashes, np.uint64, len(rows))


def picture_digest(picture: Image.Image) -> int:
    """What `row_digests` gives for the same RGB pixels, whatever file or metadata they came with."""
    return xxhash.xxh3_64_intdigest(picture.tobytes(), picture.height)
