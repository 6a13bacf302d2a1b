"""Representations: transformers from images to (n, d) features. Each loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

_HOMES = {"Representation": "base", "from_name": "recipes", "from_recipe": "recipes", "to_recipe": "recipes"}


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"lineal.features.{_HOMES.get(name, name.lower())}"), name)
    raise AttributeError(f"module 'lineal.features' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
