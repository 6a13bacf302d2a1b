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
from lineal.linear.examples import Examples, Preprocess
from lineal.linear.fitting import Fit, Search, fit_at, fit_best
from lineal.linear.rows.devices import to_device
from lineal.linear.settings import Settings
from lineal.model.decision import Decision, MultiLabel, SingleLabel
from lineal.model.fitted import FitRecord, Model
from lineal.preprocessing.feature_map import UNIT_LENGTH, FeatureMap, precision
from lineal.preprocessing.statistics import Preprocessing
from lineal.training.holdout import Division
from lineal.training.metrics import Scored
from lineal.training.samples import Sample, class_indices
from lineal.training.scheduler import spread
from lineal.training.settings import TrainingSettings, solver_settings


def plan_fit(settings: TrainingSettings, cv: Any, train: Sample) -> tuple[Settings, Search | None]:
    """The solver's settings, checked, and the search for `reg`. `cv` 0 holds nothing out, and has none."""
    if train.multi_label:
        settings.check_for_several_labels()
    weights = _matched_weights(settings.class_weight, train.classes)
    solver = Settings.of(**solver_settings(settings.recorded()) | {"class_weight": weights})
    solver = solver.for_labels(train.split.labels)
    if cv == 0:
        require_number("reg", settings.reg)
        return solver, None
    regs = (settings.protocol or "auto") if settings.reg == "auto" else [settings.reg]
    search = Search(regs, cv, settings.repeats, settings.scoring)
    search.check(settings.loss, settings.penalty, settings.solver)
    return solver, search


def solve(
    settings: TrainingSettings,
    cv: Any,
    rows: Division,
    representation: Representation | None,
    preprocessor: Preprocessing,
    groups: np.ndarray | None,
) -> tuple[Model, Scored]:
    """The model, and the training and validation rows with their held-out scores (NaN where they have none).

    A validation set takes the place of `cv`. Only a protocol then refits on it.
    """
    sample = rows.train if rows.val is None else rows.train.followed_by(rows.val)
    y, classes = sample.split.labels, sample.classes
    solver, search = plan_fit(settings, cv, sample)
    if rows.val is not None:
        assert search is not None
        split = np.split(np.arange(len(y)), [len(rows.train.split)])
        search = replace(search, cv=[split], refit=bool(settings.protocol))
    X, preprocessing, in_folds = _prepared(sample.features, preprocessor, settings.solver, bool(search))
    examples = Examples(_placed(X, settings), y, solver, None, None if rows.val else groups, in_folds)
    if search:
        fit = fit_best(examples, search)
        scores = fit.held_out_scores
    else:
        fit = fit_at(examples, float(settings.reg))
        scores = np.broadcast_to(np.nan, (len(y), len(classes)))
    decision = _decision(fit, solver, sample.multi_label, scores)
    record = _record(fit, settings, preprocessor.method, sample if settings.protocol else rows.train)
    preprocessing = preprocessing or fit.preprocessor
    model = Model(classes, representation, preprocessing, fit.coef, fit.intercept, decision, record)
    source = _source(cv, record) if rows.val is None else "validation set"
    scored = Scored(sample.split, sample.features, sample.targets(classes), scores, source, sample.skipped)
    return model, replace(
        scored,
        groups=groups if rows.val is None else None,
        decision=decision,
        validation_start=len(rows.train.split) if rows.val else None,
    )


def _decision(fit: Fit, solver: Settings, multi_label: bool, held_out: np.ndarray) -> Decision:
    """Without held-out scores, a hinge has nothing to fit its probabilities on."""
    untuned = 1.0 if solver.loss.calibrated else np.nan
    if not multi_label:
        return SingleLabel(untuned if fit.held_out_scores is None else float(fit.temperature))
    if fit.offset is None or fit.thresholds is None or np.isnan(held_out[:, 0]).all():
        return MultiLabel.untuned(len(fit.intercept), untuned)
    return MultiLabel(fit.temperature, fit.offset, fit.thresholds)


def _prepared(
    X: np.ndarray, method: Preprocessing, solver: str, has_folds: bool
) -> tuple[np.ndarray, FeatureMap | None, Preprocess | None]:
    """The rows to fit on, and the map that made them or else the preprocessing to learn in each fold."""
    # Centring moves only the unpenalised bias of the optimum, so the exact solver can skip the copy.
    if method.method in (("none", "center") if solver == "auto" else ("none",)):
        return X, None, None
    # Unit length takes nothing from other rows, so it need not be fitted in each fold.
    if has_folds and method.method != UNIT_LENGTH:
        return X, None, lambda rows, _, weights: (fitted := method.fit(rows, weights), fitted.apply)
    fitted = method.fit(X, np.ones(len(X)))
    return (
        map_rows(lambda rows: fitted.apply(X[rows]), X, fitted.factor.shape[-1], precision(X)),
        fitted,
        None,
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


def _record(fit: Fit, settings: TrainingSettings, preprocess: str, trained: Sample) -> FitRecord:
    return FitRecord(
        settings=settings.recorded(),
        preprocess=preprocess,
        reg=fit.reg,
        objective=fit.objective,
        gap=fit.gap,
        n_train=len(trained.digests),
        training_digests=np.unique(trained.digests),
        history=fit.history,
        cv_results=fit.cv_results.stacked(),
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
