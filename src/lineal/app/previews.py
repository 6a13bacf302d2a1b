"""The pictures that the page shows. They are encoded afresh, so no byte of a file is ever served."""

import io
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from lineal.app.feed import Feed
from lineal.data.color import DEFAULT
from lineal.data.decode import open_image
from lineal.features.heat_maps import heat_map

SMALL, LARGE = 400, 1600
_KEPT, _SKETCH, _DARKEST = 512, (16, 16), 180


class Previews:
    def __init__(self, paths: Sequence[str], feed: Feed) -> None:
        self._paths, self._feed = paths, feed
        self.small = lru_cache(_KEPT)(lambda photo: self._jpeg(photo, SMALL))

    def large(self, photo: int) -> bytes:
        return self._jpeg(photo, LARGE)

    def sketch(self, photo: int) -> np.ndarray:
        """A tiny copy as a centred unit vector."""
        pixels = np.asarray(Image.open(io.BytesIO(self.small(photo))).resize(_SKETCH), np.float32)
        pixels = (pixels - pixels.mean(axis=(0, 1))).ravel()
        return pixels / (np.linalg.norm(pixels) or 1.0)

    def heat(self, photo: int, weights: np.ndarray) -> bytes:
        """A PNG to lay over the photo. It darkens whatever adds little to the score of these weights."""
        assert self._feed.representation is not None
        heat = heat_map(self._feed.representation, self._paths[photo], weights).clip(0)
        shade = np.zeros((*heat.shape, 4), np.uint8)
        shade[..., 3] = _DARKEST * (1 - heat / (heat.max() or 1.0)) ** 2
        Image.fromarray(shade).save(content := io.BytesIO(), "PNG")
        return content.getvalue()

    def _jpeg(self, photo: int, side: int) -> bytes:
        representation = self._feed.representation
        decoding = DEFAULT if representation is None else representation.decoding_
        picture = open_image(self._paths[photo], side // 2, decoding)
        picture.thumbnail((side, side))
        picture.info.clear()
        picture.save(content := io.BytesIO(), "JPEG", quality=88)
        return content.getvalue()
