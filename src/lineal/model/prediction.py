"""A model's answers for new images or saved features."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from lineal import data
from lineal._support.checks import require_count
from lineal._support.out_of_core import row_blocks
from lineal.data import Split, find_images
from lineal.data.decode import as_images
from lineal.data.formats import has_image_suffix
from lineal.errors import DataError, warn
from lineal.features.base import Representation
from lineal.features.recipes import same_recipe, to_recipe
from lineal.model.fitted import Model

Record = dict[str, Any]
"""{path, status, label, top: [{label, probability}, ...]} or {path, error}.

The status is "ok", "unsure" or "foreign", and the label is None unless it is "ok". A probability may be None.
With several labels an image, a list `labels` takes the place of `label`, and `top` includes all of them.
"""
#: So many foreign photos, if they are most of a batch, say more about the batch than about each photo.
_MANY_FOREIGN = 5


@dataclass(frozen=True)
class _Answering:
    model: Model
    top: int
    reject: bool
    least_confidence: float | None

    def __call__(self, features: np.ndarray) -> list[Record]:
        model, scores = self.model, self.model.scores(features)
        chances = model.decision.for_ranking().probabilities(scores)
        order, chosen = ranking(chances if model.multi_label else scores), model.decision.chosen(scores)
        status = np.full(len(scores), "ok", object)
        if self.least_confidence is not None:
            status[~(chances.max(axis=1) >= self.least_confidence)] = "unsure"
        if self.reject:
            status[model.is_foreign(features)] = "foreign"
        return list(map(self._record, status, order, chosen, chances, strict=True))

    def _record(self, status: str, order: np.ndarray, chosen: np.ndarray, chances: np.ndarray) -> Record:
        model, listed = self.model, chosen[order]
        names = model.classes[order[listed]].tolist()
        key, answer = ("labels", names) if model.multi_label else ("label", names[0])
        listed[: self.top] = True
        top = [
            {"label": label, "probability": chance if model.has_probabilities else None}
            for label, chance in zip(
                model.classes[order[listed]].tolist(), chances[order[listed]].tolist(), strict=True
            )
        ]
        return {"status": status, key: answer if status == "ok" else None, "top": top}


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


def classify(
    model: Model,
    inputs: Any,
    top: int = 1,
    cache: bool = True,
    *,
    reject: bool = True,
    accuracy: float | None = None,
) -> list[Record]:
    """A record for each image or row of features in `inputs`. Folders stand for the images in them.

    With `accuracy`, an image is unsure below the confidence at which held-out accuracy reached that.
    """
    require_count("top", top)
    least = None
    if accuracy is not None:
        if (cutoff := model.cutoff(accuracy)) is None:
            warn(f"{unsupported(model, accuracy)} So no image is accepted.")
        least = cutoff.confidence if cutoff else np.inf
    records = list(_records(_Answering(model, top, reject, least), inputs, cache))
    foreign = [record["status"] == "foreign" for record in records if "status" in record]
    if sum(foreign) >= _MANY_FOREIGN:
        warn_if_most_are_foreign(float(np.mean(foreign)))
    return records


def warn_if_most_are_foreign(share: float) -> None:
    if share > 0.5:
        warn(
            f"These images differ from the training set: {share:.0%} are unlike any of its classes. "
            "If they do show those classes, its accuracy may not hold for them, so train on some of them too."
        )


def unsupported(model: Model, accuracy: float) -> str:
    """Why `model.cutoff(accuracy)` is None."""
    if model.accuracy_curve is None:
        return (
            f"This model keeps no held-out results, so it cannot support an accuracy of {100 * accuracy:g}%. "
            "Train it again, with folds."
        )
    most = np.floor(1000 * model.accuracy_curve.accuracy.max()) / 10
    return (
        f"The held-out images cannot support an accuracy of {100 * accuracy:g}%, only {most:g}% at most. "
        "Ask for less, or train on more images."
    )


def ranking(scores: np.ndarray, k: int | None = None) -> np.ndarray:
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


def _records(answer: _Answering, inputs: Any, cache: bool) -> Iterator[Record]:
    model = answer.model
    inputs = [inputs] if isinstance(inputs, str | os.PathLike | Image.Image) else inputs
    if not isinstance(inputs, list):  # Loading the readers would slow the usual case of one photo.
        inputs = data.as_inputs(inputs)
    if _is_features(model, inputs):
        split = Split(np.full(len(inputs), ""), features=data.as_features(inputs))
    elif all(isinstance(item, str | os.PathLike) for item in inputs) and len(inputs):
        paths = list(inputs)
        saved = _saved_rows(model, paths[0]) if len(paths) == 1 else None
        if saved is None:
            files = find_images(paths)
            return _image_records(answer, files, files, cache)
        split = saved
    else:
        split = Split(np.full(len(inputs), ""), as_images(inputs))
    if (features := split.features) is None:
        return _image_records(answer, split.images, split.names, cache)
    answers = (found for rows in row_blocks(features, len(model.classes)) for found in answer(features[rows]))
    return ({"path": name, **found} for name, found in zip(split.names, answers, strict=True))


def _image_records(answer: _Answering, images: Any, names: Sequence[str], cache: bool) -> Iterator[Record]:
    done = 0
    with closing(require_representation(answer.model.representation).stream(images, cache)) as windows:
        for found in windows:
            answers = answer(found.features) if len(found.kept) else []
            by_row, reasons = dict(zip(found.kept.tolist(), answers, strict=True)), iter(found.skipped)
            for row in range(done, done := done + len(found.kept) + len(found.skipped)):
                yield {"path": names[row], **(by_row.get(row) or {"error": next(reasons)[1]})}
