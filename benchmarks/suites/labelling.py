"""The labelling app: how soon it answers, and whether its accuracy figure is true.

A simulated user, who is always right, labels screens of 18 photos through the calls that the page makes.
CIFAR-100's embeddings stand in for photos. The time covers saving the CSV, the refit and the next screen.
The truth is the accuracy, on the unlabelled photos, of the model that `lineal train` then makes.
"""

import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.harness import Row
from lineal.app.api import Api
from lineal.app.feed import Feed
from lineal.app.pile import Pile
from lineal.app.results import Results
from lineal.app.session import Session
from lineal.app.sheet import Sheet
from lineal.app.views import open_photos
from lineal.data import Dataset, Split
from lineal.features.extraction import Extraction
from lineal.training.fitting import train
from lineal.training.settings import TrainingSettings

SCREEN, RUNS = 18, 10
#: Classes, photos, and the numbers of screens after which the figure is read.
PILES = [(20, 3000, (8, 24)), (100, 10_000, (20, 50)), (10, 600, (8, 22))]


def run(data: Path) -> Iterator[Row]:
    with np.load(data / "cifar100-dinov2.npz") as saved:
        X, y = saved["X"].astype(np.float32), saved["classes"][saved["y"]]
    yield speed(X, y)
    for n_classes, n_photos, stops in PILES:
        rows = np.flatnonzero(np.isin(y, np.unique(y)[:: 100 // n_classes]))
        yield from honesty(f"{n_classes} classes", X[rows], y[rows], n_photos, stops)


@contextmanager
def app_on(X: np.ndarray) -> Iterator[Api]:
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folder, feed, photos = Path(name), Feed(len(X)), np.arange(len(X))
        pile = Pile(folder, folder, [f"{name}/{photo}.jpg" for photo in photos])
        feed.add(Extraction(X, photos, photos.astype(np.uint64), [], 0))
        session = Session(Sheet(folder / "labels.csv", pile, multi_label=False), feed)
        yield Api(session, Results(session, None, list))


def next_screen(api: Api) -> list[int]:
    return [card["id"] for card in api.view({"kind": "suggestions", "n": SCREEN})["cards"]]


def answer(api: Api, photos: list[int], y: np.ndarray) -> None:
    api.act({"action": "accept", "photos": photos, "labels": y[photos, None].tolist(), "shown": photos})


def speed(X: np.ndarray, y: np.ndarray) -> Row:
    with app_on(X) as api:
        answer(api, list(range(2000)), y)
        api.assess({})
        photos, seconds = next_screen(api), []
        for _ in range(20):
            start = time.perf_counter(), time.process_time()
            answer(api, photos, y)
            photos = next_screen(api)
            seconds.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    (wall, cpu), slowest = np.median(seconds, axis=0), np.max(seconds, axis=0)[0]
    work = f"From an action to the next suggestions: {len(X):,} photos, 2,000 labels"
    return Row(
        work, f"{wall:.3f} s", "", f"median of 20; slowest {slowest:.3f} s; CPU {cpu:.3f} s", "under 0.3 s"
    )


def honesty(name: str, X: np.ndarray, y: np.ndarray, n_photos: int, stops: tuple[int, ...]) -> Iterator[Row]:
    draws = (np.random.default_rng(seed).permutation(len(X))[:n_photos] for seed in range(RUNS))
    runs = np.array([list(_figures(X[rows], y[rows], stops)) for rows in draws])
    for screens, (value, low, high, truth) in zip(stops, runs.transpose(1, 2, 0), strict=True):
        yield Row(
            f"The app's accuracy: {name}, {screens * SCREEN} of {n_photos:,} photos labelled",
            f"{value.mean():.1%} ({low.mean():.1%} to {high.mean():.1%})",
            f"the truth {truth.mean():.1%}",
            f"within its interval in {((low <= truth) & (truth <= high)).sum()} of {RUNS}",
            "9 of 10",
        )


def _figures(X: np.ndarray, y: np.ndarray, stops: tuple[int, ...]) -> Iterator[tuple[float, ...]]:
    with app_on(X) as api:
        for screen in range(1, max(stops) + 1):
            answer(api, next_screen(api), y)
            if screen in stops:
                shown, rest = api.assess({})["summary"]["quality"]["accuracy"], open_photos(api.session)
                model = train(Dataset(Split(y[~rest], features=X[~rest])), TrainingSettings()).model
                truth = np.mean(model.classes[model.scores(X[rest]).argmax(axis=1)] == y[rest])
                yield shown["value"], shown["low"], shown["high"], truth
