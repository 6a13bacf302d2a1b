import json

import numpy as np
import pytest

from lineal.data import feature_file, open_data
from lineal.data.digests import row_digests
from lineal.errors import DataError

X = np.arange(6, dtype=np.float16).reshape(3, 2)


@pytest.fixture
def read(tmp_path):
    def read(**arrays):
        np.savez(tmp_path / "a.npz", **arrays)
        return open_data(tmp_path / "a.npz")

    return read


def test_classes_name_the_labels_of_every_split(read):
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
        ({"features": X}, r"no array called X, only \['features'\]"),
        ({"X": X, "y": np.eye(3)}, "argmax"),
        ({"X": X}, "no y"),
        ({"X": X, "y": [0, 1]}, "one label for each of 3 rows"),
        ({"X": X[0], "y": [0, 1]}, r"\(rows, features\)"),
        ({"X": np.where(X > 2, np.inf, X), "y": [0, 1, 0]}, "Row 1 of X .* NaN or infinity"),
        ({"X": X, "y": [0, 0.5, 1]}, "Row 1 of y .* 0.5"),
        ({"X": X, "y": [0, 1, -1], "classes": ["a", "b"]}, "Row 2 of y .* only 2 names"),
        ({"X": X, "y": np.array(["a", "b", "c"], object)}, "Python objects"),
        ({"X": X, "y": [0, 1, 0], "lineal": json.dumps({"format": 99})}, "newer lineal"),
        ({"X": X, "y": [0, 1, 0], "lineal": "{"}, "damaged"),
    ],
)
def test_bad_arrays_are_explained(read, arrays, message):
    with pytest.raises(DataError, match=message):
        read(**arrays)


def test_rows_to_predict_need_no_labels(tmp_path):
    np.save(tmp_path / "X.npy", X)
    np.savez(tmp_path / "a.npz", X=X[:1], X_test=X, paths_test=["a", "b", "c"])
    for path in tmp_path, tmp_path / "X.npy", tmp_path / "a.npz":
        assert feature_file.holds_features(path)
        assert np.array_equal(feature_file.read_rows(path).features, X)
    assert feature_file.read_rows(tmp_path / "a.npz").names == ["a", "b", "c"]
    assert not feature_file.holds_features(tmp_path.parent)


def test_a_file_larger_than_the_memory_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(feature_file, "memory_bytes", lambda: 100)
    with pytest.raises(DataError, match="Unzip it into a folder"):
        read(X=X, y=[0, 1, 0])


def test_a_damaged_file_is_explained(tmp_path):
    (tmp_path / "a.npz").write_bytes(b"PK\3\4 cut")
    with pytest.raises(DataError, match="damaged"):
        open_data(tmp_path / "a.npz")


def test_only_equal_rows_share_a_digest():
    first, second, third = row_digests(np.asfortranarray(X[[0, 1, 0]]))
    assert first == third != second
