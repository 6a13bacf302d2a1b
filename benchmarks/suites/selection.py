"""Five folds and ten values on the CIFAR-100 embeddings, with LogisticRegressionCV's own default grid.

Both sides get the same folds, and both refit. A peer that is stopped has no test accuracy, so it is given the
best that scikit-learn reaches at lineal's value of C or at either neighbour.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import Row, allowance, race, timed, timed_child
from benchmarks.peers.estimators import logistic, logistic_cv
from benchmarks.problems import embeddings, saved
from lineal import LinearClassifierCV

CS = np.logspace(-4, 4, 10)


def run(data: Path) -> Iterator[Row]:
    for n in (10_000, 50_000):
        (X, y), (X_test, y_test) = embeddings(data), embeddings(data, "_test")
        rows = np.random.default_rng(0).permutation(len(y))[:n]
        X, y, X_test = X[rows] - X[rows].mean(axis=0), y[rows], X_test - X[rows].mean(axis=0)
        folds, regs = StratifiedKFold(5, shuffle=True, random_state=0), 1 / (2 * CS * 0.8 * n)
        ours, model = timed(partial(LinearClassifierCV(regs, folds).fit, X, y))
        with saved("", X, y) as problem:
            folder = problem.folder
            peer, accuracy = timed_child(
                logistic_cv, folder, CS, folds, X_test, y_test, limit=allowance(ours, 15)
            )
            if accuracy is None:
                chosen = regs.tolist().index(model.reg_)
                near = (
                    timed_child(logistic, folder, C, slice(None))[1]
                    for C in CS[max(chosen - 1, 0) : chosen + 2]
                )
                accuracy = max(fitted.score(X_test, y_test) for fitted in near)
        note = f"test top-1 {model.score(X_test, y_test):.2%} (peer {accuracy:.2%})"
        yield race(
            f"5 folds x 10 values, {n:,} rows", ours, {"LogisticRegressionCV": peer}, "15x; within 0.2", note
        )
