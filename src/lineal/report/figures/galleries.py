"""Grids of captioned pictures."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from lineal.report.cases import Case, held_out, highest_scoring, worst_mistakes
from lineal.report.figures.inline import InlineFigure
from lineal.report.figures.style import PLAIN, SOFT, short, short_names
from lineal.report.pictures import class_templates, thumbnails
from lineal.report.suspects import find_suspects
from lineal.training.metrics import Scored
from lineal.training.results import Fitted, as_result


def templates(model: Fitted, columns: int = 5, smooth: bool = True) -> Figure:
    """For pixel features: the weights of each class (the first 100) as the image that it looks for."""
    found = class_templates(as_result(model).model, 100, smooth)
    return _grid(list(found.values()), list(short_names(found).values()), columns)


def top_images(model: Fitted, scored: Scored | None = None) -> Figure:
    """The images that each class (of the first 120) scores highest."""
    found = highest_scoring(*held_out(model, scored), 120)
    cases = [case for best in found.values() for case in best]
    each = max(len(cases) // len(found), 1)
    names = short_names(found)
    return _gallery(cases, [names[label] for label, best in found.items() for _ in best], 6 // each * each)


def mistakes(model: Fitted, scored: Scored | None = None, count: int = 18) -> Figure:
    """The held-out images on which the model is most confidently wrong."""
    cases = worst_mistakes(*held_out(model, scored), count)
    return _gallery(cases, _verdicts(cases), 6)


def suspects(model: Fitted, count: int = 18) -> Figure:
    """The images that are most probably mislabelled."""
    cases = find_suspects(model)[:count]
    return _gallery(cases, _verdicts(cases), 6)


def _verdicts(cases: Sequence[Case]) -> list[str]:
    names = short_names((name for case in cases for name in (*_labels(case), case.subject)), 16)
    return [
        f"{short(', '.join(map(names.__getitem__, _labels(case))))}\n"
        f"→ {'no ' * case.has(case.subject)}{names[case.subject]}"
        + f" ({case.probability:.0%})"
        * (case.probability > 0)
        for case in cases
    ]


def _labels(case: Case) -> tuple[Any, ...]:
    return case.label if isinstance(case.label, tuple) else (case.label,)


def _gallery(cases: Sequence[Case], captions: Sequence[str], columns: int) -> Figure:
    pictures = thumbnails(cases)
    tiles = [picture or PurePath(case.name).name for picture, case in zip(pictures, cases, strict=True)]
    return _grid(tiles, captions, columns)


def _grid(tiles: Sequence[Image.Image | str], captions: Sequence[str], columns: int) -> Figure:
    """A tile is a picture, or the name to show where there is none."""
    columns = max(min(columns, len(tiles)), 1)
    rows = max(-(-len(tiles) // columns), 1)
    lines = 1 + max((caption.count("\n") for caption in captions), default=0)
    figure = InlineFigure(figsize=(1.5 * columns, (1.55 + 0.17 * lines) * rows), layout="constrained")
    for place, (tile, caption) in enumerate(zip(tiles, captions, strict=True), start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_axis_off()
        axes.set_title(caption, fontsize=10, pad=4, **PLAIN)
        if isinstance(tile, str):
            axes.text(0.5, 0.5, short(tile), ha="center", fontsize=8, color=SOFT, **PLAIN)
        else:
            axes.imshow(tile, interpolation="lanczos")
    if not tiles:
        figure.text(0.5, 0.5, "none", ha="center", color=SOFT)
    return figure
