import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from layouts import build, groups_of, opened, outline, rows
from pictures import noise, save

from lineal import LinealError
from lineal.data import open_data
from lineal.data.scratch import scratch_folder
from lineal.features import Pixels, embedding, from_recipe
from lineal.features.embedding import embed


@pytest.fixture
def dataset(tmp_path):
    for seed, name in enumerate(["train/b/1", "train/b/2", "train/c/1", "val/c/1", "test/a/1"]):
        save(tmp_path / "photos" / f"{name}.png", noise(seed))
    (tmp_path / "photos/train/b/0.png").touch()
    return open_data(tmp_path / "photos")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", ["features.npz", "features"])
def test_saved_features_come_back_with_their_labels_and_recipe(dataset, tmp_path, name, dtype):
    embed(dataset, Pixels(2), tmp_path / name)
    result = embed(dataset, Pixels(), tmp_path / name, dtype=dtype)
    assert (result.rows, result.n_features, len(result.skipped)) == (
        {"train": 3, "val": 1, "test": 1},
        360,
        1,
    )
    saved = open_data(tmp_path / name)
    assert [split.labels.tolist() for split in saved.splits.values()] == [["b", "b", "c"], ["c"], ["a"]]
    assert [tmp_path / "photos" / path for path in saved.train.names] == list(
        map(Path, dataset.train.images[1:])
    )
    assert not any(Path(path).is_absolute() for path in saved.train.names)
    fresh = from_recipe(*saved.train.recipe).extract(dataset.train.images[1:])
    assert saved.train.features.dtype == dtype
    assert np.array_equal(saved.train.features, fresh.features.astype(dtype))
    assert np.array_equal(saved.train.digests, fresh.digests)
    assert {path.name for path in tmp_path.iterdir()} == {"photos", name}


def test_numpy_reads_the_file(dataset, tmp_path):
    embed(dataset, Pixels(), tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as arrays:
        assert np.allclose(arrays["X_test"], [noise(4).ravel() / 255])
        assert arrays["classes"][arrays["y_test"]].tolist() == ["a"]


@pytest.mark.parametrize("name", ["features.npz", "features"])
def test_a_failure_leaves_the_earlier_features_whole(dataset, tmp_path, name):
    embed(dataset, Pixels(2), tmp_path / name)
    (tmp_path / "photos/test/a/1.png").write_bytes(b"")
    with pytest.raises(LinealError, match=r"None of the test images .* empty"):
        embed(dataset, Pixels(3), tmp_path / name)
    assert open_data(tmp_path / name).train.features.shape == (3, 12)
    assert {path.name for path in tmp_path.iterdir()} == {"photos", name}


@pytest.mark.parametrize("name", ["photos", "own", "own/X.npy"])
def test_other_files_are_never_replaced(dataset, tmp_path, name):
    (tmp_path / "own").mkdir()
    np.save(tmp_path / "own/X.npy", [1])
    with pytest.raises(LinealError, match="a new folder"):
        embed(dataset, Pixels(), tmp_path / name)
    assert np.load(tmp_path / "own/X.npy") == [1]


KILLED = """
import os, sys
from lineal.data import open_data
from lineal.features import Pixels, embedding
Pixels._compute = lambda *_: os._exit(9)
embedding.embed(open_data("digits"), Pixels(), sys.argv[1])
"""


def test_the_scratch_of_a_killed_run_is_removed_and_that_of_a_live_one_is_not(dataset, tmp_path):
    out = tmp_path / "out"
    with scratch_folder(out, embedding._SCRATCH) as live:
        assert subprocess.run([sys.executable, "-c", KILLED, out / "a.npz"]).returncode == 9
        assert len(list(out.iterdir())) == 2
        embed(dataset, Pixels(), out / "b.npz")
        assert set(out.iterdir()) == {live, out / "b.npz"}


def test_a_disk_without_room_is_refused_with_what_would_fit(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=6 * 360 * 4))
    with pytest.raises(LinealError, match=r"6 images of 360 features .* float16 or a folder"):
        embed(dataset, Pixels(), tmp_path / "a.npz")
    assert embed(dataset, Pixels(), tmp_path / "a").rows["train"] == 3


def test_an_npz_from_elsewhere_is_never_replaced(dataset, tmp_path):
    np.savez(tmp_path / "own.npz", X=[[1]], y=[1])
    before = (tmp_path / "own.npz").read_bytes()
    with pytest.raises(LinealError, match="did not write it"):
        embed(dataset, Pixels(), tmp_path / "own.npz")
    assert (tmp_path / "own.npz").read_bytes() == before


def test_a_folder_that_the_finder_has_shown_can_be_replaced(dataset, tmp_path):
    embed(dataset, Pixels(2), tmp_path / "out")
    (tmp_path / "out/.DS_Store").touch()
    assert embed(dataset, Pixels(3), tmp_path / "out").n_features == 27


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            rows("path,label,patient_id", "a#.png,x,p#", "b#.png,y,p#", "c#.png,,"),
            "train x:3 y:3 | unlabelled 3",
        ),
        (rows("path,x,y,patient_id", "a#.png,1,1,p#", "b#.png,0,1,p#"), "train x+y:3 y:3"),
    ],
)
def test_groups_unlabelled_rows_and_several_labels_are_kept(tmp_path, lines, expected):
    build(tmp_path, "a#.png", "b#.png", "c#.png", {"t.csv": lines})
    embed(open_data(tmp_path / "t.csv", require_labels=False), Pixels(), tmp_path / "a.npz")
    saved, _ = opened(tmp_path / "a.npz")
    assert outline(saved) == expected
    assert groups_of(saved.train) == [[f"a{n}.png", f"b{n}.png"] for n in "123"]


def test_photos_without_labels_give_x_alone(tmp_path):
    photos = open_data(build(tmp_path / "photos", "IMG_#.png"), require_labels=False)
    assert embed(photos, Pixels(), tmp_path / "a.npz").rows == {"unlabelled": 3}
    with np.load(tmp_path / "a.npz") as arrays:
        assert (arrays["X"].shape, arrays["paths"].tolist(), "y" in arrays) == (
            (3, 48),
            rows("IMG_#.png"),
            False,
        )
