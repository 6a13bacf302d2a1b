"""The steps of training: check everything, divide the rows, extract their features, solve, evaluate."""

from dataclasses import replace
from numbers import Real
from typing import Any

from lineal._support.text import listing
from lineal.data import Dataset, Split
from lineal.errors import LinealError, warn
from lineal.features.base import Representation
from lineal.features.choices import as_published, check_device, choose_representation, on_device
from lineal.features.recipes import from_recipe
from lineal.linear.selection.protocols import HELD_OUT
from lineal.model.fitted import Model
from lineal.model.prediction import require_compatible
from lineal.model.rejection import fit_rejection
from lineal.preprocessing.statistics import Preprocessing
from lineal.training.acceptance import accuracy_curve
from lineal.training.grouping import group_rows
from lineal.training.holdout import (
    Division,
    HeldOut,
    check_classes,
    check_fraction,
    divide,
    warn_of_conflicts,
)
from lineal.training.metrics import Scored
from lineal.training.results import TrainingResult, score_sample
from lineal.training.samples import with_one_class
from lineal.training.scheduler import connected
from lineal.training.settings import TrainingSettings
from lineal.training.solving import plan_fit, solve

DEFAULT_FOLDS = 5


def train(
    dataset: Dataset,
    settings: TrainingSettings,
    val: HeldOut = None,
    test: HeldOut = None,
    groups: Any = None,
) -> TrainingResult:
    """Fit a model and measure it. Mistakes are refused before the first image is read.

    `val` and `test` replace the data set's own splits, and `groups` its own groups.
    """
    check_fraction(val, "validation")
    check_fraction(test, "test")
    check_device(settings.device)
    cv = _cross_validation(settings, val)
    settings.warn_of_unused()
    representation = _representation(settings, dataset.train)
    preprocessor = _preprocessor(settings, representation)
    if settings.cv is not None:
        dataset = replace(dataset, val=None)
    rows = divide(dataset, val, test, groups)
    check_classes(rows.train)
    plan_fit(settings, cv, rows.train)

    with connected(settings.scheduler):
        if isinstance(test, Real):
            rows = rows.with_test_fraction(float(test), representation, settings)
        rows = _with_features(rows, representation, settings.cache)
        warn_of_conflicts(rows.train)
        (by_class,) = with_one_class(rows.train)
        # A splitter of the user's own is told only of the given groups and of identical images.
        grouping = group_rows(by_class, settings.groups_near_copies and isinstance(cv, Real))
        model, training = solve(settings, cv, rows, representation, preprocessor, grouping.groups)
    if dataset.train is not None and dataset.train.feature_names is not None:
        model = replace(model, feature_names=dataset.train.feature_names.astype(object))
    rejection = fit_rejection(rows.train.features, by_class.targets(by_class.classes), grouping.groups)
    result = _evaluate(replace(model, rejection=rejection), rows, training, test, settings)
    return replace(result, grouping=grouping)


def _cross_validation(settings: TrainingSettings, val: HeldOut) -> Any:
    """How rows are held out where there is no validation set."""
    if val is not None and settings.cv is not None:
        raise LinealError("A validation set or fraction takes the place of the folds. Give one or the other.")
    if isinstance(val, Real):
        return val
    if settings.cv is not None:
        return settings.cv
    return HELD_OUT if settings.protocol else DEFAULT_FOLDS


def _representation(settings: TrainingSettings, train: Split | None) -> Representation | None:
    if train is None or train.features is None:
        representation = choose_representation(settings.features, settings.device)
        return as_published(representation, settings.protocol) if settings.protocol else representation
    if settings.features is not None:
        warn("The data holds saved features, so the choice of features has no effect.")
    return None if train.recipe is None else on_device(from_recipe(*train.recipe), settings.device)


def _preprocessor(settings: TrainingSettings, representation: Representation | None) -> Preprocessing:
    default = representation.default_preprocess if representation else "center"
    method = default if settings.preprocess is None else settings.preprocess
    return Preprocessing(method, settings.n_components)


def _with_features(rows: Division, representation: Representation | None, cache: bool) -> Division:
    """Learn the representation from the training images alone, and give every row its features."""
    expected, multi_label = check_classes(rows.train), rows.train.multi_label
    held_out = [sample and sample.within(expected, multi_label) for sample in (rows.val, rows.test)]
    if representation is not None and rows.train.split.features is None:
        representation.fit(rows.train.split.images, cache=cache)  # type: ignore[arg-type]
    for sample in filter(None, held_out):
        require_compatible(sample.split, representation, sample.role)
    train = rows.train.with_features(representation, cache)
    classes = check_classes(train)
    if lost := sorted(set(expected.tolist()) - set(classes.tolist())):
        warn(f"No image of {listing(lost)} can be read, so the model has no such class.")
    val, test = (
        sample and sample.within(classes, multi_label).with_features(representation, cache)
        for sample in held_out
    )
    for sample in filter(None, (val, test)):
        if (width := sample.features.shape[1]) != train.features.shape[1]:
            raise LinealError(
                f"The {sample.role} rows have {width:,} features, "
                f"but the training rows have {train.features.shape[1]:,}."
            )
    rows = Division(train, val, test)
    return rows.with_matched_copies(representation.decoding_) if representation else rows


def _with_accuracy_curve(model: Model, validation: Scored) -> Model:
    if model.multi_label or not (len(validation.fresh_rows) and model.has_probabilities):
        return model
    rows, _, ranks, confidence = validation.outcomes_of(validation.fresh_rows)
    groups = None if validation.groups is None else validation.groups[rows]
    return replace(model, accuracy_curve=accuracy_curve(confidence, ranks == 0, groups))


def _evaluate(
    model: Model, rows: Division, training: Scored, test: HeldOut, settings: TrainingSettings
) -> TrainingResult:
    validation, testing = training, None
    if rows.val is not None and not settings.protocol:  # A protocol has trained on these.
        validation = score_sample(model, rows.val, training.source, rows.train, settings.find_copies)
    model = _with_accuracy_curve(model, validation)
    if rows.test and isinstance(test, Real):  # Copies were kept on one side.
        source = f"{100 * float(test):.3g}% test split"
        testing = score_sample(model, rows.test, source, None, settings.groups_near_copies)
    elif rows.test:
        testing = score_sample(model, rows.test, "test set", rows.train, settings.find_copies)
    return TrainingResult(
        model,
        validation=validation.evaluation(model.classes) if len(validation.rows) else None,
        test=testing.evaluation(model.classes) if testing else None,
        training=training,
        testing=testing,
        skipped=[entry for sample in (rows.train, rows.val, rows.test) if sample for entry in sample.skipped],
    )
