"""GIST: the layout of a scene, as the energy at each scale and orientation over a coarse grid."""

from typing import ClassVar

import numpy as np
from PIL import Image

from lineal.data.dataset import Recipe
from lineal.data.decode import Images
from lineal.features import gabor
from lineal.features.descriptor import Descriptor, resized
from lineal.features.survey import choose_color

_BATCH_PIXELS = 2**16


class Gist(Descriptor):
    """The descriptor of Oliva and Torralba, "Modeling the shape of the scene" (2001).

    The image is resized to `size` (left as None: 32 to 256, to suit the images), stretched to 0..255 and
    normalised for local contrast. The magnitudes of `scales` x `orientations` Gabor filters are then averaged
    over `blocks` x `blocks` regions. The order is channel, scale (finest first), orientation, block column,
    block row. `color` describes R, G and B in place of the grey image; left as None, `fit` turns it on if
    any image has colour.

    Two defaults differ from the authors' code, because they classify better: `root` takes square roots, and
    the whole image is used where `crop` would keep its middle. `root=False, crop=True` gives their values.
    """

    name = "gist"
    sides = (32, 64, 128, 256)
    limits: ClassVar = {"scales": (1, 8), "orientations": (1, 32), "blocks": (1, 16)}

    def __init__(
        self,
        size: int | tuple[int, int] | None = None,
        color: bool | None = None,
        scales: int = 4,
        orientations: int = 8,
        blocks: int = 4,
        root: bool = True,
        crop: bool = False,
    ) -> None:
        self.size = size
        self.color = color
        self.scales = scales
        self.orientations = orientations
        self.blocks = blocks
        self.root = root
        self.crop = crop

    def _learn(self, images: Images) -> None:
        super()._learn(images)
        self.color_ = choose_color(self.color, images, self._min_side(), self.decoding_)

    def _in_color(self) -> bool:
        return getattr(self, "color_", False) if self.color is None else bool(self.color)

    def _state(self) -> Recipe:
        return super()._state()[0] | {"color": self._in_color()}, {}

    def _prepare(self, image: Image.Image) -> np.ndarray:
        size = self._working_size(min(image.size))
        bands = image.split() if self._in_color() else [image.convert("L")]
        planes = np.stack([(_middle if self.crop else resized)(band, size) for band in bands])
        planes -= planes.min()
        # A range under a hundredth of a grey level is rounding from the resize: the image is flat.
        planes *= 255 / planes.max() if planes.max() > 0.01 else 0
        return planes

    def _batch_size(self) -> int:
        width, height = self._working_size()
        return max(4, _BATCH_PIXELS // (width * height))

    def _describe(self, images: np.ndarray) -> np.ndarray:
        energy = gabor.gabor_energy(gabor.prefilter(images), self.scales, self.orientations, self.blocks)
        return (np.sqrt(energy) if self.root else energy).reshape(len(images), -1)


def _middle(band: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """Scale the image until it covers `size`, and keep the middle."""
    have, want = np.array(band.size), np.array(size)
    covering = np.floor(have * (want / have).max() + 0.5)
    corner = (covering - want) // 2
    left, top, right, bottom = (np.array([corner, corner + want]) * have / covering).ravel()
    return np.asarray(band.convert("F").resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom)))
