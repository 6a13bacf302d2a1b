"""The two stages of GIST (Oliva and Torralba 2001): local contrast normalisation, and a Gabor bank.

A Gabor filter passes a small box of the spectrum. The inverse transform of that box alone has the same
magnitude as the whole response, on a coarser grid. Block means need no more, at a tenth of the work.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

BORDER = 32  # mirrored pixels around the image, so that the filters do not wrap
_PREFILTER_BORDER = 5
_PREFILTER_CYCLES = 4
_LEAST_GAIN = 0.02  # a filter's box holds every gain above this
_SAMPLES_PER_BLOCK = 8  # along each side, at least


def prefilter(images: np.ndarray) -> np.ndarray:
    """Whiten log intensities and divide by the local contrast. Images are (n, channels, h, w) in 0..255."""
    height, width = images.shape[2:]
    start = _PREFILTER_BORDER
    side = max(height, width) + 2 * start
    side += side % 2
    padded = _mirror(np.log(images + 1), (start, start), (start, start))
    padded = _mirror(padded, (0, side - padded.shape[2]), (0, side - padded.shape[3]))
    padded -= _blur(padded)
    contrast = np.sqrt(np.abs(_blur(np.square(padded.mean(axis=1, keepdims=True)))))
    padded /= contrast + 0.2
    return padded[:, :, start : start + height, start : start + width]


def _mirror(images: np.ndarray, rows: tuple[int, int], columns: tuple[int, int]) -> np.ndarray:
    return np.pad(images, ((0, 0), (0, 0), rows, columns), mode="symmetric")


def _blur(images: np.ndarray) -> np.ndarray:
    root = _blur_root(images.shape[-1])
    return root.T @ (root @ images @ root.T) @ root


@lru_cache(maxsize=8)
def _blur_root(side: int) -> np.ndarray:
    """R such that R'R is the periodic Gaussian blur: the few Hartley waves that it lets through."""
    cycles = fft.fftfreq(side, 1 / side)
    gain = 0.5 ** np.square(cycles / _PREFILTER_CYCLES)
    passed = gain > 1e-8
    phase = 2 * np.pi / side * np.outer(cycles[passed], np.arange(side))
    return (np.sqrt(gain[passed, None] / side) * (np.cos(phase) + np.sin(phase))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Filter:
    box: np.ndarray  # indices into the flattened spectrum
    gain: np.ndarray
    row_means: np.ndarray  # (blocks, box height)
    column_means: np.ndarray  # (box width, blocks)


def gabor_energy(images: np.ndarray, scales: int, orientations: int, blocks: int) -> np.ndarray:
    """Mean response magnitudes, (n, channels, filters, blocks across, blocks down), finest scale first."""
    bank = _bank(*images.shape[2:], scales, orientations, blocks)
    spectrum = fft.fft2(_mirror(images, (BORDER, BORDER), (BORDER, BORDER))).reshape(*images.shape[:2], -1)
    means = []
    for gabor in bank:
        band = spectrum.take(gabor.box, axis=2)
        band *= gabor.gain
        means.append(gabor.row_means @ np.abs(fft.ifft2(band, overwrite_x=True)) @ gabor.column_means)
    return np.maximum(np.stack(means, axis=2).swapaxes(3, 4), 0)


@lru_cache(maxsize=4)
def _bank(height: int, width: int, scales: int, orientations: int, blocks: int) -> list[_Filter]:
    rows, columns = height + 2 * BORDER, width + 2 * BORDER
    down, across = np.ogrid[-(rows // 2) : (rows + 1) // 2, -(columns // 2) : (columns + 1) // 2]
    radius, angle = np.hypot(down, across) / columns, np.arctan2(down, across)
    bank = []
    for scale, orientation in np.ndindex(scales, orientations):
        turn = (angle + np.pi * orientation / orientations + np.pi) % (2 * np.pi) - np.pi
        peak = 0.3 / 1.85**scale
        gain = np.exp(-3.5 * (radius / peak - 1) ** 2 - np.pi / 32 * (orientations * turn) ** 2)
        ys, xs = _span(gain.max(axis=1), height, blocks), _span(gain.max(axis=0), width, blocks)
        box = (down[ys] % rows) * columns + across[:, xs] % columns
        gain = np.where(gain > 1e-9, gain, 0)[ys, xs]  # denormal products are slow
        means = _block_means(height, blocks, box.shape[0]), _block_means(width, blocks, box.shape[1]).T
        bank.append(_Filter(box, gain.astype(np.complex64), *means))
    return bank


def _span(gain: np.ndarray, side: int, blocks: int) -> slice:
    """The frequencies that a filter passes along one axis, widened to a length that transforms quickly."""
    first, last = np.flatnonzero(gain >= _LEAST_GAIN * gain.max())[[0, -1]]
    needed = max(last - first + 1, _SAMPLES_PER_BLOCK * blocks * len(gain) // side)
    length = min(fft.next_fast_len(needed, real=True), len(gain))
    start = np.clip((first + last + 1 - length) // 2, 0, len(gain) - length)
    return slice(start, start + length)


def _block_means(side: int, blocks: int, samples: int) -> np.ndarray:
    """Weights (blocks, samples) that average a response over each block, from its coarse samples."""
    padded = side + 2 * BORDER
    edges = BORDER + np.arange(blocks + 1)[:, None] * side // blocks
    pixels = np.arange(padded)
    means = ((edges[:-1] <= pixels) & (pixels < edges[1:])) / np.diff(edges, axis=0)
    # samples / padded makes up for the shorter inverse transform's larger scale.
    return (fft.irfft(fft.rfft(means), samples) * samples / padded).astype(np.float32)
