"""Representations from their names, and to and from the data that a file can hold."""

import inspect
import json
import pkgutil
import re
from pathlib import Path
from typing import Any

import numpy as np

from lineal.data.color import Decoding
from lineal.data.dataset import Recipe
from lineal.errors import LinealError, ModelFileError
from lineal.features.base import Representation
from lineal.features.joined import Joined

DESCRIPTORS = ("pixels", "hog", "gist", "sift")
KINDS = {
    "pixels": "lineal.features.pixels:Pixels",
    "hog": "lineal.features.hog:Hog",
    "gist": "lineal.features.gist:Gist",
    "sift": "lineal.features.sift:Sift",
    "backbone": "lineal.features.backbone:Backbone",
    "joined": "lineal.features.joined:Joined",
}
"""The class for each name in a recipe. Only those that are used get imported."""


def from_name(name: str, **options: Any) -> Representation:
    """The representation that `--features` names; `a+b` joins two.

    Each option that is not None, such as `size`, `color` or `precision`, goes to the parts that take it.
    """
    given = {key: value for key, value in options.items() if value is not None}
    words = [name] if name.lower().endswith(".onnx") and Path(name).is_file() else name.split("+")
    parts = [_part(word.strip(), given) for word in words]
    if unused := sorted(set(given).difference(*(part.get_params() for part in parts))):
        setting = "'color' (colour or grey)" if unused[0] == "color" else repr(unused[0])
        raise LinealError(f"The features {name!r} have no setting {setting}. Leave it out.")
    return parts[0] if len(parts) == 1 else Joined(parts)


def _part(word: str, options: dict[str, Any]) -> Representation:
    if word.lower() in DESCRIPTORS:
        kind, model = _kind(word.lower()), {}
    elif re.search(r"dinov2|^timm:|^hf:|\.onnx$", word, re.IGNORECASE) or (word and Path(word).is_dir()):
        kind, model = _kind("backbone"), {"model": word}
    else:
        raise LinealError(
            f"There are no features called {word!r}. Choose dinov2, dinov2-base, {', '.join(DESCRIPTORS)}, "
            "timm:NAME, hf:NAME or an .onnx file, or join two with +."
        )
    taken = inspect.signature(kind).parameters
    return kind(**model, **{key: value for key, value in options.items() if key in taken})


def _kind(name: str) -> type[Representation]:
    return pkgutil.resolve_name(KINDS[name])


def to_recipe(representation: Representation) -> Recipe:
    """Everything needed to make the same features again: a dict for JSON, and named arrays."""
    return representation._recipe()


def from_recipe(recipe: dict[str, Any], arrays: dict[str, np.ndarray]) -> Representation:
    """The inverse of `to_recipe`. A recipe is data: it can name only lineal's own representations."""
    try:
        name, version = recipe["name"], recipe["version"]
        if name not in KINDS or version != _kind(name).version:
            raise ModelFileError(
                f"This lineal cannot make the features {name!r}, version {version}. Upgrade lineal."
            )
        settings = recipe["settings"]
        if name == Joined.name:
            parts = [from_recipe(part, under(f"{i}.", arrays)) for i, part in enumerate(settings["parts"])]
            representation: Representation = Joined.from_fitted(parts, settings["scales"])
        else:
            representation = _kind(name)._restore(settings, arrays)
        representation.decoding_ = Decoding.from_json(recipe.get("decoding"))
        return representation
    except (KeyError, TypeError) as error:
        raise ModelFileError(f"The saved feature recipe is damaged ({error}).") from error


def same_recipe(first: Recipe, second: Recipe) -> bool:
    """Whether features that are made by one can stand beside those of the other."""
    (settings, arrays), (other_settings, other_arrays) = first, second
    return _comparable(settings) == _comparable(other_settings) and all(
        np.array_equal(array, other_arrays.get(name, ())) for name, array in arrays.items()
    )


def _comparable(settings: dict[str, Any]) -> Any:
    """Of the decoding, only the range of samples changes what a feature means.

    A rotation does not, and nor does float16, which a processor runs as float32.
    """

    def reduced(fields: dict[str, Any]) -> dict[str, Any]:
        if "version" not in fields:
            exact = {"precision": "float32"} if fields.get("precision") == "float16" else {}
            return {key: value for key, value in fields.items() if key != "rotated"} | exact
        return fields | {"decoding": Decoding.from_json(fields.get("decoding")).sample_range}

    return json.loads(json.dumps(settings), object_hook=reduced)


def under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
