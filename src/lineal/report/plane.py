"""A plane through feature space in which to draw the model.

Two coordinates, linear in the scores, spread the classes round a circle. The plane is the least-squares
fit of the samples' features to those coordinates. For two or three classes every sample then lies in the
region of its predicted class; for more, `agreement` says how many do.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from lineal.model.fitted import Model
from lineal.report.cases import sample
from lineal.training.metrics import Scored


@dataclass(frozen=True)
class Plane:
    """The point (u, v) has the features [1, u, v] @ `frame` and the scores [1, u, v] @ `scores`."""

    frame: np.ndarray
    scores: np.ndarray
    points: np.ndarray
    labels: np.ndarray
    agreement: float


def find_plane(model: Model, scored: Scored) -> Plane:
    """A plane for samples of the six largest classes."""
    counts = np.bincount(scored.labels)
    shown = np.argsort(-counts, kind="stable")[:6]
    rows = np.concatenate([sample(np.flatnonzero(scored.labels == k), 480 // len(shown)) for k in shown])
    features, labels = model.normalized(scored.features[rows]), scored.labels[rows]
    scores = model.scores(scored.features[rows])
    points = _coordinates(features, scores, labels)
    design = np.column_stack([np.ones(len(rows)), points])
    frame = np.linalg.pinv(design) @ features
    weights, bias = model.affine
    plane_scores = frame @ weights.T
    plane_scores[0] += bias
    agreement = np.mean((design @ plane_scores).argmax(1) == scores.argmax(1))
    return Plane(frame, plane_scores, points, labels, float(agreement))


def _coordinates(features: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    present, members = np.unique(labels, return_inverse=True)
    contrasts = scores[:, present] - scores[:, present].mean(1, keepdims=True)
    contrasts -= contrasts.mean(0)
    if len(present) > 2:
        points = _fit(contrasts, _circle(contrasts, members)[members])
    else:  # Two scores differ along one direction only. The other is the widest that is left.
        across, centred = contrasts[:, -1:], features - features.mean(0)
        along = randomized_svd(centred - _fit(across, centred), 1, random_state=0)[0]
        points = np.column_stack([across, along - along.mean()])
    spread = points.std(0)
    return points / np.where(spread > 0, spread, 1)


def _fit(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The linear function of `inputs` that is closest to `targets`."""
    return inputs @ (np.linalg.pinv(inputs, rtol=1e-5) @ targets)


def _circle(contrasts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A place on the unit circle for each class, with similar classes side by side."""
    means = np.stack([contrasts[members == k].mean(0) for k in range(contrasts.shape[1])])
    axes = np.linalg.svd(means - means.mean(0))[0]
    angles = np.arctan2(axes[:, 1], axes[:, 0]).argsort().argsort() * 2 * np.pi / len(means)
    return np.column_stack([np.cos(angles), np.sin(angles)])
