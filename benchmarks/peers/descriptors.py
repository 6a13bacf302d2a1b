"""GIST, dense SIFT and HOG as their users compute them today."""

import numpy as np


def gabor_bank(height, width, scales=4, orientations=8):
    """Oliva and Torralba's transfer functions for an image with a border of 32 pixels."""
    rows, columns = height + 64, width + 64
    fy, fx = np.fft.fftfreq(rows, 1 / rows)[:, None], np.fft.fftfreq(columns, 1 / columns)
    frequency = fx + 1j * fy
    bank = []
    for scale, orientation in np.ndindex(scales, orientations):
        radial = 3.5 * (np.abs(frequency) / columns / (0.3 / 1.85**scale) - 1) ** 2
        turn = np.angle(np.exp(1j * (np.angle(frequency) + np.pi * orientation / orientations)))
        bank.append(np.exp(-radial - 2 * np.pi * (orientations / 8 * turn) ** 2))
    return np.array(bank)


def numpy_gist(image, bank, blocks=4):
    """GIST of one grey image, with one full-size inverse FFT for each filter, in the bank's precision."""
    height, width = image.shape
    image = image.astype(bank.dtype) - image.min()
    image = np.pad(np.log(255 * image / image.max() + 1), 5, "symmetric")
    side = max(image.shape) + max(image.shape) % 2
    image = np.pad(image, [(0, side - n) for n in image.shape], "symmetric")
    cycles = np.fft.fftfreq(side, 1 / side)
    low_pass = np.exp(-np.log(2) / 16 * (cycles[:, None] ** 2 + cycles**2)).astype(bank.dtype)
    image = image - np.fft.ifft2(np.fft.fft2(image) * low_pass).real
    image = image / (0.2 + np.sqrt(np.abs(np.fft.ifft2(np.fft.fft2(image**2) * low_pass))))
    spectrum = np.fft.fft2(np.pad(image[5 : 5 + height, 5 : 5 + width], 32, "symmetric"))
    ys, xs = (np.arange(blocks + 1) * n // blocks for n in (height, width))
    features = []
    for gain in bank:
        energy = np.abs(np.fft.ifft2(spectrum * gain))[32:-32, 32:-32]
        features += [
            energy[ys[j] : ys[j + 1], xs[i] : xs[i + 1]].mean() for i, j in np.ndindex(blocks, blocks)
        ]
    return np.array(features)


def opencv_grid(centres, shape):
    """Upright OpenCV keypoints with 4-pixel cells (a cell is 1.5 times a keypoint's size)."""
    import cv2

    return [cv2.KeyPoint(x, y, 4 / 1.5, 0) for y, x in (centres * shape - 0.5).tolist()]


def skimage_hog(image):
    """The same 8 x 8 cells and six orientations as lineal's default, in 2 x 2 blocks."""
    from skimage.feature import hog

    cell = (image.shape[0] // 8, image.shape[1] // 8)
    return hog(image, orientations=6, pixels_per_cell=cell, cells_per_block=(2, 2), channel_axis=-1)
