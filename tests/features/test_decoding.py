import json

import numpy as np
import pytest
from pictures import save, smooth, swapped_profile

from lineal.features import from_name, from_recipe, to_recipe


def as_format_1(recipe):
    parts = [as_format_1(part) for part in recipe["settings"].get("parts", [])]
    settings = recipe["settings"] | ({"parts": parts} if parts else {})
    return {"name": recipe["name"], "version": recipe["version"], "settings": settings}


@pytest.mark.parametrize("size", [(48, 48), (150, 150)])
@pytest.mark.parametrize("name", ["pixels", "sift", "hog+pixels"])
def test_ten_bit_scans_give_the_features_of_eight_bit_ones_and_the_range_is_kept(tmp_path, name, size):
    greys = [smooth(seed, size)[..., 0] // (1 + 3 * seed) for seed in range(3)]
    scans = [save(tmp_path / f"{i}.png", np.uint16(np.rint(g * (1023 / 255)))) for i, g in enumerate(greys)]
    expected = from_name(name).fit(greys).transform(greys)
    recipe, arrays = to_recipe(from_name(name).fit(scans))
    restored = from_recipe(json.loads(json.dumps(recipe)), arrays)
    np.testing.assert_allclose(restored.extract(scans[2:]).features, expected[2:], atol=1e-5)


@pytest.mark.parametrize("name", ["hog", "hog+pixels"])
def test_a_recipe_of_format_1_ignores_profiles_and_the_cache_tells_the_two_apart(tmp_path, name):
    paths = [save(tmp_path / "a.png", smooth(), icc_profile=swapped_profile())]
    new = from_name(name).fit([smooth(), smooth(1)])
    old = from_recipe(as_format_1(to_recipe(new)[0]), {})
    saved_again = from_recipe(*to_recipe(old))
    np.testing.assert_array_equal(saved_again.extract(paths).features, new.transform([smooth()]))
    np.testing.assert_array_equal(new.extract(paths).features, new.transform(paths))
    assert not np.array_equal(new.transform(paths), old.transform(paths))
