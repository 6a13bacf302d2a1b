"""Histograms of oriented gradients, with a histogram of colours."""

from typing import ClassVar

import numpy as np
from PIL import Image

from lineal.features.descriptor import Descriptor
from lineal.features.gradients import gradients, orientation_maps, pool, tents

_BATCH_PIXELS = 2**16
_COLOR_WEIGHT = 0.4  # per cell along a side, which keeps the two parts in proportion


class Hog(Descriptor):
    """Gradient histograms (Dalal and Triggs 2005) over a grid of `cells` x `cells`, then colour histograms.

    The whole image is resized to `size` (left as None: 32 to 128, to suit the images). Each pixel takes the
    gradient of its steepest channel. A cell has 2 x `orientations` bins around the circle, then half as many
    that ignore the sign. Its counts are divided by the gradient mass of the surrounding 3 x 3 cells, and
    square roots are taken. The order is cell row, bin, cell column.

    The last 256 features are the square roots of a 4 x 4 x 4 RGB histogram in each quarter of the image.
    `color=False` leaves them out and takes gradients from the grey image.
    """

    name = "hog"
    sides = (32, 64, 128)
    limits: ClassVar = {"cells": (1, 64), "orientations": (2, 32)}

    def __init__(
        self,
        size: int | tuple[int, int] | None = None,
        color: bool = True,
        cells: int = 8,
        orientations: int = 6,
    ) -> None:
        self.size = size
        self.color = color
        self.cells = cells
        self.orientations = orientations

    def _prepare(self, image: Image.Image) -> np.ndarray:
        size = self._working_size(min(image.size))
        return np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3.0))

    def _batch_size(self) -> int:
        width, height = self._working_size()
        return max(1, _BATCH_PIXELS // (width * height))

    def _compute_stack(self, pictures: np.ndarray) -> np.ndarray:
        width, height = self._working_size(min(pictures.shape[1:3]))
        step = max(1, _BATCH_PIXELS // (width * height))
        batches = (pictures[start : start + step] for start in range(0, len(pictures), step))
        if pictures.shape[1:3] != (height, width):
            batches = (np.stack([self._prepare(Image.fromarray(one)) for one in batch]) for batch in batches)
        return np.concatenate([self._describe(batch) for batch in batches])

    def _describe(self, images: np.ndarray) -> np.ndarray:
        if not self.color:
            grey = Image.fromarray(images.reshape(-1, *images.shape[2:])).convert("L")
            return self._gradient_histograms(np.asarray(grey).reshape(1, *images.shape[:3]))
        channels = np.ascontiguousarray(np.moveaxis(images, 3, 0))
        colors = _color_histograms(channels) * (_COLOR_WEIGHT * int(self.cells))
        return np.hstack([self._gradient_histograms(channels), colors])

    def _gradient_histograms(self, channels: np.ndarray) -> np.ndarray:
        _, n, height, width = channels.shape
        cells, half = self.cells, self.orientations
        maps = orientation_maps(*_steepest_gradients(channels), 2 * half)
        signed = pool(maps, (cells, cells), (height / cells, width / cells))
        unsigned = signed[:, :, :half] + signed[:, :, half:]
        around = tents(cells, cells, 1, 2) / 2
        # One grey level a pixel is added to the mass, so that noise in a flat region stays small.
        mass = around @ unsigned.sum(axis=2) @ around + np.float32(height * width / cells**2)
        histograms = np.concatenate([signed, unsigned], axis=2)
        histograms /= mass[:, :, None]
        return np.sqrt(histograms, out=histograms).reshape(n, -1)


def _steepest_gradients(channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's gradient in the channel with the largest |down| + |across|, which stays within int16."""
    down, across = gradients(channels[0])
    for channel in channels[1:]:
        other_down, other_across = gradients(channel)
        steeper = np.abs(other_down) + np.abs(other_across) > np.abs(down) + np.abs(across)
        # Whole numbers blend exactly, and several times faster than np.where picks them.
        for best, other in (down, other_down), (across, other_across):
            other -= best
            other *= steeper
            best += other
    return down, across


def _color_histograms(channels: np.ndarray) -> np.ndarray:
    """Unit vectors (n, 256), in the order quarter, red, green, blue, from about 64 x 64 of the pixels."""
    stride = max(1, min(channels.shape[2:]) // 64)
    channels = channels[:, :, ::stride, ::stride]
    _, n, height, width = channels.shape
    red, green, blue = channels // 64
    quarter = (np.arange(height) >= height / 2)[:, None] * 2 + (np.arange(width) >= width / 2)
    bins = (quarter * 64).astype(np.uint8) + red * 16 + green * 4 + blue
    counts = np.bincount((bins + 256 * np.arange(n)[:, None, None]).ravel(), minlength=256 * n)
    return np.sqrt(counts.reshape(n, 256) / (height * width), dtype=np.float32)
