import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from photo_folders import COLOURS, write_folder

from lineal import ImageClassifier
from lineal.cli import run

QUICK = "--features pixels --reg 0.01"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def lineal(capsys, tmp_path, monkeypatch):
    """Run the command in a folder that holds photos/, new/ and a model."""
    monkeypatch.chdir(tmp_path)
    write_folder(Path("photos"))
    write_folder(Path("new"), 2, seed=1)
    ImageClassifier("pixels", reg=0.01, cv=0).fit("photos").save("trained.safetensors")
    return lambda line: Outcome(run(line.split()), *capsys.readouterr())


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_summary_says_where_each_figure_comes_from(lineal):
    status, out, err = lineal("train photos --features pixels --test new")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert "Found 30 training images" in err and "3 classes: blue, green and red" in err
    assert "Warning" not in err
    assert lines[0] == "Trained on 30 images of 3 classes"
    assert "5-fold cross-validation 30 100.0% 88.6% to 100.0% 100.0% 0.0%" in lines
    assert "measured on images top-1 95% interval balanced error" in lines
    assert "test set 6 100.0% 61.0% to 100.0% 100.0% 0.0%" in lines
    assert "green 2 100.0% 100.0%" in lines
    assert "gap" in out


def test_explain_saves_a_heat_map_for_each_image(lineal):
    assert lineal("predict trained.safetensors new/red --explain maps").status == 0
    assert sorted(path.name for path in Path("maps").iterdir()) == ["004.red.heat.jpg", "005.red.heat.jpg"]


def test_train_and_evaluate_print_the_same_json(lineal):
    trained = json.loads(lineal(f"train photos {QUICK} --val 0.3 --test new -o out/m.safetensors --json").out)
    assert (trained["classes"], trained["n_train"], trained["reg"]) == (list(COLOURS), 30, 0.01)
    assert trained["gap"] <= 1e-4
    assert trained["validation"]["n"] == 9
    assert trained["test"] == json.loads(lineal("evaluate out/m.safetensors new --json").out)
    assert trained["test"]["confusion"] == [[2, 0, 0], [0, 2, 0], [0, 0, 2]]


def test_json_has_null_for_what_is_unknown(lineal):
    result = json.loads(lineal("train photos --features pixels --reg 0 --folds 0 --json").out)
    assert (result["gap"], result["validation"], result["test"]) == (None, None, None)


def test_feature_options_reach_the_model(lineal):
    options = "--size 4x2 --grey --class-weight red=2,blue=0.5 --no-cache --json"
    assert json.loads(lineal(f"train photos {QUICK} {options}").out)["n_features"] == 8


def test_a_setting_without_effect_is_pointed_out(lineal):
    status, out, err = lineal(f"train photos {QUICK} --epochs 3 --test 20% --folds 99")
    assert (status, err.count("Warning: The setting epochs has no effect")) == (0, 1)
    assert "24-fold cross-validation" in out


def test_embed_names_what_it_skips(lineal):
    Path("photos/red/empty.png").touch()
    assert "empty.png" in lineal("embed photos --features pixels -o saved.npz").err


def test_the_default_name_never_replaces_a_model(lineal):
    lineal(f"train photos {QUICK}")
    first = Path("model.safetensors").read_bytes()
    assert "Saved model-2.safetensors" in lineal(f"train photos {QUICK} --size 2").out
    assert Path("model.safetensors").read_bytes() == first
    for _ in range(2):
        assert lineal(f"train photos {QUICK} -o named.bin").status == 0
    assert Path("named.bin").read_bytes() == first


def test_predict_gives_a_row_for_each_file_and_fails_for_a_bad_one(lineal):
    Path("empty.jpg").touch()
    command = "predict trained.safetensors empty.jpg new/red gone.png --top 2"
    status, out, err = lineal(f"{command} --json")
    rows = json.loads(out)
    assert (status, err) == (1, "Error: 2 of the 4 files could not be read.\n")
    assert [row.get("label") for row in rows] == [None, "red", "red", None]
    assert rows[0].keys() == {"path", "error"}
    assert rows[1]["top"][0]["probability"] > 0.9 > rows[1]["top"][1]["probability"]
    table = list(csv.DictReader(io.StringIO(lineal(f"{command} --csv").out)))
    assert [(row["path"], row["label"], row["error"]) for row in table] == [
        (row["path"], row.get("label", ""), row.get("error", "")) for row in rows
    ]
    assert [line.split()[1] for line in lineal(command).out.splitlines()] == [
        "error:",
        "red",
        "red",
        "error:",
    ]


def test_uncalibrated_hinge_scores_are_not_shown_as_probabilities(lineal):
    write_folder(Path("one"), 1)
    assert "accuracy is unknown" in lineal(f"train one {QUICK} --loss hinge --folds 0").out
    rows = json.loads(lineal("predict model.safetensors new/red --json").out)
    assert rows[0]["top"] == [{"label": "red", "probability": None}]
    assert lineal("predict model.safetensors new/red").out.split()[:2] == [rows[0]["path"], "red"]


