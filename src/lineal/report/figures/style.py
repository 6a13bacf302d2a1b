"""The look that the figures share."""

import os
import re
from collections import Counter
from collections.abc import Iterable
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


def short_names(labels: Iterable[Any], limit: int = 20) -> dict[Any, str]:
    """A name that fits for each label, and no two alike."""
    names = {label: short(label, limit) for label in labels}
    alike: dict[str, list[Any]] = {}
    for label, name in names.items():
        alike.setdefault(name, []).append(label)
    for group in alike.values():
        if len(group) > 1:
            start = len(os.path.commonprefix([plain(label) for label in group]))  # noqa: RUF071
            names |= {label: _around(plain(label), start, limit) for label in group}
    counts = Counter(names.values())
    return {
        label: name if counts[name] == 1 else f"{name} #{place}"
        for place, (label, name) in enumerate(names.items(), start=1)
    }


def _around(text: str, place: int, limit: int) -> str:
    """The beginning of the text, and what it has at `place`: from the start of that word, if it is near."""
    head = limit // 4
    word = re.search(rf"[^\W_]{{0,{limit // 3}}}$", text[:place])
    start = max(word.start() if word else place, head)
    text = text if start == head else f"{text[:head]}…{text[start:]}"
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
