"""Each part of the report as a Matplotlib figure. None of them touches pyplot's state.

`scored` chooses the images: labelled data, or `model.score_data(data)` to read them once for many figures.
Without it a fitted model shows its test set, or else its validation.
"""

from lineal.report.figures.curves import convergence, reliability, validation_curve
from lineal.report.figures.galleries import mistakes, suspects, templates, top_images
from lineal.report.figures.results import accuracy, confusion, per_class, robustness
from lineal.report.figures.teaching import decision_regions, solver_curves
from lineal.report.figures.views import algebra, plane

__all__ = [
    "accuracy",
    "algebra",
    "confusion",
    "convergence",
    "decision_regions",
    "mistakes",
    "per_class",
    "plane",
    "reliability",
    "robustness",
    "solver_curves",
    "suspects",
    "templates",
    "top_images",
    "validation_curve",
]
