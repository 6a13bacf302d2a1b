"""The steps by which a representation turns one image into features, as extraction calls them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from lineal.data.color import DEFAULT, Decoding
from lineal.data.dataset import Recipe


class Extractor:
    """`_prepare` and `_compute` run on one thread per core at once, with BLAS held to one thread.

    An image's features must not depend on the rest of its batch.
    """

    decoding_: Decoding = DEFAULT
    """How files become pixels. `fit` takes the range of 16-bit samples from the training images."""

    def _min_side(self) -> int | None:
        """The shortest side that `_prepare` needs, so that a large JPEG can be decoded smaller."""
        return None

    def _prepare(self, image: Image.Image) -> Any:
        """One upright RGB image, which must not be changed, to its input for `_compute`."""
        raise NotImplementedError

    def _feeder(self) -> Callable[[Image.Image], Any] | None:
        """Where a GPU computes: `_prepare` as a function that is cheap to send to another process."""
        return None

    def _length_hint(self) -> int:
        """About how many features there are, where that can be so many that fewer images should be held."""
        return 0

    def _batch_size(self) -> int:
        """The most images that `_compute` gets at once."""
        return 8

    def _compute(self, batch: Sequence[Any]) -> np.ndarray:
        """Prepared images to (len(batch), d) features."""
        return np.stack(batch).reshape(len(batch), -1)

    def _compute_stack(self, pictures: np.ndarray) -> np.ndarray | None:
        """The same features for small images, (n, height, width, 3), if that is quicker than the cache."""
        return None

    def _recipe(self) -> Recipe:
        """All that the numbers depend on, which keys the cache."""
        raise NotImplementedError
