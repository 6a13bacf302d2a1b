"""The objective, written out plainly, and its minimum according to cvxpy."""

import warnings

import cvxpy as cp
import numpy as np
from scipy.special import logsumexp

LOSSES = ["softmax", "hinge", "squared-hinge"]
PENALTIES = ["l2", "l1", "elastic-net"]


def objective(W, b, X, y, loss="softmax", penalty="l2", reg=1e-3, beta=1.0, weights=None):
    W, rows = np.asarray(W, float), np.arange(len(y))
    scores = np.asarray(X, float) @ W.T + b
    margins = scores - scores[rows, y][:, None]
    violations = np.maximum(margins + 1, 0)
    violations[rows, y] = 0
    losses = {
        "softmax": logsumexp(margins, axis=1),
        "hinge": violations.sum(1),
        "squared-hinge": (violations**2).sum(1),
    }
    sizes = {"l2": (W**2).sum(), "l1": abs(W).sum(), "elastic-net": (beta * W**2 + abs(W)).sum()}
    return np.average(losses[loss], weights=weights) + reg * sizes[penalty]


def optimum(X, y, loss="softmax", penalty="l2", reg=1e-3, beta=1.0, weights=None, fit_intercept=True):
    """The objective at cvxpy's solution, which is never below the true minimum."""
    members = np.eye(y.max() + 1)[y]
    shares = np.ones(len(y)) if weights is None else weights
    W = cp.Variable((members.shape[1], X.shape[1]))
    b = cp.Variable((1, members.shape[1])) if fit_intercept else cp.Constant(np.zeros((1, members.shape[1])))
    scores = np.asarray(X, float) @ W.T + b
    margins = scores - cp.sum(cp.multiply(scores, members), axis=1, keepdims=True)
    violations = cp.pos(margins + 1 - members)
    losses = {
        "softmax": cp.log_sum_exp(margins, axis=1),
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
    return objective(W.value, b.value, X, y, loss, penalty, reg, beta, weights)


def make_problem(n, d, n_classes, decades=0.0, seed=0, separation=0.6):
    """Overlapping classes, with features mixed so that their spreads span twice `decades`."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    X = rng.standard_normal((n, d)) + separation * rng.standard_normal((n_classes, d))[y]
    return X * np.logspace(-decades, decades, d) @ np.linalg.qr(rng.standard_normal((d, d)))[0] + 1, y
