"""Proportions with their uncertainty, as both the page and the figures show them."""

from dataclasses import dataclass
from typing import Any

from lineal.training.evaluation import AnyEvaluation, Evaluation, wilson_interval

_FEWEST_FOR_TOP5 = 10  # It then names at most half of the classes.


@dataclass(frozen=True)
class Rate:
    name: Any
    count: int
    n: int
    design_effect: float = 1.0

    @property
    def value(self) -> float:
        return self.count / self.n

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval."""
        return wilson_interval(self.count, self.n, min(self.design_effect, self.n))


def headline_rates(results: AnyEvaluation) -> list[Rate]:
    counts = {"top-1" if isinstance(results, Evaluation) else "every label right": results.correct}
    if isinstance(results, Evaluation) and len(results.classes) >= _FEWEST_FOR_TOP5:
        counts["top-5"] = results.correct_top5
    counts["error rate"] = results.n - results.correct
    return [Rate(name, count, results.n, results.design_effect) for name, count in counts.items()]


def class_rates(results: AnyEvaluation) -> list[Rate]:
    """The recall of each class that has images, the weakest first."""
    rates = [
        Rate(label, found.correct, found.n, results.design_effect)
        for label, found in results.per_class.items()
        if found.n
    ]
    return sorted(rates, key=lambda rate: rate.value)
