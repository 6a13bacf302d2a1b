"""What a report costs.

Each model is fitted with its defaults in a fresh process, so the added seconds include loading Matplotlib.
They are those of a report without the robustness section; the size is that of the whole report.
"""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import lineal
from benchmarks.harness import Row, timed
from lineal import report

REPORTS = {
    "CIFAR-10 pixels": ("cifar10", "pixels"),
    "Flowers, DINOv2": ("flowers", "dinov2"),
    "CIFAR-100 embeddings": ("cifar100-dinov2.npz", None),
}


def run(data: Path) -> Iterator[Row]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for work, (name, features) in REPORTS.items():
            yield pool.submit(_cost, work, data / name, features).result()


def _cost(work: str, data: Path, features: str | None) -> Row:
    model = lineal.ImageClassifier(features).fit(data)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        added, _ = timed(lambda: report.write_report(model, path, robustness=False))
        whole, _ = timed(lambda: model.report(path))
        size = path.stat().st_size / 1e6
    result = f"{size:.1f} MB; a second report, with robustness, takes {whole}"
    return Row(
        f"Report: {work}", f"adds {added}", "", result, "adds at most 5 s, and 5 s for heat maps; under 10 MB"
    )
