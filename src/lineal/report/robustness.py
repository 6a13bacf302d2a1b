"""Accuracy on held-out images after each of the perturbations."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from lineal import progress
from lineal._support.out_of_core import take_rows
from lineal._support.parallel import all_cores
from lineal.data.color import Decoding
from lineal.data.decode import Source, open_image, quiet_decoders
from lineal.errors import LinealError
from lineal.linear.estimators import LinearClassifier
from lineal.model.fitted import Model
from lineal.preprocessing.estimator import Preprocessor
from lineal.report.cases import held_out, sample
from lineal.report.perturbations import PERTURBATIONS
from lineal.report.pictures import shrink, thumbnail
from lineal.report.rates import Rate
from lineal.training.metrics import Scored
from lineal.training.results import Fitted, TrainingResult, as_result
from lineal.training.settings import solver_settings

_SAMPLE, _CHEAP_SAMPLE, _CHEAP = 100, 400, ("pixels", "hog")
_CHUNK = 20
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Robustness:
    """The accuracy under one perturbation, and a thumbnail of what it does."""

    rate: Rate
    example: Image.Image | None


def measure_robustness(model: Fitted, scored: Scored | None = None) -> list[Robustness]:
    """Accuracy on one sample of images: unchanged first, then under each perturbation.

    After cross-validation the model has seen every image, so a copy is fitted without the sample.
    """
    result, (_, scored) = as_result(model), held_out(model, scored)
    representation, images = result.model.representation, scored.split.images
    if representation is None or images is None:
        raise LinealError("Robustness is measured on images, and this data holds only features.")
    rows, predict = _unseen(result, scored, _CHEAP_SAMPLE if representation.name in _CHEAP else _SAMPLE)
    labels = scored.labels if result.model.multi_label else result.model.classes[scored.labels, None]
    correct = np.zeros(1 + len(PERTURBATIONS), int)
    correct[0] = (predict(scored.features[rows]).reshape(len(rows), -1) == labels[rows]).all(1).sum()
    with progress.task("Measuring robustness", len(rows)) as advance:
        for chunk in np.array_split(rows, -(-len(rows) // _CHUNK)):
            with quiet_decoders(), all_cores(len(chunk)) as threads:
                versions = list(
                    threads.map(lambda row: _versions(images[row], row, result.model.decoding), chunk)
                )
            with progress.reporting(None):
                changed = [image for each in versions for image in each[1:]]
                features = representation.extract(changed, cache=False, strict=True).features
            answers = predict(features).reshape(len(chunk), len(PERTURBATIONS), -1)
            correct[1:] += (answers == labels[chunk, None]).all(2).sum(0)
            advance(len(chunk))
    return [
        Robustness(Rate(name, int(count), len(rows)), thumbnail(example))
        for name, count, example in zip(["unchanged", *PERTURBATIONS], correct, versions[0], strict=True)
    ]


def _versions(source: Source, seed: int, decoding: Decoding) -> list[Image.Image]:
    image, rng = shrink(open_image(source, 512, decoding), 1024), np.random.default_rng(seed)
    return [image, *(change(image, rng) for change in PERTURBATIONS.values())]


def _unseen(result: TrainingResult, scored: Scored, count: int) -> tuple[np.ndarray, Predict]:
    """Up to `count` rows, and a classifier of features that was trained on none of them or their groups."""
    model, digests = result.model, scored.split.digests
    assert digests is not None
    if len(rows := np.flatnonzero(~np.isin(digests, model.record.training_digests))):
        return sample(rows, count), lambda X: _answers(model, model.scores(X))
    groups = digests if scored.groups is None else scored.groups
    one_of_each = groups[
        scored.labels.argmax(0) if model.multi_label else np.unique(scored.labels, return_index=True)[1]
    ]
    rows = sample(np.flatnonzero(~np.isin(groups, one_of_each)), min(count, len(digests) // 5))
    if scored is not result.training or result.validation is None or not len(rows):
        raise LinealError("Robustness is measured on held-out images, and there are too few.")
    rest = np.flatnonzero(~np.isin(groups, groups[rows]))
    record = model.record
    preprocessor = model.preprocessing and Preprocessor(record.preprocess, record.settings["n_components"])
    copy = make_pipeline(preprocessor, LinearClassifier(reg=record.reg, **solver_settings(record.settings)))
    # A warning from this copy would read as one about the model, which gives its own.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return rows, copy.fit(take_rows(scored.features, rest), scored.split.labels[rest]).predict


def _answers(model: Model, scores: np.ndarray) -> np.ndarray:
    return model.decision.chosen(scores) if model.multi_label else model.classes[scores.argmax(1)]
