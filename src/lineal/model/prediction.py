"""A model's answers for new images or saved features."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from PIL import Image

from lineal import data
from lineal._support.out_of_core import row_blocks
from lineal.data import Split, find_images
from lineal.data.formats import has_image_suffix
from lineal.errors import DataError
from lineal.features.base import Representation
from lineal.features.recipes import same_recipe, to_recipe
from lineal.model.fitted import Model

Record = dict[str, Any]
"""{path, label, top: [{label, probability}, ...]} or {path, error}. A probability may be None."""


def score_inputs(model: Model, inputs: Any, cache: bool) -> np.ndarray:
    """Scores, (n, K), of images, a path or an array of features. An unreadable image raises `DataError`."""
    inputs = data.as_inputs(inputs)
    if isinstance(inputs, str | os.PathLike):
        saved = _saved_rows(model, inputs)
        if saved is not None and saved.features is not None:
            return model.scores(saved.features)
        inputs = find_images([inputs]) if saved is None else saved.images
    elif isinstance(inputs, Image.Image):
        inputs = [inputs]
    elif _is_features(model, inputs):
        model.require_shape(tuple(inputs.shape[:2]))
        return model.scores(data.as_features(inputs))
    found = require_representation(model.representation).extract(inputs, cache=cache, strict=True)
    return model.scores(found.features) if len(found.kept) else np.empty((0, len(model.classes)))


def classify(model: Model, paths: Sequence[str], top: int, cache: bool) -> Iterator[Record]:
    """A record for each image under `paths`, or for each row of one set of saved features."""
    saved = _saved_rows(model, paths[0]) if len(paths) == 1 else None
    if saved is None:
        files = find_images(paths)
        return _image_records(model, files, files, top, cache)
    if saved.features is None:
        return _image_records(model, saved.images, saved.names, top, cache)
    answers = (
        answer
        for block in row_blocks(saved.features, len(model.classes))
        for answer in _answers(model, saved.features[block], top)
    )
    return ({"path": name, **answer} for name, answer in zip(saved.names, answers, strict=True))


def ranking(scores: np.ndarray, k: int) -> np.ndarray:
    """The class indices of each row's `k` highest scores, best first. A tie goes to the first class."""
    return np.argsort(-scores, axis=1, kind="stable")[:, :k]


def require_representation(representation: Representation | None) -> Representation:
    if representation is None:
        raise DataError(
            "This model comes from saved features that do not say how they were made, so it cannot read "
            "images. Give it an (n, d) array of features, or train it on images or on a file from "
            "`lineal embed`."
        )
    return representation


def require_compatible(split: Split, representation: Representation | None, role: str) -> None:
    """Refuse rows that cannot give the features which `representation` stands for."""
    if split.features is None:
        require_representation(representation)
    elif representation and split.recipe and not same_recipe(to_recipe(representation), split.recipe):
        raise DataError(
            f"The saved {role} features were not made in the same way as the model's. "
            "Give the images instead, or embed all the splits in one run."
        )


def _is_features(model: Model, inputs: Any) -> bool:
    """A 2-D array of bytes is a grey image, and a single column has paths, if the model reads images."""
    if getattr(inputs, "ndim", None) != 2:
        return False
    if model.representation is None:
        return True
    return getattr(inputs, "dtype", None) != np.uint8 and (inputs.shape[1] > 1 or model.n_features == 1)


def _saved_rows(model: Model, path: str | os.PathLike[str]) -> Split | None:
    """The rows to predict, if `path` is a table, an archive or saved arrays. They need no labels."""
    # Loading the readers would slow the usual case of one photo.
    if has_image_suffix(os.fspath(path)) or (split := data.open_rows(path)) is None:
        return None
    require_compatible(split, model.representation, "input")
    return split.with_columns(model.feature_names)


def _image_records(
    model: Model, images: Any, names: Sequence[str], top: int, cache: bool
) -> Iterator[Record]:
    done = 0
    with closing(require_representation(model.representation).stream(images, cache)) as windows:
        for found in windows:
            answers = _answers(model, found.features, top) if len(found.kept) else []
            by_row, reasons = dict(zip(found.kept.tolist(), answers, strict=True)), iter(found.skipped)
            for row in range(done, done := done + len(found.kept) + len(found.skipped)):
                yield {"path": names[row], **(by_row.get(row) or {"error": next(reasons)[1]})}


def _answers(model: Model, features: np.ndarray, top: int) -> list[Record]:
    scores = model.scores(features)
    best = ranking(scores, top)
    chances = np.full(best.shape, None)
    if model.has_probabilities:
        chances = np.take_along_axis(model.probabilities(scores), best, axis=1)
    rankings = (
        [{"label": label, "probability": chance} for label, chance in zip(*row, strict=True)]
        for row in zip(model.classes[best].tolist(), chances.tolist(), strict=True)
    )
    return [{"label": ranked[0]["label"], "top": ranked} for ranked in rankings]
