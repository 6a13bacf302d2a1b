"""The steps of `ImageClassifier.fit`: check everything, divide the rows, describe them, solve, evaluate."""

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal._support.checks import require_choice, require_count, require_number
from lineal.data import Split
from lineal.errors import LinealError
from lineal.features.base import Representation
from lineal.features.recipes import from_recipe
from lineal.linear.losses import LOSSES
from lineal.linear.selection.protocols import HELD_OUT
from lineal.preprocessing import Preprocessor
from lineal.training.choices import check_device, choose_representation, on_device
from lineal.training.holdout import Division, check_classes, check_fraction, divide, warn_of_conflicts
from lineal.training.metrics import Scored
from lineal.training.samples import as_dataset, class_indices, listing, warn
from lineal.training.scheduler import connected
from lineal.training.trainer import DEFAULT_FOLDS, Solution, Trainer

if TYPE_CHECKING:
    from lineal.classifier import ImageClassifier

_SOLVER_SETTINGS = (
    *("loss", "penalty", "beta", "class_weight", "solver", "tol", "max_iter"),
    *("random_state", "learning_rate", "batch_size", "epochs"),
)
_NEEDS = {
    "beta": ("penalty", ("elastic-net",)),
    "learning_rate": ("solver", ("gd", "sgd", "minibatch")),
    "epochs": ("solver", ("gd", "sgd", "minibatch")),
    "batch_size": ("solver", ("minibatch",)),
}


def fit_model(model: "ImageClassifier", data: Any, labels: Any, val: Any, test: Any, groups: Any) -> None:
    """Set the fitted attributes of `model`. Mistakes are refused before the first image is read."""
    trainer = _trainer(model, val, test)
    with connected(model.scheduler):
        _fit(model, trainer, data, labels, val, test, groups)


def _fit(
    model: "ImageClassifier", trainer: Trainer, data: Any, labels: Any, val: Any, test: Any, groups: Any
) -> None:
    dataset = as_dataset(data, labels)
    if model.cv is not None:
        dataset = replace(dataset, val=None)
    representation = _representation(model, data, dataset.train)
    default = representation.default_preprocess if representation else "center"
    preprocessor = Preprocessor(default if model.preprocess is None else model.preprocess, model.n_components)
    preprocessor.check_settings()

    rows = divide(dataset, val, test, groups, model.random_state, model.cache)
    trainer = _with_class_weights(trainer, check_classes(rows.train))
    rows = _described(rows, representation, model.cache)
    solution, training = _solve(trainer, rows, preprocessor)

    for name, value in vars(solution).items():
        setattr(model, f"{name}_", value)
    model.representation_, model.preprocess_, model.training_ = representation, preprocessor.method, training
    trained = [rows.train, *([rows.val] if rows.val and model.protocol else [])]
    digests = np.concatenate([sample.digests for sample in trained])
    model.n_train_, model.training_digests_ = len(digests), np.unique(digests)
    _evaluate(model, rows, training, test)


def _trainer(model: "ImageClassifier", val: Any, test: Any) -> Trainer:
    # The solver also takes objects for these two, which a model file could not hold.
    require_choice("loss", model.loss, LOSSES)
    require_count("random_state", model.random_state, least=0)
    check_fraction(val, "validation")
    check_fraction(test, "test")
    if val is not None and model.cv is not None:
        raise LinealError("A validation set or fraction takes the place of the folds. Give one or the other.")
    default = HELD_OUT if model.protocol else DEFAULT_FOLDS
    cv = val if isinstance(val, Real) else default if model.cv is None else model.cv
    settings = {name: getattr(model, name) for name in _SOLVER_SETTINGS}
    trainer = Trainer(
        settings, model.reg, cv, model.repeats, model.device, model.protocol, model.scheduler is not None
    )
    check_device(model.device)
    _warn_of_idle_settings(model)
    return trainer


def _warn_of_idle_settings(model: "ImageClassifier") -> None:
    defaults = type(model)()
    for name, (other, values) in _NEEDS.items():
        if getattr(model, name) != getattr(defaults, name) and getattr(model, other) not in values:
            warn(f"The setting {name} has no effect unless the {other} is {' or '.join(values)}.")


