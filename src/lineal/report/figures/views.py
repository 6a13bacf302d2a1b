"""The model as geometry, and as arithmetic."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.report.algebra import work_through
from lineal.report.cases import held_out, require_one_class
from lineal.report.figures.inline import InlineFigure
from lineal.report.figures.style import BLUE, ORANGE, PLAIN, SOFT, panels, short_names
from lineal.report.html import PALETTE
from lineal.report.plane import find_plane
from lineal.training.metrics import Scored
from lineal.training.results import Fitted


def plane(model: Fitted, scored: Scored | None = None) -> Figure:
    """The model's own decision regions and zero-score lines in a slice through feature space."""
    model, scored = held_out(model, scored)
    require_one_class(model, "A plane of decision regions")
    found = find_plane(model, scored)
    shown = np.unique(found.labels)
    figure = InlineFigure(figsize=(4.6, 5.6))
    axes = figure.add_axes((0.01, 0.145, 0.98, 0.805), xticks=[], yticks=[], aspect="equal")
    axes.spines[:].set_color("#c5ccd5")
    reach = max(1.08 * np.quantile(np.abs(found.points), 0.995), 1)
    colors = dict(zip(shown.tolist(), PALETTE, strict=False))
    _regions(axes, found.scores, colors, reach)
    names = short_names(model.classes.tolist(), 16)
    for k, color in colors.items():
        points = found.points[found.labels == k].T
        name = f" {names[model.classes[k]]}"  # A legend would hide a name that starts with "_".
        axes.plot(*points, "o", color=color, markersize=4, mec="white", mew=0.4, label=name)
        _zero_line(axes, found.scores[:, k], color, reach)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
    axes.set_title(f"A 2-D slice through {found.frame.shape[1]:,}-D feature space", fontsize=10)
    axes.set_xlabel(
        f"{found.agreement:.0%} of the points lie in their predicted class's region", color=SOFT, fontsize=9
    )
    legend = figure.legend(
        loc="lower center",
        ncols=3,
        frameon=False,
        fontsize=9,
        markerscale=2,
        handletextpad=0,
        columnspacing=0.6,
    )
    for text in legend.get_texts():
        text.set(**PLAIN)
    return figure


def _regions(axes: Axes, scores: np.ndarray, colors: dict[int, str], reach: float) -> None:
    """Shade where each class leads all others; grey for a class without a colour."""
    steps = np.linspace(-reach, reach, 100)
    grid = np.stack([np.ones((100, 100)), *np.meshgrid(steps, steps)], axis=-1) @ scores
    second, first = np.moveaxis(np.partition(grid, -2)[..., -2:], -1, 0)
    for k in np.unique(grid.argmax(-1)):
        lead = grid[..., k] - np.where(grid[..., k] < first, first, second)
        axes.contourf(steps, steps, lead, [0, lead.max() + 1], colors=colors.get(k, "#999999"), alpha=0.14)


def _zero_line(axes: Axes, score: np.ndarray, color: str, reach: float) -> None:
    """Where `score` @ [1, u, v] is zero, with an arrow towards higher scores."""
    length = np.hypot(*score[1:])
    if abs(score[0]) >= 1.4 * reach * length:
        return
    normal = score[1:] / length
    foot, along = -score[0] / length * normal, np.array([-normal[1], normal[0]])
    axes.axline(tuple(foot), tuple(foot + along), color=color, linewidth=1, linestyle=(0, (5, 3)), zorder=1.5)
    axes.arrow(
        *(foot + 0.85 * reach * along), *(0.07 * reach * normal), color=color, head_width=0.025 * reach
    )


def algebra(model: Fitted, scored: Scored | None = None, row: int | None = None) -> Figure:
    """One image's `Wx + b`, probabilities and losses. Its true class is blue."""
    worked = work_through(*held_out(model, scored), row)
    figure, (axes,) = panels(7, 1.4 + 0.36 * len(worked.classes))
    places = np.arange(len(worked.classes))
    colors = [BLUE if worked.case.has(label) else ORANGE for label in worked.classes]
    axes.barh(places, worked.probabilities, color=colors, height=0.6)
    axes.set_yticks(places, list(short_names(worked.classes).values()), **PLAIN)
    sums = zip(worked.scores, worked.bias, strict=True)
    lines = [
        f"{score - bias:7.2f} {'-' if bias < 0 else '+'} {abs(bias):5.2f} = {score:6.2f}"
        for score, bias in sums
    ]
    for place, line in enumerate([f"{'Wx':>7} + {'b':>5} = {'score':>6}", *lines], start=-1):
        axes.text(1.03, place, line, family="monospace", va="center")
    axes.set(xlim=(0, 1), ylim=(len(places) - 0.5, -1.4), xlabel="probability")
    axes.yaxis.grid(False)
    losses = ", ".join(f"{name} {value:.3g}" for name, value in worked.losses.items())
    figure.suptitle(f"Losses: {losses}" if losses else "", fontsize=10)
    return figure
