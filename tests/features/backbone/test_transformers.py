import json
import shutil

import numpy as np
import pytest
from PIL import Image
from tiny_networks import cosines

from lineal import LinealError
from lineal.features import Backbone, from_name, from_recipe, to_recipe

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

LAYERS = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT = LAYERS | {"image_size": 32, "patch_size": 8}


def saved(folder, kind):
    """A tiny random model and its processor, both also saved in `folder`."""
    torch.manual_seed(0)
    if kind == "vit":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT))
        processor = transformers.ViTImageProcessorPil(size={"height": 32, "width": 32})
    elif kind == "clip":
        model = transformers.CLIPModel(transformers.CLIPConfig(text_config=LAYERS, vision_config=VIT))
        processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    else:
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
        model = transformers.ResNetForImageClassification(config)
        processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model.eval().requires_grad_(False), processor


OWN = {
    "vit": lambda model, pixels: model.vit(pixels).last_hidden_state[:, 0],
    "clip": lambda model, pixels: model.vision_model(pixels).pooler_output,
    "resnet": lambda model, pixels: model.resnet(pixels).pooler_output.flatten(1),
}


@pytest.mark.parametrize("kind", OWN)
def test_a_saved_folder_gives_its_own_features_from_anywhere(tmp_path, images, kind, capfd):
    model, processor = saved(tmp_path / "model", kind)
    expected = OWN[kind](model, processor(images, return_tensors="pt")["pixel_values"]).numpy()
    recipe, arrays = to_recipe(from_name(str(tmp_path / "model"), crop=True))
    assert str(tmp_path) not in json.dumps(recipe)
    shutil.rmtree(tmp_path / "model")
    capfd.readouterr()
    assert (
        cosines(from_recipe(json.loads(json.dumps(recipe)), arrays).transform(images), expected).min()
        > 0.9999
    )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", ["clip", "resnet"])
def test_the_whole_picture_is_shown(tmp_path, images, kind):
    model, processor = saved(tmp_path, kind)
    whole = [image.resize((32, 32), Image.Resampling.BICUBIC) for image in images]
    pixels = processor(whole, do_resize=False, return_tensors="pt")["pixel_values"]
    np.testing.assert_allclose(
        Backbone(f"hf:{tmp_path}").transform(images), OWN[kind](model, pixels), atol=1e-4
    )


def test_pooling_layers_and_size_match_the_torch_free_dinov2(folder, images):
    settings = {"size": (70, 42), "pooling": "both", "layers": 2}
    expected = Backbone(folder, "float32", **settings).transform(images)
    np.testing.assert_allclose(Backbone(f"hf:{folder}", **settings).transform(images), expected, atol=1e-3)


def test_a_vit_takes_another_size_but_not_part_of_a_patch(tmp_path, images):
    saved(tmp_path, "vit")
    assert Backbone(tmp_path, size=(48, 16), pooling="both").transform(images).shape == (4, 32)
    with pytest.raises(LinealError, match="multiple of 8"):
        Backbone(tmp_path, size=20).transform(images)


def test_weights_that_are_missing_are_not_made_up(tmp_path, images):
    model, _ = saved(tmp_path, "vit")
    model.config.num_hidden_layers = 3
    model.config.save_pretrained(tmp_path)
    with pytest.raises(LinealError, match="its weights lack"):
        Backbone(tmp_path).transform(images)


def test_a_recipe_cannot_write_outside_its_folder(tmp_path, images):
    saved(tmp_path, "vit")
    recipe, arrays = to_recipe(Backbone(tmp_path))
    with pytest.raises(LinealError, match="damaged"):
        from_recipe(recipe, arrays | {"../config.json": arrays["config.json"]}).transform(images)
