"""`lineal.compare`: every data set with every choice of features, number of shots and seed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lineal import progress
from lineal._support.checks import require_count
from lineal._support.text import shareable_names
from lineal.data import Dataset, as_dataset
from lineal.errors import LinealError, warn
from lineal.features.backbone import Backbone
from lineal.features.base import Representation
from lineal.features.choices import as_published, check_device, choose_representation, names_of
from lineal.preprocessing.estimator import Preprocessor
from lineal.training.compare.draws import Design, Shots, check_dataset, design, read_shots
from lineal.training.compare.measuring import read_scoring
from lineal.training.compare.results import Comparison, Contender
from lineal.training.compare.runs import Embedder, run
from lineal.training.samples import Sample
from lineal.training.settings import TrainingSettings

DEFAULT_FEATURES = ("dinov2", "hog", "pixels")


def compare(
    data: Any,
    features: Any = None,
    shots: Sequence[Shots] | Shots | None = None,
    seeds: int = 5,
    *,
    scoring: Any = "auto",
    groups: str | None = None,
    label_column: str | int | None = None,
    images: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Comparison:
    """Train and test with each choice of features, at each number of shots, `seeds` times.

    Parameters
    ----------
    data : What `ImageClassifier.fit` takes, with labels as an (images, labels) pair; or a list of such data
        sets, or a dict that names them. Without a test or validation set, each seed tests on another fold.
    features : Names or representations: one, a list, or a dict that names them. None is dinov2,hog,pixels.
    shots : Images of each class, shares such as "10%", or "all". None is 1, 4, 16, half and all.
    scoring : A figure of `evaluate`, or a scikit-learn scorer. "auto" is accuracy, or mAP for several labels.
    groups, label_column, images : As in `ImageClassifier.fit`, for data that is given as a path.
    settings : Other parameters of `ImageClassifier`, such as `preprocess`, `device` and `cache`. Seeds count
        up from `random_state`.
    """
    require_count("seeds", seeds)
    if not isinstance(groups, str | None):
        raise LinealError("groups names a column here. An array of groups goes in a lineal.data.Split.")
    counts = None if shots is None else read_shots(shots)
    options = TrainingSettings(**settings, find_copies=groups != "none")
    check_device(options.device)
    Preprocessor(options.preprocess or "center", options.n_components).check_settings()
    reading = {"groups": groups, "label_column": label_column, "images": images}
    datasets = _named(
        data, lambda item: as_dataset(item, **reading), lambda found: found.source or "data", True
    )
    jobs = [
        (name, *check_dataset(found), _choices(features, found, options)) for name, found in datasets.items()
    ]
    scoring = read_scoring(scoring, {train.multi_label for _, train, _, _ in jobs})
    numbers = range(options.random_state, options.random_state + seeds)
    entries: list[Any] = []
    for name, train, test, choices in jobs:
        embedders = {label: Embedder(choice, options.cache) for label, choice in choices.items()}
        plan = _design(train, test, counts, numbers, embedders, options)
        entries += _entries(name, plan, embedders, options, scoring)
    return Comparison(entries, scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score"))


def _named(given: Any, convert: Any, describe: Any, are_paths: bool = False) -> dict[str, Any]:
    """One item, a list or a dict, as a dict of converted items. No name repeats or shows a private folder."""
    if type(given) is dict:
        pairs = [(str(name), convert(item)) for name, item in given.items()]
    else:
        several = isinstance(given, list) or (
            isinstance(given, tuple) and not (are_paths and _is_pair(given))
        )
        items = given if several else [given]
        values = list(map(convert, items))
        names = [
            os.fspath(item) if isinstance(item, str | os.PathLike) else describe(value)
            for item, value in zip(items, values, strict=True)
        ]
        pairs = list(zip(short_names(names), values, strict=True))
    if not pairs:
        raise LinealError("There is nothing to compare: the list of data sets or of features is empty.")
    named: dict[str, Any] = {}
    for place, (name, value) in enumerate(pairs, 1):
        named[f"{name} ({place})" if name in named else name] = value
    return named


def _is_pair(items: tuple[Any, ...]) -> bool:
    return len(items) == 2 and not isinstance(items[1], str | os.PathLike | tuple | Dataset)


def short_names(names: Sequence[str]) -> list[str]:
    """An absolute path without the folders that it shares with the others."""
    names = [name.rstrip("/\\") or name for name in names]
    absolute = [name for name in names if os.path.isabs(name)]  # noqa: PTH117
    shortened = dict(zip(absolute, shareable_names(absolute), strict=True))
    return [shortened.get(name, name) for name in names]


def _choices(
    features: Any, dataset: Dataset, settings: TrainingSettings
) -> Mapping[str, Representation | None]:
    if dataset.train is not None and dataset.train.features is not None:
        if features is not None:
            warn("The data holds saved features, so the choice of features has no effect.")
        return {"saved features": None}

    def chosen(item: Any) -> Representation:
        representation = choose_representation(item, settings.device)
        return as_published(representation, settings.protocol) if settings.protocol else representation

    if features is None:  # The first example needs no download.
        features = DEFAULT_FEATURES[1:] if dataset.source == "digits" else DEFAULT_FEATURES
    return _named(split_names(features) if isinstance(features, str) else features, chosen, _label)


def split_names(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",")))


def _label(representation: Representation) -> str:
    return "+".join(
        name for part in getattr(representation, "parts", [representation]) for name in names_of(part)
    )


def _design(
    train: Sample,
    test: Sample | None,
    shots: list[Shots] | None,
    seeds: range,
    embedders: dict[str, Embedder],
    settings: TrainingSettings,
) -> Design:
    """A backbone learns nothing from the images, so its features can show which of them are near-copies."""
    backbones = (found.of_all for found in embedders.values() if isinstance(found.representation, Backbone))
    return design(train, test, shots, seeds, next(backbones, None), settings.find_copies)


def _entries(
    data: str, plan: Design, embedders: dict[str, Embedder], settings: TrainingSettings, scoring: Any
) -> Iterator[Contender]:
    settings = replace(settings, features=None)
    with progress.task(
        f"Comparing on {data}", len(embedders) * sum(map(len, plan.draws.values()))
    ) as advance:
        for label in list(embedders):
            embedder = embedders.pop(label)  # Its features are freed after its runs.
            for shots, draws in plan.draws.items():
                runs = []
                for draw in draws:
                    runs.append(run(plan, draw, embedder, settings, scoring))
                    advance(1)
                yield Contender.of(data, label, shots, plan, runs)
