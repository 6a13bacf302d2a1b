"""An evaluation in the terminal: the few figures that suit the problem. The JSON has them all."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lineal._support.text import counted
from lineal.cli.console import say, show_table
from lineal.model.prediction import warn_if_most_are_foreign
from lineal.training.evaluation import AnyEvaluation, Evaluation, MultiLabelEvaluation

_MOST_CLASSES, _WEAKEST = 20, 10
#: Top-5 is shown only where it names at most half of the classes.
_FEWEST_FOR_TOP5 = 10


def show_results(results: Sequence[Any], notes: Sequence[str]) -> None:
    """Overall figures for each of `results`, which are of one kind, and the classes of the last."""
    last = results[-1]
    overall, per_class = (
        (_label_figures, _show_labels) if last.multi_label else (_class_figures, _show_classes)
    )
    parts = [part for whole in results for part in (whole, whole.without_overlap) if part]
    figures = [overall(part) for part in parts]
    rows = [[part.source, f"{part.n:,}", *row.values()] for part, row in zip(parts, figures, strict=True)]
    say("\nAccuracy", "bold")
    show_table(["measured on", "images", *figures[0]], rows, "<>" + ">" * len(figures[0]), bold=2)
    for note in notes:
        say(f"  {note}", "dim")
    for result in results:
        _show_caveats(result)
    if (error := last.calibration_error) is not None:
        start = (
            "Calibration" if last.multi_label else f"Mean confidence {last.mean_confidence:.1%}; calibration"
        )
        say(f"  {start} error {error:.1%}.", "dim")
    per_class(last)


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"


def _class_figures(result: Evaluation) -> dict[str, str]:
    figures = {
        "top-1": _percent(result.top1),
        "95% interval": " to ".join(map(_percent, result.top1_interval)),
    }
    if len(result.classes) >= _FEWEST_FOR_TOP5:
        figures["top-5"] = _percent(result.top5)
    if len(result.classes) == 2:
        figures["AUROC"] = _percent(result.auroc)
    return figures | {"balanced": _percent(result.balanced_accuracy), "error": _percent(result.error_rate)}


def _label_figures(result: MultiLabelEvaluation) -> dict[str, str]:
    return {
        "mAP": _percent(result.mean_average_precision),
        "macro-F1": _percent(result.macro_f1),
        "all right": _percent(result.exact_match),
        "95% interval": " to ".join(map(_percent, result.exact_match_interval)),
    }


def _show_caveats(result: AnyEvaluation) -> None:
    if result.copies:
        say(f"  Inflated: the {result.source} includes {counted(result.copies, 'training image')}.", "yellow")
    if near := result.overlap - result.copies:
        say(
            f"  Overlap: the {result.source} includes {counted(near, 'image')} with a near-copy, or a group "
            "in common, in the training set.",
            "yellow",
        )
    if result.rejected is not None:
        reason = "unlike the training images" if result.multi_label else "none of the classes"
        say(f"  Rejected as {reason}: {result.rejected:.1%} of the {result.source}.", "dim")
        warn_if_most_are_foreign(result.rejected)


def _show_classes(result: Evaluation) -> None:
    labels, figures = zip(*result.per_class.items(), strict=True)
    rows = []
    for k in _announce(result, "class", "classes", lambda k: figures[k].recall):
        mistakes = result.confusion[k] * (np.arange(len(labels)) != k)
        worst = f"{labels[mistakes.argmax()]} ({mistakes.max():,})" if mistakes.any() else ""
        rates = map(_percent, (figures[k].recall, figures[k].precision))
        rows.append([labels[k], f"{figures[k].n:,}", *rates, worst])
    show_table(["class", "images", "recall", "precision", "most often taken for"], rows, "<>>><")


def _show_labels(result: MultiLabelEvaluation) -> None:
    labels, figures = zip(*result.per_class.items(), strict=True)
    areas = list(result.average_precision.values())
    rows = [
        [labels[k], f"{figures[k].n:,}", *map(_percent, (figures[k].recall, figures[k].precision, areas[k]))]
        for k in _announce(result, "label", "labels", areas.__getitem__)
    ]
    show_table(["label", "images", "recall", "precision", "average precision"], rows, "<>>>>")


def _announce(result: AnyEvaluation, noun: str, plural: str, strength: Callable[[int], Any]) -> list[int]:
    """Print the title of a table of classes, and return those to list: all, or the weakest of many."""
    names = list(map(str, result.classes))
    order = sorted(range(len(names)), key=lambda k: (len(names[k]) * names[k].isdigit(), k))
    title = f"Per {noun} ({result.source})"
    if len(names) > _MOST_CLASSES:
        order = sorted((k for k in order if strength(k) is not None), key=strength)[:_WEAKEST]
        title = f"The {len(order)} weakest of {len(names):,} {plural} ({result.source}); --json has them all"
    say(f"\n{title}", "bold")
    return order
