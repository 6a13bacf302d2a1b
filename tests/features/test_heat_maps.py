import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image
from tiny_networks import write_convolution, write_dinov2, write_onnx

from lineal import LinealError
from lineal.features import Backbone, Pixels, from_name, from_recipe, to_recipe
from lineal.features.heat_maps import SIDE, heat_map

PLAIN = Image.new("RGB", (160, 96), (120, 120, 120))


def with_object(left, top):
    image = PLAIN.copy()
    image.paste(
        Image.fromarray(np.uint8(np.indices((32, 40)).sum(0) // 4 % 2 * 255)).convert("RGB"), (left, top)
    )
    return image


def check_hottest_spot(representation, left=100, top=24):
    """For the class "has the object", whose weights are the difference that the object makes."""
    image = with_object(left, top)
    marked, plain = representation.fit([image, PLAIN]).transform([image, PLAIN])
    heat = heat_map(representation, image, marked - plain)
    assert (heat.shape, heat.dtype) == ((SIDE, SIDE), np.float32)
    y, x = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) * (96, 160) / SIDE
    assert left - 10 <= x <= left + 50  # to half of one of the 8 x 8 squares
    assert top - 6 <= y <= top + 38
    return heat


@settings(max_examples=8, phases=[Phase.generate])
@given(st.integers(0, 120), st.integers(0, 64))
def test_the_hottest_spot_follows_the_object(left, top):
    check_hottest_spot(from_name("hog"), left, top)


@pytest.mark.parametrize(("name", "size"), [("gist", 64), ("sift", 192), ("hog+pixels", 64)])
def test_descriptors_find_the_object(name, size):
    check_hottest_spot(from_name(name, size=size))


def test_a_score_that_reads_one_pixel_is_hot_there_alone():
    pixels, weights = np.zeros((8, 8), np.uint8), np.zeros((8, 8))
    pixels[1, 6], weights[1, 6] = 255, 2
    heat = heat_map(Pixels(8, color=False).fit([pixels]), pixels, weights.ravel())
    assert heat.sum() * 64 / SIDE**2 == pytest.approx(2 * 1, rel=1e-3)
    assert not heat[20:].any()
    assert not heat[:, :44].any()


@pytest.mark.parametrize("options", [{}, {"pooling": "mean"}, {"pooling": "both", "layers": 2}])
def test_a_saved_dinov2_finds_the_object(tmp_path, options):
    check_hottest_spot(from_recipe(*to_recipe(Backbone(write_dinov2(tmp_path), size=(140, 112), **options))))


def test_an_onnx_network_finds_the_object_and_a_crop_leaves_the_sides_cold(tmp_path):
    path = write_convolution(tmp_path / "m.onnx")
    check_hottest_spot(Backbone(path))
    heat = check_hottest_spot(Backbone(path, crop=True), left=80, top=50)
    assert not heat[:, :14].any()
    assert not heat[:, -14:].any()


def test_a_pytorch_network_finds_the_object():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    check_hottest_spot(Backbone(torch.nn.Sequential(torch.nn.Conv2d(3, 32, 4, 4), torch.nn.ReLU()), size=64))


def test_weights_of_another_length_are_refused(tmp_path):
    with pytest.raises(LinealError, match="5 weights for 192 features"):
        heat_map(Backbone(write_onnx(tmp_path / "m.onnx", [1, 3, 8, 8])), PLAIN, np.ones(5))
