"""Small pictures: thumbnails of images, and weights shown as images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from lineal._support.parallel import all_cores
from lineal.data.color import DEFAULT, Decoding
from lineal.data.decode import Source, content_of, header_of, open_image, quiet_decoders
from lineal.errors import DataError, LinealError
from lineal.features.pixels import Pixels
from lineal.model.fitted import Model
from lineal.report.cases import Case

SIDE = 160


def thumbnail(source: Source | None, decoding: Decoding = DEFAULT, side: int = SIDE) -> Image.Image | None:
    """Bare pixels, without the EXIF data, comments or profile of the file. None if there is no image."""
    if source is None:
        return None
    try:
        content = content_of(source)
        if isinstance(content, bytes):
            content = header_of(content)
            content.draft(None, (side, side))  # A JPEG decodes smaller, and a HEIC gives its own thumbnail.
        image = open_image(content, None, decoding)
    except DataError:  # The file went away after it was scored.
        return None
    return Image.fromarray(np.asarray(shrink(image, side)))


def thumbnails(cases: Sequence[Case], side: int = SIDE) -> list[Image.Image | None]:
    with quiet_decoders(), all_cores(len(cases)) as threads:
        return list(threads.map(lambda case: thumbnail(case.image, case.decoding, side), cases))


def shrink(image: Image.Image, side: int) -> Image.Image:
    """The image with no side over `side`."""
    if max(image.size) <= side:
        return image
    scale = side / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, reducing_gap=2)


def has_templates(model: Model) -> bool:
    return isinstance(model.representation, Pixels)


def class_templates(model: Model, count: int, smooth: bool) -> dict[Any, Image.Image]:
    """The first classes' weights on raw pixels. Grey is zero, and each class has its own contrast.

    `smooth` blurs them by 1/32 of the side, since under a weak penalty fine noise hides the shapes.
    """
    pixels = model.representation
    if not isinstance(pixels, Pixels):
        raise LinealError(
            "Only a model of pixel features has templates. For other features, draw `top_images`."
        )
    width, height = pixels.size_
    blur = (height / 32, width / 32, 0) if smooth else 0
    templates = {}
    for label, row in zip(model.classes[:count].tolist(), model.affine[0], strict=False):
        weights = gaussian_filter(row.reshape(height, width, -1), blur)
        sizes = np.abs(weights)
        limit = np.quantile(sizes, 0.999) or sizes.max() or 1.0
        levels = np.clip(127.5 + 127.5 * weights / limit, 0, 255).round().astype(np.uint8)
        rgb = np.broadcast_to(levels, (height, width, 3))
        templates[label] = shrink(Image.fromarray(rgb), SIDE)
    return templates
