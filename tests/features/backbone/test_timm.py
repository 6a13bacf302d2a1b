import json
import shutil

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
        torch.manual_seed(chosen["seed"] if pretrained else 99)
        return create(name, pretrained=name.startswith("local-dir:"), **options)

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


def test_a_size_that_cuts_a_patch_is_explained(images):
    with pytest.raises(LinealError, match="multiple of 16, not 40 x 40"):
        Backbone("timm:test_vit", size=40).transform(images)


@pytest.mark.parametrize("kind", ["weights", "folder"])
def test_local_weights_travel_in_the_recipe(kind, images, tmp_path, monkeypatch, weights):
    expected = Backbone("timm:test_resnet").transform(images)
    model = timm.create_model("test_resnet", True, num_classes=0)
    model.reset_classifier(7)
    monkeypatch.chdir(tmp_path)
    timm.models._hub.save_for_hf(model, "saved", safe_serialization="both")
    weights.pop("fetched")
    backbone = (
        Backbone("timm:test_resnet", weights="saved/pytorch_model.bin")
        if kind == "weights"
        else Backbone("timm:local-dir:saved")
    )
    recipe = to_recipe(backbone)
    shutil.rmtree("saved")
    np.testing.assert_allclose(from_recipe(*recipe).transform(images), expected, atol=1e-5)
    assert "fetched" not in weights


def test_weights_of_another_architecture_are_refused(images, tmp_path):
    torch.save(timm.create_model("test_vit", True).state_dict(), tmp_path / "w.pth")
    with pytest.raises(LinealError, match="another architecture"):
        Backbone("timm:test_resnet", weights=tmp_path / "w.pth").transform(images)


def test_pooling_takes_the_class_token_and_the_patches(images):
    model = timm.create_model("test_vit", True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    tokens = model.forward_features(torch.stack([transform(image) for image in images])).detach().numpy()
    found = Backbone("timm:test_vit", crop=True, pooling="both", layers=2).transform(images)
    expected = np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])
    np.testing.assert_allclose(np.hsplit(found, 2)[1], expected, atol=1e-5)


def test_a_convolutional_network_joins_its_stages_and_has_no_class_token(images):
    own = Backbone("timm:test_resnet").transform(images)
    joined = Backbone("timm:test_resnet", layers=2).transform(images)
    assert joined.shape[1] > own.shape[1]
    np.testing.assert_allclose(joined[:, -own.shape[1] :], own, atol=1e-5)
    with pytest.raises(LinealError, match="no class token"):
        Backbone("timm:test_resnet", pooling="class").transform(images)


def test_a_timm_model_given_as_a_module_keeps_its_own_input(images):
    found = Backbone(timm.create_model("test_vit", True, num_classes=0)).transform(images)
    np.testing.assert_allclose(found, Backbone("timm:test_vit").transform(images), atol=1e-5)


def test_an_unknown_name_is_explained(images):
    with pytest.raises(LinealError, match="Cannot load timm:nonesuch"):
        Backbone("timm:nonesuch").transform(images)
