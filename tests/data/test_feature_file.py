import json
import os
import sys
import zipfile

import numpy as np
import pytest
from layouts import build, opened, outline

from lineal.data import arrays, feature_file, open_data, open_rows
from lineal.data.digests import row_digests
from lineal.errors import DataError, LinealError, LinealWarning

X = np.arange(6, dtype=np.float16).reshape(3, 2)


@pytest.fixture
def read(tmp_path):
    def read(**arrays):
        np.savez(tmp_path / "a.npz", **arrays)
        return open_data(tmp_path / "a.npz")

    return read


def test_classes_name_the_labels_of_every_split(read):
    with pytest.warns(LinealWarning, match="Did not use 'notes'"):
        dataset = read(X=X, y=[2, 0, 2], X_test=X[:1], y_test=[[1.0]], classes=[b"c", b"b", b"a"], notes=[{}])
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == (["a", "c", "a"], ["b"])
    assert (dataset.train.features.dtype, dataset.train.recipe) == (np.float16, None)


def test_a_folder_is_memory_mapped(tmp_path):
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", [5, 7, 5])
    split = open_data(tmp_path).train
    assert isinstance(split.features, np.memmap)
    assert (split.features.tolist(), split.labels.tolist()) == (X.tolist(), [5, 7, 5])


def test_arrays_of_images_are_images(read):
    assert read(x_train=np.ones((2, 8, 8), np.uint8), y_train=[0, 1]).train.images.shape == (2, 8, 8)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": X}, r"no array called X, only \['a', 'b'\]"),
        ({"X": X, "y": np.eye(3) / 2}, "matrix of 0 and 1"),
        ({"X": X, "X_train": X, "y": [0, 1, 0]}, "both X and X_train"),
        ({"X": X, "y": [0, 1, 0], "y_test": [0]}, "no X_test"),
        ({"X": X, "y": [0, 1, 0], "test_idx": [0]}, "may mark held-out rows"),
        ({"X": X, "y": [0, 1, -1]}, "If -1 means no label"),
        ({"X": X, "y": [0, 1j, 0]}, "complex"),
        ({"X": X, "y": np.arange(3).astype("M8[D]")}, "datetime"),
        ({"X": X, "y": [0, 1, 0], "groups": [0]}, "each of 3 rows"),
        ({"X": X}, "no y"),
        ({"X": X, "y": [0, 1]}, "one label for each of 3 rows"),
        ({"X": X[0], "y": [0, 1]}, r"\(rows, features\)"),
        ({"X": np.where(X > 2, np.inf, X), "y": [0, 1, 0]}, "Row 1 of X .* NaN or infinity"),
        ({"X": X, "y": [0, 0.5, 1]}, "Row 1 of y .* 0.5"),
        ({"X": X, "y": [0, 1, -2], "classes": ["a", "b"]}, "Row 2 of y .* only 2 names"),
        ({"X": X, "y": np.array(["a", "b", "c"], object)}, "Python objects"),
        ({"X": X, "y": [0, 1, 0], "lineal": json.dumps({"format": 99})}, "newer lineal"),
        ({"X": X, "y": [0, 1, 0], "lineal": "{"}, "damaged"),
    ],
)
def test_bad_arrays_are_explained(read, arrays, message):
    with pytest.raises(DataError, match=message):
        read(**arrays)


def test_rows_to_predict_need_no_labels(tmp_path):
    (tmp_path / "saved").mkdir()
    np.save(tmp_path / "saved/X.npy", X)
    np.savez(tmp_path / "a.npz", X=X[:1], X_test=X, paths_test=["a", "b", "c"])
    for path in tmp_path / "saved", tmp_path / "saved/X.npy", tmp_path / "a.npz":
        assert feature_file.holds_features(path)
        assert np.array_equal(feature_file.read_rows(path).features, X)
    assert feature_file.read_rows(tmp_path / "a.npz").names == ["a", "b", "c"]
    assert not feature_file.holds_features(tmp_path.parent)
    assert not feature_file.holds_features(build(tmp_path / "saved", "photo.png"))


def test_a_file_larger_than_the_memory_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(arrays, "memory_bytes", lambda: 200)
    with pytest.raises(DataError, match="Unzip it into a folder"):
        read(X=X, y=[0, 1, 0])


