"""How good the model is on the photos that have no label yet, and whether more labels still help.

Suggested photos are harder than the rest, so only the spot checks count: photos drawn at random, each scored
by a model that was not trained on it. As labelling uses up the hard photos, the rest become easier than the
early spot checks were. So the checks are post-stratified: each range of confidence weighs as much as it does
among the unlabelled photos now.
"""

from dataclasses import dataclass

import numpy as np

from lineal._support.out_of_core import take_rows
from lineal.app.feed import Feed
from lineal.app.guesser import Guesser, LabelledRows, default_settings, gather_examples, refit
from lineal.app.sheet import CONFIRMED, Entry
from lineal.linear.examples import Examples
from lineal.linear.fitting import Search, fit_best
from lineal.model.decision import Decision, MultiLabel, SingleLabel
from lineal.report.suspects import suspect_rows
from lineal.training.metrics import wilson_interval

#: With fewer spot checks the interval is some 40 points wide, and no figure is given.
FEWEST_CHECKS = 16
#: The quantiles of confidence that divide the spot checks. Most mistakes lie in the lowest ranges.
_STRATA = (0.125, 0.25, 0.375, 0.5, 0.75)
_MOST_SCORED = 5000
#: Among several labels, one that is given or left out is suspect if the model gives that a lower chance.
_UNLIKELY = 0.05
#: A smaller gain in accuracy from doubling the labels counts as none, given so many spot checks to see it in.
_LEAST_GAIN, _CHECKS_FOR_NO_GAIN = 0.015, 100


@dataclass(frozen=True)
class Accuracy:
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Assessment:
    """`trend` is "rising", "level" or "unknown". `suspects` has the held-out guess for each doubted photo."""

    model: Guesser
    n_checks: int
    accuracy: Accuracy | None
    trend: str
    suspects: dict[int, tuple[str, ...]]


def assess(entries: dict[int, Entry], feed: Feed, multi_label: bool) -> Assessment | None:
    """Cross-validate as `lineal train` does. None until there is something to learn."""
    examples = gather_examples(entries, feed, multi_label)
    if not examples.can_be_learned:
        return None
    model, held_out = _cross_validate(examples, feed.groups[examples.photos])
    guessed, _, confidence = model.decide(held_out)
    suspects = {
        photo: tuple(np.array(examples.classes, object)[guessed[row]])
        for row in _suspects(examples, model, held_out)
        if entries[photo := int(examples.photos[row])].mark != CONFIRMED
        and (guessed[row] != examples.targets[row]).any()
    }
    checks = np.array([entries[photo].check for photo in examples.photos.tolist()])
    unlabelled = feed.ready.copy()
    unlabelled[[photo for photo, entry in entries.items() if not entry.is_open]] = False
    if checks.sum() < FEWEST_CHECKS or not unlabelled.any():
        return Assessment(model, int(checks.sum()), None, "unknown", suspects)
    pool = take_rows(feed.X, np.flatnonzero(unlabelled)[-_MOST_SCORED:])
    # The only photo of a class has no held-out score. A model without it would have been wrong.
    hits = (guessed == examples.targets).all(axis=1) & ~np.isnan(confidence)
    accuracy = estimate(hits[checks], confidence[checks], model.guess(pool).confidence)
    return Assessment(model, int(checks.sum()), accuracy, _trend(examples, checks, model, pool), suspects)


def estimate(hits: np.ndarray, confidence: np.ndarray, pool: np.ndarray) -> Accuracy:
    """The accuracy on photos with the confidences `pool`, from checked photos. NaN is of average weight."""
    weights, known = np.full(len(hits), 1 / len(hits)), ~np.isnan(confidence)
    if known.any():
        edges = np.unique(np.quantile(confidence[known], _STRATA, method="lower"))
        edges = edges[edges < confidence[known].max()]
        strata = np.searchsorted(edges, confidence[known])
        shares = np.bincount(np.searchsorted(edges, pool), minlength=len(edges) + 1) / len(pool)
        weights[known] = known.mean() * (shares / np.bincount(strata))[strata]
    value = float(np.clip(weights @ hits, 0, 1))
    # Kish's effective sample size. A few remaining photos also differ from their expectation.
    size = 1 / (weights @ weights + 1 / len(pool))
    low, high = wilson_interval(value * size, size)
    return Accuracy(value, max(float(low), 0.0), min(float(high), 1.0))


def _cross_validate(examples: LabelledRows, groups: np.ndarray) -> tuple[Guesser, np.ndarray]:
    fit = fit_best(Examples(examples.X, examples.y, default_settings(), None, groups), Search())
    decision: Decision = SingleLabel(fit.temperature)
    if fit.offset is not None and fit.thresholds is not None:
        decision = MultiLabel(fit.temperature, fit.offset, fit.thresholds)
    model = Guesser(examples.classes, fit.coef, fit.intercept, fit.reg * len(groups), decision)
    return model, fit.held_out_scores


def _suspects(examples: LabelledRows, model: Guesser, held_out: np.ndarray) -> list[int]:
    if not examples.multi_label:
        return suspect_rows(held_out, examples.y).tolist()
    chances = model.decision.probabilities(held_out)
    least = np.where(examples.targets, chances, 1 - chances).min(axis=1)
    return np.argsort(least)[: np.count_nonzero(least < _UNLIKELY)].tolist()


def _trend(examples: LabelledRows, checks: np.ndarray, model: Guesser, pool: np.ndarray) -> str:
    """Compare the models of all the suggested photos and of their earlier half."""
    chosen, checked = np.flatnonzero(~checks), examples.take(np.flatnonzero(checks))
    early, late = (refit(examples.take(rows), tuned=model) for rows in (chosen[: len(chosen) // 2], chosen))
    if early is None or late is None:
        return "unknown"
    # No more can have been gained than the share of guesses that changed, and that takes no labels to see.
    if (early.guess(pool).chosen != late.guess(pool).chosen).any(axis=1).mean() < _LEAST_GAIN:
        return "level"
    before, now = (
        (fit.guess(checked.X).chosen == checked.targets).all(axis=1).mean() for fit in (early, late)
    )
    if now - before >= _LEAST_GAIN:
        return "rising"
    return "level" if checks.sum() >= _CHECKS_FOR_NO_GAIN else "unknown"