def _representation(model: "ImageClassifier", data: Any, train: Split | None) -> Representation | None:
    if train is None or train.features is None:
        representation = choose_representation(model.features, data, model.device)
        settings = representation.get_params()
        if model.protocol == "dinov2" and settings.get("resize", 0) is None:
            # The paper crops 224 pixels from an image resized to 224, and not to the usual 256.
            representation.set_params(resize=settings["size"] or 224)
        return representation
    if model.features is not None:
        warn("The data holds saved features, so the choice of features has no effect.")
    return None if train.recipe is None else on_device(from_recipe(*train.recipe), model.device)


def _with_class_weights(trainer: Trainer, classes: np.ndarray) -> Trainer:
    """Match the keys of a `class_weight` dict to the classes by name."""
    weights = trainer.settings["class_weight"]
    if not isinstance(weights, dict) or not weights:
        return trainer
    for name, weight in weights.items():
        require_number(f"The weight of {name!r}", weight)
    names = np.array(list(weights))
    places = class_indices(names, classes)
    if (places < 0).any():
        raise LinealError(f"There is a weight for {listing(names[places < 0])}, but no such class.")
    matched = dict(zip(classes[places].tolist(), weights.values(), strict=True))
    return replace(trainer, settings={**trainer.settings, "class_weight": matched})


def _described(rows: Division, representation: Representation | None, cache: bool) -> Division:
    """Learn the representation from the training images alone, and give every row its features."""
    expected = check_classes(rows.train)
    held_out = [sample and sample.within(expected) for sample in (rows.val, rows.test)]
    if representation is not None and rows.train.split.features is None:
        representation.fit(rows.train.split.images, cache=cache)  # type: ignore[arg-type]
    for sample in filter(None, held_out):
        sample.check_fits(representation)
    train = rows.train.described(representation, cache)
    classes = check_classes(train)
    if lost := sorted(set(expected.tolist()) - set(classes.tolist())):
        warn(f"No image of {listing(lost)} can be read, so the model has no such class.")
    warn_of_conflicts(train)
    val, test = (sample and sample.within(classes).described(representation, cache) for sample in held_out)
    for sample in filter(None, (val, test)):
        if (width := sample.features.shape[1]) != train.features.shape[1]:
            raise LinealError(
                f"The {sample.role} rows have {width:,} features, "
                f"but the training rows have {train.features.shape[1]:,}."
            )
    return Division(train, val, test)


def _solve(trainer: Trainer, rows: Division, preprocessor: Preprocessor) -> tuple[Solution, Scored]:
    """The model, and the training and validation rows with their held-out scores."""
    sample = rows.train if rows.val is None else rows.train.followed_by(rows.val)
    X, y, groups = sample.features, sample.split.labels, sample.fold_groups()
    if rows.val is None:
        solution, scores = trainer.cross_validate(X, y, groups, preprocessor)
    else:
        solution, scores = trainer.validate(X, y, len(rows.train.split), preprocessor)
    source = trainer.source(solution) if rows.val is None else "validation set"
    labels = class_indices(y, solution.classes)
    return solution, Scored(sample.split, X, labels, scores, source, sample.skipped, groups=groups)


def _evaluate(model: "ImageClassifier", rows: Division, training: Scored, test: Any) -> None:
    validation = training if rows.val is None or model.protocol else model._scored(rows.val, training.source)
    unscored = np.isnan(validation.scores[:, 0]).all()
    model.validation_ = None if unscored else validation.evaluation(model.classes_)
    source = f"{100 * float(test):.3g}% test split" if isinstance(test, Real) else "test set"
    model.testing_ = model._scored(rows.test, source) if rows.test else None
    model.test_ = model.testing_.evaluation(model.classes_) if model.testing_ else None
    model.skipped_ = [
        entry for sample in (rows.train, rows.val, rows.test) if sample for entry in sample.skipped
    ]
