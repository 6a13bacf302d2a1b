"""A paired test that suits any metric, and counts both the choice of shots and the choice of test images.

The test rows are dealt into blocks, and a run is scored on all of them and then without each block in turn.
That is the delete-a-group jackknife (Kott 2001). A run is thus summed up by a short row of numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lineal.errors import LinealError

_BLOCKS = 30
LEVEL = 0.05


@dataclass(frozen=True)
class Difference:
    """The mean difference, its 95% interval and the two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float


def deal_blocks(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """A block for each row. Each class is spread over the blocks, and a group stays in one."""
    groups = np.arange(len(labels)) if groups is None else groups
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    classes = np.unique(labels[first], return_inverse=True)[1]
    order = np.lexsort((np.random.default_rng(0).random(len(first)), classes))
    return (np.argsort(order) % _BLOCKS)[members]


def jackknife(metric: Callable[[np.ndarray], float], blocks: np.ndarray, n_blocks: int) -> np.ndarray:
    """`metric` of a mask of rows: of them all, and then of all but each block."""
    whole = metric(np.ones(len(blocks), bool))
    values = np.full(1 + n_blocks, whole)
    for block in np.unique(blocks):
        try:
            values[1 + block] = metric(kept) if (kept := blocks != block).any() else whole
        except LinealError:  # The block held the last rows of a class that the metric needs.
            continue
    return np.where(np.isnan(values), whole, values)


def _variance(left_out: np.ndarray) -> np.ndarray:
    return (left_out.shape[-1] - 1) * left_out.var(axis=-1)


def paired_test(first: np.ndarray, second: np.ndarray) -> Difference:
    """Of `first - second`, which have a row from `jackknife` for each seed, or one row for all the seeds."""
    from scipy.special import stdtr, stdtrit

    differences = first - second
    whole, left_out = differences[:, 0], differences[:, 1:]
    (n_seeds, n_blocks), mean = left_out.shape, float(whole.mean())
    if n_blocks < 2:
        return Difference(mean, -np.inf, np.inf, 1.0)
    by_images, by_shots = float(_variance(left_out.mean(axis=0))), 0.0
    if n_seeds > 1:
        # Part of the spread between seeds is the test images' own noise, which is counted already.
        counted = _variance(left_out - left_out.mean(axis=0)).mean() / (n_seeds - 1)
        by_shots = max(float(whole.var(ddof=1) / n_seeds - counted), 0.0)
    if (variance := by_images + by_shots) < 1e-24:
        return Difference(mean, mean, mean, float(abs(mean) < 1e-12))
    # Satterthwaite's degrees of freedom.
    freedom = variance**2 / (by_images**2 / (n_blocks - 1) + by_shots**2 / max(n_seeds - 1, 1))
    margin = float(stdtrit(freedom, 1 - LEVEL / 2)) * variance**0.5
    return Difference(
        mean, mean - margin, mean + margin, 2 * float(stdtr(freedom, -abs(mean) / variance**0.5))
    )
