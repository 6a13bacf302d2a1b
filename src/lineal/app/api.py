"""What the page may ask for, as plain data in and out. Nothing here knows of HTTP."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from lineal._support.text import plain
from lineal.app import views
from lineal.app.assessment import FEWEST_CHECKS
from lineal.app.previews import Previews
from lineal.app.results import Results
from lineal.app.session import Session
from lineal.errors import LinealError

Json = dict[str, Any]
_MOST_SHOWN, _RUNNERS_UP = 200, 4


def _field(request: Json, name: str, kind: Any, default: Any = None) -> Any:
    if not isinstance(value := request.get(name, default), kind):
        raise LinealError(f"The request has no valid {name!r}.")
    return value


def _texts(values: Any) -> list[str]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise LinealError("A label is a list of names.")
    return values


class Api:
    """Each of `calls` answers with the summary, and with a card for each photo in the request's `shown`."""

    def __init__(self, session: Session, results: Results) -> None:
        self.session, self.results = session, results
        self.n_photos = len(session.pile.paths)
        self.previews = Previews(session.pile.paths, session.feed)
        self.calls: dict[str, Callable[[Json], Json]] = {
            call.__name__: call
            for call in (self.state, self.view, self.act, self.assess, self.save, self.sort)
        }

    def state(self, request: Json) -> Json:
        with self.session.lock:
            shown, problem = self._photos(request, "shown")[:_MOST_SHOWN], ""
            try:
                self.session.sheet.refresh()
            except (LinealError, OSError) as error:
                problem = f"Labels cannot be saved just now. {error}"
            return {"summary": self._summary(problem), "cards": self._cards(shown)}

    def view(self, request: Json) -> Json:
        """The next `n` photos of a view that are not among those `seen`, and how many it has in all."""
        session, kind = self.session, _field(request, "kind", str)
        n = min(max(_field(request, "n", int), 1), _MOST_SHOWN)
        seen = set(self._photos(request, "seen"))
        if kind == "suspects" and not seen:
            session.assess()
        with session.lock:
            if kind == "suggestions":
                return self.state({"shown": views.suggestions(session, n, seen, self.previews)})
            photos = self._listed(kind, request)
            rest = [photo for photo in photos if photo not in seen]
            return self.state({"shown": rest[:n]}) | {"total": len(photos), "more": len(rest) > n}

    def act(self, request: Json) -> Json:
        with self.session.lock:
            if request.get("action") == "undo":
                message, photos = self.session.undo()
                return self.state(request) | {"message": message, "photos": photos[:_MOST_SHOWN]}
            message = self._act(request, self._photos(request, "photos"))
            return self.state(request) | {"message": message}

    def assess(self, request: Json) -> Json:
        self.session.assess()
        return self.state(request)

    def save(self, request: Json) -> Json:
        return self.results.save() | self.state(request)

    def sort(self, request: Json) -> Json:
        folder, link = _field(request, "folder", str), _field(request, "link", bool, False)
        accuracy = _field(request, "accuracy", float | None)
        return self.results.sort(folder, accuracy, link) | self.state(request)

    def heat_map(self, photo: int) -> bytes:
        """Where the model finds its first guess."""
        with self.session.lock:
            guesser, feed = self.session.guesser(), self.session.feed
        if guesser is None or not feed.ready[photo]:
            raise LinealError("The model has no guess for this photo yet.")
        weights = guesser.coef[guesser.guess(feed.X[[photo]]).chances.argmax()]
        others = 0 if self.session.multi_label else guesser.coef.mean(axis=0)
        return self.previews.heat(photo, weights - others)

    def _photos(self, request: Json, name: str) -> list[int]:
        photos = _field(request, name, list, [])
        if not all(type(photo) is int and 0 <= photo < self.n_photos for photo in photos):
            raise LinealError("There is no such photo.")
        return photos

    def _listed(self, kind: str, request: Json) -> list[int]:
        match kind, self._photos(request, "photos"):
            case "labelled", _:
                return views.labelled(self.session, _field(request, "name", str))
            case "predicted", _:
                return views.predicted(self.session, _field(request, "name", str))
            case "similar", [photo]:
                return views.similar(self.session, photo)
            case "suspects", _:
                return views.suspects(self.session)
            case "aside", _:
                return views.set_aside(self.session)
        raise LinealError("There is no such view.")

    def _act(self, request: Json, photos: list[int]) -> str:
        session = self.session
        match request:
            case {"action": "label", "label": label}:
                return session.label(photos, None if label is None else _texts(label))
            case {"action": "accept", "labels": list(labels)} if len(labels) == len(photos):
                guesses = dict(zip(photos, map(_texts, labels), strict=True))
                return session.accept(guesses, request.get("overrule") is True)
            case {"action": "toggle", "name": str(name)}:
                return session.toggle(photos, name)
            case {"action": "skip"}:
                return session.skip(photos)
            case {"action": "add", "name": str(name)}:
                return session.add_class(name)
            case {"action": "rename", "name": str(old), "to": str(new)}:
                return session.rename(old, new)
            case {"action": "remove", "name": str(name)}:
                return session.remove_class(name)
        raise LinealError("There is no such action.")

    def _cards(self, photos: list[int]) -> list[Json]:
        session, feed = self.session, self.session.feed
        doubted = session.assessment.suspects if session.assessment else {}
        guesses = self._guesses([photo for photo in photos if feed.ready[photo]])
        return [
            {
                "id": photo,
                "name": plain(session.pile.name(photo)),
                "label": (entry := session.entry(photo)).label,
                "mark": entry.mark,
                "check": entry.check or photo in session.drawn,
                "error": feed.unreadable.get(photo),
                "doubt": doubted.get(photo),
                **guesses.get(photo, {"guess": None, "top": []}),
            }
            for photo in photos
        ]

    def _guesses(self, photos: list[int]) -> dict[int, Json]:
        if not photos or (guesser := self.session.guesser()) is None:
            return {}
        guessed, chances, confidence = guesser.guess(self.session.feed.X[photos])
        best, names = np.argsort(-chances, axis=1)[:, : 1 + _RUNNERS_UP], guesser.classes
        return {
            photo: {
                "guess": [names[column] for column in np.flatnonzero(guessed[row]).tolist()],
                "confidence": float(confidence[row]),
                "top": [[names[column], float(chances[row, column])] for column in best[row]],
            }
            for row, photo in enumerate(photos)
        }

    def _summary(self, problem: str) -> Json:
        session, feed = self.session, self.session.feed
        entries, found = session.sheet.entries.values(), session.assessment
        if feed.error:
            problem = problem or f"The photos cannot be analysed, so there are no guesses. {feed.error}"
        return {
            "source": plain(session.pile.source),
            "file": plain(session.sheet.file),
            "folder": self.results.default_folder,
            "multiLabel": session.multi_label,
            "classes": list(session.counts().items()),
            "total": len(feed.ready),
            "analysed": feed.n_done,
            "labelled": sum(entry.label is not None for entry in entries),
            "waiting": int(views.open_photos(session).sum()),
            "aside": len(views.set_aside(session)),
            "suspects": len(views.suspects(session)),
            "canUndo": bool(session.steps),
            "preparing": "" if feed.n_done else str(feed.activity),
            "working": str(self.results.activity),
            "failed": bool(feed.error),
            "problem": problem,
            "assessed": session.is_assessed,
            "quality": found
            and {
                "checks": found.n_checks,
                "skippedChecks": sum(
                    entry.check and entry.label is None and not entry.is_open for entry in entries
                ),
                "needed": FEWEST_CHECKS,
                "accuracy": found.accuracy and asdict(found.accuracy),
                "trend": found.trend,
            },
        }
