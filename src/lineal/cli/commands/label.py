"""`lineal label`."""

import sys
import threading
import time
from pathlib import Path
from typing import Annotated

from typer import Argument

from lineal._support.text import counted, plain
from lineal.cli.inputs import DataOptions, FeatureOptions
from lineal.cli.options import option
from lineal.cli.outputs import model_names

Photos = Annotated[
    Path, Argument(metavar="PHOTOS", help="A folder of photos, in class folders or not, or a table of them.")
]
Labels = Annotated[
    Path, option(None, "FILE.csv", "Where the labels go. If it exists, the work goes on.", "--output", "-o")
]


def label(
    photos: Photos,
    *,
    output: Labels = Path("labels.csv"),
    classes: Annotated[str | None, option(None, "A,B", "Classes to start with.")] = None,
    fresh: Annotated[bool, option(None, None, "Take no labels from PHOTOS itself.", "--fresh")] = False,
    port: Annotated[
        int, option(None, "N", "The port to listen on; 0 finds a free one.", min=0, max=65535)
    ] = 0,
    no_browser: Annotated[bool, option(None, None, "Only print the address.", "--no-browser")] = False,
    reading: DataOptions,
    representation: FeatureOptions,
) -> None:
    """Label photos in a browser while a model learns from each answer, then sort them."""
    import webbrowser

    from lineal.app.launch import open_session, running

    names = [name for name in (classes or "").split(",") if name.strip()]
    session = open_session(photos, output, names, fresh, **vars(reading))
    labelled = sum(entry.label is not None for entry in session.sheet.entries.values())
    found = f"{counted(len(session.pile.paths), 'photo')}, {labelled:,} of them labelled"
    with running(session, representation.chosen("", "cpu"), model_names, port) as (address, ticket):
        print(f"Found {found}. Each answer is saved in {plain(output)}. Ctrl-C stops.", file=sys.stderr)
        print(address, flush=True)
        if not no_browser:  # Some browsers' commands do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(ticket,), daemon=True).start()
        while True:
            time.sleep(1)
