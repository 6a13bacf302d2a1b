import errno
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from photo_folders import COLOURS, pictures, write_folder

import lineal
from lineal import ImageClassifier
from lineal.errors import ModelFileError
from lineal.model import file as model_file

RELEASED = Path(__file__).with_name("fixtures") / "format-1.safetensors"


def test_a_file_of_format_1_still_opens_and_predicts():
    """The fixture is never made again: it stands for the files that users have saved."""
    model, arrays = lineal.load(RELEASED), safetensors.numpy.load_file(RELEASED)
    images = np.full((3, 2, 2, 3), 60, np.uint8) + 130 * np.eye(3, dtype=np.uint8)[:, None, None, :]
    rows = (images.reshape(3, -1) / 255 - arrays["preprocess.offset"]) * arrays["preprocess.scale"]
    odds = np.exp((rows @ arrays["coef"].T + arrays["intercept"]) / arrays["temperature"])
    assert model.predict(images).tolist() == ["red", "green", "blue"]
    np.testing.assert_allclose(model.predict_proba(images), odds / odds.sum(1, keepdims=True), atol=1e-6)


def test_a_file_of_format_2_keeps_its_rejection_and_its_accuracy_curve():
    model = lineal.load(RELEASED.with_name("format-2.safetensors"))
    images = np.full((4, 4, 4, 3), 60, np.uint8) + 130 * np.eye(4, 3, dtype=np.uint8)[:, None, None, :]
    images[3, ::2] = 0
    found = [(record["status"], record["label"]) for record in model.classify(images, accuracy=0.8)]
    assert found == [("ok", "red"), ("ok", "green"), ("ok", "blue"), ("foreign", None)]
    assert lineal.load(RELEASED).classify(images[3:])[0]["status"] == "ok"


@pytest.mark.parametrize(
    "options",
    [
        {"preprocess": "whiten", "n_components": 5, "class_weight": {"red": 2}},
        {"features": "hog+pixels", "loss": "hinge", "preprocess": "minmax"},
        {"solver": "minibatch", "penalty": "l1", "cv": 0},
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_loaded_model_predicts_the_same_and_saves_the_same_bytes(options, tmp_path):
    images, labels = pictures(side=16)
    model = ImageClassifier(**{"features": "pixels", "reg": 0.01, **options}).fit(images, labels)
    model.save(tmp_path / "first")
    loaded = lineal.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    np.testing.assert_array_equal(loaded.predict_proba(images), model.predict_proba(images))
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_a_folder_and_a_shuffled_csv_give_the_same_bytes(tmp_path):
    colours = {str(k): (20 * k, 240 - 20 * k, 200 * (k % 2)) for k in range(12)}
    files = sorted(write_folder(tmp_path / "photos", 5, colours=colours, noise=10).glob("*/*.png"))
    lines = [f"{file.relative_to(tmp_path)},{file.parent.name}\n" for file in files]
    (tmp_path / "list.csv").write_text("path,label\n" + "".join(np.random.default_rng(0).permutation(lines)))
    for name in ("photos", "list.csv"):
        ImageClassifier("pixels").fit(tmp_path / name).save(tmp_path / f"{name}.model")
    assert (tmp_path / "photos.model").read_bytes() == (tmp_path / "list.csv.model").read_bytes()
    assert lineal.load(tmp_path / "photos.model").predict(tmp_path / "photos" / "10").tolist() == ["10"] * 5


def test_whole_number_classes_stay_numbers(tmp_path):
    images, labels = pictures(colours=dict(enumerate(COLOURS.values())))
    ImageClassifier("pixels", reg=np.float32(0.5), cv=0).fit(images, labels).save(tmp_path / "model")
    assert lineal.load(tmp_path / "model").classes_.tolist() == [0, 1, 2]


def test_arrays_that_are_not_contiguous_survive(tmp_path):
    values = np.arange(12.0).reshape(3, 4).T
    model_file.write_file(tmp_path / "file", {}, {"values": values})
    np.testing.assert_array_equal(model_file.read_file(tmp_path / "file")[1]["values"], values)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 0.9999), st.integers(0, 7), st.booleans())
def test_any_flipped_bit_or_cut_is_detected(tmp_path, place, bit, cut):
    content = bytearray(RELEASED.read_bytes())
    index = int(place * len(content))
    content[index] ^= 1 << bit
    (tmp_path / "model").write_bytes(content[:index] if cut else content)
    with pytest.raises(ModelFileError):
        lineal.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"coef": [1.0]}), "not a lineal model file"),
        (safetensors.numpy.save({"weight": np.ones(2)}), "not a lineal model"),
        (safetensors.numpy.save({}, {"lineal": "[]"}), "damaged"),
        (
            safetensors.numpy.save(
                {}, {"lineal": json.dumps({"format_version": model_file.FORMAT_VERSION + 1})}
            ),
            "Upgrade lineal",
        ),
    ],
    ids=["pickle", "foreign", "no header", "newer"],
)
def test_other_files_get_one_clear_message(content, message, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ModelFileError, match=message):
        lineal.load(tmp_path / "model")


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file_whole(failure, tmp_path, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise failure

    (tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(type(failure)):
        lineal.load(RELEASED).save(tmp_path / "model")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "earlier")]
