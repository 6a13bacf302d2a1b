"""Which values of `reg` to try, and which to keep."""

from collections.abc import Iterable
from typing import Any

from lineal.linear.arrays import namespace
from lineal.linear.objective import Objective
from lineal.linear.selection.validation import Trial, Validation

_STEP = 10**0.5
_MOST_STEPS = 20
# A change of held-out loss too small to act on.
_NEGLIGIBLE = 3e-4
_CLEAR_RISE = 0.02
# A scorer's peak is passed over if a value within this share of it is this much more accurate.
_CLOSE_SCORE, _COLLAPSE = 0.03, 0.1
# The best L2 value, as a share of the total variance for each example, on pixels, descriptors and embeddings.
_TYPICAL_SHARE, _TYPICAL_SHARE_WITH_CORNERS = 0.3, 1.0


def find_scorer(scoring: Any) -> Any:
    """A function of held-out scores, classes, labels and weights; None if accuracy and loss are enough."""
    if scoring in ("auto", "accuracy"):
        return None
    from lineal.linear.selection.scoring import find  # It loads scikit-learn.

    return find(scoring)


def typical_reg(objective: Objective, n_examples: float) -> float:
    """A value that is usually within a factor of ten of the best, from the data's scale alone."""
    if objective.penalty.absolute:
        # From about the largest entry of this gradient upward, every weight is zero.
        gradient = objective.evaluate(objective.zeros()).gradient[:, :-1]
        reg = float(namespace(gradient).max(abs(gradient))) / 100
    else:
        share = _TYPICAL_SHARE_WITH_CORNERS if objective.loss.box else _TYPICAL_SHARE
        reg = share * objective.spectrum.total_variance / n_examples
    return float(f"{reg:.1e}") or 1.0


def walk(validation: Validation, regs: Iterable[float], hasty: bool = False) -> None:
    """Try values in order, until two in a row, spanning a factor of ten, improve neither score nor loss.

    If `hasty`, one is enough when its loss is clearly higher: the weakest values take the longest.
    """
    last_gain, idle = None, 0
    for reg in regs:
        earlier = list(validation.trials.values())
        trial = validation.run(reg)
        higher = all(trial.score > other.score for other in earlier)
        if last_gain is None or higher or all(trial.loss < other.loss - _NEGLIGIBLE for other in earlier):
            last_gain, idle = reg, 0
        else:
            idle += 1
            if hasty and trial.loss > (1 + _CLEAR_RISE) * min(other.loss for other in earlier):
                return
        if idle >= 2 and max(reg, last_gain) >= 9 * min(reg, last_gain):
            return


def explore(validation: Validation, typical: float, scoring: Any) -> None:
    """Walk down from well above the typical value, then up for as long as the best is at the top."""

    def rung(steps: int) -> float:
        return float(f"{typical * _STEP**steps:.1e}")

    # Far below the typical value, the classes separate and a decade changes little.
    walk(validation, map(rung, [*range(2, -4, -1), *range(-4, 3 - _MOST_STEPS, -2)]), hasty=True)
    for steps in range(3, _MOST_STEPS):
        top = validation.trials[max(validation.trials)]
        below = validation.trials[rung(steps - 2)]
        # Accuracy is too noisy to be the only sign that the best lies further up.
        wanted = choose(validation, scoring) is top or top.loss < below.loss - _NEGLIGIBLE
        if not wanted or (steps > 5 and abs(top.loss - below.loss) < _NEGLIGIBLE):
            return
        validation.run(rung(steps))


def choose(validation: Validation, scoring: Any) -> Trial:
    """The trial of highest score, or with "auto" the one of least loss among those about as accurate.

    Accuracy is noisy, and on a small set it often peaks where the probabilities are nearly uniform. "About
    as accurate" is within one standard error (Breiman and others 1984). Ties go to the larger reg.
    """
    trials = sorted(validation.trials.values(), key=lambda trial: -trial.reg)
    best = max(trials, key=lambda trial: trial.score)
    if scoring != "auto" and validation.multi_label:
        return best
    if scoring != "auto":
        # A ranking such as AUROC survives a penalty so strong that the bias alone decides every class.
        close = [t for t in trials if t is best or t.score >= best.score - _CLOSE_SCORE * abs(best.score)]
        least = max(trial.accuracy for trial in close) - _COLLAPSE
        return max((trial for trial in close if trial.accuracy >= least), key=lambda trial: trial.score)
    if not validation.multi_label:
        # On only some of the folds, accuracy overrules the steadier loss only where it is clearly higher.
        errors = 1 if len(best.outcomes) == len(validation.folds) else 3
        trials = [
            t
            for t in trials
            if best.accuracy - t.accuracy <= errors * validation.standard_error(t, best) + 1e-9
        ]
    least = min(trial.calibrated_loss for trial in trials)
    return next(trial for trial in trials if trial.calibrated_loss <= least + _NEGLIGIBLE)
