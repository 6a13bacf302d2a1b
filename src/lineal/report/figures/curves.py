"""How `reg` was chosen, how the solver reached the optimum, and how far the probabilities hold."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from lineal.errors import LinealError
from lineal.model.fitted import Model
from lineal.report.cases import held_out
from lineal.report.figures.style import BLUE, ORANGE, SOFT, panels
from lineal.training.metrics import wilson_interval
from lineal.training.results import Fitted, TrainingResult, as_result


def has_validation_curve(cv_results: dict[str, np.ndarray]) -> bool:
    return bool(cv_results) and bool(np.isfinite(cv_results["mean_accuracy"]).any())


def _recorded(model: Any, name: str) -> Any:
    """A field of the fit's record. The linear estimators have these too, so their curves can be drawn."""
    is_value = isinstance(model, Model | TrainingResult) or hasattr(model, "result_")
    return getattr(as_result(model).model.record, name) if is_value else getattr(model, f"{name}_")


def validation_curve(model: Fitted) -> Figure:
    """Held-out accuracy over `reg`, with each fold and their standard deviation; held-out loss below."""
    cv_results, reg = _recorded(model, "cv_results"), _recorded(model, "reg")
    if not has_validation_curve(cv_results):
        raise LinealError("This model has no validation curve, as no image was held out.")
    reached = np.isfinite(cv_results["mean_accuracy"])
    results = {name: np.asarray(values)[reached] for name, values in cv_results.items()}
    regs, mean, spread = results["reg"], results["mean_accuracy"], results["std_accuracy"]
    figure, (upper, lower) = panels(5, 4.2, rows=2)
    upper.fill_between(regs, mean - spread, np.minimum(mean + spread, 1), color=BLUE, alpha=0.15, lw=0)
    upper.plot(regs, mean, "o-", color=BLUE, markersize=4)
    upper.plot(regs, results["fold_accuracy"], ".", color=BLUE, alpha=0.35, markersize=4)
    upper.set_ylabel("accuracy")
    upper.yaxis.set_major_formatter(PercentFormatter(1))
    lower.plot(regs, results["mean_loss"], "o-", color=BLUE, markersize=4)
    lower.set(xlabel="reg", ylabel="loss")
    if regs.min() > 0:
        lower.set_xscale("log")
        lower.xaxis.set_minor_locator(NullLocator())
    lower.xaxis.set_major_formatter("{x:g}")
    for axes in (upper, lower):
        chosen = axes.axvline(reg, color=ORANGE, linestyle="--", linewidth=1.2)
    lower.legend([chosen], [f"reg = {reg:.3g}"], frameon=False)
    return figure


def reliability(model: Fitted, scored: Any = None) -> Figure:
    """Accuracy by top probability, with 95% intervals. A calibrated model lies on the diagonal."""
    fitted, rows = held_out(model, scored)
    results = rows.evaluation(fitted.classes)
    if (bins := results.reliability) is None:
        raise LinealError("This model has no probabilities, as no image was held out.")
    intervals = [
        wilson_interval(share * count, count, min(results.design_effect, count))
        for share, count in zip(bins.accuracy, bins.counts, strict=True)
    ]
    figure, (axes,) = panels(5, 3.6)
    axes.plot([0, 1], [0, 1], color=SOFT, linestyle="--", linewidth=1)
    axes.vlines(bins.confidence, *np.transpose(intervals), color=BLUE, alpha=0.35)
    axes.scatter(bins.confidence, bins.accuracy, 12 + 120 * bins.counts / bins.counts.max(), BLUE, zorder=3)
    across, up = ("probability", "share with the label") if fitted.multi_label else ("confidence", "accuracy")
    axes.set(xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def convergence(model: Fitted) -> Figure:
    """The objective F by iteration, and below it (F - D) / F, where D is the best lower bound proved."""
    objective, gap = (np.asarray(_recorded(model, "history")[name], float) for name in ("objective", "gap"))
    certified = np.isfinite(gap).any() and objective.min() > 0
    line: dict[str, Any] = {"marker": "o", "markersize": 4 if len(objective) < 40 else 0}
    figure, charts = panels(5, 4.2, rows=2 if certified else 1)
    charts[0].plot(objective, color=BLUE, **line)
    charts[0].set_ylabel("objective")
    charts[0].ticklabel_format(axis="y", useOffset=False)
    if certified:
        distance = np.maximum(1 - np.nanmax(objective * (1 - gap)) / objective, 1e-16)
        charts[1].semilogy(distance, color=ORANGE, **line)
        charts[1].set(ylabel="gap to the optimum", ylim=(distance.min() / 4, distance.max() * 4))
        charts[1].yaxis.set_major_formatter("{x:g}")
        charts[1].yaxis.set_minor_locator(NullLocator())
    charts[-1].set_xlabel("iteration")
    charts[-1].xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return figure
