"""The CSV: what `lineal train` makes of it, and that nothing loses a label."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from piles import give, give_colours, open_api, photo, saved_labels, write_pile

from lineal.app.sheet import label_cells
from lineal.data import open_data
from lineal.data.dataset import Options
from lineal.data.labels import parse_cells
from lineal.errors import LinealError

CSV = Path("labels.csv")


def app(*arguments, **options):
    return open_api(*arguments, analyse=False, **options)


def trained_labels(**options):
    split = open_data(CSV, require_labels=False, **options).train
    if split.label_names is None:
        return {Path(name).name: label for name, label in zip(split.names, split.labels, strict=True)}
    rows = zip(split.names, split.labels, strict=True)
    return {Path(name).name: split.label_names[row > 0].tolist() for name, row in rows}


@pytest.mark.parametrize(
    "names",
    [["=1+1", "-x", "'@y", "<b>猫</b>", 'a "b", c', "007"], ["a;=b", "a", "c|d"], ["red", "fox", "red fox"]],
)
def test_names_come_back_from_training_and_from_a_restart(names):
    api = app()
    for number, name in enumerate(names):
        give(api, [name], f"{number}.png")
    assert trained_labels() == {f"{number}.png": name for number, name in enumerate(names)}
    assert list(app().session.counts()) == names
    assert not [cell for cell in saved_labels().values() if cell[0] in "=+-@" or ";=" in cell]


@given(
    st.sets(
        st.sets(st.sampled_from(["a", "b", "a b", "a,b", "c;d", "e f"]), min_size=1).map(sorted).map(tuple)
    )
)
def test_sets_of_labels_read_back(labels):
    cells = label_cells(labels, multi_label=True)
    read = parse_cells(cells.values(), Options(multi_label=True), "", single=False)
    assert [read[cells[label]] for label in [*labels, None]] == [*labels, None]


def test_skipped_and_foreign_photos_are_no_class_and_are_remembered():
    give_colours(api := app(), 3)
    give(api, [], "3.png")
    api.act({"action": "skip", "photos": [photo(api, "4.png")]})
    assert trained_labels() == {"0.png": "red", "1.png": "green", "2.png": "blue"}
    cards = app().view({"kind": "aside", "n": 9})["cards"]
    assert [(card["name"], card["label"], card["mark"]) for card in cards] == [
        ("4.png", None, "skipped"),
        ("3.png", (), ""),
    ]


def test_several_labels_a_photo():
    api = app(multi_label=True)
    give(api, ["sea"], "0.png")
    give(api, [], "1.png")
    api.act({"action": "skip", "photos": [photo(api, "2.png")]})
    api = app()
    assert api.session.multi_label
    for name in ["sky", "sun", "sun"]:
        api.act({"action": "toggle", "name": name, "photos": [photo(api, "0.png"), photo(api, "3.png")]})
    assert trained_labels() == {"0.png": ["sea", "sky"], "1.png": [], "3.png": ["sky"]}


def test_a_partly_filled_table_keeps_its_other_columns_and_rows():
    CSV.write_text("Phone;Image;Class\n+44;0;cat\n 7;1;\nx;2;dog\ny;gone;dog\n")
    give(app(), ["dog"], "1.png")
    rows = [line.split(";")[:3] for line in CSV.read_text().splitlines()]
    assert rows[1:] == [["+44", "0", "cat"], [" 7", "1", "dog"], ["x", "2", "dog"], ["y", "gone", "dog"]]


def test_another_table_is_copied_with_its_splits_and_groups():
    rows = [f"pile/{i}.png,{'ab '[i % 3]},{'test' if i == 0 else 'train'},p{i // 6}" for i in range(12)]
    Path("given.csv").write_text(given := "\n".join(["file,label,split,patient_id", *rows]))
    give(app("given.csv"), ["a"], "pile/2.png")
    dataset = open_data(CSV)
    assert (len(dataset.train), dataset.test.names, set(dataset.train.groups)) == (
        8,
        [str(Path("pile/0.png"))],
        {"p0", "p1"},
    )
    assert Path("given.csv").read_text() == given


@pytest.mark.parametrize(
    ("folders", "options", "counts"),
    [
        (["cat", "dog", "unsorted"], {}, {"cat": 2, "dog": 2}),
        (["cat", "dog"], {"fresh": True}, {}),
        (["cat", "dog"], {"classes": ["day", "night"]}, {"day": 0, "night": 0}),
        (["2023", "2024"], {}, {}),
        (["2023", "2024"], {"label_column": "folder"}, {"2023": 2, "2024": 2}),
    ],
)
def test_folders_give_the_first_labels_if_they_are_classes(folders, options, counts):
    for folder in folders:
        write_pile(Path("tree", folder), 2)
    session = app("tree", **options).session
    assert (session.counts(), len(session.pile.paths)) == (counts, 2 * len(folders))
    assert not CSV.exists()


def test_the_table_may_lie_among_the_photos():
    Path("pile/0.png").rename("pile/=0.png")
    give(app("pile", "pile/labels.csv"), ["cat"], "=0.png")
    assert "\n./=0.png,cat" in Path("pile/labels.csv").read_text()
    assert app("pile", "pile/labels.csv").session.counts() == {"cat": 1}


@pytest.mark.parametrize(
    ("text", "cause"), [("year,sales\n1,2\n", "headings"), ("path,label\nother.jpg,cat\n", "other photos")]
)
def test_an_unrelated_file_is_left_alone(text, cause):
    CSV.write_text(text)
    with pytest.raises(LinealError, match=cause):
        app()
    assert CSV.read_text() == text


def test_a_spreadsheet_that_saves_an_old_copy_changes_only_what_was_edited():
    give_colours(api := app(), 3)
    old = CSV.read_text()
    give(api, ["pink"], "0.png", "3.png")
    CSV.write_text(old.replace("green", "olive").replace("blue", ""))
    api.state({})
    assert saved_labels() == {"0.png": "pink", "1.png": "olive", "3.png": "pink"}
    CSV.write_text(CSV.read_text().replace("0.png,pink", "0.png,red"))
    api.act({"action": "undo"})
    assert saved_labels() == {"0.png": "red", "1.png": "olive"}


def test_a_deleted_file_is_written_again_and_a_damaged_one_is_not_replaced():
    give_colours(api := app(), 3)
    CSV.unlink()
    api.state({})
    assert len(saved_labels()) == 3
    CSV.write_bytes(damaged := CSV.read_bytes() + b"pile/9.png,caf\xe9\n")
    assert "UTF-8" in api.state({})["summary"]["problem"]
    with pytest.raises(LinealError, match="UTF-8"):
        give(api, ["red"], "3.png")
    assert CSV.read_bytes() == damaged


def test_two_runs_share_one_file():
    first, second = app(), app()
    give(first, ["cat"], "0.png")
    give(second, ["dog"], "1.png")
    first.act(
        {
            "action": "accept",
            "photos": [photo(first, "1.png"), photo(first, "2.png")],
            "labels": [["cat"]] * 2,
        }
    )
    assert saved_labels() == {"0.png": "cat", "1.png": "dog", "2.png": "cat"}


def test_an_action_that_cannot_be_saved_does_not_happen(monkeypatch):
    give(api := app(), ["cat"], "0.png")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space")))
        give(api, ["dog"], "1.png")
    give(api, ["cat"], "2.png")
    assert saved_labels() == {"0.png": "cat", "2.png": "cat"}
    assert api.session.counts() == {"cat": 2}


KILLED = """
import os, pathlib, signal
from piles import give, open_api
def write_half(path, content):
    with path.open("wb") as file:
        file.write(content[: len(content) // 2])
    os.kill(os.getpid(), signal.SIGKILL)
api = open_api(analyse=False)
give(api, ["cat"], "3.png")
pathlib.Path.write_bytes = write_half
give(api, ["dog"], "4.png")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="has no SIGKILL")
def test_a_kill_in_mid_save_leaves_every_saved_label():
    give_colours(app(), 3)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", KILLED], env=environment).returncode == -signal.SIGKILL
    assert saved_labels() == {"0.png": "red", "1.png": "green", "2.png": "blue", "3.png": "cat"}
    give(app(), ["dog"], "4.png")
    assert len(saved_labels()) == 5
    assert sorted(os.listdir()) == ["labels.csv", "pile"]  # noqa: PTH208
