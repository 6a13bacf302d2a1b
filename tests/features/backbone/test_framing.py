import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tiny_networks import pictures

from lineal import LinealError
from lineal.features.backbone.framing import Framing, View
from lineal.features.backbone.processor_config import read_preprocessing


@given(st.integers(1, 400), st.integers(1, 400))
def test_is_a_resize_and_a_centre_crop(width, height):
    (image,) = pictures((width, height))
    wide, high = (int(20 * side / min(width, height)) for side in (width, height))
    whole = np.asarray(image.resize((wide, high), Image.Resampling.BICUBIC), int)
    expected = whole[(high - 12) // 2 :, (wide - 16) // 2 :][:12, :16]
    assert np.abs(Framing((16, 12), 20).apply(image) - expected).max() <= (2 if wide * high > 3200 else 0)


def test_a_long_strip_is_not_enlarged_whole():
    framed = Framing().apply(Image.new("RGB", (1_000_000, 1), (9, 8, 7)))
    assert framed.getcolors() == [(224 * 224, (9, 8, 7))]


@given(st.integers(1, 400), st.integers(1, 400))
def test_the_default_shows_the_whole_picture(width, height):
    (image,) = pictures((width, height))
    framed = Framing().changed(View((28, 14))).apply(image)
    np.testing.assert_array_equal(framed, image.resize((28, 14), Image.Resampling.BICUBIC))


def test_a_new_size_keeps_the_share_that_is_cropped():
    assert Framing().changed(View((112, 112), crop=True)) == Framing((112, 112), 128)
    assert Framing().changed(View(resize=224)) == Framing((224, 224), 224)
    assert Framing((20, 10), (20, 10)).changed(View((8, 8), crop=True)) == Framing((8, 8), (8, 8))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"size": {"height": 20, "width": 30}, "resample": 2}, Framing((30, 20), (30, 20), "bilinear")),
        ({"size": 224}, Framing((224, 224), (224, 224))),
        ({"size": 224, "crop_size": 224, "do_center_crop": True}, Framing((224, 224), 224)),
        ({"size": 224, "crop_pct": 0.875}, Framing((224, 224), 256)),
        ({"size": {"height": 256, "width": 256}, "crop_size": 224}, Framing((224, 224), (256, 256))),
    ],
)
def test_reads_the_forms_of_preprocessor_config(tmp_path, config, expected):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config | {"do_normalize": False}))
    assert read_preprocessing(tmp_path)[0] == expected


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {}) for family in ["Beit", "Bit", "Blip", "CLIP", "ConvNext", "DeiT", "EfficientNet"]),
        *((family, {}) for family in ["Levit", "MobileNetV1", "MobileNetV2", "PoolFormer", "Siglip", "ViT"]),
        ("ConvNext", {"size": {"shortest_edge": 224}}),
        ("PoolFormer", {"size": {"height": 224, "width": 224}}),
        ("EfficientNet", {"resample": 0, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_a_config_gives_the_input_that_transformers_gives(tmp_path, family, options):
    processor = getattr(pytest.importorskip("transformers"), f"{family}ImageProcessorPil")(**options)
    (tmp_path / "processor_config.json").write_text(json.dumps({"image_processor": processor.to_dict()}))
    (image,) = pictures((330, 270))
    framing, normalization = read_preprocessing(tmp_path)
    found = (np.asarray(framing.apply(image)) / 255 - normalization.mean) / normalization.std
    np.testing.assert_allclose(found.transpose(2, 0, 1), processor(image)["pixel_values"][0], atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [{"image_processor_type": "DPTImageProcessor"}, {"do_flip_channel_order": True}, {"do_pad": True}],
)
def test_a_step_that_is_not_known_is_refused(tmp_path, change):
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps({"size": 8, "do_normalize": False} | change)
    )
    with pytest.raises(LinealError, match="only transformers can do"):
        read_preprocessing(tmp_path)


@pytest.mark.parametrize("text", ["{", "[]", '{"size": 1e9}', '{"size": 32, "resample": 4}', '{"size": 32}'])
def test_a_config_that_cannot_be_followed_is_named(tmp_path, text):
    (tmp_path / "preprocessor_config.json").write_text(text)
    with pytest.raises(LinealError, match=r"preprocessor_config\.json"):
        read_preprocessing(tmp_path)
