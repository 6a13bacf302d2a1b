"""The CIFAR and IDX formats, from disk and downloaded by name."""

import gzip
import hashlib
import struct
import tarfile
import threading
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from pictures import noise
from sklearn.datasets import load_digits

from lineal import progress
from lineal._support.files import cache_dir
from lineal.data import named, open_data
from lineal.errors import DataError

GREY = np.array([noise(seed)[..., 0] for seed in range(3)])
COLOR = np.array([noise(seed, (32, 32)) for seed in range(3)])


def write_idx(folder, end=".gz", dash="-"):
    pack = gzip.compress if end else bytes
    for prefix, count in (("train", 3), ("t10k", 2)):
        images = struct.pack(">4I", 2051, count, 10, 12) + GREY[:count].tobytes()
        labels = struct.pack(">2I", 2049, count) + bytes([9, 0, 1][:count])
        (folder / f"{prefix}-images{dash}idx3-ubyte{end}").write_bytes(pack(images))
        (folder / f"{prefix}-labels{dash}idx1-ubyte{end}").write_bytes(pack(labels))


def write_cifar(folder, classes):
    coarse = [19] * (classes == 100)
    records = [bytes([*coarse, 2 - i]) + image.transpose(2, 0, 1).tobytes() for i, image in enumerate(COLOR)]
    files = {
        10: {"data_batch_1.bin": records[0], "data_batch_2.bin": records[1], "test_batch.bin": records[2]},
        100: {"train.bin": records[0] + records[1], "test.bin": records[2]},
    }[classes]
    files["batches.meta.txt" if classes == 10 else "fine_label_names.txt"] = b"ant\nbee\ncat\n\n"
    (folder / "cifar").mkdir()
    for name, data in files.items():
        (folder / "cifar" / name).write_bytes(data)
    with tarfile.open(folder / f"cifar-{classes}-binary.tar.gz", "w:gz") as tar:
        tar.add(folder / "cifar", "cifar")


@pytest.mark.parametrize(("end", "dash"), [(".gz", "-"), ("", "-"), ("", ".")])
def test_idx_files(tmp_path, end, dash):
    write_idx(tmp_path, end, dash)
    dataset = open_data(tmp_path)
    assert np.array_equal(dataset.train.images, GREY)
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == (["9", "0", "1"], ["9", "0"])
    assert list(open_data(tmp_path / f"t10k-images{dash}idx3-ubyte{end}").splits) == ["test"]


@pytest.mark.parametrize("classes", [10, 100])
@pytest.mark.parametrize("name", ["cifar", "cifar-{}-binary.tar.gz"])
def test_cifar_files(tmp_path, classes, name):
    write_cifar(tmp_path, classes)
    dataset = open_data(tmp_path / name.format(classes))
    assert np.array_equal([*dataset.train.images, *dataset.test.images], COLOR)
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == (["cat", "bee"], ["ant"])


@pytest.mark.parametrize(
    "name",
    [
        "train-images-idx3-ubyte",
        "t10k-images-idx3-ubyte.gz",
        "cifar/test_batch.bin",
        "cifar-10-binary.tar.gz",
    ],
)
def test_a_cut_off_file_is_named(tmp_path, name):
    write_idx(tmp_path)
    write_idx(tmp_path, end="")
    write_cifar(tmp_path, 10)
    file = tmp_path / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(DataError, match=file.name):
        open_data(file)


def test_digits_needs_no_download():
    split, digits = open_data("digits").train, load_digits()
    assert np.allclose(split.images / 255, digits.images / 16, atol=0.002)
    assert np.array_equal(split.labels.astype(int), digits.target)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder on a loopback server, which stands in for every download."""
    write_idx(tmp_path)
    write_cifar(tmp_path, 10)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=tmp_path)) as server:
        downloads = {}
        for name in ("mnist", "fashion-mnist", "cifar10"):
            real = named.DOWNLOADS[name]
            files = {file: hashlib.sha256((tmp_path / file).read_bytes()).hexdigest() for file in real.files}
            downloads[name] = replace(real, url=f"http://127.0.0.1:{server.server_port}/", files=files)
        monkeypatch.setattr(named, "DOWNLOADS", downloads)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield tmp_path
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "label"), [("mnist", "9"), ("fashion-mnist", "Ankle boot"), ("CIFAR-10", "cat")]
)
def test_a_named_set_is_downloaded_once_and_quietly(served, capfd, name, label):
    assert open_data(name).train.labels[0] == label
    for file in served.glob("*.gz"):
        file.unlink()
    assert open_data(name).train.labels[0] == label
    assert capfd.readouterr() == ("", "")


def test_a_download_counts_each_megabyte_once(served):
    body, steps = bytes(3_500_000), []
    (served / "big").write_bytes(body)
    download = replace(named.DOWNLOADS["mnist"], files={"big": hashlib.sha256(body).hexdigest()})
    with progress.reporting(lambda description, total: nullcontext(steps.append)):
        named._fetch("big", download)
    assert steps == [1, 1, 1]


def test_a_wrong_or_missing_download_leaves_nothing(served):
    (served / "cifar-10-binary.tar.gz").write_bytes(b"other")
    with pytest.raises(DataError, match="does not match its checksum"):
        open_data("cifar10")
    (served / "cifar-10-binary.tar.gz").unlink()
    with pytest.raises(DataError, match="Cannot download"):
        open_data("cifar10")
    assert not [path for path in cache_dir().rglob("*") if path.is_file()]


def test_a_cifar_class_may_have_a_space(tmp_path):
    write_cifar(tmp_path, 10)
    (tmp_path / "cifar/batches.meta.txt").write_text("ant\r\nfire truck\r\ncat\r\n")
    assert open_data(tmp_path / "cifar").train.labels.tolist() == ["cat", "fire truck"]


def test_an_idx_file_is_not_read_past_what_it_declares(tmp_path):
    write_idx(tmp_path)
    packed = gzip.compress(struct.pack(">4I", 2051, 2, 2, 2) + bytes(10**6))
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(packed[:-20])  # reading to its end would fail
    with pytest.raises(DataError, match="declares 8 bytes and has more"):
        open_data(tmp_path)
