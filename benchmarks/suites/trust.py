"""Whether the printed accuracy and probabilities hold: near-copies, calibration, rejection and --accuracy.

The first run embeds 13,000 photos.
"""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, timed
from benchmarks.photo_sets import SETS, folder, true_groups
from benchmarks.problems import embeddings
from lineal import ImageClassifier, LinearClassifierCV
from lineal._support.out_of_core import allocate
from lineal.training.near_copies import near_copy_groups

SHOTS = (20, 100)


def run(data: Path) -> Iterator[Row]:
    for part in (no_copies, copies, foreign, calibration, acceptance, cost):
        yield from part(data)


@cache
def _plain(data: Path, name: str, shots: int) -> ImageClassifier:
    return ImageClassifier().fit(folder(data, name, "plain", shots))


def _compared(work: str, model: ImageClassifier, groups: list[str] | None, allowed: float) -> Row:
    """The printed accuracy beside that of folds which know exactly these groups."""
    rows = model.training_
    search = LinearClassifierCV().fit(rows.features, rows.labels, groups=groups)
    ours, theirs = model.validation_.top1, np.mean(search.held_out_scores_.argmax(axis=1) == rows.labels)
    found = f"{ours:.1%}; {model.result_.grouping.near_copies:,} near-copies in {len(rows.labels):,}"
    peer = f"{'true groups' if groups else 'ungrouped'} {theirs:.1%}"
    return Row(work, found, peer, f"{100 * (ours - theirs):+.1f} points", f"within {allowed:g}")


def no_copies(data: Path) -> Iterator[Row]:
    for name in SETS:
        for shots in SHOTS:
            yield _compared(f"No copies: {name}, {shots} a class", _plain(data, name, shots), None, 1.5)


def copies(data: Path, kinds: tuple[str, ...] = ("dinov2", "hog", "pixels")) -> Iterator[Row]:
    for features in kinds:
        kind = "altered" if features == "dinov2" else "resaved"
        for name in SETS:
            for shots in SHOTS:
                model = ImageClassifier(features).fit(folder(data, name, kind, shots))
                work = f"Three {kind} copies: {name}, {shots} a class, {features}"
                yield _compared(
                    work, model, true_groups(model.training_.split.names), 3 + 2 * (name == "solar")
                )


def foreign(data: Path) -> Iterator[Row]:
    for name in SETS:
        for shots in SHOTS:
            model = _plain(data, name, shots)
            rejected = {
                other: [row["status"] == "foreign" for row in model.classify(folder(data, other, "test"))]
                for other in SETS
            }
            lost = np.mean(rejected.pop(name))
            each = ", ".join(f"{other} {np.mean(flags):.0%}" for other, flags in rejected.items())
            result = f"{np.concatenate(list(rejected.values())).mean():.1%} rejected, {lost:.1%} lost"
            yield Row(f"Other sets' photos: {name}, {shots} a class", each, "", result, "90%; at most 3%")


def _few_shot(X: np.ndarray, y: np.ndarray, shots: int, seed: int) -> ImageClassifier:
    rng = np.random.default_rng(seed)
    rows = np.concatenate([rng.permutation(np.flatnonzero(y == label))[:shots] for label in np.unique(y)])
    return ImageClassifier(random_state=seed).fit(X[rows], y[rows])


def calibration(data: Path) -> Iterator[Row]:
    (X, y), test = embeddings(data), embeddings(data, "_test")
    for shots in (1, 2, 5, 16, 100):
        errors = [_few_shot(X, y, shots, seed).evaluate(*test).calibration_error for seed in range(3)]
        work, each = f"Calibration error, CIFAR-100, {shots} a class", ", ".join(f"{e:.1%}" for e in errors)
        yield Row(work, each, "", f"mean {np.mean(errors):.1%}", "10%" if shots < 5 else "3%")


def acceptance(data: Path) -> Iterator[Row]:
    pairs = {"CIFAR-100": (*embeddings(data), *embeddings(data, "_test"))}
    for name in ("flowers", "scenes"):
        model = _plain(data, name, 100)
        train, test = model.training_, model.score_data(folder(data, name, "test"))
        pairs[name] = train.features, train.labels, test.features, test.labels
    for name, (X, y, X_test, y_test) in pairs.items():
        met, shares, expected = 0, [], []
        for seed in range(10):
            model = _few_shot(X, y, 20 if name == "CIFAR-100" else 60, seed)
            rows = zip(model.classify(X_test, accuracy=0.95), y_test, strict=True)
            hits = [row["label"] == label for row, label in rows if row["status"] == "ok"]
            cutoff = model.model_.accuracy_curve.cutoff(0.95)
            met += bool(hits) and np.mean(hits) >= 0.95
            shares.append(len(hits) / len(y_test))
            expected.append(cutoff.share if cutoff else 0)
        found = f"{np.mean(shares):.0%} accepted, {np.mean(expected):.0%} expected"
        result = f"met in {met} of 10; unsupported in {expected.count(0)}"
        yield Row(f"--accuracy 0.95: {name}", found, "", result, "9 of 10")


def cost(data: Path) -> Iterator[Row]:
    whole, model = timed(partial(ImageClassifier(cache=False).fit, folder(data, "flowers", "altered", 20)))
    ours = timed(partial(near_copy_groups, model.training_.features, model.training_.labels))[0]
    yield Row(
        "Near-copies in 400 photos", str(ours), f"train {whole}", f"{ours.seconds / whole.seconds:.1%}", "10%"
    )
    X, y = embeddings(data)
    ours, groups = timed(partial(near_copy_groups, X, y))
    sweep = timed(partial(LinearClassifierCV().fit, X, y))[0]
    result = f"{ours.seconds / sweep.seconds:.0%}; largest group {np.bincount(groups).max()}"
    yield Row("Near-copies in 50,000 embeddings", str(ours), f"sweep {sweep}", result, "under the sweep")
    mapped, rng = allocate((20 * len(X), X.shape[1]), np.float16, mapped=True), np.random.default_rng(0)
    for part in np.split(mapped, 20):  # Shuffled columns give as many new rows, with the same clusters.
        part[:] = X[:, rng.permutation(X.shape[1])]
    large = timed(partial(near_copy_groups, mapped, np.arange(20).repeat(len(y)) * 100 + np.tile(y, 20)))[0]
    result = f"{large.seconds / ours.seconds:.0f}x for 20x the rows"
    yield Row("Near-copies in a million mapped rows", str(large), "", result, "near-linear")
