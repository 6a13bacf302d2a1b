"""Data that a Python program holds, as a `Dataset`."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from lineal.data.arrays import to_numpy
from lineal.data.dataset import Dataset, Options, Split, checked_labels, warn
from lineal.data.decode import as_images
from lineal.data.labels import doubt_about
from lineal.data.rows import as_features
from lineal.data.sources import open_data, read_arrow_sources
from lineal.data.tables.arrow import open_hugging_face, read_arrow
from lineal.data.vocabulary import split_in
from lineal.errors import DataError


def as_dataset(data: Any, labels: Any = None, **options: Any) -> Dataset:
    """A path or name, images or features with their labels, or a data set of lineal, Hugging Face or PyTorch.

    `options` are those of `open_data`.
    """
    if labels is not None:
        return Dataset(_with_labels(as_inputs(data), labels, options))
    if isinstance(data, Dataset):
        return data
    if isinstance(data, Split):
        return Dataset(data)
    if isinstance(data, str | os.PathLike):
        return open_data(data, **options)
    if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[1], str | os.PathLike):
        return as_dataset(*data, **options)
    if splits := _hugging_face_splits(data):
        sources = [open_hugging_face(split, name) for name, split in splits.items()]
        return read_arrow_sources(sources, Options(**options), "the data set")
    if _is_torch_style(data):
        inputs, labels = _torch_rows(data)
        if labels is not None:
            return Dataset(_with_labels(inputs, labels, options))
    raise DataError("These images have no labels. Pass labels with them, or the path of a labelled folder.")


def as_inputs(data: Any) -> Any:
    """The images or features of a tensor or of another library's data set. Anything else stays as it is."""
    if isinstance(data, Mapping | Dataset | Split):
        return data
    if _hugging_face_splits(data):
        rows, _ = read_arrow(open_hugging_face(data, "data"))
        if rows is None:
            raise DataError(f"The data set has no column of images or embeddings, only {data.column_names}.")
        return rows.features if rows.images is None else rows.images
    if _is_torch_style(data):
        return _torch_rows(data)[0]
    if hasattr(data, "detach") or (hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray)):
        data = to_numpy(data)
        if data.ndim == 4 and data.shape[1] in (1, 3) and data.shape[3] > 4:
            return np.stack([_picture(image) for image in data])
    if isinstance(data, list | tuple) and data and hasattr(data[0], "detach"):
        return _stacked(list(data))
    pooled = isinstance(data, np.ndarray) and data.ndim > 2 and data.dtype.kind == "f"
    return as_features(data) if pooled and data.size == len(data) * max(data.shape[1:]) else data


def _with_labels(inputs: Any, labels: Any, options: Mapping[str, Any]) -> Split:
    if options.get("groups") not in (None, "none"):
        raise DataError(f"groups={options['groups']!r} needs a table or folders. Give an array of groups.")
    features = (
        as_features(inputs) if getattr(inputs, "ndim", None) == 2 and not _holds_paths(inputs) else None
    )
    rows = as_images(inputs) if features is None else features
    if not len(rows):
        raise DataError("There are no images.")
    split = Split(np.empty(0), rows if features is None else None, features)
    if hasattr(labels, "detach") or hasattr(labels, "__dlpack__") or _starts_with_tensor(labels):
        y = to_numpy(labels)
    else:
        y = np.asarray(labels, None if hasattr(labels, "dtype") else object)
    if y.ndim == 2 and y.shape[1] > 1 and len(y) == len(rows) and np.isin(y, (0, 1)).all():
        names = np.array(list(getattr(labels, "columns", range(y.shape[1]))))
        return replace(split, labels=y.astype(np.uint8), label_names=names)
    y = checked_labels(y.ravel() if y.shape[1:] == (1,) else y, rows)
    if y.dtype.kind in "iuf" and (doubt := doubt_about(y.tolist(), "y", "give them as text")):
        warn(doubt)
    return replace(split, labels=y)


def _starts_with_tensor(values: Any) -> bool:
    return isinstance(values, list | tuple) and bool(values) and hasattr(values[0], "detach")


