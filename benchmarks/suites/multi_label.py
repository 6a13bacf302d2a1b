"""The whole sweep with several labels, against OneVsRestClassifier(LogisticRegressionCV()).

The natural scenes go through the command, with half held out; then both sides are timed on those rows. The
large case is made from the CIFAR-100 embeddings: each row is the sum of one to three random photos'
embeddings over the root of their number, and has their classes as its labels. Both sides use their defaults.
"""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.harness import LINEAL, Row, allowance, race, timed, timed_child
from benchmarks.problems import embeddings, read, saved
from lineal import ImageClassifier, LinearClassifierCV

Rows = tuple[np.ndarray, np.ndarray]


def one_vs_rest(folder, X_test):
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.multiclass import OneVsRestClassifier

    X, Y = read(folder)
    return lambda: OneVsRestClassifier(LogisticRegressionCV()).fit(X, Y).decision_function(X_test)


def mixtures(X: np.ndarray, y: np.ndarray) -> Rows:
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 4, len(y))
    total, Y = np.zeros_like(X), np.zeros((len(y), y.max() + 1), np.int8)
    for turn in range(3):
        rows = np.flatnonzero(counts > turn)
        photos = rng.permutation(len(y))[rows]
        total[rows] += X[photos]
        Y[rows, y[photos]] = 1
    return total / np.sqrt(counts, dtype=np.float32)[:, None], Y


def sweep(work: str, train: Rows, test: Rows, finish: bool) -> Row:
    """With `finish`, the peer runs to its end, for its mAP."""
    ours, model = timed(partial(LinearClassifierCV().fit, *train), repeats=3 if finish else 1)
    with saved(work, *train) as problem:
        limit = {} if finish else {"limit": allowance(ours, 15)}
        peer, scores = timed_child(one_vs_rest, problem.folder, test[0], **limit)
    note = f"test mAP {average_precision_score(test[1], model.decision_function(test[0])):.2%}"
    if scores is not None:
        note += f" (peer {average_precision_score(test[1], scores):.2%})"
    return race(work, ours, {"OneVsRestClassifier(LogisticRegressionCV())": peer}, "15x", note)


def scenes(data: Path) -> Iterator[Row]:
    tables = sorted(data.glob("miml/miml_dataset/*.csv"))
    for table in tables:
        with TemporaryDirectory() as folder:
            command = [LINEAL, "train", table.resolve(), "--test", "0.5", "--json"]
            done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
        found = json.loads(done.stdout)["test"]["mean_average_precision"]
        yield Row(f"Natural scenes from {table.name}, half held out", "", "", f"mAP {found:.2%}", "96%")
    model = ImageClassifier().fit(tables[0], test=0.5)
    train, test = ((np.array(part.features), part.labels) for part in (model.training_, model.testing_))
    yield sweep("The sweep on those features, 1,000 rows and 5 labels", train, test, finish=True)


def run(data: Path) -> Iterator[Row]:
    yield from scenes(data)
    train, test = (mixtures(*embeddings(data, split)) for split in ("", "_test"))
    yield sweep("The sweep on mixed embeddings, 50,000 rows and 100 labels", train, test, finish=False)
