"""The MNIST (IDX) and CIFAR binary formats."""

import gzip
import math
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lineal._support.out_of_core import memory_bytes
from lineal.data.dataset import Dataset, Split
from lineal.errors import DataError

IDX_IMAGES = re.compile(r"(.*)images([-.])idx3-ubyte(\.gz)?")
CIFAR_BATCH = re.compile(r"(data_batch_\d|test_batch|train|test)\.bin")
_CIFAR_NAMES = {1: "batches.meta.txt", 2: "fine_label_names.txt"}  # by the number of label bytes
_DAMAGE = (OSError, EOFError, zlib.error)


def read_idx(image_files: Iterable[Path]) -> Dataset:
    """Image files with their label files beside them. `t10k` or `test` in a name marks the test split."""
    files: dict[str, Path] = {}
    for file in sorted(image_files):
        split = "test" if re.search("t10k|test", file.name) else "train"
        if files.setdefault(split, file).name != file.name.removesuffix(".gz") and files[split] != file:
            raise DataError(
                f"{file.parent} holds both {files[split].name} and {file.name}. Name the one to use."
            )
    return Dataset.from_splits({name: _idx_split(file) for name, file in files.items()})


def _idx_split(file: Path) -> Split:
    name = IDX_IMAGES.sub(r"\1labels\2idx1-ubyte", file.name)
    label_file = next((path for end in ("", ".gz") if (path := file.with_name(name + end)).is_file()), None)
    if label_file is None:
        raise DataError(f"{file} has no {name} beside it to give its labels.")
    images, labels = _idx_array(file, 3), _idx_array(label_file, 1)
    if len(images) != len(labels):
        raise DataError(f"{file} has {len(images):,} images, but {label_file} has {len(labels):,} labels.")
    return Split(labels.astype(str), images)


def _idx_array(file: Path, dimensions: int) -> np.ndarray:
    try:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as stream:
            header = stream.read(4 + 4 * dimensions)
            if header[:4] != bytes([0, 0, 8, dimensions]):
                raise DataError(f"{file} is not an IDX file of bytes.")
            shape = [int.from_bytes(header[4 * axis + 4 : 4 * axis + 8]) for axis in range(dimensions)]
            if (size := math.prod(shape)) > memory_bytes():
                raise DataError(f"{file} declares {size:,} bytes, which is more than the memory.")
            data = stream.read(size + 1)  # Only a file of the right length is read to its checksum.
    except _DAMAGE as error:
        raise DataError(f"Cannot read {file}: {error}.") from error
    if not 0 < len(data) == size:
        has = "more" if len(data) > size else f"{len(data):,}"
        raise DataError(f"{file} is cut off or damaged: it declares {size:,} bytes and has {has}.")
    return np.frombuffer(data, np.uint8).reshape(shape)


def read_cifar(batches: list[Path]) -> Dataset:
    """Batch files of one folder, with the class names that lie beside them."""
    folder = batches[0].parent
    files = [*batches, *(folder / name for name in _CIFAR_NAMES.values())]
    return _cifar(folder, {file.name: file.read_bytes() for file in files if file.is_file()})


def _cifar(place: Path, files: dict[str, bytes]) -> Dataset:
    batches = sorted(filter(CIFAR_BATCH.fullmatch, files))
    label_bytes = 1 if "batch" in batches[0] else 2  # CIFAR-100 has a coarse label, then the fine one
    for name in batches:
        if not files[name] or len(files[name]) % (label_bytes + 3072):
            raise DataError(f"{place / name} is cut off or is not a CIFAR binary file.")
    lines = files.get(_CIFAR_NAMES[label_bytes], b"").decode(errors="replace").splitlines()
    classes = [line.strip() for line in lines if line.strip()]

    def split(is_test: bool) -> Split | None:
        data = b"".join(files[name] for name in batches if name.startswith("test") == is_test)
        if not data:
            return None
        records = np.frombuffer(data, np.uint8).reshape(-1, label_bytes + 3072)
        labels = records[:, label_bytes - 1]
        if classes and labels.max() >= len(classes):
            raise DataError(f"{place} has the label {labels.max()}, but only {len(classes)} class names.")
        planes = records[:, label_bytes:].reshape(-1, 3, 32, 32)
        images = np.stack([planes[:, channel] for channel in range(3)], axis=-1)
        return Split(np.array(classes)[labels] if classes else labels.astype(str), images)

    return Dataset(split(is_test=False), test=split(is_test=True))
