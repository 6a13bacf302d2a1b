"""Which photos the page shows: the suggestions, a class, look-alikes, suspects and those set aside."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice

import numpy as np

from lineal._support.out_of_core import row_blocks, take_rows
from lineal.app.previews import Previews
from lineal.app.session import Session
from lineal.app.sheet import SKIPPED
from lineal.errors import DataError
from lineal.model.rejection import unit_rows
from lineal.training.suggest import suggest

#: One suggestion in four is a spot check, and one in eight once there are enough for about 5 points each way.
_CHECK_EVERY, _LATER_CHECK_EVERY, _ENOUGH_CHECKS = 4, 8, 300
#: `suggest` scores no more unlabelled rows than this.
_MOST_CANDIDATES = 16_000
#: Tiny copies of two photos correlate this well only if one is the other, resized or recompressed.
_SAME_PICTURE = 0.98


def open_photos(session: Session) -> np.ndarray:
    """Whether each photo still waits for an answer."""
    waiting = np.ones(len(session.feed.ready), bool)
    waiting[[photo for photo, entry in session.sheet.entries.items() if not entry.is_open]] = False
    waiting[list(session.feed.unreadable)] = False
    return waiting


def suggestions(session: Session, n: int, seen: Collection[int], previews: Previews) -> list[int]:
    """Photos to label, no two of them near-copies: like guesses together, and then the spot checks.

    Those `seen` come again only when nothing else is left, except spot checks: if the hard ones could be
    passed over, the accuracy would be too high.
    """
    waiting, ready, groups = open_photos(session), session.feed.ready, session.feed.groups
    many = sum(entry.check for entry in session.sheet.entries.values()) >= _ENOUGH_CHECKS
    count = max(n // (_LATER_CHECK_EVERY if many else _CHECK_EVERY), 1)
    checks = _distinct(np.flatnonzero(waiting), groups, count)
    waiting &= ~np.isin(groups, groups[checks])
    unseen = waiting.copy()
    unseen[list(seen)] = False
    waiting = unseen if unseen.any() else waiting
    chosen = _most_useful(session, np.flatnonzero(waiting & ready), n - len(checks))
    # Photos whose features are still to come fill the gaps.
    spare = np.flatnonzero(waiting & ~ready)[: 2 * n].tolist()
    photos = _distinct([*checks, *chosen, *spare], groups, 2 * n)
    photos = list(islice(photos if session.feed.is_complete else _unlike(photos, previews), n))
    session.drawn.update(checks)
    return sorted(_by_guess(session, photos), key=checks.__contains__)


def _distinct(photos: Iterable[int], groups: np.ndarray, n: int) -> list[int]:
    firsts: dict[int, int] = {}
    for photo in photos:
        if len(firsts) == n:
            break
        firsts.setdefault(groups[photo], int(photo))
    return list(firsts.values())


def _most_useful(session: Session, candidates: np.ndarray, n: int) -> list[int]:
    """Here "none of these" counts as a class, so that more of the same are not offered again and again."""
    if not len(candidates):
        return []
    seed, ready = session.sheet.version, session.feed.ready
    candidates = np.sort(np.random.default_rng(seed).permutation(candidates)[:_MOST_CANDIDATES])
    known = {p: e.label for p, e in session.sheet.entries.items() if e.label is not None and ready[p]}
    rows = np.concatenate([candidates, np.array(list(known), int)])
    labels = [None] * len(candidates) + list(known.values())
    return rows[suggest(take_rows(session.feed.X, rows), labels, n, random_state=seed)].tolist()


def _unlike(photos: list[int], previews: Previews) -> Iterable[int]:
    """Until all features are there, copies are told by their pixels."""
    kept: list[np.ndarray] = []
    for photo in photos:
        with suppress(DataError):
            sketch = previews.sketch(photo)
            if all(sketch @ other < _SAME_PICTURE for other in kept):
                kept.append(sketch)
                yield photo


def _by_guess(session: Session, photos: list[int]) -> list[int]:
    if (guesser := session.guesser()) is None:
        return photos
    guessed, _, confidence = guesser.guess(session.feed.X[photos])
    keys = zip(~session.feed.ready[photos], map(bytes, ~guessed), -confidence, photos, strict=True)
    return [key[-1] for key in sorted(keys)]


def labelled(session: Session, name: str) -> list[int]:
    """The latest first."""
    entries = session.sheet.entries
    photos = [photo for photo, entry in entries.items() if name in (entry.label or ())]
    return sorted(photos, key=lambda photo: -entries[photo].edit)


def predicted(session: Session, name: str) -> list[int]:
    """The unlabelled photos that the model gives this class, the surest first."""
    guesser, photos = session.guesser(), np.flatnonzero(open_photos(session) & session.feed.ready)
    if guesser is None or name not in guesser.classes:
        return []
    guessed, chances, _ = guesser.decide(guesser.scores(session.feed.X)[photos])
    rows = np.flatnonzero(guessed[:, column := guesser.classes.index(name)])
    return photos[rows[np.argsort(-chances[rows, column], kind="stable")]].tolist()


def similar(session: Session, photo: int) -> list[int]:
    """The unlabelled photos, by the cosine between their centred features and this one's."""
    X, ready = session.feed.X, session.feed.ready
    if not ready[photo]:
        raise DataError("This photo has not been analysed yet. Try again in a moment.")
    mean = X[np.flatnonzero(ready)[:2000]].mean(axis=0)
    alike = np.concatenate([unit_rows(X[rows] - mean) @ (X[photo] - mean) for rows in row_blocks(X)])
    photos = np.flatnonzero(open_photos(session) & ready)
    return [other for other in photos[np.argsort(-alike[photos])].tolist() if other != photo]


def suspects(session: Session) -> list[int]:
    """The doubted labels that have not been changed or confirmed since."""
    doubted = session.assessment.suspects if session.assessment else {}
    entries = ((photo, session.entry(photo)) for photo in doubted)
    return [p for p, entry in entries if entry.label not in (None, doubted[p]) and not entry.mark]


def set_aside(session: Session) -> list[int]:
    """Skipped photos, then those of no class, then those that cannot be read."""
    entries = session.sheet.entries.items()
    skipped = [photo for photo, entry in entries if entry.mark == SKIPPED]
    foreign = [photo for photo, entry in entries if entry.label == ()]
    return list(dict.fromkeys([*skipped, *foreign, *session.feed.unreadable]))
