"""One run of labelling: the classes, the user's actions and their undoing, and the models that follow."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from lineal._support.text import counted, plain
from lineal.app.assessment import Assessment, assess
from lineal.app.feed import Feed
from lineal.app.guesser import Guesser, gather_examples, refit
from lineal.app.sheet import CONFIRMED, SKIPPED, Entry, Sheet, label_cells
from lineal.data.labels import Label, tidy
from lineal.errors import DataError, LinealError

_LONGEST_NAME = 100


class _Step(NamedTuple):
    description: str
    before: dict[int, Entry]
    after: dict[int, Entry]
    classes: list[str]


class Session:
    """Hold `lock` for everything but `assess`. Each action is saved when it returns, and says what it did.

    `drawn` has the photos that were offered as spot checks.
    """

    def __init__(self, sheet: Sheet, feed: Feed, classes: Sequence[str] = ()) -> None:
        self.sheet, self.feed, self.pile, self.multi_label = sheet, feed, sheet.pile, sheet.multi_label
        self.lock = threading.RLock()
        self.drawn: set[int] = set()
        self.steps: list[_Step] = []
        self.assessment: Assessment | None = None
        self._assessing = threading.Lock()
        self._assessed = self._fitted = (-1, -1)
        self._guesser: Guesser | None = None
        self._classes: list[str] = []
        self._classes += dict.fromkeys(map(self._checked, classes))

    def entry(self, photo: int) -> Entry:
        return self.sheet.entries.get(photo, Entry())

    def counts(self) -> dict[str, int]:
        """The photos of each class. Classes keep the order in which they appeared, and so their keys."""
        entries = self.sheet.entries.values()
        counts = Counter(name for entry in entries for name in entry.label or ())
        if new := counts.keys() - set(self._classes):
            firsts = sorted({(e.edit, name) for e in entries for name in e.label or () if name in new})
            self._classes = [*self._classes, *dict.fromkeys(name for _, name in firsts)]
        return {name: counts[name] for name in self._classes}

    def label(self, photos: Iterable[int], names: Sequence[str] | None) -> str:
        """No names mean "none of these", and None takes the label away. A repeated label is confirmed."""
        label = self._label(names)
        with self.sheet.editing():
            changes = {photo: self._labelled(photo, label) for photo in photos}
            count = counted(len(changes), "photo")
            if label is None:
                return self._commit(f"Took the label from {count}", changes)
            return self._commit(f"Labelled {count} “{', '.join(label) or 'none of these'}”", changes)

    def accept(self, guesses: Mapping[int, Sequence[str]], overrule: bool = False) -> str:
        """Take the guesses as the page showed them. A label given meanwhile stays, unless `overrule`."""
        with self.sheet.editing():
            photos = [photo for photo in guesses if overrule or self.entry(photo).label is None]
            changes = {photo: self._labelled(photo, self._label(guesses[photo])) for photo in photos}
            return self._commit(f"Accepted the guess for {counted(len(changes), 'photo')}", changes)

    def toggle(self, photos: Sequence[int], name: str) -> str:
        """Add one of several labels, or remove it if all these photos have it."""
        name = self._checked(name)
        if not self.multi_label:
            raise LinealError("A photo has one label here. For several, restart with --multi-label.")
        with self.sheet.editing():
            labels = {photo: set(self.entry(photo).label or ()) for photo in photos}
            removing = all(name in names for names in labels.values())
            changes = {
                photo: self._labelled(photo, tuple(sorted(names ^ {name})) or None)
                for photo, names in labels.items()
                if removing or name not in names
            }
            verb = "Took “{}” from {}" if removing else "Added “{}” to {}"
            return self._commit(verb.format(name, counted(len(changes), "photo")), changes)

    def skip(self, photos: Iterable[int]) -> str:
        with self.sheet.editing():
            unlabelled = (photo for photo in photos if self.entry(photo).label is None)
            changes = {photo: self._labelled(photo, None)._replace(mark=SKIPPED) for photo in unlabelled}
            return self._commit(f"Skipped {counted(len(changes), 'photo')}", changes)

    def add_class(self, name: str) -> str:
        if (name := self._checked(name)) in self.counts():
            raise LinealError(f"There is already a class “{name}”.")
        return self._commit(f"Added the class “{name}”", {}, [*self._classes, name])

    def rename(self, old: str, new: str) -> str:
        """If a class has the new name already, the two are merged."""
        new = self._checked(new)
        with self.sheet.editing():
            self._require_class(old)
            changes = {
                photo: entry._replace(label=tuple(sorted({*entry.label} - {old} | {new})))
                for photo, entry in self.sheet.entries.items()
                if entry.label and old in entry.label
            }
            if new != old and new in self._classes:
                rest = [name for name in self._classes if name != old]
                return self._commit(f"Merged “{old}” into “{new}”", changes, rest)
            renamed = [new if name == old else name for name in self._classes]
            return self._commit(f"Renamed “{old}” to “{new}”", changes, renamed)

    def remove_class(self, name: str) -> str:
        with self.sheet.editing():
            if count := self._require_class(name):
                raise LinealError(f"“{name}” has {counted(count, 'photo')}. Merge it into another class.")
            rest = [other for other in self._classes if other != name]
            return self._commit(f"Removed the class “{name}”", {}, rest)

    def undo(self) -> tuple[str, list[int]]:
        """Also returns the photos concerned. One that was changed again in the file stays as it is."""
        if not self.steps:
            return "There is nothing to undo", []
        step = self.steps[-1]
        with self.sheet.editing():
            photos = [photo for photo, entry in step.after.items() if self.entry(photo)[:3] == entry[:3]]
            if photos:
                self.sheet.write({photo: step.before[photo] for photo in photos})
        self._classes = self.steps.pop().classes
        return f"Undone: {step.description}", photos

    def guesser(self) -> Guesser | None:
        """The model of the present labels."""
        if self._fitted != (stamp := self._stamp):
            tuned = self.assessment.model if self.assessment else None
            examples = gather_examples(self.sheet.entries, self.feed, self.multi_label)
            self._guesser, self._fitted = refit(examples, self._guesser or tuned, tuned), stamp
        return self._guesser

    @property
    def is_assessed(self) -> bool:
        return self._assessed == self._stamp

    def assess(self) -> Assessment | None:
        """Bring `assessment` up to date. That can take seconds, so actions go on meanwhile."""
        with self._assessing:
            with self.lock:
                stamp, entries = self._stamp, self.sheet.entries
            if stamp != self._assessed:
                try:
                    self.assessment = assess(entries, self.feed, self.multi_label)
                finally:  # The page would ask again at once after a failure.
                    self._assessed = stamp
                with self.lock:  # The guesses take over its penalty and its calibration.
                    self._fitted = (-1, -1)
            return self.assessment

    @property
    def _stamp(self) -> tuple[int, int]:
        return self.sheet.version, self.feed.n_done

    def _labelled(self, photo: int, label: Label) -> Entry:
        entry = self.entry(photo)
        mark = CONFIRMED if label is not None and label == entry.label else ""
        return Entry(label, mark, entry.check or photo in self.drawn)

    def _commit(self, description: str, changes: dict[int, Entry], classes: list[str] | None = None) -> str:
        step = _Step(description, {photo: self.entry(photo) for photo in changes}, changes, [*self.counts()])
        if changes:
            self.sheet.write(changes)
        if changes or classes is not None:
            self._classes = self._classes if classes is None else classes
            self.steps.append(step)
        return description

    def _require_class(self, name: str) -> int:
        if name not in (counts := self.counts()):
            raise LinealError(f"There is no class “{name}”.")
        return counts[name]

    def _label(self, names: Sequence[str] | None) -> Label:
        label = None if names is None else tuple(sorted(set(map(self._checked, names))))
        if len(label or ()) > 1 and not self.multi_label:
            raise LinealError("A photo has one label here. For several, restart with --multi-label.")
        return label

    def _checked(self, name: str) -> str:
        """The name as a table would give it back."""
        name = tidy(name)
        if name in self._classes:
            return name
        if not 0 < len(name) <= _LONGEST_NAME or plain(name) != name:
            raise LinealError(f"A class's name has 1 to {_LONGEST_NAME} characters, and no control codes.")
        try:
            label_cells([(name,)], self.multi_label)
        except DataError as error:
            raise LinealError(f"A table would not read “{name}” as a class. Choose another name.") from error
        return name