def test_a_damaged_file_is_explained(tmp_path):
    (tmp_path / "a.npz").write_bytes(b"PK\3\4 cut")
    with pytest.raises(DataError, match="damaged"):
        open_data(tmp_path / "a.npz")


def test_only_equal_rows_share_a_digest():
    first, second, third = row_digests(np.asfortranarray(X[[0, 1, 0]]))
    assert first == third != second


Y = np.array([0, 1, 0])


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ({"features": X, "labels": Y}, "train 0:2 1:1"),
        ({"arr_0": X, "arr_1": Y}, "train 0:2 1:1"),
        ({"X": X[:, :, None, None], "y": Y}, "train 0:2 1:1"),
        (
            {"train_embeddings": X, "train_labels": Y, "valid_emb": X, "yValid": Y},
            "train 0:2 1:1 | val 0:2 1:1",
        ),
        ({"X": X, "y": Y, "split": ["train", "train", "test"]}, "train 0:1 1:1 | test 0:1"),
        ({"X": X, "y": Y, "X_test": X}, "train 0:2 1:1 | unlabelled 3"),
        ({"X": X, "y": [0, -1, 2]}, "train 0:1 2:1 | unlabelled 1"),
        ({"X": X, "y": [0, -1, 1], "classes": ["a", "b"]}, "train a:1 b:1 | unlabelled 1"),
        ({"X": X, "y": [1, -1, 1]}, "train -1:1 1:2"),
        ({"X": X, "y": [b"caf\xe9", b"caf\xe8", b"caf\xe9"]}, r"train caf\xe8:1 caf\xe9:2"),
        ({"X": X, "y": np.eye(2)[Y], "classes": ["a", "b"]}, "train a:2 b:1"),
        ({"X": X, "y": [[1, 1], [0, 1], [0, 0]], "classes": ["a", "b"]}, "train :1 a+b:1 b:1"),
        ({"X": X, "y": Y, "digests": ["a", "b", "c"]}, "train 0:2 1:1"),
    ],
)
def test_arrays_whose_meaning_is_plain_are_used(tmp_path, contents, expected):
    np.savez(tmp_path / "a.npz", **contents)
    dataset, _ = opened(tmp_path / "a.npz")
    assert outline(dataset) == expected
    assert dataset.train.features[0].tolist() == X[0].tolist()
    assert dataset.train.digests is None


def test_small_images_come_with_their_splits(read):
    images = np.zeros((3, 8, 8, 3), np.uint8)
    dataset = read(train_images=images, train_labels=Y[:, None], test_images=images[:1], test_labels=[[1]])
    assert (outline(dataset), dataset.test.images.shape) == ("train 0:2 1:1 | test 1:1", (1, 8, 8, 3))


def test_groups_follow_their_rows(read, tmp_path):
    assert read(X=X, y=Y, split=["train", "test", "train"], patient_ids=[7, 8, 9]).train.groups.tolist() == [
        7,
        9,
    ]
    assert open_data(tmp_path / "a.npz", groups="none").train.groups is None


def test_ages_are_doubted_and_one_row_for_each_class_is_not(read):
    rows = np.ones((100, 2))
    with pytest.raises(DataError, match="look like quantities"):
        read(X=rows, y=np.random.default_rng(0).integers(18, 90, 100)).require_classes()
    assert len(read(X=rows, y=np.arange(100)).require_classes().train) == 100


def test_files_that_numpy_cannot_read_get_one_message(tmp_path):
    np.save(tmp_path / "y.npy", Y)
    np.save(tmp_path / "X.npy", X)
    (tmp_path / "X.npy").write_bytes((tmp_path / "X.npy").read_bytes().replace(b"(3, 2), }", b"(3, 2 , ("))
    with pytest.raises(DataError, match=r"X\.npy is damaged"):
        open_data(tmp_path)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "y.npy", "X.npy")
        archive.getinfo("X.npy").compress_type = 9  # Deflate64
    with pytest.raises(DataError, match="compressed in a way"):
        open_data(tmp_path / "a.npz")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "X.npy")
    for path in tmp_path, tmp_path / "X.npy":
        with pytest.raises(DataError, match="not an ordinary file"):
            open_data(path)


