"""How well scores match labels. Ties go to the first class, in top-k as in `predict`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from html import escape
from math import sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from lineal._support.out_of_core import row_blocks
from lineal._support.text import counted, plain, shared_folder
from lineal.data import Split
from lineal.errors import DataError
from lineal.linear.probability import probabilities
from lineal.training.reliability import Reliability

Skipped = Sequence[tuple[str, str]]


def wilson_interval(correct: float, n: float, design_effect: float = 1.0) -> tuple[float, float]:
    """The 95% score interval of a proportion (Wilson 1927), which stays sound near 0 and 1.

    `design_effect` is how many of the `n` rows are worth one independent row.
    """
    correct, n = correct / design_effect, n / design_effect
    z = NormalDist().inv_cdf(0.975)
    centre = (correct + z * z / 2) / (n + z * z)
    half = z * sqrt(correct * (n - correct) / n + z * z / 4) / (n + z * z)
    return (centre - half if correct else 0.0), (centre + half if correct < n else 1.0)


def effective_size(groups: np.ndarray) -> float:
    """How many independent rows these are worth, if the rows of a group are right or wrong together.

    This is Kish's effective sample size. With groups of one size it is their number.
    """
    sizes = np.unique(groups, return_counts=True)[1].astype(float)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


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
    `overlap` counts those too that are near-copies of training images or share a group with them, and
    `without_overlap` has the results on the rest. Intervals count groups: `design_effect` images are worth
    one independent one. `rejected` is the share that `predict` would call foreign; they are scored as well.
    """

    classes: np.ndarray
    confusion: np.ndarray
    correct_top5: int
    source: str
    skipped: Skipped = ()
    copies: int = 0
    overlap: int = 0
    without_overlap: "Evaluation | None" = None
    design_effect: float = 1.0
    rejected: float | None = None
    reliability: Reliability | None = None

    @property
    def calibration_error(self) -> float | None:
        return self.reliability.error if self.reliability else None

    @property
    def mean_confidence(self) -> float | None:
        return self.reliability.mean_confidence if self.reliability else None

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
        return wilson_interval(self.correct, self.n, self.design_effect)

    @property
    def top5_interval(self) -> tuple[float, float]:
        return wilson_interval(self.correct_top5, self.n, self.design_effect)

    @property
    def error_rate_interval(self) -> tuple[float, float]:
        return wilson_interval(self.n - self.correct, self.n, self.design_effect)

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
                recall_interval=wilson_interval(correct, n, min(self.design_effect, n)) if n else None,
            )
            for label, n, correct, predicted in zip(*(column.tolist() for column in counts), strict=True)
        }

    def to_json(self) -> dict[str, Any]:
        figures = "source n top1 top5 error_rate top1_interval top5_interval error_rate_interval mean_recall"
        figures += " mean_confidence calibration_error rejected design_effect overlap"
        return {
            **{name: getattr(self, name) for name in figures.split()},
            "classes": self.classes.tolist(),
            "per_class": {str(label): asdict(result) for label, result in self.per_class.items()},
            "confusion": self.confusion.tolist(),
            "copies": self.copies,
            "without_overlap": self.without_overlap and self.without_overlap.to_json(),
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


class Outcomes(NamedTuple):
    """For the `rows` that have scores: the class that wins, the true one's rank, and the top probability."""

    rows: np.ndarray
    winners: np.ndarray
    ranks: np.ndarray
    confidence: np.ndarray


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
    """Rows that share a value are not independent. In training they were held out together."""
    validation_start: int | None = None
    """Where the training rows end, if a validation set follows them."""
    temperature: float = np.nan
    overlaps: np.ndarray | None = None
    """Whether each row has a copy, or a group in common, among the training rows."""
    foreign: np.ndarray | None = None

    @cached_property
    def folders(self) -> list[str]:
        """The folder that holds the images, or one for the training images and one for the validation set."""
        names, start = self.split.names, self.validation_start
        parts = [names] if start is None else [names[:start], names[start:]]
        return sorted(map(shared_folder, parts), key=len, reverse=True)

    @cached_property
    def outcomes(self) -> Outcomes:
        parts = []
        for block in row_blocks(self.scores):
            rows = block.start + np.flatnonzero(~np.isnan(self.scores[block, 0]))
            scores, confidence = self.scores[rows], np.full(len(rows), np.nan)
            if not np.isnan(self.temperature):
                confidence = probabilities(scores.astype(np.float64), self.temperature).max(axis=1)
            parts.append((rows, scores.argmax(1), _ranks(scores, self.labels[rows]), confidence))
        return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def fresh_outcomes(self) -> Outcomes:
        """Those of the rows that do not overlap with the training rows."""
        if self.overlaps is None:
            return self.outcomes
        return Outcomes(*(column[~self.overlaps[self.outcomes.rows]] for column in self.outcomes))

    def evaluation(self, classes: np.ndarray) -> Evaluation:
        """The results on the rows that have scores."""
        whole, fresh = self.outcomes, self.fresh_outcomes
        if not len(whole.rows):
            raise DataError("There are no scored images to evaluate.")
        overlap = len(whole.rows) - len(fresh.rows)
        return replace(
            self._summary(classes, whole, self.source),
            skipped=self.skipped,
            copies=self.copies,
            overlap=overlap,
            without_overlap=self._summary(classes, fresh, f"{self.source} without overlap")
            if overlap and len(fresh.rows)
            else None,
        )

    def _summary(self, classes: np.ndarray, outcomes: Outcomes, source: str) -> Evaluation:
        rows, winners, ranks, confidence = outcomes
        confusion = np.zeros((len(classes), len(classes)), np.int64)
        np.add.at(confusion, (self.labels[rows], winners), 1)
        return Evaluation(
            classes,
            confusion,
            int((ranks < 5).sum()),
            source,
            design_effect=1.0 if self.groups is None else len(rows) / effective_size(self.groups[rows]),
            rejected=None if self.foreign is None else float(self.foreign[rows].mean()),
            reliability=None if np.isnan(self.temperature) else Reliability.measure(confidence, ranks == 0),
        )


def _ranks(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How many classes come before each row's true one, found without sorting."""
    true = np.take_along_axis(scores, labels[:, None], axis=1)
    earlier = np.arange(scores.shape[1]) < labels[:, None]
    return ((scores > true) | ((scores == true) & earlier)).sum(1)