def _holds_paths(column: Any) -> bool:
    return (
        column.shape[1] == 1 and len(column) > 0 and isinstance(np.asarray(column)[0, 0], str | os.PathLike)
    )


def _hugging_face_splits(data: Any) -> dict[str, Any]:
    if (datasets := sys.modules.get("datasets")) is None or not hasattr(datasets, "DatasetDict"):
        return {}
    if isinstance(data, datasets.IterableDataset | datasets.IterableDatasetDict):
        raise DataError("A streamed data set cannot be used. Load it without streaming=True.")
    if not isinstance(data, datasets.DatasetDict):
        return {"data": data} if isinstance(data, datasets.Dataset) else {}
    if others := [name for name in data if not split_in(name)[0] and len(data) > 1]:
        warn(f"Left out the splits {others}, which are not train, val or test.")
    if len(others) == len(data):
        raise DataError(f"The data set has the splits {others}. Give the one to use.")
    return {str(name): split for name, split in data.items() if name not in others}


def _is_torch_style(data: Any) -> bool:
    """Whether items come by index, as from a PyTorch data set, or are a list of (image, label) pairs."""
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], tuple) and len(data[0]) == 2
    if (
        isinstance(data, str | bytes | tuple | Mapping)
        or hasattr(data, "__array__")
        or hasattr(data, "shape")
    ):
        return False
    return hasattr(data, "__getitem__") and hasattr(data, "__len__")


def _torch_rows(data: Any) -> tuple[Any, Any]:
    """The inputs, and the labels by name if there are any. A data set of files is read from its files."""
    rows: Any = range(len(data))
    while hasattr(data, "dataset") and hasattr(data, "indices"):  # a Subset
        data, rows = data.dataset, [int(data.indices[row]) for row in rows]
    renamed = getattr(data, "target_transform", None)
    if hasattr(data, "imgs") and hasattr(data, "samples"):  # an ImageFolder
        items = [
            (path, renamed(label) if renamed else label)
            for path, label in map(data.samples.__getitem__, rows)
        ]
        if getattr(data, "transform", None) is not None:
            warn("The data set's transform is not applied: lineal reads its files, and prepares them itself.")
    else:
        items = [data[row] for row in rows]
    if items and isinstance(items[0], Mapping) and {"image", "label"} <= set(items[0]):
        items = [(item["image"], item["label"]) for item in items]
    if not items or not isinstance(items[0], tuple | list):
        return _stacked(items), None
    inputs, labels = _stacked([item[0] for item in items]), [item[1] for item in items if len(item) > 1]
    labels = [to_numpy(label).tolist() if hasattr(label, "shape") else label for label in labels]
    classes = None if renamed else getattr(data, "classes", None)
    if classes is not None and all(isinstance(label, int) and 0 <= label < len(classes) for label in labels):
        labels = [classes[label] for label in labels] if all(isinstance(c, str) for c in classes) else labels
    return inputs, labels or None


def _stacked(inputs: list[Any]) -> Any:
    """Vectors as one array of features, or else a list of images."""
    if not inputs or isinstance(inputs[0], str | os.PathLike | Image.Image):
        return inputs
    if np.ndim(inputs[0]) == 1:
        return as_features([to_numpy(row) for row in inputs])
    return [_picture(to_numpy(image)) if hasattr(image, "detach") else image for image in inputs]


def _picture(image: np.ndarray) -> np.ndarray:
    """A tensor's (channels, height, width), in bytes or from 0 to 1, as uint8 (height, width, channels)."""
    if image.ndim == 3 and image.shape[0] in (1, 3, 4) and image.shape[2] not in (1, 3, 4):
        image = image.transpose(1, 2, 0)
    if image.dtype.kind != "f":
        return image
    if not -1e-3 <= image.min() <= image.max() <= 1 + 1e-3:
        raise DataError(
            "These image tensors are not between 0 and 1, as if they were normalised. Give them without "
            "Normalize (transform=None will do): lineal prepares images itself."
        )
    return (image * 255).round().astype(np.uint8)
