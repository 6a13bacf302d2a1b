"""The objective, written out plainly, and its minimum according to cvxpy."""

import warnings

import cvxpy as cp
import numpy as np
from scipy.special import logsumexp

LOSSES = ["softmax", "hinge", "squared-hinge"]
PENALTIES = ["l2", "l1", "elastic-net"]


def objective(W, b, X, y, loss="softmax", penalty="l2", reg=1e-3, beta=1.0, weights=None, margin=1.0):
    """y has class indices, or is a matrix of zeros and ones."""
    W, rows = np.asarray(W, float), np.arange(len(y))
    scores = np.asarray(X, float) @ W.T + np.asarray(b, float)
    if y.ndim == 1:
        margins = scores - scores[rows, y][:, None]
        margins[rows, y] = -np.inf
        logistic = np.logaddexp(0, logsumexp(margins, axis=1))
    else:
        margins = scores * (1 - 2 * y)
        logistic = np.logaddexp(0, margins).sum(1)
    violations = np.maximum(margins + margin, 0)
    losses = {"softmax": logistic, "hinge": violations.sum(1), "squared-hinge": (violations**2).sum(1)}
    sizes = {"l2": (W**2).sum(), "l1": abs(W).sum(), "elastic-net": (beta * W**2 + abs(W)).sum()}
    return np.average(losses[loss], weights=weights) + reg * sizes[penalty]


def optimum(
    X, y, loss="softmax", penalty="l2", reg=1e-3, beta=1.0, weights=None, fit_intercept=True, margin=1.0
):
    """The objective at cvxpy's solution, which is never below the true minimum.

    Rows and classes of no weight are left out. cvxpy is given centred features of unit spread.
    """
    X, shares = np.asarray(X, float), np.ones(len(y)) if weights is None else np.asarray(weights, float)
    X, y, shares = X[shares > 0], y[shares > 0], shares[shares > 0]
    y = np.unique(y, return_inverse=True)[1] if y.ndim == 1 else y
    X = X - X.mean(axis=0) * fit_intercept
    scale = np.sqrt((X**2).mean(axis=0)) + 1e-30
    members = np.eye(y.max() + 1)[y] if y.ndim == 1 else y
    V = cp.Variable((members.shape[1], X.shape[1]))
    b = cp.Variable((1, members.shape[1])) if fit_intercept else cp.Constant(np.zeros((1, members.shape[1])))
    W, scores = V @ np.diag(1 / scale), (X / scale) @ V.T + b
    if y.ndim == 1:
        margins = scores - cp.sum(cp.multiply(scores, members), axis=1, keepdims=True)
        logistic, violations = cp.log_sum_exp(margins, axis=1), cp.pos(margins + margin * (1 - members))
    else:
        margins = cp.multiply(scores, 1 - 2 * members)
        logistic, violations = cp.sum(cp.logistic(margins), axis=1), cp.pos(margins + margin)
    losses = {
        "softmax": logistic,
        "hinge": cp.sum(violations, axis=1),
        "squared-hinge": cp.sum(cp.square(violations), axis=1),
    }
    squares, absolutes = cp.sum_squares(W), cp.sum(cp.abs(W))
    sizes = {"l2": squares, "l1": absolutes, "elastic-net": beta * squares + absolutes}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cp.Problem(cp.Minimize(shares @ losses[loss] + reg * shares.sum() * sizes[penalty])).solve(
            solver=cp.CLARABEL
        )
    return objective(W.value, b.value, X, y, loss, penalty, reg, beta, shares, margin)


def make_problem(n, d, n_classes, decades=0.0, seed=0, separation=0.6):
    """Overlapping classes, with features mixed so that their spreads span twice `decades`."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    X = rng.standard_normal((n, d)) + separation * rng.standard_normal((n_classes, d))[y]
    return X * np.logspace(-decades, decades, d) @ np.linalg.qr(rng.standard_normal((d, d)))[0] + 1, y
