from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lineal import ImageClassifier, LinealError
from lineal.cli.explain import check_explaining, explain_records, without_heat_maps


def picture(corner, seed):
    """Dark noise with a white square at the top left or the bottom right."""
    pixels = np.random.default_rng(seed).integers(0, 40, (32, 32, 3), dtype=np.uint8)
    pixels[(slice(4, 12) if corner == "top" else slice(20, 28),) * 2] = 255
    return Image.fromarray(pixels)


@pytest.fixture(scope="module")
def model():
    labels = ["top", "../low"] * 10
    return ImageClassifier("pixels", reg=0.01, cv=0).fit(
        list(map(picture, labels, range(20), strict=True)), labels
    )


def explain(model, photos, folder):
    check_explaining(model.model_, [str(photos)], folder)
    explain_records(model.model_, without_heat_maps(model.classify(photos, reject=False), folder), folder)
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_yellow_lies_on_the_object(model, tmp_path):
    for corner in ("top", "low"):
        picture(corner, 99).save(tmp_path / f"{corner}.png")
    explain(model, tmp_path, tmp_path / "why")
    for name, centre in [("top.top", 0.25), ("low._._low", 0.75)]:
        red, green, blue = np.asarray(Image.open(tmp_path / f"why/{name}.heat.jpg"), int).T
        hottest = np.unravel_index((np.minimum(red, green) - blue).argmax(), red.shape)
        assert np.divide(hottest, red.shape) == pytest.approx([centre, centre], abs=0.13)


def test_no_file_is_replaced_and_a_second_run_adds_none(model, tmp_path):
    for seed, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        picture("top", seed).save(tmp_path / name / "1.png")
    (why := tmp_path / "why").mkdir()
    (why / "1.top.heat.jpg").write_text("mine")
    first = explain(model, tmp_path, why)
    assert first.keys() == {"1.top.heat.jpg", "1.top-2.heat.jpg", "1.top-3.heat.jpg"}
    assert first["1.top.heat.jpg"] == b"mine"
    assert explain(model, tmp_path, why) == first


def test_what_cannot_be_drawn_is_refused_first(model, tmp_path):
    (table := tmp_path / "rows.csv").touch()
    with pytest.raises(LinealError, match="takes image files"):
        check_explaining(model.model_, [str(table)], Path(tmp_path, "why"))
    with pytest.raises(LinealError, match="is a file"):
        check_explaining(model.model_, ["photo.jpg"], table)
