"""The two results of labelling: a saved model, and folders of sorted photos."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from lineal import progress
from lineal._support.files import reserving
from lineal.app.feed import Activity
from lineal.app.session import Session
from lineal.data import open_data
from lineal.errors import LinealError, warn
from lineal.model.file import write_model
from lineal.model.fitted import Model
from lineal.model.prediction import classify, unsupported
from lineal.model.sorting import sort_photos
from lineal.training import fitting
from lineal.training.settings import TrainingSettings


class Results:
    """The model is the one that `lineal train` makes of the CSV. It takes the first free name of `names`."""

    def __init__(self, session: Session, features: Any, names: Callable[[], Iterable[Path]]) -> None:
        self.session, self.activity = session, Activity()
        self._settings, self._names = TrainingSettings(features), names
        self._busy = threading.Lock()
        self._trained: tuple[int, Model] | None = None
        self._saved: tuple[Path, int] | None = None

    @property
    def default_folder(self) -> str:
        source = self.session.pile.source.resolve()
        inside = source.is_dir() and Path.cwd().is_relative_to(source)
        return str(source.with_name(f"{source.name}-sorted")) if inside and source.name else "sorted"

    def save(self) -> dict[str, Any]:
        """Saving again replaces the file, unless something else has changed it."""
        with self._working():
            model, (path, stamp) = self._model(), self._saved or (None, 0)
            is_ours = path is not None and path.is_file() and path.stat().st_mtime_ns == stamp
            with nullcontext(path) if path and is_ours else reserving(self._names()) as path:
                write_model(model, path)
            self._saved = path, path.stat().st_mtime_ns
        return {"path": str(path), "photos": model.record.n_train, "classes": len(model.classes)}

    def sort(self, folder: str, accuracy: float | None, link: bool) -> dict[str, Any]:
        """The user's answers stand, and the model answers for the other photos."""
        target, paths = self._target(folder), self.session.pile.paths
        with self._working():
            model = self._model()
            if accuracy is not None and model.cutoff(accuracy) is None:
                raise LinealError(f"{unsupported(model, accuracy)} Nothing was sorted.")
            given = {p: e.label for p, e in self.session.sheet.entries.items() if e.label is not None}
            records = [{"path": paths[photo], **self._record(label)} for photo, label in given.items()]
            if rest := [path for photo, path in enumerate(paths) if photo not in given]:
                records += classify(model, rest, accuracy=accuracy)
            key = "labels" if self.session.multi_label else "label"
            photos = [(row["path"], row.get("status", "unreadable"), row.get(key)) for row in records]
            classes = sorted({*model.classes.tolist(), *(name for label in given.values() for name in label)})
            with progress.task("Sorting the photos"):
                done = sort_photos(photos, classes, target, link)
        for name, reason in done.failed:
            warn(f"Did not sort {name}: {reason}.")
        names = sorted(done.added + done.present, key=lambda name: (name.startswith("_"), name))
        return {
            "path": str(target),
            "folders": [[name, done.added[name], done.present[name]] for name in names],
        }

    def _record(self, label: tuple[str, ...]) -> dict[str, Any]:
        """The user's answer, in the form of the model's."""
        if self.session.multi_label:
            return {"status": "ok", "labels": list(label)}
        return {"status": "ok", "label": label[0]} if label else {"status": "foreign"}

    def _target(self, folder: str) -> Path:
        target, source = Path(os.path.expanduser(folder.strip())), self.session.pile.source  # noqa: PTH111
        if not folder.strip() or "\0" in folder or (target.exists() and not target.is_dir()):
            raise LinealError("Name a folder for the sorted photos.")
        if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
            raise LinealError(f"Choose a folder outside {source}, or the copies would join the photos there.")
        return target

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._busy, progress.reporting(self.activity.task):
            yield

    def _model(self) -> Model:
        session, sheet = self.session, self.session.sheet
        with session.lock, sheet.editing():
            if sum(map(bool, session.counts().values())) < 2:
                raise LinealError("Label photos of at least two classes first.")
            if self._trained and self._trained[0] == sheet.version:
                return self._trained[1]
            sheet.write({})
            version = sheet.version
            # Unlabelled rows are expected here, and this way they draw no warning.
            dataset = open_data(sheet.file, multi_label=session.multi_label, require_labels=False)
        self._trained = version, fitting.train(dataset, self._settings).model
        return self._trained[1]
