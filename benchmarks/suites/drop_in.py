"""`LogisticRegressionCV()` on the CIFAR-100 embeddings, with only the import changed.

scikit-learn's whole fit takes many minutes, so it runs only the first of the five folds, and its time is five
times that. The objectives at each C are those of that fold, from lineal's whole fit.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import logsumexp
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import PEER_LIMIT, Row, Timing, race, timed, timed_child
from benchmarks.problems import embeddings, read, saved
from lineal import LogisticRegressionCV

FOLDS = 5


def one_fold(folder: Path, fold: tuple[np.ndarray, np.ndarray]):
    from sklearn import linear_model

    X, y = read(folder)
    search = linear_model.LogisticRegressionCV(cv=[fold], refit=False)
    return lambda: search.fit(X, y).coefs_paths_[0, 0]


def objective(model: np.ndarray, C: float, X: np.ndarray, y: np.ndarray) -> float:
    scores = X @ model[:, :-1].T + model[:, -1]
    return np.sum(logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]) + np.sum(model[:, :-1] ** 2) / (
        2 * C
    )


def run(data: Path, rows: int | None = None) -> Iterator[Row]:
    X, y = embeddings(data)
    chosen = np.sort(np.random.default_rng(0).permutation(len(y))[:rows])
    X, y = X[chosen], y[chosen]
    ours, search = timed(lambda: LogisticRegressionCV().fit(X, y))
    train, _ = fold = next(StratifiedKFold(FOLDS).split(X, y))
    with saved("", X, y) as problem:
        peer, theirs = timed_child(one_fold, problem.folder, fold, limit=0.9 * PEER_LIMIT)
    note = f"C = {search.C_:.2g}, gap {search.gap_:.0e}"
    if theirs is not None:
        excess = [
            objective(mine, C, X[train], y[train]) / objective(other, C, X[train], y[train]) - 1
            for mine, other, C in zip(search.coefs_paths_[0, 0], theirs, search.Cs_, strict=True)
        ]
        note += f"; objectives differ from the peer's by {min(excess):+.0e} to {max(excess):+.0e}"
    peers = {f"scikit-learn, {FOLDS} x its first fold": Timing(FOLDS * peer.seconds, peer.finished)}
    yield race(f"`LogisticRegressionCV()`, {len(y):,} rows", ours, peers, "15x; no higher at any C", note)
