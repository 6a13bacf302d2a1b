"""Find rows that are near-copies of each other: bursts, and re-saved, shifted or mirrored photos.

Rows are centred and whitened, which takes out what whole classes share, and compared by cosine distance. Two
rows are linked if they are far closer to each other than either is to its wider neighbourhood, and to its
class. How much closer depends on the data's intrinsic dimension: in few dimensions, unrelated rows often
come close by chance. Large sets are searched in overlapping k-means cells.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lineal._support.out_of_core import map_rows, row_blocks
from lineal._support.parallel import blas_threads, map_blocks
from lineal.model.rejection import unit_rows

#: A row's wider neighbourhood starts at this rank, so a longer burst is not told from a kind of picture.
_RANK = 64
_LARGEST_GROUP = 2 * _RANK
#: The chance that a row without a copy is linked, if rows lie at random in their intrinsic dimension.
_FALSE_LINKS = 1e-3
#: Linked rows are at most this share of the neighbourhood's distance apart, times a factor for each round.
#: All were set on photos of flowers, scenes, steel and solar cells, with and without altered copies.
_MOST_RATIO = 0.5
_STRICT, _LOOSER = 0.85, (1.0, 1.15, 1.2, 1.2, 1.2)
#: Shares of rows with a copy. Above the first a second round is tried, and above the second it is kept.
#: After it, sets without copies reached 0.42 at most, and sets with copies 0.52 at least.
_SOME, _COMMON, _NEARLY_ALL = 0.2, 0.47, 0.96
#: Smaller cosine distances are lost in float32.
_ROUNDING = 1e-6
_MOST_COLUMNS, _CELL_COLUMNS = 384, 64
_SAMPLE, _CELL, _LARGEST_CELL = 4096, 400, 2048
_FEWEST_ROWS, _CLASSMATES = 6, 32


class _Links(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    #: The distance as a share of the most allowed: near 0 for identical rows, and always under 1.
    slack: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[_Links]) -> _Links:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class _Classes(NamedTuple):
    """Each row's class index, and some rows of each class."""

    indices: np.ndarray
    drawn: list[np.ndarray]


