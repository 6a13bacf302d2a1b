import json

import numpy as np
import pytest
from PIL import Image

from lineal import LinealError
from lineal.features import Backbone, from_name, from_recipe, to_recipe
from lineal.features.backbone import store

timm = pytest.importorskip("timm")
torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def weights(monkeypatch):
    """Seeded random weights in place of the download."""
    create, chosen = timm.create_model, {"seed": 0}

    def seeded(name, pretrained, **options):
        assert pretrained
        torch.manual_seed(chosen["seed"])
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", seeded)
    monkeypatch.setattr(store, "_fetch", lambda *what: chosen.update(fetched=what))
    return chosen


def test_the_weights_are_fetched_where_progress_is_shown(weights, images):
    Backbone("timm:test_resnet").transform(images)
    assert weights["fetched"] == ("timm/test_resnet.r160_in1k", "main", ["model.safetensors"])


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_features_are_timms_own(name, images):
    model = timm.create_model(name, True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(torch.stack([transform(image) for image in images])).detach().numpy()
    np.testing.assert_allclose(from_name(f"timm:{name}", crop=True).transform(images), expected, atol=1e-5)


def test_a_recipe_fixes_the_tag_and_the_weights(images, weights):
    backbone = Backbone("timm:test_vit", size=32)
    recipe = json.loads(json.dumps(to_recipe(backbone)[0]))
    assert recipe["settings"]["model"] == "timm:test_vit.r160_in1k"
    np.testing.assert_allclose(
        from_recipe(recipe, {}).transform(images), backbone.transform(images), atol=1e-5
    )
    weights["seed"] = 1
    with pytest.raises(LinealError, match="not those that this model was trained with"):
        from_recipe(recipe, {}).transform(images)


def test_a_resize_to_the_size_crops_nothing_from_a_square():
    pixels = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    model = timm.create_model("test_resnet", True, num_classes=0).eval()
    expected = model(torch.tensor(pixels / 127.5 - 1).float().permute(2, 0, 1)[None]).detach().numpy()
    found = Backbone("timm:test_resnet", size=48, resize=48).transform([Image.fromarray(pixels)])
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_the_whole_picture_is_resized_to_a_width_and_height(name, images):
    backbone = Backbone(f"timm:{name}", size=(64, 32))
    resample = Image.Resampling[timm.get_pretrained_cfg(name).interpolation.upper()]
    resized = [image.resize((64, 32), resample) for image in images]
    np.testing.assert_allclose(backbone.transform(images), backbone.transform(resized), atol=1e-5)


def test_a_recipe_of_format_1_keeps_its_crop(images):
    backbone = Backbone("timm:test_vit", size=32, crop=True)
    recipe = to_recipe(backbone)[0]
    saved = {key: recipe["settings"][key] for key in ("model", "resize", "digest", "source")} | {"size": 32}
    restored = from_recipe(recipe | {"settings": saved}, {})
    np.testing.assert_allclose(restored.transform(images), backbone.transform(images), atol=1e-5)


def test_an_unknown_name_is_explained(images):
    with pytest.raises(LinealError, match="Cannot load timm:nonesuch"):
        Backbone("timm:nonesuch").transform(images)
