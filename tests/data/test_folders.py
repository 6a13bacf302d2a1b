import os
from pathlib import Path

import numpy as np
import pytest
from pictures import noise, save

from lineal.data import find_images, labelled, open_data
from lineal.errors import DataError, LinealWarning


def make(root, *names):
    for name in names:
        save(root / name, format="PNG")
    return root


def listed(split, root):
    return [
        (label, Path(path).relative_to(root).as_posix())
        for label, path in zip(split.labels, split.images, strict=True)
    ]


def test_clutter_is_ignored_and_a_hidden_folder_above_hides_nothing(tmp_path):
    clutter = [
        ".ipynb_checkpoints/a.png",
        "cat/.ipynb_checkpoints/a.png",
        "cat/._a.jpg",
        "__MACOSX/cat/a.png",
    ]
    root = make(tmp_path / ".hidden" / "photos", "cat/a.png", "dog/b.png", *clutter)
    for name in (".DS_Store", "LICENSE.txt", "cat/Thumbs.db", "dog/notes"):
        (root / name).write_text("BMW is not a bitmap")
    assert listed(open_data(root).train, root) == [("cat", "cat/a.png"), ("dog", "dog/b.png")]


def test_images_are_found_in_any_case_at_any_depth_and_without_a_suffix(tmp_path):
    names = ["a/1.HEIC", "a/2.JPG", "a/3.jfif", "a/deep/er/4.avif", "a/dir.jpg/5.webp", "a/download"]
    assert listed(open_data(make(tmp_path, *names)).train, tmp_path) == [("a", name) for name in names]


def test_links_give_each_image_once(tmp_path):
    root = make(tmp_path / "root", "cat/z.png", "dog/b.png")
    outside = make(tmp_path / "outside", "fox/c.png", "more/d.png", "e.png")
    links = {
        "cat/a.png": root / "cat/z.png",
        "cat/loop": root / "cat",
        "cat/up": root,
        "cat/above": tmp_path,
        "cat/dogs": root / "dog",
        "cat/self": root / "cat/self",
        "alias": root / "dog",
        "all": root,
        "fox": outside / "fox",
        "dog/more": outside / "more",
        "dog/e.png": outside / "e.png",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    paths = ["cat/z.png", "dog/b.png", "dog/e.png", "dog/more/d.png", "fox/c.png"]
    assert listed(open_data(root).train, root) == [(path[:3], path) for path in paths]
    (root / "cat/b.png").symlink_to(root / "dog/b.png")
    with pytest.warns(LinealWarning, match="another class"):
        assert len(open_data(root).train) == 5


def test_train_can_be_a_class(tmp_path):
    dataset = open_data(make(tmp_path, "car/a.png", "train/b.png"))
    assert (list(dataset.splits), list(dataset.train.labels)) == (["train"], ["car", "train"])
    with pytest.warns(LinealWarning, match="read as one class"):
        assert list(open_data(make(tmp_path, "train/steam/c.png")).train.labels) == ["car", "train", "train"]


def test_splits_may_lack_classes(tmp_path):
    make(tmp_path, "Train/car/a.png", "Train/train/a.png", "valid/car/a.png", "test/train/a.png")
    (tmp_path / "test/car").mkdir()
    labels = {name: list(split.labels) for name, split in open_data(tmp_path).splits.items()}
    assert labels == {"train": ["car", "train"], "val": ["car"], "test": ["train"]}


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["train/a/1.png", "test/2.png"], ["train"]),
        (["train/a/1.png", "test/a/1.png", "extra/2.png"], ["train", "test"]),
        (["a/1.png", "2.png"], ["train"]),
    ],
)
def test_unlabelled_images_are_left_out_with_a_warning(tmp_path, names, splits):
    with pytest.warns(LinealWarning, match="Left out"):
        dataset = open_data(make(tmp_path, *names))
    assert {name: list(split.labels) for name, split in dataset.splits.items()} == {
        name: ["a"] for name in splits
    }


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no images in"),
        (["a.png"], "images but no class folders"),
        (["train/a.png", "test/a.png"], "images but no class folders"),
        (["val/a/1.png", "valid/a/1.png"], "look like the val split"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(tmp_path, names, message):
    with pytest.raises(DataError, match=message):
        open_data(make(tmp_path, *names))


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(DataError, match=r"no file or folder .*gone"):
        open_data(tmp_path / "gone")


def test_class_folders_come_before_arrays_beside_them(tmp_path):
    np.save(tmp_path / "X.npy", np.ones((9, 2)))
    assert len(open_data(make(tmp_path, "a/1.png", "b/1.png")).train.images) == 2


def test_find_images_expands_folders_and_keeps_files(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, "d/b.png", "d/a/c.png", "d/.e.png"))
    assert list(map(Path, find_images(["gone.png", "d"]))) == list(
        map(Path, ["gone.png", "d/a/c.png", "d/b.png"])
    )
    assert len(find_images(["."])) == len(find_images(["d/a/.."])) == 2
    Path("empty").mkdir()
    with pytest.raises(DataError, match="no images in empty"):
        find_images(["empty"])


def test_rows_taken_from_a_split_keep_their_labels_and_names():
    taken = labelled([noise(seed) for seed in range(3)], ["a", "cafe\u0301", "c"]).take([2, 1])
    assert (list(taken.labels), taken.names) == (["c", "caf\xe9"], ["image 2", "image 1"])
    assert np.array_equal(taken.images[0], noise(2))


@pytest.mark.parametrize("labels", [["a"], ["a", None], ["a", float("nan")], [["a"], ["b"]]])
def test_each_image_needs_a_label(labels):
    with pytest.raises(DataError, match="label"):
        labelled([noise(), noise()], labels)


def test_an_empty_class_folder_is_named(tmp_path):
    (make(tmp_path, "cat/a.png", "dog/a.png") / "eel").mkdir()
    with pytest.warns(LinealWarning, match="1 empty class folder.*eel"):
        assert len(open_data(tmp_path).train) == 2


def test_a_mistyped_path_gets_a_suggestion(tmp_path):
    with pytest.raises(DataError, match=r"Did you mean .*photos\?"):
        open_data(make(tmp_path, "photos/cat/a.png") / "photo")


def test_float_images_with_channels_first_get_both_remedies():
    with pytest.raises(DataError, match=r"astype\(np.uint8\).*transpose\(0, 2, 3, 1\)"):
        labelled(np.zeros((2, 3, 8, 8)), [0, 1])


def test_a_folder_that_cannot_be_listed_is_named_and_skipped(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("lost+found"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    (make(tmp_path, "cat/a.png", "dog/a.png") / "lost+found").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.warns(LinealWarning, match=r"lost\+found, which cannot be listed: permission denied"):
        assert len(open_data(tmp_path).train) == 2
