"""Proportions with their uncertainty, as both the page and the figures show them."""

from dataclasses import dataclass
from typing import Any

from lineal.training.metrics import Evaluation, wilson_interval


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


def headline_rates(results: Evaluation) -> list[Rate]:
    return [
        Rate("top-1", results.correct, results.n, results.design_effect),
        Rate("top-5", results.correct_top5, results.n, results.design_effect),
        Rate("error rate", results.n - results.correct, results.n, results.design_effect),
    ]


def class_rates(results: Evaluation) -> list[Rate]:
    """The recall of each class that has images, the weakest first."""
    rates = [
        Rate(label, found.correct, found.n, results.design_effect)
        for label, found in results.per_class.items()
        if found.n
    ]
    return sorted(rates, key=lambda rate: rate.value)
