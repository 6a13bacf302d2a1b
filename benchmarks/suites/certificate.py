"""A thousand seeded random problems, of all nine pairs, each checked against cvxpy. It needs the dev extra.

They vary in size, precision, offset, scale, weights, bias and `reg`. The returned weights' objective is
recomputed in float64, and its distance from the best objective known must not exceed `gap_`.
"""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from cvxpy import SolverError

from benchmarks.harness import Row
from lineal import LinearClassifier
from tests.oracle import LOSSES, PENALTIES, make_problem, objective, optimum

COUNT = 1000
# Recomputing an objective at an offset of 1e6 has about this relative error in float64.
NOISE = 1e-8


def problem(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, dict[str, Any]]:
    rng = np.random.default_rng(seed)
    n, d, n_classes = rng.integers(12, 80), rng.choice([1, 3, 6, 12, 30]), rng.integers(2, 6)
    X, y = make_problem(n, d, n_classes, rng.choice([0, 1]), seed, rng.choice([0.3, 1, 3]))
    dtype, fit_intercept = rng.choice(["float16", "float32", "float32", "float64"]), rng.random() < 0.8
    X = X * 10 ** (rng.choice([0, 2]) * rng.uniform(-1, 1, d))
    X = X + fit_intercept * rng.choice([0, 0, 100] if dtype == "float16" else [0, 0, 1e3, 1e6])
    choices = [
        None,
        rng.exponential(size=n),
        rng.integers(0, 3, n) + (np.arange(n) < 2),
        (y > 0) | (n_classes < 3),
    ]
    loss, penalty = list(product(LOSSES, PENALTIES))[seed % 9]
    settings = {
        "loss": loss,
        "penalty": penalty,
        "reg": 10 ** rng.uniform(-8, 0),
        "fit_intercept": fit_intercept,
    }
    return X.astype(dtype), y, choices[rng.integers(4)], settings


def check(seed: int) -> tuple[float, float, LinearClassifier]:
    """The true error, or NaN where cvxpy fails; the relative error of `objective_`; and the model."""
    X, y, weights, settings = problem(seed)
    with warnings.catch_warnings(action="ignore"):
        model = LinearClassifier(**settings).fit(X, y, weights)
    terms = {name: settings[name] for name in ("loss", "penalty", "reg")}
    value = objective(model.coef_, model.intercept_, X, y, weights=weights, **terms)
    try:
        error = 1 - optimum(X, y, weights=weights, **settings) / value
    except SolverError, ValueError:
        error = np.nan
    return error, abs(model.objective_ / value - 1), model


def run(data: Path) -> Iterator[Row]:
    errors, _, models = zip(*map(check, range(COUNT)), strict=True)
    gaps = np.array([model.gap_ for model in models])
    short = sum(model.gap_ > model.check_settings().tol for model in models)
    result = f"{np.sum(np.array(errors) > gaps + NOISE)} gaps below the true error; {short} above `tol`"
    yield Row(f"{COUNT:,} random problems", "", f"cvxpy failed on {np.isnan(errors).sum()}", result, "none")
