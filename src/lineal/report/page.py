"""The report: gather each section's values for the template."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

import numpy as np

from lineal import progress
from lineal._support.text import certificate, shareable_names
from lineal.errors import LinealError
from lineal.features.choices import names_of
from lineal.model.fitted import Model
from lineal.report import figures
from lineal.report.algebra import work_through
from lineal.report.cases import Case, held_out, highest_scoring, scored_rows, worst_mistakes
from lineal.report.embedding import figure_address, picture_address
from lineal.report.figures.curves import has_validation_curve
from lineal.report.html import write_page
from lineal.report.pictures import class_templates, has_templates, thumbnails
from lineal.report.rates import Rate, class_rates, headline_rates
from lineal.report.robustness import measure_robustness
from lineal.report.suspects import find_suspects
from lineal.training.metrics import Evaluation, Scored
from lineal.training.results import Fitted, TrainingResult, as_result

# These keep the page small for data of any size.
_MOST_PICTURES = 240
_MOST_LISTED = 2000
_MOST_MISTAKES = 18


@dataclass(frozen=True)
class Card:
    """A case on the page. Its `name` lacks the folder that all the images share, which may be private."""

    case: Case
    name: str
    picture: str | None


def write_report(
    model: Fitted,
    path: str | os.PathLike[str],
    scored: Scored | None = None,
    *,
    robustness: bool = True,
) -> None:
    """Write one HTML file that works offline, about `scored`, or else the model's test set or validation.

    A section that the data cannot fill is left out. `robustness=False` skips the slowest one.
    """
    result = as_result(model)
    shown = held_out(model, scored)[1] if scored or result.training else None
    values = _robustness(result, shown) if robustness and shown and shown.split.images is not None else {}
    with progress.task("Writing the report"):
        values |= _training(result, shown) | _templates(result.model)
        if shown:
            values |= _views(result.model, shown)
            values |= _skipped([shown] if scored else [result.training, result.testing])
        if shown and len(scored_rows(shown.scores)):
            values |= _results(result.model, shown)
        write_page("report.html", path, **values)


def _results(model: Model, scored: Scored) -> dict[str, Any]:
    results = scored.evaluation(model.classes)
    values = {
        "results": results,
        "headline": headline_rates(results),
        "class_rates": class_rates(results),
        "confusion": figure_address(figures.confusion, model, scored),
        "pairs": _confused_pairs(results),
        "mistakes": _cards(scored, worst_mistakes(model, scored, _MOST_MISTAKES)),
    }
    if results.reliability:
        values["reliability"] = figure_address(figures.reliability, model, scored)
    named = scored.split.images is not None or scored.split.paths is not None
    if named and not has_templates(model):
        best = highest_scoring(model, scored, _MOST_PICTURES)
        cards = iter(_cards(scored, [case for found in best.values() for case in found]))
        values["top_images"] = {label: [next(cards) for _ in found] for label, found in best.items()}
    return values


def _confused_pairs(results: Evaluation) -> list[Rate]:
    """The commonest mistakes, each named (true class, predicted class)."""
    counts, classes = results.confusion, results.classes.tolist()
    pairs = [(i, j) for i, j in np.argwhere(counts).tolist() if i != j]
    pairs.sort(key=lambda pair: -counts[pair])
    return [Rate((classes[i], classes[j]), int(counts[i, j]), int(counts[i].sum())) for i, j in pairs[:12]]


def _views(model: Model, scored: Scored) -> dict[str, Any]:
    worked = work_through(model, scored)
    columns = np.argsort(-np.abs(worked.weights[0] * worked.x), kind="stable")[:3]
    return {
        "plane": figure_address(figures.plane, model, scored),
        "worked": worked,
        "worked_card": _cards(scored, [worked.case])[0],
        "worked_weights": [[*row[columns], "…"][: len(row)] for row in worked.weights],
        "worked_x": [*worked.x[columns], "⋮"][: len(worked.x)],
    }


def _templates(model: Model) -> dict[str, Any]:
    def draw(smooth: bool) -> dict[Any, str]:
        found = class_templates(model, _MOST_PICTURES, smooth) if has_templates(model) else {}
        return {label: picture_address(image) for label, image in found.items()}

    return {"templates": draw(smooth=True), "raw_templates": draw(smooth=False)}


def _training(result: TrainingResult, shown: Scored | None) -> dict[str, Any]:
    model = result.model
    values: dict[str, Any] = {
        "model": model,
        "record": model.record,
        "features": " + ".join(PurePath(name).name for name in names_of(model.representation)),
        "training_validation": result.validation,
        "grouping": result.grouping,
        "validation": result.validation if shown is not result.training else None,
        "convergence": figure_address(figures.convergence, model),
        "certificate": certificate(model.record.objective, model.record.gap),
    }
    if has_validation_curve(model.record.cv_results):
        values["validation_curve"] = figure_address(figures.validation_curve, model)
    if result.training and result.validation:
        suspects = find_suspects(result)
        values |= {"suspects": _cards(result.training, suspects[:_MOST_LISTED]), "n_suspects": len(suspects)}
    return values


def _robustness(result: TrainingResult, scored: Scored) -> dict[str, Any]:
    try:
        trials = measure_robustness(result, scored)
    except LinealError as error:
        return {"no_trials": str(error).replace(scored.folders[0], "").replace(scored.folders[-1], "")}
    return {"trials": [(trial.rate, trial.example and picture_address(trial.example)) for trial in trials]}


def _skipped(parts: Sequence[Scored | None]) -> dict[str, Any]:
    skipped: list[tuple[str, str]] = []
    for part in filter(None, parts):
        names = shareable_names([name for name, _ in part.skipped], part.folders)
        skipped += zip(names, (reason for _, reason in part.skipped), strict=True)
    return {"skipped": skipped[:_MOST_LISTED], "n_skipped": len(skipped)}


def _cards(scored: Scored, cases: Sequence[Case]) -> list[Card]:
    names = shareable_names([case.name for case in cases], scored.folders)
    pictures = thumbnails(cases[:_MOST_PICTURES])
    return [
        Card(case, name, picture_address(picture) if picture else None)
        for case, name, picture in zip_longest(cases, names, pictures)
    ]
