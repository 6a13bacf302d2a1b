import numpy as np
import pytest
from oracle import LOSSES, PENALTIES

from lineal import LinealError, check_gradient


def students_hinge(pulls_true_class):
    def f(W, X, y):
        scores, rows = X @ W, np.arange(len(y))
        violations = np.maximum(scores - scores[rows, y][:, None] + 1, 0)
        violations[rows, y] = 0
        active = (violations > 0).astype(float)
        active[rows, y] = -active.sum(axis=1) * pulls_true_class
        return violations.sum() / len(y), X.T @ active / len(y)

    return f


@pytest.mark.parametrize("spread", [0, 1e-4, 1])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_built_in_gradients_pass(blobs, loss, penalty, spread):
    W = spread * np.random.default_rng(1).standard_normal((3, 10))
    result = check_gradient(loss, W, *blobs, penalty=penalty, reg=0.1)
    assert result.passed
    assert result.checked == 30


def test_the_usual_mistake_is_caught(blobs):
    W = 0.01 * np.random.default_rng(1).standard_normal((10, 3))
    assert check_gradient(students_hinge(True), W, *blobs)
    assert "Failed" in str(check_gradient(students_hinge(False), W, *blobs))


def test_the_worst_entry_is_reported(blobs):
    def f(W, X, y):
        return (W**2).sum(), 2 * W + 0.01 * (np.arange(6).reshape(2, 3) == 5)

    result = check_gradient(f, np.ones((2, 3)), *blobs)
    assert (result.passed, result.index) == (False, (1, 2))
    assert (result.analytic, result.numerical) == pytest.approx((2.01, 2))


def test_a_kink_is_stepped_around():
    result = check_gradient(students_hinge(True), np.eye(2), np.eye(2), [0, 1])
    assert result.passed
    assert result.kinks == 4


def test_a_gradient_of_the_wrong_shape_is_named(blobs):
    with pytest.raises(LinealError, match=r"shape \(3, 10\)"):
        check_gradient(lambda W, X, y: (0.0, W.T), np.ones((10, 3)), *blobs)
