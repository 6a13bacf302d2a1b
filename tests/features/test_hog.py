import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lineal.features import Hog
from lineal.features.gradients import gradients, orientation_maps, pool


def votes(image, bins, cells):
    """Trilinear voting, one pixel at a time."""
    height, width = image.shape
    histograms = np.zeros((cells, bins, cells))
    for y, x in np.ndindex(height, width):
        down = int(image[y + 1, x]) - int(image[y - 1, x]) if 0 < y < height - 1 else 0
        across = int(image[y, x + 1]) - int(image[y, x - 1]) if 0 < x < width - 1 else 0
        turns = (np.arctan2(down, across) / (2 * np.pi) * bins - np.arange(bins) + bins / 2) % bins - bins / 2
        rows, columns = (
            (at + 0.5) * cells / side - 0.5 - np.arange(cells) for at, side in ((y, height), (x, width))
        )
        shares = (np.maximum(1 - np.abs(distance), 0) for distance in (rows, turns, columns))
        histograms += np.hypot(down, across) * np.einsum("i,j,k", *shares)
    return histograms


@given(height=st.integers(6, 15), width=st.integers(6, 15), bins=st.integers(4, 18), cells=st.integers(1, 6))
def test_cell_histograms_equal_trilinear_voting(height, width, bins, cells):
    images = np.random.default_rng(bins).choice(np.uint8([0, 9, 255]), (2, height, width))
    pooled = pool(orientation_maps(*gradients(images), bins), (cells, cells), (height / cells, width / cells))
    assert_allclose(pooled, [votes(image, bins, cells) for image in images], rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize(
    ("degrees", "signed", "unsigned"), [(0, 0, 0), (90, 3, 3), (210, 7, 1), (330, 11, 5)]
)
def test_a_ramp_falls_in_the_bin_of_its_direction(degrees, signed, unsigned):
    y, x = np.indices((32, 32)) - 16
    ramp = np.rint(128 + 5 * (x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))))
    cell = Hog(color=False).transform([ramp.astype(np.uint8)]).reshape(8, 18, 8)[4, :, 4]
    assert set(np.argsort(cell)[-2:]) == {signed, 12 + unsigned}
    assert cell[signed] ** 2 == pytest.approx(10 / 11, rel=0.06)


@pytest.mark.parametrize("channel", range(3))
def test_the_steepest_channel_gives_the_gradient(channel):
    steep = np.random.default_rng(0).integers(0, 128, (32, 32), np.uint8)
    image = np.dstack([2 * steep if index == channel else 255 - steep for index in range(3)])
    assert_allclose(Hog().transform([image])[:, :-256], Hog(color=False).transform([2 * steep]), atol=1e-6)


def test_the_last_features_count_colours_in_each_quarter():
    image = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    quarters = [image[y : y + 16, x : x + 16].reshape(-1, 3) for y in (0, 16) for x in (0, 16)]
    counts = np.ravel([np.histogramdd(pixels, 4, [(0, 256)] * 3)[0] for pixels in quarters])
    squares = Hog().transform([image])[0, -256:] ** 2
    assert_allclose(squares / squares.sum(), counts / 1024, atol=1e-6)
