"""From held-out predictions to the confidence above which a wanted accuracy holds."""

import numpy as np
from scipy.special import betaincinv

from lineal.model.accuracy_curve import AccuracyCurve

_POINTS = 100
#: The chance that a bound is too high. It is half the usual 5%, as the best of many cutoffs is then taken.
_RISK = 0.025


def effective_size(groups: np.ndarray) -> float:
    """How many independent rows these are worth, if the rows of a group are right or wrong together.

    This is Kish's effective sample size. With groups of one size it is their number.
    """
    sizes = np.unique(groups, return_counts=True)[1].astype(float)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def accuracy_curve(
    confidence: np.ndarray, hits: np.ndarray, groups: np.ndarray | None = None
) -> AccuracyCurve:
    """Clopper-Pearson bounds at many cutoffs, from each row's top probability and whether it was right."""
    cutoffs = np.unique(np.quantile(confidence, np.arange(_POINTS) / _POINTS, method="lower"))
    members = np.arange(len(hits)) if groups is None else np.unique(groups, return_inverse=True)[1]
    share, bounds = np.empty((2, len(cutoffs)))
    for index, cutoff in enumerate(cutoffs):
        accepted = confidence >= cutoff
        n, right = effective_size(members[accepted]), hits[accepted].mean()
        share[index] = accepted.mean()
        bounds[index] = betaincinv(n * right, n * (1 - right) + 1, _RISK) if right else 0.0
    # If every held-out photo is good enough, a new one need not be as confident as the least of them.
    cutoffs[0] = 0
    return AccuracyCurve(cutoffs.astype(np.float64), share, bounds)
