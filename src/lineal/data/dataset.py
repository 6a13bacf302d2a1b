"""Labelled images, or saved features, as every reader returns them."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lineal.data.decode import Images, as_images, source_name
from lineal.errors import DataError

Recipe = tuple[dict[str, Any], dict[str, np.ndarray]]
"""How features are made: settings that fit in JSON, and learned arrays."""

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True, eq=False)
class Split:
    """Labels with either images or saved (n, d) features.

    Saved features may come with their `recipe`, and with the `digests` and `paths` of their images.
    """

    labels: np.ndarray
    images: Images | None = field(default=None, repr=False)
    features: np.ndarray | None = field(default=None, repr=False)
    recipe: Recipe | None = field(default=None, repr=False)
    digests: np.ndarray | None = field(default=None, repr=False)
    paths: Sequence[str] | np.ndarray | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> list[str]:
        """What to call each row in a message: its file, or else its position."""
        if self.paths is not None:
            return [str(path) for path in self.paths]
        if self.images is None:
            return [f"row {index}" for index in range(len(self))]
        return [source_name(image, index) for index, image in enumerate(self.images)]

    def take(self, indices: ArrayLike) -> "Split":
        """The rows at `indices` (positions or a mask), which keep their names."""
        rows = np.arange(len(self))[np.asarray(indices)] if np.size(indices) else np.arange(0)

        def pick(values: Any) -> Any:
            if values is None:
                return None
            return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]

        return Split(
            self.labels[rows],
            pick(self.images),
            pick(self.features),
            self.recipe,
            pick(self.digests),
            pick(self.names),
        )


@dataclass(frozen=True)
class Dataset:
    """The splits of one source. A source without splits is all `train`."""

    train: Split | None
    val: Split | None = None
    test: Split | None = None

    @classmethod
    def from_splits(cls, splits: Mapping[str, Split]) -> "Dataset":
        """The inverse of `splits`."""
        return cls(splits.get("train"), splits.get("val"), splits.get("test"))

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name."""
        return {name: split for name, split in vars(self).items() if split is not None}


def labelled(images: Images, labels: ArrayLike) -> Split:
    """Images given in Python with their labels, in the order given."""
    images, values = as_images(images), np.asarray(labels)
    if values.shape != (len(images),):
        raise DataError(
            f"Each of the {len(images):,} images needs one label, but the labels have shape {values.shape}."
            + one_hot_advice(values, len(images))
        )
    if not len(values):
        raise DataError("There are no images.")
    for index, label in enumerate(np.asarray(labels, object)):
        if label is None or (isinstance(label, float | np.floating) and np.isnan(label)):
            raise DataError(f"There is no label for {source_name(images[index], index)}.")
    if values.dtype.kind in "OUT" and all(isinstance(label, str) for label in values):
        values = np.array([composed(label) for label in values])
    return Split(values, images)


def one_hot_advice(labels: np.ndarray, n_rows: int) -> str:
    one_hot = labels.shape[:-1] == (n_rows,) and labels.shape[1] > 1
    return " For one-hot rows, use y.argmax(axis=1)." if one_hot else ""


def from_files(files: Iterable[tuple[str, str]]) -> Split:
    """(label, path) pairs, sorted so that no result depends on the order in which they were listed."""
    pairs = [(composed(label), path) for label, path in files]
    pairs.sort(key=lambda pair: (pair[0], composed(pair[1])))
    return Split(np.array([label for label, _ in pairs]), [path for _, path in pairs])


def composed(text: str) -> str:
    """One spelling for the two ways of storing an accent. Bytes that are not text become escapes."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).encode(errors="backslashreplace").decode()
