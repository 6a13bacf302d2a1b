"""The figures of a model on labelled images, with one class an image or with several labels."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from html import escape
from math import sqrt
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np

from lineal._support.text import counted, plain
from lineal.training.curves import Curves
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


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


@dataclass(frozen=True)
class ClassResult:
    """Recall is None for a class without images, precision for one never predicted, and F1 if both are."""

    n: int
    correct: int
    recall: float | None
    precision: float | None
    recall_interval: tuple[float, float] | None
    f1: float | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BaseEvaluation(ABC):
    """What both kinds of problem have. Rates are fractions, and intervals are 95% Wilson intervals.

    `source` says where the figures come from, and `copies` how many of the `n` images are also training
    images. `overlap` counts those too that are near-copies of training images or share a group with them, and
    `without_overlap` has the results on the rest. Intervals count groups: `design_effect` images are worth
    one independent one. `rejected` is the share that `predict` would call foreign; they are scored as well.
    A mean over classes leaves out those for which the figure is undefined, and is None if that is all.
    """

    multi_label: ClassVar[bool]
    #: The attributes of this kind alone that go into the JSON.
    _OWN_FIGURES: ClassVar[str]

    classes: np.ndarray
    confusion: np.ndarray
    source: str
    curves: Curves
    skipped: Skipped = ()
    copies: int = 0
    overlap: int = 0
    without_overlap: Self | None = None
    design_effect: float = 1.0
    rejected: float | None = None
    reliability: Reliability | None = None

    @property
    @abstractmethod
    def n(self) -> int: ...

    @property
    @abstractmethod
    def balanced_accuracy(self) -> float | None: ...

    @abstractmethod
    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each class: its images, those of them that were found, and all that were given it."""

    @abstractmethod
    def _headline(self) -> str: ...

    @property
    def per_class(self) -> dict[Any, ClassResult]:
        columns = (column.tolist() for column in (self.classes, *self._counts()))
        return {
            label: ClassResult(
                n,
                correct,
                recall=correct / n if n else None,
                precision=correct / predicted if predicted else None,
                recall_interval=wilson_interval(correct, n, min(self.design_effect, n)) if n else None,
                f1=2 * correct / (n + predicted) if n + predicted else None,
            )
            for label, n, correct, predicted in zip(*columns, strict=True)
        }

    @property
    def macro_f1(self) -> float | None:
        return _mean(result.f1 for result in self.per_class.values())

    @property
    def class_auroc(self) -> dict[Any, float | None]:
        """The area under the ROC curve of each class against the rest."""
        return self._by_class(self.curves.figures.auroc)

    @property
    def auroc(self) -> float | None:
        return _mean(self.class_auroc.values())

    @property
    def average_precision(self) -> dict[Any, float | None]:
        return self._by_class(self.curves.figures.average_precision)

    @property
    def mean_average_precision(self) -> float | None:
        return _mean(self.average_precision.values())

    @property
    def log_loss(self) -> float | None:
        return self.curves.figures.log_loss

    @property
    def calibration_error(self) -> float | None:
        return self.reliability.error if self.reliability else None

    def _by_class(self, values: np.ndarray) -> dict[Any, float | None]:
        return dict(zip(self.classes.tolist(), np.ma.masked_invalid(values).tolist(), strict=True))

    def to_json(self) -> dict[str, Any]:
        figures = f"source n multi_label {self._OWN_FIGURES} balanced_accuracy macro_f1 auroc"
        figures += " mean_average_precision log_loss calibration_error rejected design_effect overlap copies"
        auroc, precision = self.class_auroc, self.average_precision
        return {
            **{name: getattr(self, name) for name in figures.split()},
            "classes": self.classes.tolist(),
            "per_class": {
                str(label): asdict(result) | {"auroc": auroc[label], "average_precision": precision[label]}
                for label, result in self.per_class.items()
            },
            "confusion": self.confusion.tolist(),
            "without_overlap": self.without_overlap and self.without_overlap.to_json(),
            "skipped": skipped_json(self.skipped),
        }

    def _repr_html_(self) -> str:
        """What a notebook shows: the main figure, and the classes from the weakest up."""
        tested = [(label, found) for label, found in self.per_class.items() if found.n]
        rows = "".join(
            f"<tr><td>{escape(plain(label))}<td>{found.n:,}<td>{found.recall:.1%}"
            f"<td>{'' if found.precision is None else format(found.precision, '.1%')}"
            for label, found in sorted(tested, key=lambda pair: pair[1].correct / pair[1].n)
        )
        return (  # The two classes keep Jupyter from reading a "$" in a name as a formula.
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{self._headline()}</p>'
            f"<table><tr><th>Class<th>Images<th>Recall<th>Precision{rows}</table></div>"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(BaseEvaluation):
    """One class an image. `confusion[i, j]` counts the images of `classes[i]` predicted as `classes[j]`."""

    multi_label = False
    _OWN_FIGURES = (
        "top1 top5 error_rate top1_interval top5_interval error_rate_interval mean_recall mean_confidence"
    )

    correct_top5: int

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

    balanced_accuracy = mean_recall

    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.confusion.sum(1), self.confusion.diagonal(), self.confusion.sum(0)

    def _headline(self) -> str:
        low, high = self.top1_interval
        return (
            f"<b>{self.top1:.1%}</b> correct on {counted(self.n, 'image')} "
            f"({escape(self.source)}; 95% interval {low:.1%} to {high:.1%})"
        )

    def __repr__(self) -> str:
        return f"Evaluation({self.source!r}, n={self.n}, top1={self.top1:.4f}, top5={self.top5:.4f})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MultiLabelEvaluation(BaseEvaluation):
    """Several labels an image. `correct` counts the images whose every label is right.

    `confusion[k]` is [[true negatives, false positives], [false negatives, true positives]] for `classes[k]`.
    Log loss and calibration error are over all pairs of an image and a label.
    """

    multi_label = True
    _OWN_FIGURES = "exact_match exact_match_interval micro_f1"

    correct: int

    @property
    def n(self) -> int:
        return int(self.confusion[0].sum())

    @property
    def exact_match(self) -> float:
        return self.correct / self.n

    @property
    def exact_match_interval(self) -> tuple[float, float]:
        return wilson_interval(self.correct, self.n, self.design_effect)

    @property
    def micro_f1(self) -> float | None:
        present, found, predicted = (int(column.sum()) for column in self._counts())
        return 2 * found / (present + predicted) if present + predicted else None

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean over labels of the mean of sensitivity and specificity."""
        totals = self.confusion.sum(axis=2)
        both = totals.all(axis=1)
        return _mean((self.confusion[both].diagonal(axis1=1, axis2=2) / totals[both]).ravel())

    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.confusion[:, 1].sum(1), self.confusion[:, 1, 1], self.confusion[:, :, 1].sum(1)

    def _headline(self) -> str:
        return (
            f"<b>{self.mean_average_precision or np.nan:.1%}</b> mAP on {counted(self.n, 'image')} "
            f"({escape(self.source)})"
        )

    def __repr__(self) -> str:
        return (
            f"MultiLabelEvaluation({self.source!r}, n={self.n}, "
            f"mAP={self.mean_average_precision or np.nan:.4f}, exact_match={self.exact_match:.4f})"
        )


AnyEvaluation = Evaluation | MultiLabelEvaluation
