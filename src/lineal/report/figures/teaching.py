"""Figures for estimators fitted on plain arrays: solvers side by side, and decisions in a plane."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from sklearn.utils.validation import check_is_fitted

from lineal._support.checks import require_choice, require_number
from lineal.errors import DataError, LinealError
from lineal.linear.settings import find_loss
from lineal.report.figures.style import PLAIN, SOFT, panels, short
from lineal.report.html import PALETTE

_GRID = 200  # Scores are interpolated between grid points, so a straight boundary is drawn straight.
_MOST_NAMED = 20


def solver_curves(models: Mapping[str, Any] | Sequence[Any], by: str = "epoch") -> Figure:
    """The objective F of several fits on the same data, by "epoch" or by "seconds".

    `models` maps a name to each fitted `LinearClassifier`; those in a list are named after their solvers.
    An iteration of the default solver counts as an epoch. If all minimise the same objective, a second
    chart has (F - D) / F on a log scale, where D is the best lower bound that any of them proved.
    """
    require_choice("by", by, ("epoch", "seconds"))
    if not isinstance(models, Mapping | Sequence) or not models:
        raise LinealError("solver_curves needs a list of fitted models, or a dict from a name to each.")
    fits = list(models.values() if isinstance(models, Mapping) else models)
    if not all(hasattr(fit, "history_") for fit in fits):
        raise LinealError("solver_curves draws each model's history_. Fit a LinearClassifier to get one.")
    names = list(models) if isinstance(models, Mapping) else [fit.solver for fit in fits]
    bound = _shared_lower_bound(fits)
    figure, charts = panels(6.4, 5 if bound else 3.4, rows=2 if bound else 1)
    for fit, color in zip(fits, _colors(len(fits)), strict=True):
        objective = np.asarray(fit.history_["objective"], float)
        x = np.arange(len(objective)) if by == "epoch" else fit.history_["seconds"]
        line: dict[str, Any] = {"color": color, "marker": "o", "markersize": 3 if len(x) < 60 else 0}
        charts[0].plot(x, objective, **line)
        if bound:
            charts[1].semilogy(x, np.maximum(1 - bound / objective, np.finfo(float).eps), **line)
    charts[0].set_ylabel("objective")
    if bound:
        charts[1].set_ylabel("gap to the optimum")
        charts[1].yaxis.set_minor_locator(NullLocator())
    charts[-1].set_xlabel(by)
    charts[-1].xaxis.set_major_locator(MaxNLocator(8, integer=by == "epoch", steps=[1, 2, 5, 10]))
    _legend(figure, charts[0].lines, names)
    return figure


def _problem(fit: Any) -> tuple[Any, ...]:
    """The settings that define the objective."""
    reg = getattr(fit, "reg_", fit.reg)
    return find_loss(fit.loss), fit.penalty, reg, fit.beta, fit.fit_intercept, fit.class_weight


def _shared_lower_bound(fits: list[Any]) -> float | None:
    """The best proven bound on the optimum, if there is one and it is the same optimum for all."""
    bound = max((fit.objective_ * (1 - fit.gap_) for fit in fits if fit.gap_ < 1), default=0)
    same = all(_problem(fit) == _problem(fits[0]) for fit in fits)
    return bound if same and 0 < bound <= min(fit.objective_ for fit in fits) else None


def decision_regions(model: Any, X: Any, y: Any, margin: float | None = None) -> Figure:
    """The points X, of shape (n, 2), with their labels y, over the region in which each class wins.

    `model` is a fitted classifier with a `decision_function`, or a pipeline that ends in one. Rings mark its
    mistakes. With `margin`, dashed lines show where the winning score leads the next by that much.
    """
    check_is_fitted(model)
    points, labels = _check_points(X, y, model.classes_)
    if margin is not None:
        require_number("margin", margin)
    padding = 0.1 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    across, up = np.linspace(points.min(axis=0) - padding, points.max(axis=0) + padding, _GRID).T
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    columns = list(getattr(X, "columns", []))
    scores = _scores(model, type(X)(grid, columns=columns) if columns else grid).reshape(_GRID, _GRID, -1)
    figure, (axes,) = panels(5.6, 4.2)
    axes.grid(False)
    colors = _colors(len(model.classes_))
    _shade(axes, across, up, scores, colors, margin)
    dots = [
        axes.plot(*points[labels == label].T, "o", color=color, markersize=5, mec="white", mew=0.5)[0]
        for label, color in zip(model.classes_, colors, strict=True)
    ]
    wrong = model.predict(X) != labels
    axes.plot(*points[wrong].T, "o", markersize=8, mfc="none", mec="#1c2430", mew=0.7)
    axes.set_title(f"{np.sum(~wrong):,} of {len(wrong):,} points are classified correctly", fontsize=10)
    axes.set_xlabel(short(columns[0]) if columns else "x₁", **PLAIN)
    axes.set_ylabel(short(columns[1]) if columns else "x₂", **PLAIN)
    _legend(figure, dots, model.classes_)
    return figure


def _check_points(X: Any, y: Any, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points, labels = np.asarray(X, float), np.asarray(y)
    if points.shape[1:] != (2,) or not len(points):
        raise DataError(
            f"A decision plot needs X of shape (n, 2), not {points.shape}. Fit the model on two columns."
        )
    if labels.shape != (len(points),):
        raise DataError(f"y must hold one label for each of the {len(points)} points, not {labels.shape}.")
    if not np.isfinite(points).all():
        raise DataError("X holds NaN or infinity, which cannot be drawn.")
    if unknown := set(labels.tolist()) - set(classes.tolist()):
        raise DataError(f"The label {min(map(str, unknown))!r} is not among the model's classes.")
    return points, labels


def _scores(model: Any, X: Any) -> np.ndarray:
    """A column for each class. For two classes, scikit-learn gives only the second's lead."""
    scores = np.asarray(model.decision_function(X))
    return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores


def _shade(
    axes: Axes,
    across: np.ndarray,
    up: np.ndarray,
    scores: np.ndarray,
    colors: list[Any],
    margin: float | None,
) -> None:
    winners = scores.argmax(axis=-1)
    for k in np.unique(winners):
        lead = scores[..., k] - np.delete(scores, k, axis=-1).max(axis=-1)
        # contourf leaves out the lower level itself, but a tie goes to the first class.
        lead[(lead == 0) & (winners == k)] = np.finfo(lead.dtype).tiny
        axes.contourf(across, up, lead, [0, 2 * lead.max() + 1], colors=[colors[k]], alpha=0.14)
        if margin is not None and lead.min() < margin < lead.max():
            axes.contour(across, up, lead, [margin], colors=[colors[k]], linewidths=1, linestyles="dashed")


def _colors(count: int) -> list[Any]:
    if count <= len(PALETTE):
        return PALETTE[:count]
    return list(colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def _legend(figure: Figure, lines: Sequence[Any], names: Sequence[object]) -> None:
    if len(names) > _MOST_NAMED:
        return
    # The space keeps Matplotlib from hiding a name that starts with "_".
    texts = [f" {short(name)}" for name in names]
    legend = figure.legend(
        lines, texts, loc="outside right center", frameon=False, labelcolor=SOFT, handletextpad=0.2
    )
    for text in legend.get_texts():
        text.set(**PLAIN)
