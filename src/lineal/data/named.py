"""Well-known data sets by name. All but `digits` are downloaded once, and checked against their SHA-256."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lineal._support.downloads import Meter, downloading, quiet
from lineal._support.files import private_cache_dir
from lineal.data import binary
from lineal.data.archives import unpack
from lineal.data.dataset import Dataset, Split
from lineal.errors import DataError


@dataclass(frozen=True)
class Download:
    """Files under `url` with their SHA-256, and names for the classes if the files have none."""

    url: str
    megabytes: int
    files: dict[str, str]
    classes: tuple[str, ...] = ()


DOWNLOADS = {
    "mnist": Download(
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        11,
        {
            "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        },
    ),
    "fashion-mnist": Download(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        30,
        {
            "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        },
        (
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ),
    ),
    "cifar10": Download(
        "https://www.cs.toronto.edu/~kriz/",
        170,
        {"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    ),
    "cifar100": Download(
        "https://www.cs.toronto.edu/~kriz/",
        168,
        {"cifar-100-binary.tar.gz": "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"},
    ),
}
NAMES = ("digits", *DOWNLOADS)


def read_named(name: str) -> Dataset:
    if name == "digits":
        return _digits()
    download = DOWNLOADS[name]
    files = _fetch(name, download)
    if images := [file for file in files if binary.IDX_IMAGES.fullmatch(file.name)]:
        dataset = binary.read_idx(images)
    else:
        folder = unpack(files[0])
        dataset = binary.read_cifar(sorted(folder.glob("*/*.bin")))
        shutil.rmtree(folder)
    if not download.classes:
        return dataset
    classes = np.array(download.classes)
    return Dataset.from_splits(
        {key: replace(s, labels=classes[s.labels.astype(int)]) for key, s in dataset.splits.items()}
    )


def _digits() -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return Dataset(Split(digits.target.astype(str), np.round(digits.images * 255 / 16).astype(np.uint8)))


@dataclass
class _Bar:
    """What pooch needs of a progress bar, for a file that comes after `before` bytes of others."""

    meter: Meter
    before: int
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        self.meter.reach(self.before + self.done)

    def reset(self) -> None:
        self.done = 0

    close = reset


def _fetch(name: str, download: Download) -> list[Path]:
    import pooch

    folder = private_cache_dir() / "datasets" / name
    paths: list[Path] = []
    with quiet(pooch.get_logger()), downloading(name, download.megabytes) as meter:
        for file, checksum in download.files.items():
            url, bar = download.url + file, _Bar(meter, sum(path.stat().st_size for path in paths))
            try:
                paths.append(Path(pooch.retrieve(url, checksum, file, folder, progressbar=bar)))
            except ValueError as error:
                message = f"The download of {url} does not match its checksum, and was discarded."
                raise DataError(message) from error
            except OSError as error:
                raise DataError(
                    f"Cannot download {url} ({error.strerror or type(error).__name__}). "
                    f"Check the connection, or put the file in {folder}."
                ) from error
    return paths
