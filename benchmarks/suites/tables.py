"""Match a table of bare ids to its files, at two sizes: the time for each row should not grow.

The files are empty, as nothing is decoded. The time includes reading the table and listing the folders.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, timed
from lineal.data import open_data

SIZES = (100_000, 1_000_000)
FOLDERS = 20


def run(data: Path) -> Iterator[Row]:
    for size in SIZES:
        with TemporaryDirectory() as folder:
            timing, dataset = timed(partial(open_data, make_table(Path(folder), size)))
        assert dataset.train is not None and len(dataset.train) == size
        result = f"{1e6 * timing.seconds / size:.0f} microseconds a row"
        yield Row(f"Match {size:,} bare ids to their files", str(timing), "", result, "linear")


def make_table(root: Path, size: int) -> Path:
    for part in range(FOLDERS):
        (root / f"images_part_{part}").mkdir()
    ids = [f"im_{row * 7919 % size:07}" for row in range(size)]
    for row, name in enumerate(ids):
        (root / f"images_part_{row % FOLDERS}" / f"{name}.jpg").touch()
    lines = ["image_id,label", *(f"{name},class_{row % 10}" for row, name in enumerate(ids))]
    (root / "labels.csv").write_text("\n".join(lines))
    return root / "labels.csv"
