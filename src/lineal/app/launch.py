"""Put the parts of the app together."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lineal._support.files import require_writable, writing
from lineal.app.api import Api
from lineal.app.feed import Feed
from lineal.app.pile import open_pile
from lineal.app.results import Results
from lineal.app.server import serving, warnings_to_page
from lineal.app.session import Session
from lineal.app.sheet import Sheet, has_rows
from lineal.errors import LinealError
from lineal.features.choices import choose_representation

_WATCH_SECONDS = 0.5


def open_session(
    source: Path, output: Path, classes: Sequence[str] = (), fresh: bool = False, **reading: Any
) -> Session:
    """Labels are taken from `source` only for a new `output`, and not if `fresh`. See `open_pile`."""
    if output.suffix.lower() != ".csv" or (output.exists() and not output.is_file()):
        raise LinealError(f"The labels go to a file whose name ends in .csv, not to {output}.")
    try:
        require_writable(next(folder for folder in output.resolve().parents if folder.exists()))
    except OSError as error:
        raise LinealError(f"Cannot write {output}: {error.strerror}. Name another place with -o.") from error
    pile = open_pile(source, not (fresh or has_rows(output)), classes, **reading)
    multi_label = reading.get("multi_label") or pile.multi_label
    return Session(Sheet(output, pile, multi_label), Feed(len(pile.paths)), classes)


@contextmanager
def running(
    session: Session, features: Any, model_names: Callable[[], Iterable[Path]], port: int = 0
) -> Iterator[tuple[str, str]]:
    """Extract features and serve the page until the block ends. Gives the addresses of `serving`."""
    representation = choose_representation(features, "cpu")
    api = Api(session, Results(session, features, model_names))
    analysing = session.feed.running(representation, session.pile.paths)
    with warnings_to_page(), serving(api, port) as addresses, analysing, _watching(session):
        yield addresses


@contextmanager
def _watching(session: Session) -> Iterator[None]:
    """Put back the rows that a spreadsheet's old copy drops, even while no page is open."""
    stopping = threading.Event()

    def refresh() -> None:
        with suppress(LinealError, OSError), session.lock:  # The page reports these.
            session.sheet.refresh()

    def watch() -> None:
        while not stopping.wait(_WATCH_SECONDS):
            refresh()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        with writing():
            refresh()