def test_tensors_saved_by_torch(tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    features, labels = torch.tensor(X).bfloat16() - 1.5, torch.tensor(Y)
    (tmp_path / "folder").mkdir()
    (tmp_path / "pairs").mkdir()
    for split in ("train", "test"):
        torch.save(features, tmp_path / f"folder/{split}feat.pth")
        torch.save(labels, tmp_path / f"folder/{split}labels.pth")
        torch.save((features, labels), tmp_path / f"pairs/{split}.pt")
    torch.save(
        {split: {"features": features, "labels": Y.tolist()} for split in ("train", "test")},
        tmp_path / "a.pt",
    )
    tensors = {"X": features, "y": labels, "X_test": features.clone(), "y_test": labels.clone()}
    save_file(tensors, tmp_path / "a.safetensors")
    for name in ("folder", "pairs", "a.pt", "a.safetensors"):
        dataset = open_data(tmp_path / name)
        assert outline(dataset) == "train 0:2 1:1 | test 0:2 1:1"
        assert dataset.test.features.tolist() == (X - 1.5).tolist()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_code_in_a_torch_file_is_not_run(tmp_path):
    pytest.importorskip("torch").save({"X": Trap(tmp_path / "ran")}, tmp_path / "a.pt")
    with pytest.raises(DataError, match="could run code"):
        open_data(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def test_hdf5_groups_are_splits(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        for split in ("train", "test"):
            file[f"{split}/embeddings"], file[f"{split}/labels"] = X, ["猫", "b", "b"]
    dataset = open_data(tmp_path / "a.h5")
    assert (outline(dataset), dataset.test.features.tolist()) == (
        "train b:2 猫:1 | test b:2 猫:1",
        X.tolist(),
    )


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("a.pt", "torch", "torch"), ("a.h5", "h5py", "hdf5"), ("a.parquet", "pyarrow.parquet", "parquet")],
)
def test_a_missing_reader_names_its_extra(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(LinealError, match=rf"\[{extra}\] extra"):
        open_data(tmp_path / name)


@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        (["a,b,label", "0.5,1,x", "2,3,y"], {}, "train x:1 y:1"),
        ([",0,1,target", "0,0.5,1,7", "1,2,3,8"], {}, "train 7:1 8:1"),
        (["0.5,1,x", "2,3,y"], {}, "train x:1 y:1"),
        (["7;0.5;1", "8;2;3.0"], {"label_column": 1}, "train 7:1 8:1"),
        (["1.0 0.5 1.0", "2.0 2.0 3.0"], {"label_column": "1"}, "train 1.0:1 2.0:1"),
        (["a,b,species,split", "0.5,1,x,train", "2,3,y,test"], {}, "train x:1 | test y:1"),
    ],
)
def test_a_table_of_numbers_holds_features(tmp_path, lines, options, expected):
    dataset = open_data(build(tmp_path, {"t.csv": lines}) / "t.csv", **options)
    assert outline(dataset) == expected
    assert [row for part in dataset.parts.values() for row in part.features.tolist()] == [[0.5, 1], [2, 3]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1,2,3", "4,5,6"], "--label-column"),
        (["a;b;label", "1,5;2,5;x"], "row 2: '1,5' in column 'a' is not a number such as 0.5"),
        (["a,b,label", "1,2,x", "3,,y", "5,6,x"], "row 3: '' in column 'b' is not a number"),
        (["a,b,label", "1,2,x", "3,nan,y"], "NaN"),
    ],
)
def test_a_bad_table_of_numbers_is_explained(tmp_path, lines, message):
    with pytest.raises(DataError, match=message):
        open_data(build(tmp_path, {"t.csv": lines}) / "t.csv")


def test_tables_of_numbers_match_their_columns_by_heading(tmp_path):
    build(tmp_path, {"train.csv": ["label,a,b", "x,1,2", "y,3,4"], "test.csv": ["b,a", "6.5,5.5"]})
    with pytest.warns(LinealWarning, match="1 unlabelled row"):
        dataset = open_data(tmp_path)
    assert dataset.unlabelled.features.tolist() == [[5.5, 6.5]]
    alone = open_rows(tmp_path / "test.csv")
    assert alone.with_columns(dataset.train.feature_names).features.tolist() == [[5.5, 6.5]]
    with pytest.raises(DataError, match=r"lacks columns .* 'c'"):
        alone.with_columns(np.array(["a", "c"]))
    assert open_rows(tmp_path / "train.csv").features.tolist() == [[1, 2], [3, 4]]
