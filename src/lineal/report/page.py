"""The report: gather each section's values for the template."""

import os
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

import numpy as np

from lineal import progress
from lineal._support.text import certificate, plain, shareable_names
from lineal.errors import LinealError
from lineal.features.choices import names_of
from lineal.model.fitted import Model
from lineal.report import confusion, figures
from lineal.report.algebra import work_through
from lineal.report.cards import MOST_PICTURES, Card, add_heat_maps, make_cards
from lineal.report.cases import Case, cases, held_out, highest_scoring, mistaken_rows, scored_rows
from lineal.report.embedding import figure_address, picture_address
from lineal.report.figures.curves import has_validation_curve
from lineal.report.figures.style import short_names
from lineal.report.html import write_page
from lineal.report.names import file_names
from lineal.report.pictures import class_templates, has_templates
from lineal.report.rates import class_rates, headline_rates
from lineal.report.robustness import measure_robustness
from lineal.report.suspects import checked_parts, suspects_in
from lineal.training.evaluation import AnyEvaluation
from lineal.training.metrics import Scored
from lineal.training.results import Fitted, TrainingResult, as_result

# These keep the page under 10 MB for data of any size. Pictures grow by a third as text.
_MOST_LISTED, _MOST_MISTAKES, _MOST_PAIRS = 2000, 18, 30
_BYTES = {"mistakes": 600_000, "confused": 1_900_000, "suspects": 1_300_000, "visual": 1_200_000}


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
            training, testing = checked_parts(result, shown)
            names = file_names(training, testing)
            values |= _views(result.model, shown, names[-1])
            values |= _skipped([shown] if scored else [result.training, result.testing])
            if len(scored_rows(shown.scores)):
                values |= _results(result.model, shown, names[-1])
                values |= _suspects(result.model, training, testing, names)
        write_page("report.html", path, **values)


def _results(model: Model, scored: Scored, names: Sequence[str]) -> dict[str, Any]:
    results, wrong = scored.evaluation(model.classes), mistaken_rows(model, scored)
    mistakes = _cards(cases(model, scored, wrong[:_MOST_MISTAKES]), names, "mistakes")
    examples = _examples(model, scored, names)
    _explain(model, mistakes, examples)
    values: dict[str, Any] = {
        "results": results,
        "headline": {rate.name: rate for rate in headline_rates(results)},
        "class_rates": class_rates(results),
        "mistakes": mistakes,
        "top_images": examples,
        "confused": _cards(
            cases(model, scored, _share_out(model, scored, wrong, results)), names, "confused"
        ),
    }
    if results.reliability:
        values["reliability"] = figure_address(figures.reliability, model, scored)
    return values if model.multi_label else values | _confusion(results.confusion)


def _examples(model: Model, scored: Scored, names: Sequence[str]) -> dict[Any, list[Card]]:
    if has_templates(model) or (scored.split.images is None and scored.split.paths is None):
        return {}
    best = highest_scoring(model, scored, MOST_PICTURES)
    cards = iter(_cards([case for found in best.values() for case in found], names, "visual"))
    return {label: [next(cards) for _ in found] for label, found in best.items()}


def _explain(model: Model, mistakes: Sequence[Card], examples: dict[Any, list[Card]]) -> None:
    """Heat maps go by turns to the worst mistakes and to the best examples of the classes."""
    worst = [(card, card.case.subject) for card in mistakes]
    ranks = zip(*examples.values(), strict=True)
    best = [pair for cards in ranks for pair in zip(cards, examples, strict=True)]
    add_heat_maps(model, [pair for both in zip_longest(worst, best) for pair in both if pair])


def _share_out(model: Model, scored: Scored, wrong: np.ndarray, results: AnyEvaluation) -> np.ndarray:
    """The mistakes that the confusion view lists. The first have pictures, most for the largest pairs."""
    if model.multi_label:
        return wrong[:_MOST_LISTED]
    counts, labels = results.confusion, scored.labels[wrong]
    winners = scored.outcomes.winners[np.searchsorted(scored.outcomes.rows, wrong)]
    order = confusion.fair_order(labels * len(counts) + winners, (counts + counts.T)[labels, winners] ** 2)
    return wrong[order[:_MOST_LISTED]]


def _confusion(counts: np.ndarray) -> dict[str, Any]:
    order = confusion.class_order(counts)
    return {
        "order": order.tolist(),
        "cells": np.dstack([counts, (100 * confusion.shades(counts)).astype(int)])[
            np.ix_(order, order)
        ].tolist(),
        "pairs": confusion.confused_pairs(counts, _MOST_PAIRS),
        "usual": confusion.usual_mistakes(counts),
    }


def _suspects(
    model: Model, training: Scored | None, testing: Scored | None, names: Sequence[Sequence[str]]
) -> dict[str, Any]:
    found, parts = suspects_in(model, training, testing), [part for part in (training, testing) if part]
    listed = found[:_MOST_LISTED]
    called = [names[-1 if case.split == "test" else 0][case.row] for case in listed]
    checked = sum(len(scored_rows(part.scores)) for part in parts)
    return {
        "suspects": make_cards(listed, called, _BYTES["suspects"]),
        "n_suspects": len(found),
        "n_likely": sum(case.tier == "likely" for case in found),
        "n_checked": checked,
        "n_unchecked": sum(len(part.labels) for part in parts) - checked,
    }


def _views(model: Model, scored: Scored, names: Sequence[str]) -> dict[str, Any]:
    worked = work_through(model, scored)
    columns = np.argsort(-np.abs(worked.weights[0] * worked.x), kind="stable")[:3]
    return {
        "plane": None if model.multi_label else figure_address(figures.plane, model, scored),
        "worked": worked,
        "worked_card": _cards([worked.case], names, "mistakes")[0],
        "worked_weights": [[*row[columns], "…"][: len(row)] for row in worked.weights],
        "worked_x": [*worked.x[columns], "⋮"][: len(worked.x)],
    }


def _templates(model: Model) -> dict[str, Any]:
    def draw(smooth: bool) -> dict[Any, str]:
        found = class_templates(model, MOST_PICTURES, smooth) if has_templates(model) else {}
        return {
            label: picture_address(image, _BYTES["visual"] // (2 * len(found)))
            for label, image in found.items()
        }

    return {"templates": draw(smooth=True), "raw_templates": draw(smooth=False)}


def _training(result: TrainingResult, shown: Scored | None) -> dict[str, Any]:
    model = result.model
    values: dict[str, Any] = {
        "model": model,
        "classes": model.classes.tolist(),
        "places": {label: place for place, label in enumerate(model.classes.tolist())},
        "full_names": list(map(plain, model.classes.tolist())),
        "short_names": list(short_names(model.classes.tolist(), 20).values()),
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


def _cards(found: Sequence[Case], names: Sequence[str], section: str) -> list[Card]:
    return make_cards(found, [names[case.row] for case in found], _BYTES[section])
