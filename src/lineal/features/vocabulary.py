"""Visual words: learn them from local descriptors, and encode an image's descriptors as one vector."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csc_array
from threadpoolctl import threadpool_limits

from lineal._support.parallel import one_blas_thread
from lineal.features.local_sift import Patches

COMPONENTS = 64


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """`words` (k, 64) are points in the space of (descriptor - `mean`) @ `axes`."""

    mean: np.ndarray
    axes: np.ndarray
    words: np.ndarray

    @classmethod
    def learn(cls, descriptors: np.ndarray, n_words: int, seed: int) -> Self:
        """k-means on the first 64 principal components, each divided by the root of its spread."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        # One thread adds in one order: the same words, and so the same cache keys, on every run.
        with (
            one_blas_thread(),
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            mean = descriptors.mean(axis=0)
            centred = descriptors - mean
            variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
            variances, axes = variances[::-1][:COMPONENTS], axes[:, ::-1][:, :COMPONENTS]
            axes = np.ascontiguousarray(axes / np.maximum(variances, 1e-5) ** 0.25)
            clusters = KMeans(
                min(n_words, len(centred)), init="random", n_init=1, max_iter=20, random_state=seed
            )
            words = clusters.fit(centred @ axes).cluster_centers_
        # With fewer descriptors than words, repeats keep the usual length; they are never the nearest.
        return cls(mean, axes, np.resize(words, (n_words, COMPONENTS)))

    def encode(self, patches: Patches, residuals: bool, levels: int) -> np.ndarray:
        """The Hellinger histogram of the words, after VLAD (Jegou et al. 2010) if `residuals` is set.

        VLAD sums each word's differences from its descriptors. For a word that only one class uses, those
        average to zero: it takes the histogram to tell that the word was there.
        """
        points = patches.descriptors @ self.axes
        points -= self.mean @ self.axes
        side, n_words, n = 2 ** (levels - 1), len(self.words), len(points)
        row, column = np.clip(patches.centres * side, 0, side - 1).astype(int).T
        slots = (row * side + column) * n_words + self._nearest(points)
        counts = np.bincount(slots, minlength=side**2 * n_words).astype(np.float32).reshape(side, side, -1, 1)
        if not residuals:
            return _pyramid(counts)
        members = csc_array((np.ones(n, np.float32), slots, np.arange(n + 1)), shape=(counts.size, n))
        sums = (members @ points).reshape(side, side, n_words, -1) - counts * self.words
        return np.concatenate([_pyramid(sums), _pyramid(counts) / 2])

    def _nearest(self, points: np.ndarray) -> np.ndarray:
        """Each point's word, for as many points at a time as keep their scores in the processor's cache."""
        words, half_norms = np.ascontiguousarray(self.words.T), np.square(self.words).sum(axis=1) / 2
        nearest = []
        for block in np.array_split(points, len(points) * len(self.words) // 2**17 + 1):
            closeness = block @ words
            closeness -= half_norms
            nearest.append(closeness.argmax(axis=1))
        return np.concatenate(nearest)


def _pyramid(sums: np.ndarray) -> np.ndarray:
    """Sums over the finest regions to a unit vector of signed square roots for each level, coarsest first."""
    side, levels = len(sums), []
    for level in range(side.bit_length()):
        values = sums.reshape(2**level, side >> level, 2**level, side >> level, -1).sum(axis=(1, 3)).ravel()
        sizes = np.abs(values)
        levels.append(np.copysign(np.sqrt(sizes / (sizes.sum() or 1)), values))
    return np.concatenate(levels)