def near_copy_groups(X: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """A number from 0 up for each row of X, shared by near-copies.

    With `labels`, a small class of look-alikes is not taken for a burst. X may be a memory map.
    """
    if len(X) < _FEWEST_ROWS:
        return np.arange(len(X))
    rng = np.random.default_rng(0)
    points, spread = _whitened(X, rng)
    cells = list(_cells(points, spread, rng))
    classes = None if labels is None else _draw_classmates(labels, rng)
    links = _search(points, classes, cells, _STRICT)
    groups = _groups(links, len(X))
    # Where copies are common and many barely pass, others lie just beyond the limit.
    if _share_with_copy(groups) < _SOME or np.mean(links.slack > 0.5) < 0.25:
        return groups
    for reach in _LOOSER:
        if _share_with_copy(groups) > _NEARLY_ALL:
            break
        links = _Links.joined([links, _search(_discounted(points, groups, rng), classes, cells, reach)])
        if _share_with_copy(wider := _groups(links, len(X))) < _COMMON:
            break
        groups = wider
    return groups


def _share_with_copy(groups: np.ndarray) -> float:
    return float(np.mean(np.bincount(groups)[groups] > 1))


def join_groups(*groupings: np.ndarray) -> np.ndarray:
    """The finest groups in which rows that share a value in any of the arrays stay together."""
    firsts = []
    for grouping in groupings:
        _, first, inverse = np.unique(grouping, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    n = len(groupings[0])
    return _components(np.tile(np.arange(n), len(firsts)), np.concatenate(firsts), n)


def _components(first: np.ndarray, second: np.ndarray, n: int) -> np.ndarray:
    """Connected components, by hooking and pointer jumping. Importing SciPy's outlasts a small fit."""
    roots = np.arange(n)
    while (apart := roots[first] != roots[second]).any():
        first, second = first[apart], second[apart]
        low, high = np.sort([roots[first], roots[second]], axis=0)
        np.minimum.at(roots, high, low)
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return np.unique(roots, return_inverse=True)[1]


def _groups(links: _Links, n: int) -> np.ndarray:
    """A chain of look-alikes can run through a whole class, so a group too large loses its loosest links."""
    kept, limit = np.ones(len(links.slack), bool), 1.0
    while True:
        groups = _components(links.first[kept], links.second[kept], n)
        chained = (np.bincount(groups) > _LARGEST_GROUP)[groups[links.first]]
        if not chained.any() or limit < 0.01:
            return groups
        limit *= 0.8
        kept &= ~chained | (links.slack < limit)


def _search(points: np.ndarray, classes: _Classes | None, cells: list[np.ndarray], reach: float) -> _Links:
    with blas_threads():
        return _Links.joined(map_blocks(partial(_link_cell, points, classes, reach), cells, points))


def _whitened(X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Unit rows on the principal axes, widest first, and what each axis was divided by."""
    sample = np.sort(rng.permutation(len(X))[: min(_SAMPLE, max(2**25 // X.shape[1], 512))])
    mean, width = X[sample].mean(axis=0, dtype=np.float64), X.shape[1]
    mean = mean.astype(np.result_type(X.dtype, np.float32))
    signs, columns = rng.choice(np.array([-1, 1], np.float32), width), rng.permutation(width)
    starts = np.arange(_MOST_COLUMNS) * width // _MOST_COLUMNS

    def centred(rows: slice | np.ndarray) -> np.ndarray:
        """Wide rows are added up into fewer columns with random signs, which keeps their angles."""
        block = (X[rows] - mean).astype(np.float32, copy=False)
        return block if width <= _MOST_COLUMNS else np.add.reduceat(block.take(columns, 1) * signs, starts, 1)

    drawn = centred(sample).astype(np.float64)
    variances, axes = np.linalg.eigh(drawn.T @ drawn / len(drawn))
    rank = min(drawn.shape)
    variances, axes = variances[::-1][:rank].clip(0), axes[:, ::-1][:, :rank]
    spread = np.sqrt(variances + (variances.mean() or 1.0))
    projection = (axes / spread).astype(np.float32)
    return map_rows(lambda rows: unit_rows(centred(rows) @ projection), X, rank, np.float32), spread / spread[
        0
    ]


def _discounted(points: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The points, shrunk along the directions in which known copies differ, such as blur or a shift."""
    originals = np.unique(groups, return_index=True)[1][groups]
    copies = np.sort(rng.permutation(np.flatnonzero(originals != np.arange(len(groups))))[:_SAMPLE])
    changes = (points[copies] - points[originals[copies]]).astype(np.float64)
    variances, axes = np.linalg.eigh(changes.T @ changes)
    projection = (axes / np.sqrt(variances + (3 * variances.mean() or 1.0))).astype(np.float32)
    return map_rows(lambda rows: unit_rows(points[rows] @ projection), points, len(axes), np.float32)


def _draw_classmates(labels: np.ndarray, rng: np.random.Generator) -> _Classes:
    _, indices, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    by_class = np.split(np.lexsort((rng.random(len(indices)), indices)), np.cumsum(sizes)[:-1])
    return _Classes(indices, [np.sort(rows[:_CLASSMATES]) for rows in by_class])


def _distance_to_class(points: np.ndarray, rows: np.ndarray, classes: _Classes) -> np.ndarray:
    """The median distance to the other rows of each row's class, which a few wrong labels do not move."""
    medians, labels = np.full(len(rows), np.inf), classes.indices[rows]
    for label in np.unique(labels):
        own, others = rows[labels == label], classes.drawn[label]
        distances = np.where(own[:, None] == others, np.inf, 1 - points[own] @ points[others].T)
        medians[labels == label] = np.sort(distances, axis=1)[:, max(len(others) - 2, 0) // 2]
    return medians


def _cells(points: np.ndarray, spread: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Sets of rows to compare. A row is in the cells of its two nearest centres, on the widest axes."""
    if len(points) <= _LARGEST_CELL:
        yield np.arange(len(points))
        return
    count, scale = len(points) // _CELL, spread[:_CELL_COLUMNS].astype(np.float32)
    sample = points[np.sort(rng.permutation(len(points))[: 32 * count]), :_CELL_COLUMNS] * scale
    centres = sample[rng.permutation(len(sample))[:count]]
    for _ in range(4):
        centres = unit_rows(centres)
        nearest = [(sample[rows] @ centres.T).argmax(axis=1) for rows in row_blocks(sample, count)]
        np.add.at(centres, np.concatenate(nearest), sample)
    centres = unit_rows(centres) * scale
    homes = np.empty((len(points), 2), np.int32)
    for rows in row_blocks(points, count):
        alike = points[rows, :_CELL_COLUMNS] @ centres.T
        homes[rows, 0] = alike.argmax(axis=1)
        alike[np.arange(len(alike)), homes[rows, 0]] = -np.inf
        homes[rows, 1] = alike.argmax(axis=1)
    members = np.argsort(homes.ravel(), kind="stable") // 2
    for cell in np.split(members, np.cumsum(np.bincount(homes.ravel()))[:-1]):
        if len(cell) >= _FEWEST_ROWS:
            # An overfull cell is cut along the widest axis, which seldom parts two near-copies.
            yield from np.array_split(cell[np.argsort(points[cell, 0])], -(-len(cell) // _LARGEST_CELL))


def _link_cell(points: np.ndarray, classes: _Classes | None, reach: float, cell: np.ndarray) -> _Links:
    block = np.asarray(points[cell])
    alike = block @ block.T
    np.fill_diagonal(alike, -1)
    rank = min(_RANK, (len(cell) - 1) // 3)
    ratio = reach * _allowed_ratio(alike, rank, block.shape[1])
    # Few rows have any neighbour near enough to be worth ranking the others.
    rows = np.flatnonzero(1 - alike.max(axis=1) < 1.1 * ratio)
    distances = 1 - alike[rows]
    around = np.partition(distances, rank, axis=1)[:, rank]
    if classes is not None:
        around = np.minimum(around, _distance_to_class(points, cell[rows], classes))
    allowed = ratio * np.minimum.outer(around, around)
    distances = np.maximum(distances[:, rows], _ROUNDING)
    first, second = np.nonzero(np.triu(distances < allowed))
    return _Links(cell[rows[first]], cell[rows[second]], distances[first, second] / allowed[first, second])


def _allowed_ratio(alike: np.ndarray, rank: int, n_columns: int) -> float:
    """In dimension D, the number of rows within a cosine distance r grows as r^(D/2)."""
    ranked = np.sort(1 - alike[:: len(alike) // 64 + 1], axis=1).clip(_ROUNDING)
    growth = float(np.median(np.log2(ranked[:, 2 * rank] / ranked[:, rank])))
    return min(_MOST_RATIO, (_FALSE_LINKS / rank) ** max(growth, 2 / n_columns))
