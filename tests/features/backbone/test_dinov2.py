import json
import pickle
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from sklearn.base import clone
from tiny_networks import HEADS, LAYERS, MEAN, STD, cosines, pictures, write_dinov2

from lineal import LinealError, LinealWarning
from lineal.errors import ModelFileError
from lineal.features import Backbone, from_name, from_recipe, to_recipe
from lineal.features.backbone import store
from lineal.features.backbone.dinov2 import read_dinov2
from lineal.features.backbone.dinov2_graph import dinov2_graph
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.rotation import rotated
from lineal.features.backbone.runtime import open_session
from lineal.features.recipes import same_recipe


def by_the_book(folder, pixels):
    """The unfolded network in float64, on an image of the size that its positions were made for."""
    w = {name: np.float64(array) for name, array in load_file(folder / "model.safetensors").items()}

    def linear(x, name):
        return x @ w[f"{name}.weight"].reshape(-1, x.shape[1]).T + w[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    x = ((pixels / 255 - MEAN) / STD).reshape(6, 14, 6, 14, 3).transpose(0, 2, 4, 1, 3).reshape(36, -1)
    x = np.vstack([w["embeddings.cls_token"][0], linear(x, "embeddings.patch_embeddings.projection")])
    x += w["embeddings.position_embeddings"][0]
    layers = []
    for at in (f"encoder.layer.{index}" for index in range(LAYERS)):
        parts = (
            linear(norm(x, f"{at}.norm1"), f"{at}.attention.attention.{n}") for n in ("query", "key", "value")
        )
        heads = zip(*(np.hsplit(part, HEADS) for part in parts), strict=True)
        mixed = np.hstack([softmax(q @ k.T / q.shape[1] ** 0.5, axis=1) @ v for q, k, v in heads])
        x += w[f"{at}.layer_scale1.lambda1"] * linear(mixed, f"{at}.attention.output.dense")
        hidden = linear(norm(x, f"{at}.norm2"), f"{at}.mlp.fc1")
        x += w[f"{at}.layer_scale2.lambda1"] * linear(
            hidden * (1 + erf(hidden / 2**0.5)) / 2, f"{at}.mlp.fc2"
        )
        layers.append(norm(x, "layernorm"))
    return np.array(layers)


def travelled(backbone):
    recipe, arrays = to_recipe(backbone)
    return from_recipe(json.loads(json.dumps(recipe)), arrays)


def test_float32_is_the_published_network(folder):
    images = pictures((84, 84), (84, 84))
    features = Backbone(folder, "float32", size=84, resize=84).transform(images)
    assert features.dtype == np.float32
    np.testing.assert_allclose(
        features, [by_the_book(folder, np.asarray(i))[-1, 0] for i in images], atol=1e-4
    )


@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("pooling", ["class", "mean", "both"])
def test_pooling_joins_the_last_layers(folder, pooling, layers):
    images = pictures((84, 84))
    tokens = by_the_book(folder, np.asarray(images[0]))[-layers:]
    parts = {"class": tokens[:, 0], "mean": tokens[:, 1:].mean(axis=1)}
    expected = parts.get(pooling, np.hstack(list(parts.values()))).reshape(1, -1)
    settings = {"size": 84, "pooling": pooling, "layers": layers}
    found = travelled(Backbone(folder, "float32", **settings)).transform(images)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert cosines(Backbone(folder, **settings).transform(images), expected) > 0.995


def test_the_protocols_crop(folder):
    framings = [Backbone().published(protocol).network().framing for protocol in ("clip", "dinov2")]
    assert [(framing.size, framing.resize) for framing in framings] == [((224, 224), 256), ((224, 224), 224)]
    saved = travelled(Backbone(folder))
    assert saved.published("dinov2").network() == saved.network()


@pytest.mark.filterwarnings("ignore")
def test_float32_matches_transformers_with_its_own_preprocessing(folder, images, tmp_path):
    transformers = pytest.importorskip("transformers")
    model = transformers.Dinov2Model.from_pretrained(folder).eval()
    processor = transformers.BitImageProcessor.from_pretrained(folder)
    inputs = processor(images, return_tensors="pt")
    expected = model(**inputs).pooler_output.detach().numpy()
    model.save_pretrained(tmp_path / "resaved")
    processor.save_pretrained(tmp_path / "resaved")
    for source in (folder, tmp_path / "resaved"):
        assert cosines(Backbone(source, "float32", crop=True).transform(images), expected).min() > 0.99999


@pytest.mark.filterwarnings("ignore")
def test_a_wide_size_matches_transformers_on_the_whole_picture(folder, images):
    transformers = pytest.importorskip("transformers")
    processor = transformers.BitImageProcessor.from_pretrained(folder, do_center_crop=False)
    inputs = processor(images, size={"width": 98, "height": 42}, return_tensors="pt")
    expected = transformers.Dinov2Model.from_pretrained(folder).eval()(**inputs).pooler_output.detach()
    found = Backbone(folder, "float32", size=(98, 42)).transform(images)
    assert cosines(found, expected.numpy()).min() > 0.99999


def test_the_edge_of_a_wide_picture_counts_unless_it_is_cropped(folder):
    plain = Image.new("RGB", (160, 90), "grey")
    marked = plain.copy()
    marked.paste("red", (0, 30, 20, 60))
    for crop in (False, True):
        assert np.array_equal(*travelled(Backbone(folder, crop=crop)).transform([plain, marked])) == crop


def test_int8_is_the_default_and_close_to_float32(folder, images):
    similarity = cosines(Backbone(folder).transform(images), Backbone(folder, "float32").transform(images))
    assert 0.995 < similarity.min() < 0.999999


@pytest.mark.parametrize("pooling", [Pooling(), Pooling("both", 2)])
def test_rotating_the_tokens_changes_no_feature(folder, pooling):
    pixels = np.asarray(pictures((84, 84))[0])
    tokens = by_the_book(folder, pixels)
    expected = tokens[-1, 0] if pooling.is_default else [[t[0], t[1:].mean(axis=0)] for t in tokens[-2:]]
    graph = dinov2_graph(rotated(read_dinov2(folder, (84, 84))), (84, 84), "float32", pooling)
    (found,) = open_session(graph).run(None, {"image": pixels})
    np.testing.assert_allclose(found[0], np.ravel(expected), atol=1e-4)


def test_a_recipe_of_the_first_release_keeps_its_rounding(folder, monkeypatch):
    """The ten values are what release 0.1.0 gave."""
    released = [-0.3363, 0.1689, 1.2303, 1.0437, -1.2294, 0.1588, 0.111, 0.6832, -1.808, -2.5345]
    monkeypatch.setattr(store, "download", lambda *_: folder)
    new = travelled(Backbone(size=56, resize=56))
    recipe, arrays = to_recipe(new)
    del recipe["settings"]["rotated"]
    old = travelled(from_recipe(recipe, arrays))
    errors = [np.linalg.norm(b.transform(pictures((56, 56)))[0, :10] - released) for b in (old, new)]
    assert 3 * errors[0] < errors[1] < 0.1
    assert same_recipe(to_recipe(old), to_recipe(new))


def test_int8_weights_cannot_saturate_a_sixteen_bit_sum(folder):
    graph = onnx.load_from_string(Backbone(folder).network().graph()).graph
    arrays = [onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer]
    pairs = np.hstack([[w[0::2].ravel(), w[1::2].ravel()] for w in arrays if w.dtype == np.int8])
    extremes = np.array([[255, 0], [0, 255], [255, 255]])
    assert 2**14 < np.abs(extremes @ pairs).max() < 2**15


def test_an_image_has_the_same_features_alone_and_in_a_batch(folder, images):
    backbone = Backbone(folder)
    np.testing.assert_array_equal(backbone.transform(images), [backbone.transform([i])[0] for i in images])


def test_flat_images_give_finite_features(folder):
    flat = [Image.new("RGB", (1, 1), colour) for colour in ("black", "white")]
    assert np.isfinite(Backbone(folder).transform(flat)).all()


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_a_recipe_needs_neither_the_folder_nor_the_cache(folder, images, precision, tmp_path, monkeypatch):
    backbone = Backbone(folder, precision, resize=56)
    expected = backbone.transform(images)
    assert str(tmp_path) not in json.dumps(to_recipe(backbone)[0])
    shutil.rmtree(folder)
    monkeypatch.setenv("LINEAL_CACHE_DIR", str(tmp_path / "elsewhere"))
    restored = travelled(backbone)
    assert restored.extract(images).computed == 4
    for copy in (restored, clone(restored), pickle.loads(pickle.dumps(backbone))):
        np.testing.assert_array_equal(copy.extract(images, cache=False).features, expected)
    assert backbone.extract(images).computed == 0


def test_new_weights_or_settings_give_new_features(folder, images):
    backbone = Backbone(folder)
    seen = [backbone.extract(images), backbone.set_params(resize=56).extract(images)]
    seen.append(Backbone(write_dinov2(folder, seed=1)).extract(images))
    assert [found.computed for found in seen] == [4, 4, 4]
    assert len({found.features.tobytes() for found in seen}) == 3


def test_a_hub_recipe_records_the_revision_without_a_download():
    recipe, arrays = to_recipe(from_name("dinov2", resize=224))
    assert (recipe["settings"]["revision"], arrays) == ("ed25f3a31f01632728cabb09d1542f84ab7b0056", {})
    assert to_recipe(travelled(Backbone("facebook/dinov2-small", resize=224)))[0] == recipe
    recipe["settings"]["revision"] = "0" * 40
    with pytest.raises(ModelFileError, match="Upgrade"):
        from_recipe(recipe, arrays)


@pytest.mark.parametrize("options", [{}, {"pooling": "both", "layers": 2}])
def test_the_pytorch_path_gives_the_float32_features(folder, images, options):
    pytest.importorskip("torch")
    on_tensors, on_runtime = (
        Backbone(folder, device="cpu:0", **options),
        Backbone(folder, "float32", **options),
    )
    np.testing.assert_allclose(on_tensors.transform(images), on_runtime.transform(images), atol=1e-4)
    assert to_recipe(on_tensors)[0] == to_recipe(on_runtime)[0]
    with pytest.raises(LinealError, match="cuda:99"):
        Backbone(folder, device="cuda:99").transform(images)


def test_int8_stays_on_the_cpu_and_says_so(folder, images):
    with pytest.warns(LinealWarning, match="runs on the CPU"):
        features = Backbone(folder, "int8", device="cuda").transform(images)
    np.testing.assert_array_equal(features, Backbone(folder).transform(images))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"precision": "int4"}, "int8, float16 or float32"),
        ({"size": 50}, "multiple of 14"),
        ({"size": 14_000}, "from 1 to 1280"),
        ({"size": (28, 56, 3)}, "whole pixels"),
        ({"size": (28, 50)}, "multiple of 14"),
        ({"resize": 20}, "smaller than"),
        ({"pooling": "max"}, "class, mean or both"),
        ({"layers": 0}, "from 1 up"),
        ({"layers": 4}, "3 at most"),
        ({"weights": "w.pt"}, "has its own"),
        ({"mean": 0.5}, "has its own"),
        ({"model": "dinov3"}, "no backbone or folder"),
        ({"model": "timm:resnet18", "precision": "int8"}, "cannot be int8"),
    ],
)
def test_bad_settings_are_explained(folder, images, settings, message):
    with pytest.raises(LinealError, match=message):
        Backbone(folder).set_params(**settings).transform(images)


def test_a_folder_that_is_not_a_whole_dinov2_is_explained(folder, images):
    weights = folder / "model.safetensors"
    (folder / "config.json").unlink()
    with pytest.raises(LinealError, match=r"no readable config\.json"):
        Backbone(folder).transform(images)
    write_dinov2(folder)
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(LinealError, match="Cannot read the DINOv2 model"):
        Backbone(folder).transform(images)
    weights.unlink()
    with pytest.raises(LinealError, match=r"no model\.safetensors"):
        Backbone(folder).transform(images)
