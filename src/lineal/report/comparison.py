"""The page of a comparison: its answers, learning curves and tables."""

import os

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from lineal.report.embedding import figure_address
from lineal.report.figures.style import PLAIN, SOFT, panels, short
from lineal.report.html import PALETTE, write_page
from lineal.training.compare.results import Comparison

_MARKERS = "osD^v"


def learning_curves(comparison: Comparison, data: str | None = None) -> Figure:
    """The metric over the number of training images, with its standard deviation; dotted for k-NN."""
    curves = comparison.by_data[next(iter(comparison.by_data)) if data is None else data]
    figure, (axes,) = panels(5.6, 3.9 + 0.2 * (len(curves) // 3))
    lines = []
    for index, curve in enumerate(curves.values()):
        colour, marker = PALETTE[index % len(PALETTE)], _MARKERS[index % len(_MARKERS)]
        sizes = [entry.n_train / entry.n_classes for entry in curve]
        mean, spread = np.array([(entry.mean(), entry.std() or 0.0) for entry in curve]).T
        top = np.minimum(mean + spread, 1) if comparison.in_percent else mean + spread
        axes.fill_between(sizes, mean - spread, top, color=colour, alpha=0.15, lw=0)
        axes.plot(sizes, [entry.mean("knn") for entry in curve], ".:", color=colour, lw=1, markersize=3)
        lines += axes.plot(sizes, mean, marker=marker, color=colour, markersize=4)
    lines += axes.plot([], [], ":", color=SOFT)
    axes.set(xscale="log", xlabel="training images a class")
    axes.set_ylabel(short(comparison.scoring, 40), **PLAIN)
    ticks = [size for size, after in zip(sizes, [*sizes[1:], np.inf], strict=True) if after > 1.3 * size]
    axes.set_xticks(ticks, [f"{size:,.0f}" for size in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    if comparison.in_percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend = figure.legend(lines, ["-"] * len(lines), loc="outside lower center", ncols=3, frameon=False)
    for text, name in zip(legend.get_texts(), [*curves, "k-NN"], strict=True):
        text.set(text=short(name), **PLAIN)
    return figure


def write_comparison(comparison: Comparison, path: str | os.PathLike[str]) -> None:
    """Write the result of `lineal.compare` as one page that needs no network."""
    charts = {data: figure_address(learning_curves, comparison, data) for data in comparison.by_data}
    write_page("comparison.html", path, comparison=comparison, charts=charts)