@pytest.mark.parametrize("saved", ["features.npz", "features"])
def test_saved_features_give_the_model_that_the_images_give(lineal, saved):
    assert lineal(f"embed photos --features pixels -o {saved}").status == 0
    lineal(f"train {saved} --reg 0.01 --folds 0 -o saved.safetensors")
    rows = json.loads(lineal("predict saved.safetensors new --json").out)
    expected = json.loads(lineal("predict trained.safetensors new --json").out)
    assert [row["top"][0] for row in rows] == [pytest.approx(row["top"][0], abs=2e-3) for row in expected]
    rows = json.loads(lineal(f"predict saved.safetensors {saved} --json").out)
    assert [row["label"] for row in rows] == [Path(row["path"]).parent.name for row in rows]


def test_features_made_another_way_are_refused(lineal):
    lineal("embed new --features pixels --size 9x4 -o other.npz")
    assert "not made in the same way" in lineal("evaluate trained.safetensors other.npz").err


def test_pages_and_onnx_files_are_written(lineal):
    import onnxruntime

    assert lineal("explore -o explorer.html").status == 0
    assert lineal("export trained.safetensors -o model.onnx").status == 0
    assert json.loads(lineal("evaluate trained.safetensors new --report report.html --json").out)["n"] == 6
    assert all("</html>" in Path(name).read_text("utf-8") for name in ("explorer.html", "report.html"))
    assert onnxruntime.InferenceSession("model.onnx").get_inputs()[0].type == "tensor(uint8)"


def test_the_cache_is_shown_cleared_and_turned_off(lineal):
    write_folder(Path("large"), 1, side=150)
    lineal("embed large --features hog -o a.npz --no-cache")
    assert "\n0 feature vectors" in lineal("cache").out
    lineal("embed large --features hog -o a.npz")
    assert "\n3 feature vectors" in lineal("cache").out
    lineal("cache --clear")
    assert "\n0 feature vectors" in lineal("cache").out


