"""What each of the solver's heuristics gains, on real data where it applies: the same fit without it."""

from collections.abc import Iterator
from math import inf
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.datasets import load_breast_cancer

from benchmarks import problems
from benchmarks.fits import fit
from benchmarks.harness import Row
from lineal.features import Pixels, Sift
from lineal.linear.precondition.cost_model import CostModel
from lineal.linear.solvers import descent, interior_point, row_space, working_set


def run(data: Path) -> Iterator[Row]:
    shots, many = problems.some_embeddings(data, 100, 5), problems.some_embeddings(data, 100, 100)
    X, y = problems.some_embeddings(data, 20, 200)
    scaled = X * np.logspace(-2, 2, X.shape[1], dtype=np.float32), y
    fashion = problems.features(data / "fashion-mnist", Pixels(), step=2)
    sift, pixels = problems.features(data / "scenes", Sift()), problems.features(data / "scenes", Pixels(100))
    cancer, (large, small) = load_breast_cancer(return_X_y=True), descent._REBUILD_RULES
    sparse = {"penalty": "l1", "reg": 4e-3}
    cases = [
        ("No class blocks for few shots", shots, {"reg": 3e-2}, CostModel, "is_few_shot", lambda _: False),
        ("Rebuilding after a large change", many, {"reg": 1e-2}, descent, "_REBUILD_RULES", [small]),
        ("Rebuilding after a small change", fashion, {"reg": 2e-4}, descent, "_REBUILD_RULES", [large]),
        ("Rebuilding as a fit goes on", scaled, {"reg": 1e-3}, descent, "_BUILDS_BEFORE_GROWTH", inf),
        ("The interior-point method", cancer, {**sparse, "reg": 1e-4}, interior_point, "cost", lambda _: inf),
        ("The row space", sift, {"reg": 4e-7}, row_space, "pays", lambda _: False),
        ("The working set", pixels, sparse, working_set, "applies", lambda _: False),
    ]
    for name, rows, settings, *without in cases:
        with problems.centred(name, *rows) as problem:
            ours = fit(problem, **settings)[0]
            with patch.object(*without):
                other = fit(problem, **settings)[0]
        yield Row(name, str(ours), f"without it {other}", f"{other.seconds / ours.seconds:.2f}x", "1.15x")
