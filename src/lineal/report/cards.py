"""Images as the page shows them: named, pictured within a budget of bytes, and some with a heat map."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from math import isqrt
from typing import Any

from PIL import Image

from lineal.errors import LinealError
from lineal.features.heat_maps import SIDE, overlay
from lineal.model.fitted import Model
from lineal.report.cases import Case
from lineal.report.embedding import picture_address
from lineal.report.explanation import class_heat
from lineal.report.pictures import shrink, thumbnails

MOST_PICTURES = 240
_LARGEST_SIDE = 560
_PIXELS_PER_BYTE = 6  # of the square around a photo, as JPEG
# A map takes DINOv2 a quarter of a second. The time limit is for slower networks.
_MOST_HEAT_MAPS, _HEAT_SECONDS = 12, 5.0


@dataclass
class Card:
    """A case on the page. `heat` is to lie over its `picture`, and explains the score of `heat_class`."""

    case: Case
    name: str
    picture: str | None = None
    size: tuple[int, int] = (0, 0)
    heat: str | None = None
    heat_class: Any = None


def make_cards(cases: Sequence[Case], names: Sequence[str], most_bytes: int) -> list[Card]:
    """The first cases have pictures, which share `most_bytes`: the fewer, the larger."""
    each = most_bytes // max(min(len(cases), MOST_PICTURES), 1)
    pictures = thumbnails(cases[:MOST_PICTURES], min(isqrt(_PIXELS_PER_BYTE * each), _LARGEST_SIDE))
    return [
        Card(case, name, picture_address(picture, each), picture.size) if picture else Card(case, name)
        for case, name, picture in zip_longest(cases, names, pictures)
    ]


def add_heat_maps(model: Model, wanted: Sequence[tuple[Card, Any]]) -> None:
    """Draw the first few of these (card, class), if the features allow it."""
    deadline = time.monotonic() + _HEAT_SECONDS
    for card, label in [pair for pair in wanted if pair[0].picture][:_MOST_HEAT_MAPS]:
        if time.monotonic() > deadline:
            break
        with suppress(LinealError):
            heat = class_heat(model, card.case.image, label)
            size = shrink(Image.new("1", card.size), SIDE).size
            card.heat, card.heat_class = picture_address(overlay(heat, size)), label
