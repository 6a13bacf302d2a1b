import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.datasets import load_sample_image

from lineal.features import Gist

DIRECT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "peers" / "descriptors.py"))


@pytest.mark.parametrize(
    ("size", "scales", "orientations", "blocks"),
    [
        ((256, 256), 4, 8, 4),
        ((230, 346), 4, 8, 5),
        ((32, 32), 3, 4, 2),
        ((75, 49), 5, 12, 3),
        ((16, 16), 2, 1, 16),
    ],
)
def test_it_agrees_with_a_full_size_filter_bank(size, scales, orientations, blocks):
    photo = np.asarray(Image.fromarray(load_sample_image("china.jpg")).convert("L").resize(size))
    ours = Gist(size, scales=scales, orientations=orientations, blocks=blocks, root=False).transform([photo])[
        0
    ]
    direct = DIRECT["numpy_gist"](photo, DIRECT["gabor_bank"](*photo.shape, scales, orientations), blocks)
    assert np.corrcoef(ours, direct)[0, 1] > 0.9995
    assert np.linalg.norm(ours - direct) < 0.01 * np.linalg.norm(direct)


@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (1, 2), (2, 4), (3, 7)])
def test_a_grating_excites_the_filter_that_is_tuned_to_it(scale, orientation):
    y, x = np.indices((128, 128))
    angle, frequency = -np.pi * orientation / 8, 0.3 / 1.85**scale
    grating = 128 + 100 * np.cos(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    energy = Gist().transform([grating.astype(np.uint8)]).reshape(32, 16).sum(axis=1)
    assert energy.argmax() == 8 * scale + orientation


def test_colour_describes_each_channel():
    noise = np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8)
    grey = Gist().transform([noise])[0]
    assert_allclose(Gist(color=True).transform([noise])[0], np.tile(grey, 3), rtol=1e-3)
    red, green, blue = Gist(color=True).transform([np.dstack([0 * noise, noise, 0 * noise])]).reshape(3, -1)
    assert green.min() > 0
    assert not red.any() and not blue.any()


def test_fit_chooses_colour_only_for_images_that_have_it():
    noise = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    assert Gist().fit_transform(noise).shape == (2, 1536)
    assert Gist().fit_transform(noise[..., [0, 0, 0]]).shape == (2, 512)
    assert Gist(color=False).fit_transform(noise).shape == (2, 512)


def test_crop_keeps_the_middle_and_root_takes_square_roots():
    wide = np.random.default_rng(0).integers(0, 256, (32, 64), np.uint8)
    assert_allclose(
        Gist(crop=True, root=False).transform([wide]), Gist().transform([wide[:, 16:48]]) ** 2, 1e-5
    )


def test_a_flat_image_has_no_energy():
    assert not Gist().transform([np.full((301, 77), 203, np.uint8)]).any()
