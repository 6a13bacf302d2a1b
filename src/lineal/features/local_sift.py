"""RootSIFT descriptors of local patches (Lowe 2004; Arandjelovic and Zisserman 2012)."""

from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lineal.errors import import_extra
from lineal.features.gradients import gradients, orientation_maps, pool

CELL = 4  # pixels along the side of a cell; a patch has 4 x 4 cells
_CLIP = 0.2
_FAINT = 3.0  # in a patch whose mean gradient is below this, the descriptor fades towards zero
_FALLOFF = np.exp(-np.square(np.indices((4, 4), np.float32) - 1.5).sum(axis=0).ravel() / 8)


class Patches(NamedTuple):
    """Descriptors (n, 128), and their centres (n, 2) as fractions of the image's height and width."""

    descriptors: np.ndarray
    centres: np.ndarray


def dense_sift(image: np.ndarray) -> Patches:
    """Upright descriptors of the 16-pixel patches of a grey image (0..255), every 4 pixels, row by row.

    Each is in the order cell row, cell column, direction. Neighbouring patches share their cells, so the
    Gaussian window weighs whole cells. Both sides of the image must be 16 pixels or more.
    """
    height, width = image.shape
    maps = orientation_maps(*gradients(image[None]), 8)
    (cells,) = pool(maps, (height // CELL, width // CELL), (CELL, CELL))
    # Lengths and square roots are taken on the cells, which hold 16 times fewer values than the patches.
    energy = np.einsum("ybx,ybx->yx", cells, cells)
    lengths = np.sqrt(np.square(_FALLOFF) @ _patches(energy[:, None]).reshape(16, -1))
    # With the patches along the last axis, every step is one long vector loop.
    roots = _patches(np.sqrt(cells)).reshape(128, -1)
    roots *= np.sqrt(_FALLOFF).repeat(8)[:, None]
    np.minimum(roots, np.sqrt(_CLIP * lengths), out=roots)
    roots *= np.maximum(np.einsum("ij,ij->j", roots, roots), _FAINT * (4 * CELL) ** 2) ** -0.5
    return Patches(roots.T, _grid_centres(height, width))


def _patches(cells: np.ndarray) -> np.ndarray:
    """Cells (rows, bins, columns) to patches (4, 4, bins, rows - 3, columns - 3)."""
    return sliding_window_view(cells, (4, 4), axis=(0, 2)).transpose(3, 4, 1, 0, 2).copy()


@lru_cache(maxsize=64)
def _grid_centres(height: int, width: int) -> np.ndarray:
    grid = np.indices((height // CELL - 3, width // CELL - 3)).reshape(2, -1).T
    centres = 0.5 + CELL * (grid - grid[-1] / 2) / (height, width)
    centres.flags.writeable = False
    return centres


def opencv() -> ModuleType:
    return import_extra("cv2", "opencv", "SIFT at keypoints")


def keypoint_sift(image: np.ndarray) -> Patches:
    """Descriptors at the keypoints that OpenCV finds in a grey image (0..255); there may be none."""
    keypoints, values = opencv().SIFT_create().detectAndCompute(np.rint(image).astype(np.uint8), None)
    if not keypoints:
        return Patches(np.empty((0, 128), np.float32), np.empty((0, 2)))
    centres = (np.array([point.pt[::-1] for point in keypoints]) + 0.5) / image.shape
    return Patches(np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1)), centres)
