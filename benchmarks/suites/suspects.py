"""How well wrong labels are found, on DINOv2's features with a quarter of the images held out as a test set.

Labels are changed to another class at random, and the figures are totals over the seeds. The sets' own wrong
labels count as right ones, so the precision is understated.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row
from benchmarks.photo_sets import folder
from benchmarks.problems import embeddings
from lineal import ImageClassifier
from lineal.report import find_suspects

#: The set, how many of its images are drawn, from how many classes, and how many times.
SETS = [
    *((name, 240, None, 6) for name in ("flowers", "scenes", "steel", "solar")),
    ("CIFAR-100", 240, 6, 6),
    ("CIFAR-100", 3000, 12, 2),
    ("CIFAR-100", 3000, 40, 2),
]


def run(data: Path) -> Iterator[Row]:
    for name, size, n_classes, seeds in SETS:
        X, y = embeddings(data) if n_classes else _photos(data, name)
        for share in (0, 0.02, 0.1):
            trials = [_trial(X, y, size, n_classes, share, seed) for seed in range(10, 10 + seeds)]
            accuracy, listed, likely, found, right = np.mean(trials, axis=0)
            work = f"{name}, {size:,} images{f' of {n_classes} classes' * bool(n_classes)}, {share:.0%} wrong"
            result = f"top-1 {accuracy:.0%}"
            if share:
                result += f"; finds {found / round(share * size):.0%}"
                result += f"; {right / likely:.0%} of the likely are wrong" if likely else ""
            target = "85% in a list three times as long; 80%" if share else "few likely"
            yield Row(work, f"lists {listed:.1f}, {likely:.1f} as likely", "", result, target)


def _photos(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    scored = ImageClassifier(reg=1.0, cv=0).fit(folder(data, name, "plain")).training_
    return scored.features, scored.labels


def _trial(
    X: np.ndarray, y: np.ndarray, size: int, n_classes: int | None, share: float, seed: int
) -> list[float]:
    rng, classes = np.random.default_rng(seed), np.unique(y)
    kept = rng.choice(classes, n_classes or len(classes), replace=False)
    rows = rng.choice(np.flatnonzero(np.isin(y, kept)), size, replace=False)
    labels, changed = np.unique(y[rows], return_inverse=True)[1], round(share * size)
    labels[:changed] = (labels[:changed] + rng.integers(1, len(kept), changed)) % len(kept)
    model = ImageClassifier().fit(X[rows], labels, test=0.25)
    suspects = find_suspects(model)
    wrong = np.array([int(case.name.removeprefix("row ")) < changed for case in suspects], bool)
    likely = np.array([case.tier == "likely" for case in suspects], bool)
    return [
        model.validation_.top1,
        len(suspects),
        likely.sum(),
        wrong[: 3 * changed].sum(),
        wrong[likely].sum(),
    ]
