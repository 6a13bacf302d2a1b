"""One whole fit, at a given `reg` or with a search for it. The estimators and the command both come here."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lineal import progress
from lineal._support.checks import require_choice, require_number
from lineal._support.parallel import blas_threads
from lineal.errors import DataError, LinealError, warn
from lineal.linear.examples import Examples
from lineal.linear.path import Path
from lineal.linear.rows.devices import full_precision
from lineal.linear.selection import multi_label, search
from lineal.linear.selection.calibration import fit_temperature, prior_temperature, two_shot_temperature
from lineal.linear.selection.folds import check_cv, make_folds
from lineal.linear.selection.protocols import PROTOCOLS, reg_for, try_candidate
from lineal.linear.selection.results import CvResults
from lineal.linear.selection.validation import Validation, scores_of
from lineal.linear.solvers.stopping import Goal, Solution

# Held-out figures settle long before the weights do, so folds stop at a looser gap: by these factors for a
# search and for a protocol, and at most at the last value.
_LOOSER, _LOOSER_IN_PROTOCOL, _LOOSEST = 100, 10, 3e-2


@dataclass(frozen=True)
class Search:
    """The parameters of `LinearClassifierCV` that have these names."""

    regs: Any = "auto"
    cv: Any = 5
    repeats: int = 1
    scoring: Any = "auto"
    refit: bool = True

    def __post_init__(self) -> None:
        check_cv(self.cv, self.repeats)
        search.find_scorer(self.scoring)
        if isinstance(self.regs, str):
            require_choice("regs", self.regs, ("auto", *PROTOCOLS))
        elif np.ndim(self.regs) != 1 or not len(self.regs):
            raise LinealError(f"regs must be 'auto' or a list of numbers, not {self.regs!r}.")
        for reg in () if isinstance(self.regs, str) else self.regs:
            require_number("reg", reg)

    @property
    def protocol(self) -> str | None:
        return self.regs if isinstance(self.regs, str) and self.regs in PROTOCOLS else None

    @property
    def listed(self) -> list[float]:
        return [] if isinstance(self.regs, str) else sorted(set(map(float, self.regs)), reverse=True)

    def check(self, loss: Any, penalty: str, solver: str) -> None:
        if self.protocol and (loss, penalty, solver) != ("softmax", "l2", "auto"):
            raise LinealError(f"The {self.regs} protocol is for the softmax loss, l2 and the default solver.")


@dataclass(frozen=True)
class Fit:
    """The estimators' fitted attributes of these names. Only a search fills those after `preprocessor`."""

    coef: np.ndarray
    intercept: np.ndarray
    objective: float
    gap: float
    history: dict[str, list[float]]
    learning_rate: float | None
    reg: float
    preprocessor: Any = None
    cv_results: CvResults = field(default_factory=CvResults)
    held_out_scores: Any = None
    temperature: Any = 1.0
    offset: np.ndarray | None = None
    thresholds: np.ndarray | None = None
    C: float | None = None

    @classmethod
    def of(cls, solution: Solution, reg: float, tol: float, **others: Any) -> Fit:
        proof, gap = solution.proof, solution.gap
        assert proof is not None
        if solution.shortfall:
            from sklearn.exceptions import ConvergenceWarning

            reached = "before the gradient" if np.isnan(gap) else f"at a gap of {gap:.1e}, before it"
            message = f"The fit stopped {reached} came down to {tol:g}, because {solution.shortfall}."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        figures = proof.certificate.objective, gap, solution.history.columns, solution.learning_rate
        return cls(proof.coef, proof.intercept, *figures, reg, **others)


@dataclass(frozen=True)
class _Choice:
    """What a search found. The first four are the `Fit`'s."""

    reg: float
    cv_results: CvResults
    held_out_scores: Any
    C: float | None
    #: For each row, whether a fold that had its class scored it.
    known: np.ndarray


def fit_at(examples: Examples, reg: float) -> Fit:
    with blas_threads(), full_precision(examples.X):
        preprocessor, path = examples.path(examples.weights)
        return Fit.of(path.fit(reg), reg, examples.settings.tol, preprocessor=preprocessor)