@pytest.mark.skipif(sys.platform == "win32", reason="These names are not allowed there.")
def test_names_stay_text(lineal):
    names = ["=1+1", "[bold]:smile:", "\x1b[2Jwiped\nError: fake"]
    write_folder(Path("odd"), colours=dict(zip(names, COLOURS.values(), strict=True)))
    shutil.copy("new/red/004.png", "@x;=1.png")
    Path("odd", names[2], "\x1b[31m.png").touch()
    _, out, err = lineal(f"train odd {QUICK}")
    shown = out + err + lineal("predict model.safetensors odd").out
    assert all(name in out for name in ["=1+1", "[bold]:smile:", r"\x1b[2Jwiped\nError: fake"])
    assert "\x1b" not in shown
    assert "\nError" not in shown
    table = list(csv.reader(io.StringIO(lineal("predict model.safetensors @x;=1.png new/blue --csv").out)))
    assert (table[1][0], table[2][1]) == ("'@x;'=1.png", "'=1+1")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train nowhere", "no file or folder nowhere"),
        ("train photos/red", "class"),
        (f"train photos {QUICK} --size big", "--size"),
        (f"train photos {QUICK} --class-weight red", "--class-weight"),
        (f"train photos {QUICK} --test 20", "between 0 and 1"),
        (f"train photos {QUICK} --precision int8", "precision"),
        (f"train photos {QUICK} -o photos", "input"),
        (f"train photos {QUICK} -o new", "is a folder"),
        (f"train photos {QUICK} -o photos/red/020.png", "not a .safetensors file"),
        (f"train photos {QUICK} -o trained.safetensors/model", "Cannot write"),
        (f"train photos {QUICK} -o same --report same", "cannot both"),
        ("train blobs.npz -o blobs.npz", "is an input"),
        ("train photos --features . -o model.safetensors", "is an input"),
        ("evaluate trained.safetensors new --report trained.safetensors", "is an input"),
        ("evaluate photos trained.safetensors", "The model comes first"),
        ("evaluate gone.safetensors new", "no model file"),
        ("predict new/red/004.png new", "not a lineal model"),
        ("evaluate trained.safetensors blobs.npz", "a file that has `classes`"),
        ("predict new/red/004.png trained.safetensors", "put trained.safetensors before"),
        ("predict trained.safetensors new --csv --json", "not both"),
        ("embed photos --features pixels -o photos", "is an input"),
        ("embed photos --features pixels -o saved.csv", "ends in .npz"),
        ("export trained.safetensors -o trained.safetensors", "is an input"),
        ("explore -o new/red/004.png", "not a .html file"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_no_file(lineal, blobs, line, message):
    np.savez("blobs.npz", X=blobs[0], y=blobs[1])
    Path("model.safetensors").write_text("weights")
    before = files()
    status, out, err = lineal(line)
    *understood, error = err.splitlines()
    assert (status, out) == (1, "")
    assert not understood or (understood[0].startswith("Found ") and len(understood) == 2)
    assert error.startswith("Error: ") and message in error
    assert files() == before


def test_ctrl_c_while_saving_leaves_nothing(lineal, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    before = files()
    monkeypatch.setattr("os.fsync", interrupt)
    status, out, err = lineal(f"train photos {QUICK}")
    assert (status, out, err.splitlines()[-1]) == (130, "", "Interrupted.")
    assert files() == before


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"numpy", "sklearn", "PIL"}),
        ("predict trained.safetensors new", {"sklearn", "scipy", "matplotlib", "onnx", "huggingface_hub"}),
        (f"train photos {QUICK}", {"sklearn", "pandas", "matplotlib", "onnx"}),
        ("evaluate trained.safetensors new", {"sklearn", "matplotlib"}),
    ],
)
def test_a_command_loads_only_what_it_needs(lineal, line, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "lineal", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {row.rpartition("|")[2].strip() for row in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & unwanted


def test_retraining_says_that_the_earlier_model_is_unchanged(lineal):
    assert "earlier" not in lineal(f"train photos {QUICK}").out
    assert "model.safetensors is an earlier model" in lineal(f"train photos {QUICK}").out
    assert "earlier" not in lineal(f"train photos {QUICK} -o model.safetensors").out


def test_a_name_that_promises_another_format_is_pointed_out(lineal):
    err = lineal(f"train photos {QUICK} -o model.onnx").err
    assert "model.onnx will be a .safetensors file" in err
    assert "lineal export" in err
    assert "page.pdf will be a .html file" in lineal("explore -o page.pdf").err
    assert lineal("explore -o page.htm").err == ""


def test_a_hinge_can_be_fitted_once_and_then_gives_labels_alone(lineal):
    assert lineal(f"train photos {QUICK} --loss hinge --folds 0").status == 0
    rows = json.loads(lineal("predict model.safetensors new/red --json").out)
    assert rows[0]["top"] == [{"label": "red", "probability": None}]
    assert "no probabilities" in lineal("export model.safetensors -o model.onnx").err


def test_an_unconverged_fit_is_not_called_proven(lineal):
    out = lineal(f"train photos {QUICK} --solver gd --epochs 1 --folds 0").out
    assert "1 epoch of gd" in out
    assert "not converged" in out
    assert "proven" not in out


@pytest.mark.parametrize("name", ["rows.npy", "rows.npz"])
def test_features_to_predict_need_no_labels(lineal, blobs, name):
    X, y = blobs
    model = ImageClassifier(reg=0.01, cv=0).fit(X, y)
    model.save("blobs.safetensors")
    np.save("rows.npy", X[:6].astype(np.float16))
    np.savez("rows.npz", X=X[:6])
    rows = json.loads(lineal(f"predict blobs.safetensors {name} --json").out)
    assert [row["label"] for row in rows] == model.predict(name).tolist() == y[:6].tolist()


def test_photos_are_sorted_once_with_the_foreign_and_unreadable_apart(lineal):
    write_folder(Path("new"), 1, colours={"other": (0, 0, 0)})
    Path("new/broken.png").write_bytes(b"no picture")
    line = "predict trained.safetensors new --sort new/sorted"
    assert "Copied 8 images into" in lineal(line).out
    found = {path.parent.name + "/" + path.name for path in Path("new/sorted").glob("*/*")}
    genuine = {"/".join(path.parts[1:]) for colour in COLOURS for path in Path("new", colour).iterdir()}
    assert found == genuine | {"_foreign/000.png", "_unreadable/broken.png"}
    before, again = files(), lineal(line)
    assert "Copied 0 images" in again.out and "(and 2 already there)" in again.out
    assert files() == before


def test_a_foreign_photo_has_no_label_in_any_form(lineal):
    write_folder(Path(), 1, colours={"other": (0, 0, 0)})
    line = "predict trained.safetensors other"
    assert "none of these; closest: " in lineal(line).out
    (record,) = json.loads(lineal(f"{line} --json").out)
    (row,) = csv.DictReader(io.StringIO(lineal(f"{line} --csv").out))
    assert (record["status"], record["label"], row["status"], row["label"]) == (
        "foreign",
        None,
        "foreign",
        "",
    )
    assert json.loads(lineal(f"{line} --json --no-reject").out)[0]["label"] == record["top"][0]["label"]


def test_an_accuracy_is_promised_only_where_the_data_supports_it(lineal):
    lineal(f"train photos {QUICK}")
    assert "expect 100% to have it" in lineal("predict model.safetensors new --accuracy 0.8").err
    status, _, err = lineal("predict model.safetensors new --accuracy 0.99 --sort sorted")
    assert (status, Path("sorted").exists()) == (1, False)
    assert "only 88.6% at most" in err


def test_train_names_a_wrong_label(lineal):
    Path("photos/red/020.png").rename("photos/blue/020.png")
    (suspect,) = json.loads(lineal(f"train photos {QUICK} --json").out)["suspects"]
    assert (Path(suspect["path"]).name, suspect["label"], suspect["predicted"]) == ("020.png", "blue", "red")
    assert (suspect["tier"], suspect["split"]) == ("likely", "train")
    assert "Suspect labels: 1 likely," in lineal(f"train photos {QUICK}").out
