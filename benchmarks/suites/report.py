"""What a report costs, and how well it finds wrong labels.

Each model is fitted with its defaults in a fresh process, so the added seconds include loading Matplotlib.
They are those of a report without the robustness section; the size is that of the whole report.
For the wrong labels, 5% of the Flowers images are moved to another class at random.
"""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import lineal
from benchmarks.harness import Row, timed
from lineal import report
from lineal.data import open_data

REPORTS = {
    "CIFAR-10 pixels": ("cifar10", "pixels"),
    "Flowers, DINOv2": ("flowers", "dinov2"),
    "CIFAR-100 embeddings": ("cifar100-dinov2.npz", None),
}


def run(data: Path) -> Iterator[Row]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for work, (name, features) in REPORTS.items():
            yield pool.submit(_cost, work, data / name, features).result()
    yield _wrong_labels(data / "flowers")


def _cost(work: str, data: Path, features: str | None) -> Row:
    model = lineal.ImageClassifier(features).fit(data)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        added, _ = timed(lambda: report.write_report(model, path, robustness=False))
        whole, _ = timed(lambda: model.report(path))
        size = path.stat().st_size / 1e6
    result = f"{size:.1f} MB; a second report, with robustness, takes {whole}"
    return Row(f"Report: {work}", f"adds {added}", "", result, "adds at most 5 s; under 10 MB")


def _wrong_labels(flowers: Path) -> Row:
    split, rng = open_data(flowers).train, np.random.default_rng(0)
    classes, labels = np.unique(split.labels, return_inverse=True)
    changed = rng.choice(len(labels), round(0.05 * len(labels)), replace=False)
    labels[changed] = (labels[changed] + rng.integers(1, len(classes), len(changed))) % len(classes)
    model = lineal.ImageClassifier("dinov2").fit(split.images, classes[labels])
    listed = {case.name for case in report.find_suspects(model)}
    found = len(listed.intersection(np.array(split.names)[changed].tolist()))
    return Row(
        f"Suspects: Flowers with {len(changed)} labels changed",
        f"lists {len(listed)}",
        "",
        f"finds {found / len(changed):.1%}",
        f"80%, in a list of at most {2 * len(changed)}",
    )
