"""What each of the solver's heuristics gains, on real data where it applies: the same fit without it."""

from collections.abc import Iterator
from math import inf
from pathlib import Path
from unittest.mock import patch

from sklearn.datasets import load_breast_cancer

from benchmarks import problems
from benchmarks.fits import fit
from benchmarks.harness import Row
from lineal.features import Pixels, Sift
from lineal.linear.precondition.cost_model import CostModel
from lineal.linear.solvers import descent, interior_point, row_space


def run(data: Path) -> Iterator[Row]:
    shots, ten = problems.some_embeddings(data, 100, 5), problems.some_embeddings(data, 10, 500)
    fashion = problems.features(data / "fashion-mnist", Pixels(), step=2)
    sift = problems.features(data / "scenes", Sift())
    cancer, (large, small) = load_breast_cancer(return_X_y=True), descent._REBUILD_RULES
    sparse = {"penalty": "l1", "reg": 1e-4}
    cases = [
        ("No class blocks for few shots", shots, {"reg": 3e-2}, CostModel, "is_few_shot", lambda _: False),
        ("Rebuilding after a large change", ten, {"reg": 3e-2}, descent, "_REBUILD_RULES", [small]),
        ("Rebuilding after a small change", fashion, {"reg": 2e-4}, descent, "_REBUILD_RULES", [large]),
        ("The interior-point method", cancer, sparse, interior_point, "cost", lambda _: inf),
        ("The row space", sift, {"reg": 4e-7}, row_space, "pays", lambda _: False),
    ]
    for name, rows, settings, *without in cases:
        with problems.centred(name, *rows) as problem:
            ours = fit(problem, **settings)[0]
            with patch.object(*without):
                other = fit(problem, **settings)[0]
        yield Row(name, str(ours), f"without it {other}", f"{other.seconds / ours.seconds:.2f}x", "1.15x")
