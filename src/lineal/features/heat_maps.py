"""Which parts of a picture raised a class's score: hide each part in turn, and see the score fall.

This is occlusion (Zeiler and Fergus 2014). Pixels are hidden where the features are cheap. Otherwise the
slow part runs once: a network's patches are hidden just before its last layers.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise, product
from typing import Any

import numpy as np
from PIL import Image

from lineal.data.decode import Source, open_image, quiet_decoders
from lineal.errors import LinealError
from lineal.features.backbone import Backbone
from lineal.features.backbone.framing import Framing
from lineal.features.backbone.networks import GraphNetwork
from lineal.features.backbone.patches import SplitGraph, patch_effects
from lineal.features.base import Representation
from lineal.features.local_sift import Patches

SIDE = 64
"""A heat map has this many rows and columns, whatever the picture's proportions."""
_STEPS = 8  # squares along a side: as many as keep a map under half a second
_OVERLAP = 0.2  # of a square's side: hidden with it, so that an edge on the boundary is not missed
# RGBA at five evenly spaced heats: a dark veil, which thins and turns through red to yellow.
_COLORS = np.array(
    [[12, 16, 48, 115], [90, 30, 140, 85], [230, 45, 60, 105], [255, 150, 0, 135], [255, 240, 60, 165]]
)


def heat_map(representation: Representation, image: Source, weights: np.ndarray) -> np.ndarray:
    """How much each place adds to `features @ weights`: float32, (SIDE, SIDE), over the upright picture.

    `weights` apply to the features before any preprocessing. To compare a class with the others, subtract
    the mean of all classes' weights from its own. A place that a crop removes has 0.
    """
    representation._start()
    parts = getattr(representation, "parts_", [representation])
    scales = getattr(representation, "scales_", [1.0])
    rest, total = np.asarray(weights, np.float32), np.zeros((SIDE, SIDE), np.float32)
    for part, scale in zip(parts, scales, strict=True):
        with quiet_decoders():
            picture = open_image(image, part._min_side(), representation.decoding_)
        length = len(rest) if part is parts[-1] else _features(part, picture).size
        draw = _METHODS.get(part.name, _of_pixels)
        total += draw(part, picture, rest[:length] * np.float32(scale))
        rest = rest[length:]
    return total


def overlay(heat: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """An RGBA picture to lay over a photo of this size: yellow where it is hottest, dark where cold."""
    share = _stretched(heat.clip(0) / (heat.clip(0).max() or 1.0), size)
    channels = [np.interp(share, np.linspace(0, 1, len(_COLORS)), levels) for levels in _COLORS.T]
    return Image.fromarray(np.stack(channels, axis=-1).round().astype(np.uint8))


def _features(part: Representation, picture: Image.Image) -> np.ndarray:
    return part._compute([part._prepare(picture)])[0]


def _of_pixels(part: Representation, picture: Image.Image, weights: np.ndarray) -> np.ndarray:
    """For any representation that is quick enough to compute once for each square."""
    picture = picture.reduce(max(1, min(picture.size) // (part._min_side() or max(picture.size))))
    pixels = np.array(picture)
    return _stretched(_occluded(pixels, lambda: _features(part, Image.fromarray(pixels)), weights))


def _of_gist(part: Any, picture: Image.Image, weights: np.ndarray) -> np.ndarray:
    """Each of its features belongs to one block of the picture."""
    features = _features(part, picture)
    blocks = features.reshape(-1, part.blocks, part.blocks).T
    size = part._working_size(min(picture.size))
    framing = Framing(size, max(size) if part.crop else size)
    return _placed(_occluded(blocks, lambda: blocks.T.ravel(), weights), framing, picture.size)


def _of_sift(part: Any, picture: Image.Image, weights: np.ndarray) -> np.ndarray:
    """The local descriptors are computed once, and those in a hidden square are left out."""
    descriptors, centres = part._patches(picture)
    rows, columns = np.clip(centres * SIDE, 0, SIDE - 1).astype(int).T
    hidden = np.zeros((SIDE, SIDE, 1), bool)

    def features() -> np.ndarray:
        shown = ~hidden[rows, columns, 0]
        patches = Patches(descriptors[shown], centres[shown])
        return part.vocabulary_.encode(patches, part.encoding == "vlad", part.levels)

    return _stretched(_occluded(hidden, features, weights, blank=True))


def _of_backbone(part: Backbone, picture: Image.Image, weights: np.ndarray) -> np.ndarray:
    network = part.network()
    if isinstance(network, GraphNetwork):
        split = _split(network)
        tensor = split.tensor(np.asarray(network.framing.apply(picture)))
        seen = _occluded(split.grid.of(tensor), lambda: split.features(tensor), weights)
    else:
        seen = patch_effects(part._runner, part._prepare(picture), weights)  # type: ignore[arg-type]
    return _placed(seen, part._runner.framing, picture.size)


_METHODS: dict[str, Callable[..., np.ndarray]] = {
    "backbone": _of_backbone,
    "gist": _of_gist,
    "sift": _of_sift,
}


@lru_cache(maxsize=1)
def _split(network: GraphNetwork) -> SplitGraph:
    return SplitGraph(network.name, network.graph(), network.framing.size)


def _occluded(
    places: np.ndarray, features: Callable[[], np.ndarray], weights: np.ndarray, blank: Any = None
) -> np.ndarray:
    """The fall in score for each square of `places`, (rows, columns, channels), which `features` reads."""
    if len(whole := features()) != len(weights):
        raise LinealError(f"There are {len(weights):,} weights for {len(whole):,} features.")
    original, whole = places.copy(), whole.copy()
    blank = np.median(places, axis=(0, 1)) if blank is None else blank
    down, across = (_windows(length) for length in places.shape[:2])
    falls = np.empty((len(down), len(across)))
    for (row, rows), (column, columns) in product(enumerate(down), enumerate(across)):
        places[rows, columns] = blank
        falls[row, column] = (whole - features()) @ weights
        places[rows, columns] = original[rows, columns]
    return falls


def _windows(length: int) -> list[slice]:
    steps = min(_STEPS, length)
    edges = np.linspace(0, length, steps + 1).round().astype(int)
    margin = round(_OVERLAP * length / steps)
    return [slice(max(start - margin, 0), end + margin) for start, end in pairwise(edges)]


def _stretched(values: np.ndarray, size: tuple[int, int] = (SIDE, SIDE)) -> np.ndarray:
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))


def _placed(seen: np.ndarray, framing: Framing, size: tuple[int, int]) -> np.ndarray:
    """A map of what the network saw, within a picture of this size."""
    shares = np.divide(framing.size, framing.resized(size))
    width, height = (max(1, round(SIDE * share)) for share in shares)
    left, top = (SIDE - width) // 2, (SIDE - height) // 2
    whole = np.zeros((SIDE, SIDE), np.float32)
    whole[top : top + height, left : left + width] = _stretched(seen, (width, height))
    return whole
