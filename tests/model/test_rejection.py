import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from lineal.model.rejection import fit_rejection, unit_rows


def draw(centres, labels, seed):
    return centres[labels] + 0.5 * np.random.default_rng(seed).standard_normal(
        (len(labels), centres.shape[1])
    )


@pytest.mark.parametrize(
    ("width", "n_classes", "shots"), [(64, 3, 50), (3000, 4, 10), (200, 40, 4), (32, 2, 4000)]
)
def test_other_kinds_are_rejected_and_new_rows_are_kept(width, n_classes, shots):
    centres = np.random.default_rng(0).standard_normal((n_classes + 5, width))
    labels = np.arange(n_classes).repeat(shots)
    rejection = fit_rejection(draw(centres, labels, 1), labels)
    assert rejection.is_foreign(draw(centres, np.arange(1000) % n_classes, 2)).mean() <= 0.03
    assert rejection.is_foreign(draw(centres, n_classes + np.arange(100) % 5, 3)).mean() >= 0.95


def test_a_rare_class_is_not_foreign():
    centres, labels = np.random.default_rng(0).standard_normal((3, 64)), np.repeat([0, 1, 2], [3000, 3000, 5])
    rejection = fit_rejection(draw(centres, labels, 1), labels)
    assert rejection.is_foreign(draw(centres, np.full(200, 2), 2)).mean() <= 0.1


def test_the_distance_is_mahalanobis():
    X = 1 + np.random.default_rng(0).standard_normal((400, 20)) * np.linspace(0.5, 2, 20)
    points = unit_rows(X).astype(float)
    covariance = np.cov(points.T, bias=True)
    shrinkage = covariance.trace() / 20
    inverse = np.linalg.inv(covariance + shrinkage * np.eye(20))
    expected = [shrinkage * mahalanobis(point, points.mean(axis=0), inverse) ** 2 for point in points[:9]]
    assert fit_rejection(X, np.arange(400) % 2).distances(X[:9]) == pytest.approx(expected, rel=1e-3)


def test_no_training_row_is_kept_even_for_a_class_of_one():
    X, labels = np.random.default_rng(0).standard_normal((41, 100)), np.repeat([0, 1, 2], [20, 20, 1])
    rejection = fit_rejection(X, labels)
    span = np.linalg.qr(np.column_stack([rejection.mean, rejection.axes]))[0]
    assert np.linalg.norm(unit_rows(X) @ span, axis=1).max() < 0.99


def test_a_handful_of_images_rejects_nothing():
    X = np.random.default_rng(0).standard_normal((40, 100))
    assert fit_rejection(X, np.arange(40) // 20, np.arange(40) // 10) is None
