"""What other libraries hold: Parquet, Hugging Face's data sets, PyTorch's, and tensors."""

import json
from pathlib import Path

import numpy as np
import pytest
from layouts import PNG, build, opened, outline
from PIL import Image

from lineal.data import as_dataset, open_data
from lineal.data.objects import as_inputs
from lineal.errors import DataError, LinealWarning

X = np.arange(6, dtype=np.float32).reshape(3, 2)
PICTURES = np.random.default_rng(0).integers(0, 256, (3, 5, 6, 3), np.uint8)


def write_parquet(file, columns, names=None):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if names else None
    file.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(arrow.table(columns, metadata=metadata), file)
    return file


def test_a_hugging_face_repository_of_parquet_shards(tmp_path):
    images = [{"bytes": PNG, "path": "../a.png"}] * 2
    for shard, labels in {
        "train-0-of-2": [0, 0],
        "train-1-of-2": [1, 0],
        "validation-0": [1, 1],
        "test-0": [-1, -1],
    }.items():
        write_parquet(tmp_path / f"data/{shard}.parquet", {"img": images, "label": labels}, ["a; b", "c"])
    dataset, _ = opened(tmp_path)
    assert outline(dataset) == "train a; b:3 c:1 | val c:2 | unlabelled 2"
    assert [Path(path).read_bytes() for path in dataset.train.images] == [PNG] * 4


def test_parquet_with_embeddings_or_numbers_or_paths(tmp_path):
    about = {"label": ["x", "y", "x"], "patient_id": [1, 1, 2]}
    for columns in ({"embedding": list(X)}, {"f0": X[:, 0], "f1": X[:, 1]}):
        split = open_data(write_parquet(tmp_path / "a.parquet", columns | about)).train
        assert (split.features.tolist(), split.labels.tolist()) == (X.tolist(), about["label"])
        assert split.groups.tolist() == ["1", "1", "2"]
    build(tmp_path, "#.png")
    assert (
        outline(
            open_data(write_parquet(tmp_path / "a.parquet", {"file": ["1.png", "2.png", "3.png"]} | about))
        )
        == "train x:2 y:1"
    )


def test_bad_parquet_is_explained(tmp_path):
    file = write_parquet(tmp_path / "a.parquet", {"embedding": [[1.0], [1.0, 2.0]], "label": [0, 1]})
    with pytest.raises(DataError, match="differ in length"):
        open_data(file)
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(DataError, match="damaged"):
        open_data(file)


def test_a_hugging_face_data_set_keeps_its_selection_and_class_names():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=["a", "b"])})
    data = datasets.Dataset.from_dict(
        {"image": list(map(Image.fromarray, PICTURES)), "label": [0, 0, 1]}, features
    )
    dataset = as_dataset(datasets.DatasetDict(train=data.select([2, 0]), test=data.select([1])))
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == (["b", "a"], ["a"])
    for paths in (dataset.train.images, as_inputs(data.select([2, 0]))):
        with Image.open(paths[0]) as image:
            assert np.array_equal(image, PICTURES[2])


def test_torch_data_sets(tmp_path):
    torch, vision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    folder = vision.datasets.ImageFolder(build(tmp_path, "cat/#.png", "dog/#.png"))
    split = as_dataset(torch.utils.data.Subset(folder, [4, 0])).train
    assert (split.labels.tolist(), split.images) == (
        ["dog", "cat"],
        [str(tmp_path / "dog/2.png"), str(tmp_path / "cat/1.png")],
    )
    folder.transform = vision.transforms.ToTensor()
    with pytest.warns(LinealWarning, match="transform is not applied"):
        as_dataset(folder)

    tensors, labels = torch.from_numpy(PICTURES).permute(0, 3, 1, 2) / 255, torch.tensor([1, 0, 1])
    for data in (torch.utils.data.TensorDataset(tensors, labels), (tensors, labels)):
        split = as_dataset(data).train
        assert np.array_equal(split.images, PICTURES)
        assert split.labels.tolist() == [1, 0, 1]
    with pytest.raises(DataError, match="normalised"):
        as_dataset(tensors - 0.5, labels)
    assert np.array_equal(
        as_dataset(torch.utils.data.TensorDataset(torch.tensor(X), labels)).train.features, X
    )


def test_any_tensor_of_features():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(X)
    for features in (
        tensor.bfloat16(),
        tensor.clone().requires_grad_(),
        tensor[:, :, None, None],
        list(tensor),
    ):
        split = as_dataset(features, torch.tensor([[1], [0], [1]])).train
        assert (split.features.tolist(), split.labels.tolist()) == (X.tolist(), [1, 0, 1])


def test_a_matrix_of_0_and_1_is_several_labels():
    dataset = as_dataset(X, [[1, 1], [0, 1], [0, 0]])
    assert outline(dataset) == "train :1 0+1:1 1:1"
    with pytest.raises(DataError, match="argmax"):
        as_dataset(X, np.eye(3)).require_one_label()


@pytest.mark.parametrize("labels", [np.arange(3) * 1j, np.arange(3).astype("M8[D]"), [{}, {}, {}]])
def test_labels_that_name_no_class_are_refused(labels):
    with pytest.raises(DataError, match="text or a whole number"):
        as_dataset(X, labels)
