"""How often the model is right, and what it confuses."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lineal.report.cases import held_out, require_one_class
from lineal.report.confusion import MOST_CLASSES, MOST_IN_ORDER, class_order, shades
from lineal.report.figures.inline import InlineFigure
from lineal.report.figures.style import BLUE, ORANGE, PLAIN, SOFT, panels, short_names
from lineal.report.rates import Rate, class_rates, headline_rates
from lineal.report.robustness import measure_robustness
from lineal.training.evaluation import AnyEvaluation
from lineal.training.metrics import Scored
from lineal.training.results import Fitted, as_result


def accuracy(model: Fitted, scored: Scored | None = None) -> Figure:
    """Top-1, top-5 if there are many classes, and error rate, with 95% intervals."""
    return _bars(headline_rates(_evaluation(model, scored)), "share of images")


def per_class(model: Fitted, scored: Scored | None = None) -> Figure:
    """The recall of the weakest 120 classes, with 95% intervals."""
    return _bars(class_rates(_evaluation(model, scored))[:MOST_CLASSES], "recall")


def robustness(model: Fitted, scored: Scored | None = None) -> Figure:
    """Accuracy on a sample of held-out images under each perturbation, with 95% intervals."""
    return _bars([trial.rate for trial in measure_robustness(model, scored)], "accuracy")


def _evaluation(fitted: Fitted, scored: Scored | None) -> AnyEvaluation:
    model, scored = held_out(fitted, scored)
    return scored.evaluation(model.classes)


def _bars(rates: Sequence[Rate], measure: str) -> Figure:
    figure, (axes,) = panels(5, 0.7 + 0.26 * len(rates))
    places = np.arange(len(rates))
    axes.barh(places, [rate.value for rate in rates], color=BLUE, alpha=0.6, height=0.65)
    axes.hlines(places, *np.transpose([rate.interval for rate in rates]), color="black", linewidth=1.2)
    axes.set_yticks(places, list(short_names(rate.name for rate in rates).values()), **PLAIN)
    axes.set(xlim=(0, 1), ylim=(len(rates) - 0.4, -0.6), xlabel=measure)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.grid(False)
    return figure


def confusion(model: Fitted, scored: Scored | None = None) -> Figure:
    """Each true class's predictions: right ones in blue, and mistakes in orange on a scale of their own.

    Above 20 classes, those that are confused stand together. Above 120, the most confused are shown.
    """
    require_one_class(as_result(model).model, "A confusion matrix")
    results = _evaluation(model, scored)
    order = class_order(results.confusion)
    counts, strength = (
        values[np.ix_(order, order)] for values in (results.confusion, shades(results.confusion))
    )
    small = len(order) <= MOST_IN_ORDER
    font = 9 if len(order) <= 10 else 8
    side = max(2.8, len(order) * (0.38 if len(order) <= 10 else 0.3 if small else 0.125))
    figure, axes = _labelled_square(list(short_names(results.classes[order].tolist()).values()), side, font)
    _paint(axes, strength)
    for i, j in np.argwhere(counts * small).tolist():
        color = "white" if strength[i, j] > 0.7 else "black"
        axes.text(j, i, counts[i, j], ha="center", va="center", color=color, fontsize=font)
    return figure


def _labelled_square(names: Sequence[str], side: float, font: int) -> tuple[Figure, Axes]:
    """Axes of `side` inches. Names are plain texts, because 200 ticks take Matplotlib over a second."""
    whole = side + 0.45 + max(map(len, names)) * font * 0.0085
    figure = InlineFigure(figsize=(whole, whole))
    share, rim = side / whole, 0.05 / whole
    axes = figure.add_axes((1 - share - rim, rim, share, share))
    across, down = axes.get_xaxis_transform(), axes.get_yaxis_transform()
    text = {"va": "center", "fontsize": font, **PLAIN}
    for k, name in enumerate(names):
        axes.text(-0.06 / side, k, name, ha="right", transform=down, **text)
        axes.text(k, 1 + 0.06 / side, name, rotation=90, rotation_mode="anchor", transform=across, **text)
    figure.text(rim, share / 2, "true class", rotation=90, va="center", color=SOFT)
    figure.text(1 - share / 2, 1 - rim, "predicted", ha="center", va="top", color=SOFT)
    return figure, axes


def _paint(axes: Axes, strength: np.ndarray) -> None:
    size = len(strength)
    colors = LinearSegmentedColormap.from_list("confusion", [ORANGE, "white", BLUE], N=255)
    axes.imshow(strength * (2 * np.eye(size) - 1), cmap=colors, vmin=-1, vmax=1, interpolation="none")
    edges = np.union1d(np.arange(0, size + 1, 1 if size <= MOST_IN_ORDER else 5), [size]) - 0.5
    for lines in (axes.hlines, axes.vlines):
        lines(edges, edges[0], edges[-1], color="#dfe3e8", linewidth=0.7, clip_on=False)
    axes.set_axis_off()