def fit_best(examples: Examples, plan: Search) -> Fit:
    """Choose `reg` on held-out rows, fit at it, and calibrate on the held-out scores."""
    labels, given, settings = examples.labels, examples.weights, examples.settings
    strata = multi_label.strata(labels, plan.cv, examples.groups) if labels.ndim == 2 else examples.y
    folds = make_folds(plan.cv, strata, examples.groups, plan.repeats, settings.seed)
    folds = [(train, held) for train, held in folds if given[train].any() and given[held].any()]
    if plan.protocol and not folds:
        raise DataError("A protocol needs validation rows, but no class has enough examples to spare one.")
    weights = given if plan.refit or not folds else examples.only(folds[0][0])
    with blas_threads(), full_precision(examples.X):
        preprocessor, path = examples.path(weights, with_folds=bool(folds))
        choice = _search(examples, plan, path, folds, weights)
        scores, known = choice.held_out_scores, choice.known * given
        fit = Fit.of(path.fit(choice.reg), choice.reg, settings.tol, preprocessor=preprocessor, C=choice.C)
        fit = replace(fit, cv_results=choice.cv_results, held_out_scores=scores)
        if labels.ndim == 2:
            temperatures, offset, thresholds = multi_label.calibrate(scores, labels, known)
            return replace(fit, temperature=temperatures, offset=offset, thresholds=thresholds)
        if not known.any():
            return replace(fit, temperature=_prior(path, labels))
        temperature = fit_temperature(scores, labels, known)
        if len(folds) == 2 * plan.repeats and np.bincount(labels, given).max() <= 2:
            temperature = two_shot_temperature(temperature, _prior(path, labels))
        return replace(fit, temperature=temperature)


def _prior(path: Path, labels: np.ndarray) -> float:
    """The temperature that the final model's scores of its own rows suggest."""
    present, rows = ~path.objective.rows.absent, path.objective.rows
    own = scores_of(rows, path.objective.scorer(path.start))[:, present]
    return prior_temperature(own, (np.cumsum(present) - 1)[labels[rows.weights > 0]])


def _search(examples: Examples, plan: Search, path: Path, folds: list[Any], weights: np.ndarray) -> _Choice:
    settings, n_classes = examples.settings, len(examples.classes)
    listed, protocol = plan.listed, plan.protocol
    typical = (
        listed[len(listed) // 2] if listed else search.typical_reg(path.objective, examples.count(weights))
    )
    if not folds:
        warn(f"Nothing could be held out, so reg={typical:g} is not validated.")
        table = CvResults.of(listed, np.full((len(listed), 3), np.nan), np.empty((len(listed), 0)), False)
        scores = np.full((len(weights), n_classes), np.nan)
        return _Choice(typical, table, scores, None, np.zeros(len(weights), bool))
    tol = min((_LOOSER_IN_PROTOCOL if protocol else _LOOSER) * settings.tol, max(_LOOSEST, settings.tol))
    goal = Goal(tol, settings.max_iter, certify=bool(protocol), settle=bool(protocol))
    n_rows = float(np.mean([examples.only(train).sum() for train, _ in folds]))
    with progress.task("Cross-validating", len(listed) * len(folds) or None) as advance:
        scorer = search.find_scorer(plan.scoring)
        validation = Validation(
            examples, path, folds, goal, scorer, advance, all_folds=bool(listed or protocol)
        )
        if protocol:
            PROTOCOLS[protocol](lambda C: try_candidate(validation, reg_for(C, n_rows, n_classes)))
        elif listed:
            search.walk(validation, listed)
        else:
            search.explore(validation, typical, plan.scoring)
        reg = search.choose(validation, "accuracy" if protocol else plan.scoring).reg
        scores, known, table = validation.finish(reg, listed or sorted(validation.trials, reverse=True))
    if not protocol:
        return _Choice(reg, table, scores, None, known)
    # The formula is its own inverse. It is C that carries over to the final fit, and not reg.
    table["C"] = np.array([reg_for(value, n_rows, n_classes) for value in table["reg"]])
    table["gap"] = np.array([validation.trials[value].gap for value in table["reg"]])
    C = reg_for(reg, n_rows, n_classes)
    return _Choice(reg_for(C, float(weights.sum()), n_classes), table, scores, C, known)
