"""Joined features, and representations from names and recipes."""

import json

import numpy as np
import pytest
from pictures import noise, save, smooth

from lineal import LinealError
from lineal.data import decode
from lineal.errors import ModelFileError
from lineal.features import Joined, Pixels, from_name, from_recipe, to_recipe


@pytest.fixture
def photos(tmp_path):
    return [save(tmp_path / f"{seed}.jpg", smooth(seed, (320, 240))) for seed in range(5)]


def test_each_part_is_its_own_features_with_a_covariance_of_unit_norm(photos):
    parts = [Pixels(2), Pixels(20)]  # these decode a JPEG at different scales
    joined = Joined(parts).fit(photos)
    for part, block in zip(parts, np.split(joined.transform(photos), [12], axis=1), strict=True):
        alone = part.transform(photos)
        assert np.allclose(block, alone / np.sqrt(np.linalg.norm(np.cov(alone.T, bias=True))), rtol=1e-5)


def test_an_image_is_decoded_once_and_each_part_is_cached_alone(photos, monkeypatch):
    joined = Joined([Pixels(2), Pixels(3)]).fit(photos)
    calls, picture_of = [], decode.picture_of
    monkeypatch.setattr(decode, "picture_of", lambda *args: calls.append(1) or picture_of(*args))
    Pixels(2).extract(photos[:2])
    calls.clear()
    result = joined.extract([*photos, "gone.jpg"])
    assert (len(calls), len(result.skipped)) == (5, 1)
    assert np.array_equal(result.features, joined.transform(photos))
    assert Pixels(2).extract(photos).computed == Pixels(3).extract(photos).computed == 0


def test_a_constant_part_stays_finite():
    assert np.isfinite(Joined([Pixels(), Pixels(2)]).fit_transform([noise()] * 2)).all()


@pytest.mark.parametrize("name", ["pixels", "pixels+hog", "hog + sift"])
def test_a_recipe_survives_json(photos, name):
    fitted = from_name(name).fit(photos[:2])
    recipe, arrays = to_recipe(fitted)
    restored = from_recipe(json.loads(json.dumps(recipe)), arrays)
    assert np.array_equal(restored.transform(photos[2:3]), fitted.transform(photos[2:3]))


@pytest.mark.parametrize(
    "change", [{"version": 99}, {"name": "os"}, {"settings": {"shape": 1}}, {"settings": 3}]
)
def test_a_newer_or_damaged_recipe_is_refused(change):
    with pytest.raises(ModelFileError):
        from_recipe(to_recipe(Pixels(4, True))[0] | change, {})


def test_options_reach_the_parts_that_take_them():
    assert from_name("pixels", size=5, color=None).get_params() == {"size": 5, "color": None}
    with pytest.raises(LinealError, match="no setting 'precision'"):
        from_name("pixels", precision="int8")
    with pytest.raises(LinealError, match="no features called 'pixel'"):
        from_name("pixel")
