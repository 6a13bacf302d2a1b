"""A model with what is known of its accuracy, and the scoring of labelled images behind that."""

from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from lineal._support.text import shareable_names
from lineal.data import Dataset
from lineal.errors import LinealError
from lineal.model.fitted import Model
from lineal.training.evaluation import AnyEvaluation, Skipped
from lineal.training.grouping import Grouping, compare_with_training, group_rows
from lineal.training.metrics import Scored
from lineal.training.samples import Sample, with_one_class


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """What training returns. A model from a file has none of the other fields.

    `training` has the training and validation rows with their held-out scores, and `testing` the test rows.
    `validation` and `test` are their figures. `skipped` has (name, reason) for each image left out.
    `grouping` says which training rows were kept together.
    """

    model: Model
    validation: AnyEvaluation | None = None
    test: AnyEvaluation | None = None
    training: Scored | None = None
    testing: Scored | None = None
    skipped: Skipped = ()
    grouping: Grouping = field(default_factory=Grouping)

    def without_data(self) -> Self:
        """The model and its figures, without any image's features or absolute path."""
        validation, test = (
            figures and replace(figures, skipped=_shareable(figures.skipped))
            for figures in (self.validation, self.test)
        )
        return type(self)(self.model, validation, test, skipped=_shareable(self.skipped))


class HasResult(Protocol):
    """A fitted `ImageClassifier`."""

    @property
    def result_(self) -> TrainingResult: ...


Fitted = Model | TrainingResult | HasResult
"""What the report's public functions take."""


def as_result(fitted: Fitted) -> TrainingResult:
    if isinstance(fitted, Model):
        return TrainingResult(fitted)
    if isinstance(fitted, TrainingResult):
        return fitted
    if not hasattr(fitted, "result_"):
        raise LinealError(f"This needs a fitted ImageClassifier, not {fitted!r}.")
    return fitted.result_


def score_dataset(model: Model, dataset: Dataset, cache: bool) -> Scored:
    """The test split of `dataset` if it has one, else the validation split, else all of it."""
    splits = dataset.splits
    name = next(name for name in ("test", "val", "train") if name in splits)
    split = splits[name].with_columns(model.feature_names)
    sample = Sample(split, "validation" if name == "val" else "test", split.groups)
    sample = sample.within(model.classes, model.multi_label)
    return score_sample(model, sample.with_features(model.representation, cache), f"{sample.role} set")


def score_sample(
    model: Model, sample: Sample, source: str, train: Sample | None = None, find_copies: bool = True
) -> Scored:
    """`sample` has features, and only the model's classes. Without `train`, only exact copies of it show."""
    labels, scores = sample.targets(model.classes), model.scores(sample.features)
    digests = model.record.training_digests
    if train is None:
        grouping, overlaps = (
            group_rows(with_one_class(sample)[0], find_copies),
            np.isin(sample.digests, digests),
        )
    else:
        held_out, trained = with_one_class(sample, train)
        grouping, overlaps = compare_with_training(held_out, trained, find_copies)
    return Scored(
        sample.split,
        sample.features,
        labels,
        scores,
        source,
        sample.skipped,
        sample.count_copies(digests),
        grouping.groups,
        decision=model.decision,
        overlaps=overlaps,
        foreign=model.is_foreign(sample.features) if model.rejection else None,
    )


def _shareable(skipped: Skipped) -> Skipped:
    names = shareable_names([name for name, _ in skipped], folders=[])
    return [(name, reason) for name, (_, reason) in zip(names, skipped, strict=True)]
