"""Read, decode and describe images on every core."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from lineal.data.decode import open_image, source_name
from lineal.errors import DataError

Allocate = Callable[[tuple[int, int]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Extraction:
    """Row i of `features` and of `digests` belongs to image `kept[i]`. Equal pictures have equal digests."""

    features: np.ndarray
    kept: np.ndarray
    digests: np.ndarray
    skipped: list[tuple[str, str]]


def as_images(images: Any) -> Any:
    return images if isinstance(images, np.ndarray) else list(images)


def sample(images: Any, count: int, function: Any, min_side: int | None) -> Iterator[Any]:
    for index in np.linspace(0, len(images) - 1, min(count, len(images))).astype(int):
        try:
            image = open_image(images[index], min_side)
        except DataError:
            continue
        yield function(image)


def extract(part: Any, images: Any, cache: bool, out: Allocate | None, strict: bool) -> Extraction:
    rows, kept, digests, skipped = [], [], [], []
    for index, source in enumerate(images):
        try:
            image = open_image(source, part._min_side())
        except DataError as error:
            if strict:
                raise
            skipped.append((source_name(source, index), str(error)))
            continue
        rows.append(part._compute([part._prepare(image)])[0])
        kept.append(index)
        digests.append(xxhash.xxh3_64_intdigest(image.tobytes()))
    return Extraction(np.array(rows, np.float32), np.array(kept, int), np.array(digests, np.uint64), skipped)
