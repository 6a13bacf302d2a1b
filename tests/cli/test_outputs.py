"""Nothing of the user's is overwritten or leaked."""

import io
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from photo_folders import write_folder

from lineal import ImageClassifier, cli, load
from lineal._support import files
from lineal.cli import run, terminal
from lineal.model import file as model_file

TRAIN = "train photos --features pixels --reg 0.01 --folds 2"
posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs POSIX modes, links or pipes.")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ImageClassifier("pixels", reg=0.01, cv=0).fit(write_folder(Path("photos"), 3)).save("trained.safetensors")


def status(line):
    return run(line.split())


@pytest.mark.parametrize(
    ("name", "write", "line"),
    [
        ("a.safetensors", lambda p: safetensors.numpy.save_file({"w": np.ones(2)}, p), f"{TRAIN} -o"),
        ("a.npz", lambda p: np.savez(p, X=np.ones((2, 2)), y=[0, 1]), "embed photos --features pixels -o"),
        (
            "a.onnx",
            lambda p: onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [])), p),
            "export trained.safetensors -o",
        ),
        ("a.html", lambda p: p.write_text("<!doctype html><title>lineal notes</title>"), "explore -o"),
    ],
    ids=["model", "features", "export", "page"],
)
def test_a_file_is_replaced_only_if_lineal_wrote_it(name, write, line, capsys):
    write(Path(name))
    theirs = Path(name).read_bytes()
    assert status(f"{line} {name}") == 1
    assert "that lineal wrote" in capsys.readouterr().err
    assert Path(name).read_bytes() == theirs
    Path(name).unlink()
    assert status(f"{line} {name}") == status(f"{line} {name}") == 0


def test_class_names_stand_beside_an_export_and_replace_nothing_foreign():
    Path("m.classes.json").write_text('["mine"]')
    assert status("export trained.safetensors -o m.onnx") == 1
    assert (Path("m.classes.json").read_text(), Path("m.onnx").exists()) == ('["mine"]', False)
    assert status("export trained.safetensors -o n.onnx") == 0
    assert json.loads(Path("n.classes.json").read_text())["classes"] == ["blue", "green", "red"]


def test_runs_that_finish_together_each_keep_their_model(monkeypatch):
    write = model_file.write_model

    def overtaken(model, path):
        monkeypatch.setattr(model_file, "write_model", write)
        assert status(f"{TRAIN} --size 2") == 0
        write(model, path)

    monkeypatch.setattr(model_file, "write_model", overtaken)
    assert status(TRAIN) == 0
    assert [load(f"model{n}.safetensors").coef_.shape[1] for n in ("", "-2")] == [108, 12]


@posix
def test_private_files_stay_private(monkeypatch):
    Path("trained.safetensors").chmod(0o600)
    with files.replacing("trained.safetensors") as draft:
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert stat.S_IMODE(Path("trained.safetensors").stat().st_mode) == 0o600
    monkeypatch.setenv("LINEAL_CACHE_DIR", "fresh")
    write_folder(Path("large"), 1, side=150)
    assert status("embed large --features hog -o a.npz") == 0
    assert stat.S_IMODE(Path("fresh").stat().st_mode) == 0o700


@posix
@pytest.mark.parametrize("name", ["loop", "loop/model.safetensors"])
def test_a_link_loop_gets_one_message(name, capsys):
    Path("loop").symlink_to("loop")
    assert status(f"{TRAIN} -o {name} --report r.html") == 1
    assert capsys.readouterr().err.startswith(f"Error: Cannot write {name}")


def test_the_draft_of_a_killed_run_is_swept_but_not_that_of_a_live_one():
    script = "import os, lineal._support.files as f\nwith f.replacing('m.onnx') as d: d.touch(); os._exit(0)"
    with files.replacing("other") as live:
        live.touch()
        subprocess.run([sys.executable, "-c", script], check=True)
        assert len(list(Path().glob(".lineal-*"))) == 2
        assert status("export trained.safetensors -o m.onnx") == 0
        assert [draft.name for draft in Path().glob(".lineal-*")] == [live.name]


@posix
def test_the_report_is_written_after_the_reader_has_left(monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert status(f"{TRAIN} --report r.html") == 0
    assert "</html>" in Path("r.html").read_text("utf-8")


def test_a_closed_output_gets_one_message(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdout", None)
    assert status("predict trained.safetensors photos --csv") == 1
    assert capsys.readouterr().err.startswith("Error: The standard output is closed")


class TestAsOnWindows:
    def test_redirected_output_is_utf_8_whatever_the_code_page(self, monkeypatch):
        Path("photos/red/006.png").rename("café 猫.png")
        redirected = io.TextIOWrapper(io.BytesIO(), "cp1252")
        monkeypatch.delenv("PYTHONIOENCODING", raising=False)
        monkeypatch.setattr(sys, "stdout", redirected)
        monkeypatch.setattr(sys, "stderr", None)
        cli._set_up_streams()
        assert run(["predict", "trained.safetensors", "café 猫.png", "--csv"]) == 0
        redirected.flush()
        sys.stderr.close()
        assert "café 猫.png,red" in redirected.buffer.getvalue().decode()

    def test_typer_is_left_to_expand_wildcards(self, monkeypatch):
        calls = []
        monkeypatch.setattr("lineal.cli.commands.app", lambda arguments, **_: calls.append(arguments))
        assert (run(), calls) == (0, [None])

    def test_an_unwritable_folder_is_refused_at_the_first_try(self, monkeypatch, capsys):
        tries = []

        def refuse(path, *_, **__):
            tries.append(path)
            raise PermissionError(13, "Access is denied")

        with monkeypatch.context() as patch:
            patch.setattr(os, "open", refuse)
            assert status(TRAIN) == 1
        assert len(tries) == 1
        assert "Access is denied" in capsys.readouterr().err

    def test_hints_use_double_quotes(self, monkeypatch):
        monkeypatch.setattr(sys, "platform", "win32")
        assert [terminal.quoted(path) for path in (r"C:\a\m.npz", "a b")] == [r"C:\a\m.npz", '"a b"']


def test_on_macos_only_lineals_own_false_matmul_warnings_are_hidden():
    script = """
import sys, warnings, lazy_loader
sys.platform = "darwin"
import lineal
for module in ("lineal.model.fitted", "theirs"):
    warnings.warn_explicit("overflow encountered in matmul", RuntimeWarning, module, 1, module)
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert shown.startswith("theirs:1: RuntimeWarning")
