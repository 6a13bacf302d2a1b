"""Which classes are taken for which."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

MOST_CLASSES = 120
MOST_IN_ORDER = 20


@dataclass(frozen=True)
class Pair:
    """Two class indices. `forward` images of `first` were taken for `second`, and `back` the other way."""

    first: int
    second: int
    forward: int
    back: int

    @property
    def total(self) -> int:
        return self.forward + self.back


def confused_pairs(counts: np.ndarray, most: int) -> list[Pair]:
    """By their mistakes in both directions together. Each starts with its commoner direction."""
    totals = np.triu(counts + counts.T, 1)
    cells = np.argwhere(totals)
    cells = cells[np.argsort(-totals[tuple(cells.T)], kind="stable")[:most]]
    ordered = [(i, j) if counts[i, j] >= counts[j, i] else (j, i) for i, j in cells.tolist()]
    return [Pair(i, j, int(counts[i, j]), int(counts[j, i])) for i, j in ordered]


def usual_mistakes(counts: np.ndarray) -> dict[int, int]:
    """For each class that has mistakes, the class that it is most often taken for."""
    wrong = counts - np.diag(counts.diagonal())
    return {k: int(row.argmax()) for k, row in enumerate(wrong) if row.any()}


def shades(counts: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each cell, by its share of the row. Mistakes have a scale of their own."""
    shares, right = _shares(counts), np.eye(len(counts), dtype=bool)
    return np.where(right, shares, 0.9 * (shares / max(shares[~right].max(), 0.1)) ** 0.7)


def class_order(counts: np.ndarray) -> np.ndarray:
    """Few classes as they are. Of many, the most confused, so that their mistakes lie near the diagonal."""
    if len(counts) <= MOST_IN_ORDER:
        return np.arange(len(counts))
    shares = _shares(counts)
    mixing = (shares + shares.T) * (1 - np.eye(len(shares)))
    kept = np.argsort(-mixing.max(1), kind="stable")[:MOST_CLASSES]
    distances = squareform(2 - np.sqrt(mixing[np.ix_(kept, kept)]), checks=False)
    return kept[leaves_list(linkage(distances, "average", optimal_ordering=True))]


def fair_order(cells: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """An order of mistakes in which any first few are shared among their `cells` in proportion to `sizes`."""
    order = np.argsort(cells, kind="stable")
    places = np.empty(len(cells), int)
    places[order] = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return np.argsort((places + 1) / sizes, kind="stable")


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(1, keepdims=True), 1)
