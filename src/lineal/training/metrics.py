"""How well scores match labels. Ties go to the first class, in top-k as in `predict`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from html import escape
from math import sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from lineal._support.out_of_core import row_blocks
from lineal._support.text import counted, plain, shared_folder
from lineal.data import Split
from lineal.errors import DataError

Skipped = Sequence[tuple[str, str]]


def wilson_interval(correct: int, n: int) -> tuple[float, float]:
    """The 95% score interval of a proportion (Wilson 1927), which stays sound near 0 and 1."""
    z = NormalDist().inv_cdf(0.975)
    centre = (correct + z * z / 2) / (n + z * z)
    half = z * sqrt(correct * (n - correct) / n + z * z / 4) / (n + z * z)
    return (centre - half if correct else 0.0), (centre + half if correct < n else 1.0)


def skipped_json(skipped: Skipped) -> list[dict[str, str]]:
    return [{"path": name, "reason": reason} for name, reason in skipped]


@dataclass(frozen=True)
class ClassResult:
    """Recall is None for a class without images, and precision for one that was never predicted."""

    n: int
    correct: int
    recall: float | None
    precision: float | None
    recall_interval: tuple[float, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Results on labelled images. Rates are fractions, and intervals are 95% Wilson intervals.

    `confusion[i, j]` counts the images of `classes[i]` that were predicted as `classes[j]`. `source` says
    where the figures come from, and `copies` how many of the `n` images are also training images.
    """

    classes: np.ndarray
    confusion: np.ndarray
    correct_top5: int
    source: str
    skipped: Skipped = ()
    copies: int = 0

    @property
    def n(self) -> int:
        return int(self.confusion.sum())

    @property
    def correct(self) -> int:
        return int(self.confusion.trace())

    @property
    def top1(self) -> float:
        return self.correct / self.n

    @property
    def top5(self) -> float:
        return self.correct_top5 / self.n

    @property
    def error_rate(self) -> float:
        return (self.n - self.correct) / self.n

    @property
    def top1_interval(self) -> tuple[float, float]:
        return wilson_interval(self.correct, self.n)

    @property
    def top5_interval(self) -> tuple[float, float]:
        return wilson_interval(self.correct_top5, self.n)

    @property
    def error_rate_interval(self) -> tuple[float, float]:
        return wilson_interval(self.n - self.correct, self.n)

    @property
    def mean_recall(self) -> float:
        """Balanced accuracy: the mean recall of the classes that have images."""
        return float(np.mean([c.recall for c in self.per_class.values() if c.recall is not None]))

    @property
    def per_class(self) -> dict[Any, ClassResult]:
        counts = self.classes, self.confusion.sum(1), self.confusion.diagonal(), self.confusion.sum(0)
        return {
            label: ClassResult(
                n,
                correct,
                recall=correct / n if n else None,
                precision=correct / predicted if predicted else None,
                recall_interval=wilson_interval(correct, n) if n else None,
            )
            for label, n, correct, predicted in zip(*(column.tolist() for column in counts), strict=True)
        }

    def to_json(self) -> dict[str, Any]:
        figures = "source n top1 top5 error_rate top1_interval top5_interval error_rate_interval mean_recall"
        return {
            **{name: getattr(self, name) for name in figures.split()},
            "classes": self.classes.tolist(),
            "per_class": {str(label): asdict(result) for label, result in self.per_class.items()},
            "confusion": self.confusion.tolist(),
            "copies": self.copies,
            "skipped": skipped_json(self.skipped),
        }

    def __repr__(self) -> str:
        return f"Evaluation({self.source!r}, n={self.n}, top1={self.top1:.4f}, top5={self.top5:.4f})"

    def _repr_html_(self) -> str:
        """What a notebook shows: the accuracy, and the classes from the weakest up."""
        low, high = self.top1_interval
        tested = [(label, found) for label, found in self.per_class.items() if found.n]
        rows = "".join(
            f"<tr><td>{escape(plain(label))}<td>{found.n:,}<td>{found.recall:.1%}"
            f"<td>{'' if found.precision is None else format(found.precision, '.1%')}"
            for label, found in sorted(tested, key=lambda pair: pair[1].correct / pair[1].n)
        )
        return (  # The two classes keep Jupyter from reading a "$" in a name as a formula.
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{self.top1:.1%}</b> correct on '
            f"{counted(self.n, 'image')} ({escape(self.source)}; 95% interval {low:.1%} to {high:.1%})</p>"
            f"<table><tr><th>Class<th>Images<th>Recall<th>Precision{rows}</table></div>"
        )


@dataclass(frozen=True, eq=False)
class Scored:
    """Images with their features (n, d), class indices (n,) and scores (n, K); a NaN row has no score."""

    split: Split
    features: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    source: str = "test set"
    skipped: Skipped = ()
    copies: int = 0
    groups: np.ndarray | None = None
    """Training rows that share a value were held out together."""
    validation_start: int | None = None
    """Where the training rows end, if a validation set follows them."""

    @cached_property
    def folders(self) -> list[str]:
        """The folder that holds the images, or one for the training images and one for the validation set."""
        names, start = self.split.names, self.validation_start
        parts = [names] if start is None else [names[:start], names[start:]]
        return sorted(map(shared_folder, parts), key=len, reverse=True)

    def evaluation(self, classes: np.ndarray) -> Evaluation:
        """The results on the rows that have scores."""
        confusion = np.zeros((len(classes), len(classes)), np.int64)
        correct_top5 = 0
        for rows in row_blocks(self.scores):
            scored = ~np.isnan(self.scores[rows, 0])
            scores, labels = self.scores[rows][scored], self.labels[rows][scored]
            np.add.at(confusion, (labels, scores.argmax(1)), 1)
            correct_top5 += int((_ranks(scores, labels) < 5).sum())
        if not confusion.any():
            raise DataError("There are no scored images to evaluate.")
        return Evaluation(classes, confusion, correct_top5, self.source, self.skipped, self.copies)


def _ranks(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How many classes come before each row's true one, found without sorting."""
    true = np.take_along_axis(scores, labels[:, None], axis=1)
    earlier = np.arange(scores.shape[1]) < labels[:, None]
    return ((scores > true) | ((scores == true) & earlier)).sum(1)
