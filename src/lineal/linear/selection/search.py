"""Which values of `reg` to try, and which to keep."""

from collections.abc import Iterable

import numpy as np

from lineal.linear.losses import MarginLoss
from lineal.linear.path import Path
from lineal.linear.rows.arrays import namespace
from lineal.linear.selection.validation import Trial, Validation

_STEP = 10**0.5
_MOST_STEPS = 20
# A change of held-out loss too small to act on.
_NEGLIGIBLE = 3e-4


def typical_reg(path: Path, weights: np.ndarray) -> float:
    """A value that is usually within a decade of the best, from the data's scale alone."""
    objective = path.objective
    if path.settings.penalty == "l2":
        reg = (
            objective.geometry.spread
            / _count_rows(weights)
            * (1.0 if isinstance(objective.loss, MarginLoss) else 0.3)
        )
    else:
        # From about the largest entry of this gradient upward, every weight is zero.
        gradient = objective.evaluate(objective.zeros()).gradient[:, :-1]
        reg = float(namespace(gradient).max(abs(gradient))) / 100
    return float(f"{reg:.1e}") or 1.0


def walk(validation: Validation, regs: Iterable[float]) -> None:
    """Try values in order, until two steps and a decade have improved neither accuracy nor loss."""
    last_gain, idle = None, 0
    for reg in regs:
        earlier = list(validation.trials.values())
        trial = validation.run(reg)
        more_accurate = all(trial.accuracy > other.accuracy for other in earlier)
        if (
            last_gain is None
            or more_accurate
            or all(trial.loss < other.loss - _NEGLIGIBLE for other in earlier)
        ):
            last_gain, idle = reg, 0
        else:
            idle += 1
        if idle >= 2 and max(reg, last_gain) >= 9 * min(reg, last_gain):
            return


def explore(validation: Validation, typical: float, scoring: str) -> None:
    """Walk down from well above the typical value, then up for as long as the best is at the top."""

    def rung(steps: int) -> float:
        return float(f"{typical * _STEP**steps:.1e}")

    # Far below the typical value, the classes separate and a decade changes little.
    walk(validation, map(rung, [*range(3, -4, -1), *range(-4, 3 - _MOST_STEPS, -2)]))
    for steps in range(4, _MOST_STEPS):
        top = validation.trials[max(validation.trials)]
        below = validation.trials[rung(steps - 2)]
        # Accuracy is too noisy to be the only sign that the best lies further up.
        wanted = choose(validation, scoring) is top or top.loss < below.loss - _NEGLIGIBLE
        if not wanted or (steps > 5 and abs(top.loss - below.loss) < _NEGLIGIBLE):
            return
        validation.run(rung(steps))


def choose(validation: Validation, scoring: str) -> Trial:
    """The most accurate trial, or with "auto" the one of least loss among those about as accurate.

    Accuracy is noisy, and on a small set it often peaks where the probabilities are nearly uniform. "About
    as accurate" is within one standard error of the difference on the same rows. Ties go to the larger reg.
    """
    trials = sorted(validation.trials.values(), key=lambda trial: -trial.reg)
    best = max(trials, key=lambda trial: trial.accuracy)
    if scoring == "accuracy":
        return best
    weights = validation.row_weights

    def is_close(trial: Trial) -> bool:
        disagreeing = weights[trial.hits != best.hits].sum() / weights.sum()
        return best.accuracy - trial.accuracy <= np.sqrt(disagreeing / _count_rows(weights)) + 1e-12

    close = list(filter(is_close, trials))
    least = min(trial.loss for trial in close)
    return next(trial for trial in close if trial.loss <= least + _NEGLIGIBLE)


def _count_rows(weights: np.ndarray) -> float:
    """Weights count as repeats, within reason."""
    return float(np.clip(weights.sum(), np.count_nonzero(weights), 100 * np.count_nonzero(weights)))
