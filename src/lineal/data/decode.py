"""Any image, as upright 8-bit RGB."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from lineal.errors import DataError

Source = str | os.PathLike | Image.Image | np.ndarray
Images = Sequence[Source] | np.ndarray


def source_name(source: Any, index: int) -> str:
    """What to call an image in a message."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else f"image {index}"


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """The picture in a file: upright, RGB, uint8, (height, width, 3)."""
    return np.array(open_image(path))


def open_image(source: Source, min_side: int | None = None) -> Image.Image:
    """An upright RGB image. A JPEG may come smaller, with both sides still `min_side` or more."""
    try:
        if isinstance(source, np.ndarray):
            image = Image.fromarray(source)
        elif isinstance(source, Image.Image):
            image = source
        else:
            image = Image.open(io.BytesIO(Path(source).read_bytes()))
            if min_side:
                image.draft(None, (min_side, min_side))
        return ImageOps.exif_transpose(image).convert("RGB")
    except OSError as error:
        raise DataError(f"{source_name(source, 0)}: {error}") from error
