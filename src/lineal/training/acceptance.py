"""From held-out predictions to the confidence above which a wanted accuracy holds."""

import numpy as np

from lineal.model.accuracy_curve import AccuracyCurve
from lineal.training.metrics import effective_size, wilson_interval

_POINTS = 100


def accuracy_curve(
    confidence: np.ndarray, hits: np.ndarray, groups: np.ndarray | None = None
) -> AccuracyCurve:
    """The low end of the 95% interval at many cutoffs, from each row's top probability and its hit.

    That bound is too high 2.5% of the time, which leaves room for taking the best of many cutoffs.
    """
    cutoffs = np.unique(np.quantile(confidence, np.arange(_POINTS) / _POINTS, method="lower"))
    members = np.arange(len(hits)) if groups is None else np.unique(groups, return_inverse=True)[1]
    share, bounds = np.empty((2, len(cutoffs)))
    for index, cutoff in enumerate(cutoffs):
        accepted = confidence >= cutoff
        n, right = effective_size(members[accepted]), hits[accepted].mean()
        share[index] = accepted.mean()
        bounds[index] = wilson_interval(n * right, n)[0]
    # If every held-out photo is good enough, a new one need not be as confident as the least of them.
    cutoffs[0] = 0
    return AccuracyCurve(cutoffs.astype(np.float64), share, bounds)
