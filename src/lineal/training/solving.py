"""From features to a model: choose `reg` on held-out rows, then fit on all the training rows."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from lineal._support.checks import require_number
from lineal._support.out_of_core import map_rows
from lineal._support.text import listing
from lineal.errors import LinealError
from lineal.features.base import Representation
from lineal.linear.cross_validated import LinearClassifierCV
from lineal.linear.estimators import LinearClassifier
from lineal.linear.rows.devices import to_device
from lineal.model.fitted import FitRecord, Model
from lineal.preprocessing.estimator import Preprocessor
from lineal.preprocessing.feature_map import UNIT_LENGTH, FeatureMap, precision
from lineal.training.holdout import Division
from lineal.training.metrics import Scored
from lineal.training.samples import Sample, class_indices
from lineal.training.scheduler import spread
from lineal.training.settings import TrainingSettings, solver_settings

Estimator = LinearClassifier | LinearClassifierCV


def make_estimator(settings: TrainingSettings, cv: Any, classes: np.ndarray) -> Estimator:
    """The linear classifier to fit, with its settings checked. `cv` 0 holds nothing out."""
    shared = solver_settings(settings.recorded())
    shared["class_weight"] = _matched_weights(settings.class_weight, classes)
    estimator: Estimator
    if cv == 0:
        estimator = LinearClassifier(reg=float(settings.reg), **shared)
    else:
        regs = (settings.protocol or "auto") if settings.reg == "auto" else [settings.reg]
        estimator = LinearClassifierCV(regs, cv, repeats=settings.repeats, **shared)
    estimator.check_settings()
    return estimator


def solve(
    settings: TrainingSettings,
    cv: Any,
    rows: Division,
    representation: Representation | None,
    preprocessor: Preprocessor,
) -> tuple[Model, Scored]:
    """The model, and the training and validation rows with their held-out scores (NaN where they have none).

    A validation set takes the place of `cv`. Only a protocol then refits on it.
    """
    sample = rows.train if rows.val is None else rows.train.followed_by(rows.val)
    y, groups = sample.split.labels, sample.fold_groups()
    estimator = make_estimator(settings, cv, np.unique(y))
    if rows.val is None:
        preprocessing = _fit(estimator, settings, preprocessor, sample.features, y, groups)
    else:
        split = np.split(np.arange(len(y)), [len(rows.train.split)])
        estimator.set_params(cv=[split], refit=bool(settings.protocol))
        preprocessing = _fit(estimator, settings, preprocessor, sample.features, y, None)

    classes = estimator.classes_
    if isinstance(estimator, LinearClassifierCV):
        scores, temperature = estimator.held_out_scores_, float(estimator.temperature_)
    else:  # Without held-out scores, a hinge has nothing to fit its probabilities on.
        scores = np.broadcast_to(np.nan, (len(y), len(classes)))
        temperature = 1.0 if hasattr(estimator, "predict_proba") else np.nan
    record = _record(estimator, settings, preprocessor.method, sample if settings.protocol else rows.train)
    model = Model(
        classes, representation, preprocessing, estimator.coef_, estimator.intercept_, temperature, record
    )
    source = _source(cv, record) if rows.val is None else "validation set"
    scored = Scored(sample.split, sample.features, class_indices(y, classes), scores, source, sample.skipped)
    return model, replace(scored, groups=groups, validation_start=len(rows.train.split) if rows.val else None)


def _fit(
    estimator: Estimator,
    settings: TrainingSettings,
    preprocessor: Preprocessor,
    X: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray | None,
) -> FeatureMap | None:
    """Fit `estimator`, and return the preprocessing to whose output its weights apply."""
    searches, preprocessing = isinstance(estimator, LinearClassifierCV), None
    # Centring moves only the unpenalised bias of the optimum, so the exact solver can skip the copy.
    is_needed = preprocessor.method not in (("none", "center") if settings.solver == "auto" else ("none",))
    # Unit length takes nothing from other rows, so it need not be fitted in each fold.
    in_folds = is_needed and searches and preprocessor.method != UNIT_LENGTH
    if in_folds:
        estimator.set_params(preprocessor=preprocessor)
    elif is_needed:
        preprocessing = preprocessor.fit(X).map_
        X = _preprocessed(preprocessing, X)
    estimator.fit(_placed(X, settings), y, **({"groups": groups} if searches else {}))
    return estimator.preprocessor_.map_ if in_folds else preprocessing


def _preprocessed(preprocessing: FeatureMap, X: np.ndarray) -> np.ndarray:
    return map_rows(
        lambda rows: preprocessing.apply(X[rows]), X, preprocessing.factor.shape[-1], precision(X)
    )


def _placed(X: np.ndarray, settings: TrainingSettings) -> Any:
    if settings.device != "cpu":
        return to_device(X, settings.device)
    return X if settings.scheduler is None else spread(X)


def _matched_weights(weights: Any, classes: np.ndarray) -> Any:
    """Match the keys of a `class_weight` dict to the classes by name."""
    if not isinstance(weights, dict) or not weights:
        return weights
    for name, weight in weights.items():
        require_number(f"The weight of {name!r}", weight)
    names = np.array(list(weights))
    places = class_indices(names, classes)
    if (places < 0).any():
        raise LinealError(f"There is a weight for {listing(names[places < 0])}, but no such class.")
    return dict(zip(classes[places].tolist(), weights.values(), strict=True))


def _record(estimator: Estimator, settings: TrainingSettings, preprocess: str, trained: Sample) -> FitRecord:
    return FitRecord(
        settings=settings.recorded(),
        preprocess=preprocess,
        reg=float(getattr(estimator, "reg_", settings.reg)),
        objective=float(estimator.objective_),
        gap=float(estimator.gap_),
        n_train=len(trained.digests),
        training_digests=np.unique(trained.digests),
        history=estimator.history_,
        cv_results=estimator.cv_results_.stacked() if isinstance(estimator, LinearClassifierCV) else {},
    )


def _source(cv: Any, record: FitRecord) -> str:
    """Where the held-out scores come from, in words."""
    repeats = record.settings["repeats"]
    times = f" x {repeats}" if repeats > 1 else ""
    if isinstance(cv, Integral):
        folds = np.shape(record.cv_results.get("fold_accuracy", ()))[-1] // repeats
        return f"{folds}-fold cross-validation{times}"
    if isinstance(cv, Real):
        return f"{100 * float(cv):.3g}% validation split{times}"
    return f"cross-validation by {type(cv).__name__}"
