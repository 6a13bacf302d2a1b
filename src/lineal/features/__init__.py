"""Representations: transformers from images to (n, d) features. Each loads on first use."""

from typing import TYPE_CHECKING

from lineal.lazy import on_first_use

if TYPE_CHECKING:
    from lineal.features.backbone import Backbone
    from lineal.features.base import Representation
    from lineal.features.gist import Gist
    from lineal.features.hog import Hog
    from lineal.features.joined import Joined
    from lineal.features.pixels import Pixels
    from lineal.features.recipes import from_name, from_recipe, to_recipe
    from lineal.features.sift import Sift

__all__ = [
    "Backbone",
    "Gist",
    "Hog",
    "Joined",
    "Pixels",
    "Representation",
    "Sift",
    "from_name",
    "from_recipe",
    "to_recipe",
]

_HOMES = {
    **{name: name.lower() for name in ("Backbone", "Gist", "Hog", "Joined", "Pixels", "Sift")},
    **dict.fromkeys(("from_name", "from_recipe", "to_recipe"), "recipes"),
    "Representation": "base",
}

__getattr__, __dir__ = on_first_use(__name__, _HOMES)
