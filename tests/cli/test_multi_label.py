"""Several labels an image, through the command. A picture has each colour whose channel is bright."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lineal import load
from lineal.cli import run

NAMES = np.array(["red", "green", "blue"])
PIXELS = "--features pixels --size 4 --color"


def write_table(name, count, seed):
    rng, rows = np.random.default_rng(seed), []
    Path(name).mkdir()
    for index in range(count):
        has = np.array([index & 1, index & 2, index & 4]) > 0
        pixels = rng.normal(60 + 130 * has, 25, (4, 4, 3)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(f"{name}/{index:02}.png")
        rows.append(f"{name}/{index:02}.png,{';'.join(NAMES[has])}\n")
    Path(f"{name}.csv").write_text("path,labels\n" + "".join(rows))


@pytest.fixture
def lineal(capsys, tmp_path, monkeypatch):
    """Run the command beside photos.csv and new.csv. Gives what it prints, or with `fails` its error."""
    monkeypatch.chdir(tmp_path)
    write_table("photos", 48, 0)
    write_table("new", 8, 1)

    def command(line, fails=False):
        status, (out, err) = run(line.split()), capsys.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return command


@pytest.fixture
def trained(lineal):
    return json.loads(lineal(f"train photos.csv {PIXELS} --test new.csv --json"))


def test_train_and_evaluate_agree(lineal, trained):
    assert (trained["multi_label"], trained["loss"], trained["n_train"]) == (True, "sigmoid", 48)
    assert trained["classes"] == sorted(NAMES) and len(trained["thresholds"]) == 3
    assert trained["test"] == json.loads(lineal("evaluate model.safetensors new.csv --json"))
    assert trained["test"]["confusion"] == [[[4, 0], [0, 4]]] * 3
    lines = [" ".join(line.split()) for line in lineal("evaluate model.safetensors new.csv").splitlines()]
    assert lines[0] == "8 of 8 images have all their labels right"
    assert "test set 8 100.0% 100.0% 100.0% 67.6% to 100.0%" in lines
    assert "red 4 100.0% 100.0% 100.0%" in lines


def test_predict_gives_labels_in_every_form(lineal, trained):
    expected = [set(NAMES[[bool(index & bit) for bit in (1, 2, 4)]]) for index in range(8)]
    line = "predict model.safetensors new --no-reject"
    records = json.loads(lineal(f"{line} --json"))
    assert [set(record["labels"]) for record in records] == expected
    assert [len(record["top"]) for record in records] == [max(len(labels), 1) for labels in expected]
    assert "label" not in records[0]
    rows = list(csv.DictReader(io.StringIO(lineal(f"{line} --csv --top 3"))))
    assert [set(filter(None, row["labels"].split(";"))) for row in rows] == expected
    assert rows[3]["probability"].split(";") == [rows[3]["probability_1"], rows[3]["probability_2"]]
    assert rows[3]["label_3"] == "blue"
    lines = lineal(f"{line} --top 2").splitlines()
    assert "no label; closest: " in lines[0] and "  red " in lines[1] and "; not " in lines[1]


def test_sorted_photos_go_to_each_label_and_can_be_trained_on(lineal, trained):
    line = "predict model.safetensors photos --no-reject --sort out"
    assert "Copied 78 files" in lineal(line)
    counts = {folder.name: len(list(folder.iterdir())) for folder in Path("out").iterdir()}
    assert counts == {"red": 24, "green": 24, "blue": 24, "_none": 6}
    Path("out/red/03.png").unlink()
    assert "Copied 0 files" in lineal(line)
    shutil.rmtree("out/_none")
    shutil.copy("photos/03.png", "out/red")
    assert "Trained on 42 images with 3 labels" in lineal(f"train out --multi-label {PIXELS}")
    assert json.loads(lineal("evaluate model.safetensors out --json"))["n"] == 42


def test_each_label_is_explained_and_a_report_is_written(lineal, trained):
    lineal("predict model.safetensors new/03.png --no-reject --explain maps")
    assert sorted(path.name for path in Path("maps").iterdir()) == ["03.green.heat.jpg", "03.red.heat.jpg"]
    lineal("evaluate model.safetensors new.csv --report new.html")
    assert "mAP" in Path("new.html").read_text("utf-8")


def test_saved_features_give_the_same_model(lineal, trained):
    lineal(f"embed photos.csv {PIXELS} -o saved.npz")
    lineal("train saved.npz -o again.safetensors")
    first, second = (load(f"{name}.safetensors").predict_proba("new") for name in ("model", "again"))
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_a_scorer_chooses_reg(lineal):
    found = json.loads(lineal(f"train photos.csv {PIXELS} --scoring average_precision --test 0.25 --json"))
    table = found["cv_results"]
    assert (found["n_train"], found["test"]["n"]) == (36, 12)
    assert found["reg"] == table["reg"][np.argmax(table["mean_score"])]
    assert load("model.safetensors").scoring == "average_precision"


def test_what_does_not_apply_is_refused(lineal, trained):
    for line in (
        "predict model.safetensors new --accuracy 0.9 --sort out",
        "train photos.csv --class-weight balanced",
        "train photos.csv --protocol clip",
    ):
        assert "only with one class an image" in lineal(line, fails=True)
    assert not Path("out").exists()
    assert "scoring must be" in lineal("train photos.csv --scoring best", fails=True)
