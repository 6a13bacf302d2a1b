"""The look that the figures share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal._support.text import plain
from lineal.report.figures.inline import InlineFigure
from lineal.report.html import PALETTE

BLUE, ORANGE = PALETTE[:2]
SOFT = "#5b6675"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For text that holds users' names: a `$` starts no formula."""


def panels(width: float, height: float, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure of charts one above the other, which share their x axis."""
    figure = InlineFigure(figsize=(width, height), layout="constrained")
    charts = list(figure.subplots(rows, sharex=True, squeeze=False)[:, 0])
    for axes in charts:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color("#c5ccd5")
        axes.tick_params(length=0, pad=5, labelcolor=SOFT)
        axes.grid(color="#e9ecef")
        axes.set_axisbelow(True)
    return figure, charts


def short(label: object, limit: int = 20) -> str:
    """A name that fits. The middle goes, as similar names often differ at the end."""
    text = plain(label)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"
