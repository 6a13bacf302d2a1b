"""Histograms of gradient orientation over a grid of cells: the common ground of HOG and dense SIFT."""

from functools import lru_cache

import numpy as np

_BAND = 4


def gradients(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Central differences (down, across) over the last two axes; zero on the edge that they would cross."""
    flat, width = images.reshape(-1), images.shape[-1]
    down, across = np.empty((2, *images.shape), dtype := np.result_type(images, np.int16))
    # Flat arrays give NumPy one long loop in place of a short one for each row.
    np.subtract(flat[2 * width :], flat[: -2 * width], out=down.reshape(-1)[width:-width], dtype=dtype)
    np.subtract(flat[2:], flat[:-2], out=across.reshape(-1)[1:-1], dtype=dtype)
    down[..., 0, :] = down[..., -1, :] = across[..., 0] = across[..., -1] = 0
    return down, across


def orientation_maps(down: np.ndarray, across: np.ndarray, bins: int) -> np.ndarray:
    """Each gradient's length, shared between the two nearest of `bins` directions: (n, h, bins, w).

    Direction 0 points right, and the next ones turn clockwise on the screen.
    """
    n, height, width = down.shape
    down, across = down.astype(np.float32, copy=False), across.astype(np.float32, copy=False)
    length = np.sqrt(down * down + across * across)
    position = np.arctan2(down, across)
    position *= bins / (2 * np.pi)
    lower = np.floor(position)
    position -= lower
    position *= length
    length -= position
    maps = np.zeros(n * height * bins * width, np.float32)
    signed = lower.astype(np.int16)
    for bin_, share in (signed, length), (signed + 1, position):
        wrapped = bin_ + np.int16(bins) * (bin_ < 0)
        maps[_first_bins(n, height, bins, width) + wrapped * np.int32(width)] = share
    return maps.reshape(n, height, bins, width)


@lru_cache(maxsize=8)
def _first_bins(n: int, height: int, bins: int, width: int) -> np.ndarray:
    return np.arange(n * height).reshape(n, height, 1) * (bins * width) + np.arange(width)


def pool(maps: np.ndarray, cells: tuple[int, int], steps: tuple[float, float]) -> np.ndarray:
    """Sum orientation maps into a centred grid of cells, `steps` pixels apart: (n, cells[0], bins, cells[1]).

    Each pixel is shared bilinearly between the four nearest cells.
    """
    n, height, bins, width = maps.shape
    strips = np.empty((n, cells[0], bins * width), np.float32)
    for band, reach, weights in _bands(height, cells[0], steps[0]):
        np.matmul(weights, maps.reshape(n, height, -1)[:, reach], out=strips[:, band])
    columns = tents(width, cells[1], steps[1], max(steps[1], 1))
    return (strips.reshape(n, -1, width) @ columns.T).reshape(n, cells[0], bins, cells[1])


@lru_cache(maxsize=256)
def _bands(side: int, count: int, step: float) -> list[tuple[slice, slice, np.ndarray]]:
    """A few rows of cells at a time, with the only rows of pixels that reach them and their weights."""
    weights, bands = tents(side, count, step, max(step, 1)), []
    for band in (slice(start, start + _BAND) for start in range(0, count, _BAND)):
        first, last = np.flatnonzero(weights[band].any(axis=0))[[0, -1]]
        bands.append((band, slice(first, last + 1), weights[band, first : last + 1]))
    return bands


@lru_cache(maxsize=256)
def tents(side: int, count: int, step: float, radius: float) -> np.ndarray:
    """Weights (count, side) that fall linearly to zero at `radius` from centres `step` apart.

    The row of centres is centred on the image.
    """
    centres = (side - 1) / 2 + step * (np.arange(count) - (count - 1) / 2)
    return np.maximum(1 - np.abs(np.arange(side) - centres[:, None]) / radius, 0).astype(np.float32)
