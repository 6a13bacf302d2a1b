import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lineal.report.perturbations import PERTURBATIONS, deformation, occlusion, viewpoint


@pytest.mark.parametrize("change", PERTURBATIONS.values())
@given(width=st.integers(1, 40), height=st.integers(1, 40), seed=st.integers(0, 99))
def test_a_change_is_seeded_keeps_the_size_and_leaves_the_original(change, width, height, seed):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)
    image = Image.fromarray(pixels)
    first, second = (np.asarray(change(image, np.random.default_rng(seed))) for _ in range(2))
    assert first.shape == pixels.shape
    assert np.array_equal(first, second)
    assert np.array_equal(image, pixels)
    assert min(width, height) < 8 or not np.array_equal(first, pixels)


def test_occlusion_hides_a_quarter():
    hidden = occlusion(Image.new("RGB", (60, 40), "white"), np.random.default_rng(0))
    assert np.mean(np.asarray(hidden) == 128) == 0.25


@pytest.mark.parametrize("change", [viewpoint, deformation])
@given(seed=st.integers(0, 999))
def test_a_warp_adds_no_blank_corners(change, seed):
    warped = change(Image.new("RGB", (64, 41), "white"), np.random.default_rng(seed))
    assert np.asarray(warped).min() >= 254
