"""Compare an analytic gradient with central differences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal._support.checks import require_choice, require_count, require_number
from lineal.errors import LinealError
from lineal.linear.losses import Loss
from lineal.linear.penalties import PENALTIES
from lineal.linear.settings import find_loss

Function = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True)
class GradientCheck:
    """The worst entry found. The object is true if the check passed."""

    passed: bool
    relative_error: float
    index: tuple[int, ...]
    analytic: float
    numerical: float
    checked: int
    #: Entries that lay on a kink, and were checked at a point nearby.
    kinks: int

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return (
            f"{'Passed' if self.passed else 'Failed'}: the worst of {self.checked} entries is {self.index}, "
            f"with analytic {self.analytic:.6g} and numerical {self.numerical:.6g} "
            f"(relative error {self.relative_error:.1e})."
        )


def _built_in(loss: Loss, penalty_name: str, reg: float, beta: float) -> Function:
    require_choice("penalty", penalty_name, PENALTIES)
    penalty = PENALTIES[penalty_name](reg, beta)

    def objective(W: np.ndarray, X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        if W.ndim != 2 or W.shape[1] != X.shape[1]:
            remedy = " It has a column for each class: pass W.T." if W.shape[:1] == X.shape[1:] else ""
            raise LinealError(f"W must be (n_classes, {X.shape[1]}), not {W.shape}.{remedy}")
        scores = X @ W.T
        return loss.value(scores, y) + penalty.value(W), loss.gradient(scores, y).T @ X + penalty.gradient(W)

    return objective


def _difference(
    value: Callable[[np.ndarray], float], W: np.ndarray, index: tuple[int, ...], step: float
) -> tuple[float, bool]:
    """A central difference, and whether a kink lies within it.

    Where a function is smooth, its second differences at two step sizes agree; at a kink they do not.
    """
    values = []
    for move in np.array([-1, -0.5, 0, 0.5, 1]) * step:
        moved = W.copy()
        moved[index] += move
        values.append(value(moved))
    far_left, left, middle, right, far_right = values
    wide, narrow = (far_right - far_left) / (2 * step), (right - left) / step
    bends = (far_right - 2 * middle + far_left) - 4 * (right - 2 * middle + left)
    allowed = 1e-7 * abs(wide) + 100 * np.finfo(float).eps * abs(middle) / step
    return wide, bool(max(abs(wide - narrow), abs(bends) / step) > allowed)


def check_gradient(
    f: str | Loss | Function,
    W: Any,
    X: Any,
    y: Any,
    *,
    penalty: str = "l2",
    reg: float = 0.0,
    beta: float = 1.0,
    entries: int = 50,
    tol: float = 1e-4,
    seed: int = 0,
) -> GradientCheck:
    """Check up to `entries` entries of a gradient, chosen at random, in float64.

    `f` is your own `f(W, X, y) -> (loss, gradient)`, with W of any shape; or a built-in loss or its name,
    with W of shape (n_classes, n_features), to which `penalty`, `reg` and `beta` apply. A kink has no
    gradient, so an entry that lies on one is checked at a point nearby.
    """
    require_count("entries", entries)
    require_number("reg", reg)
    W, X, y = np.array(W, dtype=np.float64), np.asarray(X, dtype=np.float64), np.asarray(y)
    function = _built_in(find_loss(f), penalty, reg, beta) if isinstance(f, str | Loss) else f

    def gradient_at(point: np.ndarray) -> np.ndarray:
        gradient = np.array(function(point.copy(), X, y)[1], dtype=np.float64)
        if gradient.shape != W.shape:
            raise LinealError(f"The gradient has shape {gradient.shape}, but W has shape {W.shape}.")
        return gradient

    rng, gradient = np.random.default_rng(seed), gradient_at(W)
    step = 1e-5 / max(float(np.sqrt(np.mean(X * X))), 1e-100) if X.any() else 1e-5
    # An entry near zero is judged against the rounding of its differences, not against itself.
    floor = 1e-9 * abs(function(W.copy(), X, y)[0]) / step + 1e-300
    results, kinks = [], 0
    for flat in rng.permutation(W.size)[:entries]:
        index, point = tuple(map(int, np.unravel_index(flat, W.shape))), W
        for attempt in range(10):
            point = W + 100 * step * attempt * rng.standard_normal(W.shape) if attempt else W
            numerical, on_kink = _difference(
                lambda moved: function(moved, X, y)[0], point, index, step / (1 + attempt)
            )
            if not on_kink:
                break
        kinks += point is not W
        analytic = float((gradient if point is W else gradient_at(point))[index])
        error = abs(analytic - numerical) / max(abs(analytic), abs(numerical), floor)
        results.append((float(error) if np.isfinite(error) else np.inf, index, analytic, float(numerical)))
    worst = max(results)
    return GradientCheck(worst[0] <= tol, *worst, len(results), kinks)
