"""The logistic-regression sweeps of the CLIP and DINOv2 papers, which are stated in scikit-learn's `C`."""

from collections.abc import Callable

from lineal.linear.selection.validation import Validation

#: Fits at one C, and gives the validation accuracy.
Accuracy = Callable[[float], float]

HELD_OUT = 0.1
_MAX_ITER = 1000
_FIRST_LOOK = 30


def reg_for(C: float, n_rows: float, n_classes: int) -> float:
    """scikit-learn sums its loss, halves its penalty, and has one row of weights for two classes."""
    return (1 if n_classes == 2 else 0.5) / (C * n_rows)


def try_candidate(validation: Validation, reg: float) -> float:
    """The accuracy at `reg`. A slow candidate gets its full iterations only if it could still win.

    Weak penalties take by far the longest, and are often many standard errors behind the best.
    """
    trial = validation.run(reg, _FIRST_LOOK)
    best = max(other.accuracy for other in validation.trials.values())
    error = (max(best * (1 - best), 0.01) / len(trial.hits)) ** 0.5
    cut_short = any(outcome.cut_short for outcome in trial.outcomes)
    if cut_short and trial.accuracy >= best - 4 * error:
        trial = validation.run(reg, _MAX_ITER - _FIRST_LOOK)
    return trial.accuracy


def dinov2(accuracy: Accuracy) -> None:
    """45 values of C from 1e-6 to 1e5."""
    for quarter in range(-24, 21):
        accuracy(10 ** (quarter / 4))


def clip(accuracy: Accuracy) -> None:
    """1/C from 1e6 to 1e-6 in steps of two decades, halved around the peak down to an eighth of a decade."""
    found = {eighth: accuracy(10 ** (eighth / 8)) for eighth in range(-48, 49, 16)}
    for step in (8, 4, 2, 1):
        peak = max(sorted(found), key=found.__getitem__)
        found |= {
            eighth: accuracy(10 ** (eighth / 8)) for eighth in (peak - step, peak + step) if abs(eighth) <= 48
        }


PROTOCOLS: dict[str, Callable[[Accuracy], None]] = {"clip": clip, "dinov2": dinov2}
