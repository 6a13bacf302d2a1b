"""The options that say how to read the data, and which features to take, reach their place."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from photo_folders import pictures, write_folder
from tiny_networks import write_dinov2

from lineal import ImageClassifier, load
from lineal.cli import run
from lineal.features import Backbone, Joined, Pixels, to_recipe

QUICK = "--reg 0.01 --folds 2"
TABLE = "tables/list.csv --label-column shade --images photos"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = sorted(write_folder(Path("photos"), 4).glob("*/*.png"))
    Path("tables").mkdir()
    rows = [f"{file.name},{'ab'[i % 2]},{file.parent.name},p{i // 2}\n" for i, file in enumerate(files)]
    Path("tables/list.csv").write_text("file,label,shade,visit\n" + "".join(rows))


@pytest.fixture
def printed(capsys):
    def output_of(line):
        assert run(line.split()) == 0
        return capsys.readouterr()

    return output_of


def test_a_tables_columns_and_folder_are_chosen_in_every_command(printed):
    out, err = printed(f"train {TABLE} --groups visit --features pixels {QUICK} --json")
    assert json.loads(out)["classes"] == ["blue", "green", "red"]
    assert "12 training images" in err and "6 groups" in err
    with pytest.warns(match="identical"):
        assert (
            load("model.safetensors").evaluate("tables/list.csv", label_column=3, images="photos").top1 == 1
        )
    assert json.loads(printed(f"evaluate model.safetensors {TABLE} --json").out)["top1"] == 1
    printed(f"embed {TABLE} --features pixels -o saved.npz")
    assert (
        load("model.safetensors").predict("saved.npz").tolist()
        == np.repeat(["blue", "green", "red"], 4).tolist()
    )


def test_a_named_column_gives_the_groups_of_the_folds():
    model = ImageClassifier("pixels", reg=0.01, cv=2)
    model.fit("tables/list.csv", label_column="shade", images="photos", groups="visit")
    assert np.unique(model.training_.groups, return_counts=True)[1].tolist() == [2] * 6


def test_unlabelled_photos_are_embedded_and_then_predicted(printed):
    printed(f"train photos --features pixels {QUICK}")
    assert "lineal train" not in printed("embed photos/red --features pixels -o red.npz").out
    assert load("model.safetensors").predict("red.npz").tolist() == ["red"] * 4


def test_backbone_options_give_the_recipe_that_python_gives(printed):
    Path("net").mkdir()
    write_dinov2(Path("net"))
    out = printed(f"train photos --features net --crop --pooling both --layers 2 {QUICK} --json").out
    expected = to_recipe(Backbone("net", crop=True, pooling="both", layers=2))[0]
    assert json.loads(out)["run"]["recipe"] == json.loads(json.dumps(expected))


def test_a_protocol_crops_as_published_also_in_joined_features():
    Path("net").mkdir()
    features = Joined([Backbone(write_dinov2(Path("net"))), Pixels(1)])
    model = ImageClassifier(features, protocol="clip").fit("photos")
    assert (model.representation_.parts_[0].crop, features.parts[0].crop) == (True, False)


def test_modules_tensors_and_torch_data_sets_are_taken():
    torch = pytest.importorskip("torch")
    images, labels = pictures(4)
    module = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    model = ImageClassifier(module, reg=0.01, cv=0).fit(list(zip(images, labels, strict=True)))
    assert model.predict(torch.tensor(images)).tolist() == labels.tolist()
    rows = torch.tensor(images.mean((1, 2)), requires_grad=True).bfloat16()
    assert ImageClassifier(reg=0.01, cv=0).fit(rows, labels).predict(rows).tolist() == labels.tolist()


def test_a_data_frame_of_paths_is_predicted_as_it_is_fitted():
    files = sorted(Path("photos").glob("*/*.png"))
    frame, labels = pd.DataFrame({"path": map(str, files)}), [file.parent.name for file in files]
    assert ImageClassifier("pixels", reg=0.01, cv=0).fit(frame, labels).predict(frame).tolist() == labels


def test_a_table_of_numbers_is_matched_by_its_headings(printed, blobs):
    table = pd.DataFrame(blobs[0], columns=[f"size_{letter}" for letter in "abcdefghij"])
    table["label"] = np.array(list("xyz"))[blobs[1]]
    table[:200].to_csv("first.csv", index=False)
    table.iloc[200:, ::-1].to_csv("reversed.csv", index=False)
    top1 = json.loads(printed(f"train first.csv --test reversed.csv {QUICK} --json").out)["test"]["top1"]
    assert json.loads(printed("evaluate model.safetensors reversed.csv --json").out)["top1"] == top1 > 0.9
    table.iloc[200:, 9::-1].to_csv("new.csv", index=False)
    rows = json.loads(printed("predict model.safetensors new.csv --json").out)
    assert np.mean([row["label"] for row in rows] == table["label"][200:]) == top1


def test_an_archive_is_predicted(printed):
    printed(f"train photos --features pixels {QUICK}")
    shutil.make_archive("reds", "zip", "photos/red")
    assert [row["label"] for row in json.loads(printed("predict model.safetensors reds.zip --json").out)] == [
        "red"
    ] * 4


def test_quantities_are_not_trained_on_as_classes(blobs, capsys):
    np.savez("ages.npz", X=blobs[0][:150], y=np.arange(150) % 106)
    assert run(["train", "ages.npz"]) == 1
    assert "quantit" in capsys.readouterr().err
