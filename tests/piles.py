"""Photos and sessions for the tests of the labelling app."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from lineal.app.api import Api
from lineal.app.launch import open_session
from lineal.app.results import Results
from lineal.cli.outputs import model_names
from lineal.features import Pixels

COLOURS = ["red", "green", "blue"]


def write_pile(folder, count=60, mixed=False):
    """Noisy photos. Photo i is bright in colour i % 3; if `mixed`, in the colours of i's bits."""
    rng = np.random.default_rng(0)
    for i in range(count):
        colour = np.array([i >> bit & 1 for bit in range(3)]) if mixed else np.eye(3, dtype=int)[i % 3]
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        Image.fromarray((rng.integers(0, 130, (8, 8, 3)) + 120 * colour).astype(np.uint8)).save(
            folder / f"{i}.png"
        )
    return folder


def colour_of(name):
    return COLOURS[int(Path(name).stem) % 3]


def open_api(source="pile", output="labels.csv", analyse=True, **options):
    session = open_session(Path(source), Path(output), **options)
    if analyse:
        session.feed.fill(Pixels(), session.pile.paths)
    return Api(session, Results(session, "pixels", model_names))


def photo(api, name):
    return [api.session.pile.name(number) for number in range(api.n_photos)].index(name)


def give(api, label, *names):
    return api.act({"action": "label", "label": label, "photos": [photo(api, name) for name in names]})


def give_colours(api, count):
    for k, colour in enumerate(COLOURS):
        give(api, [colour], *(f"{i}.png" for i in range(k, count, 3)))


def saved_labels(file="labels.csv"):
    """The filled label cells by file name, as an independent reader finds them."""
    with Path(file).open(encoding="utf-8-sig", newline="") as lines:
        return {Path(row[0]).name: row[1] for row in list(csv.reader(lines))[1:] if row[1]}
