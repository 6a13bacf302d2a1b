"""The model behind the guesses: refitted after every action, from where the last fit ended."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lineal._support.out_of_core import map_rows, take_rows
from lineal._support.parallel import blas_threads
from lineal.app.feed import Feed
from lineal.app.sheet import Entry
from lineal.linear.examples import as_rows
from lineal.linear.path import Path
from lineal.linear.selection.calibration import prior_temperature
from lineal.linear.selection.search import typical_reg
from lineal.linear.settings import Settings
from lineal.model.decision import Decision, MultiLabel, SingleLabel
from lineal.training.settings import TrainingSettings, solver_settings

#: Guesses settle long before the weights do. A fit that is cut short goes on at the next action.
_TOLERANCE, _MOST_ITERATIONS = 0.02, 25


class LabelledRows(NamedTuple):
    """Labelled photos in the order of labelling. `targets` is (n, K), of booleans."""

    photos: np.ndarray
    X: np.ndarray
    targets: np.ndarray
    classes: Sequence[str]
    multi_label: bool

    @property
    def y(self) -> np.ndarray:
        """The labels as the solver takes them."""
        return self.targets.astype(np.int8) if self.multi_label else self.targets.argmax(axis=1)

    @property
    def can_be_learned(self) -> bool:
        return len(self.classes) > 1 and bool((self.targets != self.targets[:1]).any())

    def take(self, rows: np.ndarray) -> LabelledRows:
        return self._replace(photos=self.photos[rows], X=take_rows(self.X, rows), targets=self.targets[rows])


def gather_examples(entries: dict[int, Entry], feed: Feed, multi_label: bool) -> LabelledRows:
    """A photo with none of the labels is an example only where each label is decided by itself."""
    ready = feed.ready
    photos = [p for p, e in entries.items() if ready[p] and (e.label or (multi_label and e.label == ()))]
    photos.sort(key=lambda photo: (entries[photo].edit, photo))
    pairs = [(row, name) for row, photo in enumerate(photos) for name in entries[photo].label or ()]
    columns = {name: column for column, name in enumerate(sorted({name for _, name in pairs}))}
    targets = np.zeros((len(photos), len(columns)), bool)
    targets[[row for row, _ in pairs], [columns[name] for _, name in pairs]] = True
    rows = np.array(photos, int)
    return LabelledRows(rows, take_rows(feed.X, rows), targets, list(columns), multi_label)


class Guesses(NamedTuple):
    """Whether each class is `chosen` and its probability, both (n, K), and the chance that a row is right."""

    chosen: np.ndarray
    chances: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True, eq=False)
class Guesser:
    """`strength` is `reg` times the number of examples."""

    classes: Sequence[str]
    coef: np.ndarray
    intercept: np.ndarray
    strength: float
    decision: Decision

    def scores(self, X: np.ndarray) -> np.ndarray:
        return map_rows(lambda rows: X[rows] @ self.coef.T + self.intercept, X, len(self.classes), np.float32)

    def decide(self, scores: np.ndarray) -> Guesses:
        chosen, chances = self.decision.chosen(scores), self.decision.probabilities(scores)
        if self.decision.multi_label:
            return Guesses(chosen, chances, np.where(chosen, chances, 1 - chances).prod(axis=1))
        return Guesses(chosen, chances, chances.max(axis=1))

    def guess(self, X: np.ndarray) -> Guesses:
        return self.decide(self.scores(X))


def default_settings() -> Settings:
    """The solver's settings in `lineal train`."""
    return Settings.of(**solver_settings(TrainingSettings().recorded()))


def refit(
    examples: LabelledRows, last: Guesser | None = None, tuned: Guesser | None = None
) -> Guesser | None:
    """`tuned` is a cross-validated model of earlier labels, whose penalty and calibration are taken over."""
    if not examples.can_be_learned:
        return None
    n, classes, y = len(examples.X), examples.classes, examples.y
    settings = replace(default_settings(), tol=_TOLERANCE, max_iter=_MOST_ITERATIONS).for_labels(y)
    with blas_threads():
        path = Path(as_rows(examples.X, y, np.ones(n), len(classes)), settings)
        reg = tuned.strength / n if tuned else typical_reg(path.objective, n)
        if last is not None:
            path.start_from(*_aligned(last, classes))
        proof = path.fit(reg).proof
    assert proof is not None
    decision: Decision
    if tuned and tuned.classes == classes:
        decision = tuned.decision
    elif examples.multi_label:
        decision = MultiLabel.untuned(len(classes), 1.0)
    else:
        decision = SingleLabel(prior_temperature(examples.X @ proof.coef.T + proof.intercept, y))
    return Guesser(classes, proof.coef, proof.intercept, reg * n, decision)


def _aligned(model: Guesser, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The model's weights for these classes. A new class starts at zero."""
    known = {name: row for row, name in enumerate(model.classes)}
    rows = np.array([known.get(name, -1) for name in classes])
    return model.coef[rows] * (rows >= 0)[:, None], model.intercept[rows] * (rows >= 0)
