"""What each of the solver's heuristics gains, on real data where it applies: the same work without it.

Times are totals over five seeds, each run with and without in turn, so that a busy machine slows both.
"""

from collections.abc import Iterator
from math import inf
from pathlib import Path
from unittest.mock import patch

from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA

from benchmarks import problems
from benchmarks.harness import Row, Timing, timed
from lineal import LinearClassifier, LinearClassifierCV
from lineal.features import Pixels, Sift
from lineal.linear.precondition.class_blocks import ClassBlocks
from lineal.linear.precondition.cost_model import CostModel
from lineal.linear.selection import validation
from lineal.linear.solvers import descent, discriminant, interior_point, row_space, splitting
from lineal.linear.solvers.lbfgs import LbfgsHistory


def _never(*arguments: object) -> bool:
    return False


def _time(model: BaseEstimator, seed: int, problem: problems.Problem) -> float:
    return timed(lambda: clone(model).set_params(random_state=seed).fit(problem.X, problem.y))[0].seconds


def run(data: Path) -> Iterator[Row]:
    (X, y), cancer = problems.embeddings(data), load_breast_cancer(return_X_y=True)
    shots, fifth = problems.some_embeddings(data, 100, 5), problems.some_embeddings(data, 100, 100)
    fashion = problems.features(data / "fashion-mnist", Pixels(), step=2)
    sift, leading = problems.features(data / "scenes", Sift()), (PCA(64).fit_transform(X), y)
    many = problems.subclasses(data, 100, 500)
    fit, search = LinearClassifier, LinearClassifierCV()
    cases = [
        ("No class blocks for few shots", shots, fit(reg=3e-2), CostModel, "is_few_shot", _never),
        ("Rebuilding the preconditioner", fifth, fit(reg=2e-3), descent, "_STALE_CHANGE", inf),
        ("A trust region for each class", leading, fit(), descent, "_MANY_CLASSES", inf),
        ("Conjugate steps", fashion, fit(reg=2e-4), LbfgsHistory, "_conjugated", lambda _, *pair: pair),
        ("An earlier proof", many, fit(reg=1e-3), descent, "_balancing_narrows_the_gap", _never),
        ("The row space", sift, fit(reg=4e-7), row_space, "pays", _never),
        ("Splitting", shots, fit("hinge", "elastic-net"), splitting, "cost", lambda _: inf),
        (
            "The interior-point method",
            cancer,
            fit("softmax", "l1", 1e-4),
            interior_point,
            "cost",
            lambda _: inf,
        ),
        ("The discriminant step", fashion, search, discriminant, "applies", _never),
        ("Folds that share a preconditioner", fifth, search, ClassBlocks, "suits", _never),
        ("Rougher fits of the other folds", fashion, search, validation, "_ROUGHER", 0),
    ]
    for name, rows, model, *without in cases:
        ours = other = 0.0
        with problems.centred(name, *rows) as problem:
            for seed in range(5):
                ours += _time(model, seed, problem)
                with patch.object(*without):
                    other += _time(model, seed, problem)
        yield Row(name, str(Timing(ours)), f"without it {Timing(other)}", f"{other / ours:.2f}x", "a gain")
