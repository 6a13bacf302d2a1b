"""Labelled images, or saved features, as every reader returns them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lineal.data.decode import Images, source_name

Recipe = tuple[dict[str, Any], dict[str, np.ndarray]]
"""How features are made: settings that fit in JSON, and learned arrays."""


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

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name."""
        return {name: split for name, split in vars(self).items() if split is not None}
