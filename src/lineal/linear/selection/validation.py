"""Fit folds at one `reg` after another, and measure each on the rows that it did not see."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lineal import progress
from lineal._support.out_of_core import allocate, row_blocks
from lineal._support.parallel import map_blocks
from lineal.linear.arrays import Array, cast, like, namespace, take, to_numpy
from lineal.linear.examples import Examples
from lineal.linear.objective import Scorer
from lineal.linear.path import Path
from lineal.linear.precondition.class_blocks import ClassBlocks
from lineal.linear.rows.blocks import Block, Rows
from lineal.linear.selection.folds import Fold
from lineal.linear.selection.results import CvResults
from lineal.linear.solvers.stopping import Goal

# A search tries its values on as many folds as hold out this many examples, if that is at most half of
# them. Values are compared on the same rows, so more seldom change the choice.
_STEERING_EXAMPLES = 1000
# Accuracy on so few cannot be trusted to overrule the loss, which favours weak penalties for their sharper
# scores. Calibration will sharpen any scores, so there each value counts with its least loss at these scales.
_SCALES = (1.0, 1.2, 1.4)
# The other folds take no part in the choice, and may stop at a gap this many times wider, up to the second
# value. On embeddings, pixels and HOG that moves accuracy by under 0.1 points, and the temperature by 1%.
_ROUGHER, _ROUGHEST = 10, 0.1


@dataclass(frozen=True)
class Outcome:
    """One fold at one value."""

    point: Array
    gap: float
    #: Whether it was stopped by its limit on iterations.
    cut_short: bool
    #: For each held-out row: whether it is right (with several labels, the share that are), and its weight.
    hits: np.ndarray
    weights: np.ndarray
    #: The accuracy, the scorer's figure or else the accuracy again, and the mean loss at each scale.
    figures: tuple[float, ...]


class Trial:
    """One value of `reg`, with its folds' figures pooled."""

    def __init__(self, reg: float, outcomes: list[Outcome]) -> None:
        self.reg, self.outcomes, self.gap = reg, outcomes, max(outcome.gap for outcome in outcomes)
        self.hits = np.concatenate([outcome.hits for outcome in outcomes])
        figures = [outcome.figures for outcome in outcomes]
        self.figures = np.average(figures, axis=0, weights=[outcome.weights.sum() for outcome in outcomes])
        self.accuracy, self.score, *losses = self.figures.round(12).tolist()
        self.loss, self.calibrated_loss = losses[0], min(losses)


def _held_out_scores(scorer: Scorer, block: Block) -> tuple[np.ndarray, Array]:
    held = np.flatnonzero(to_numpy(block.weights))
    return held, scorer.scores(scorer.read(replace(block, X=take(block.X, held))))


def _locate(scorer: Scorer, block: Block) -> tuple[np.ndarray, np.ndarray]:
    held, scores = _held_out_scores(scorer, block)
    return block.start + held, to_numpy(scores).T


def _judge(scorer: Scorer, scales: tuple[float, ...], block: Block) -> np.ndarray:
    """For each held-out row: whether it is right, and its loss with the scores times each scale."""
    held, scores = _held_out_scores(scorer, block)
    if not len(held):
        return np.empty((1 + len(scales), 0))
    xp = namespace(scores)
    labels = xp.take(block.labels, like(held, scores, xp.int64), axis=-1)
    if labels.ndim == 1:
        hits = cast(xp.argmax(scores, axis=0) == labels, scores.dtype)
    else:
        hits = xp.mean(cast((scores > 0) == (labels > 0), scores.dtype), axis=0)
    return np.stack(
        [to_numpy(hits), *(to_numpy(scorer.loss.evaluate(scores * s, labels)[0]) for s in scales)]
    )


def scores_of(rows: Rows, scorer: Scorer) -> np.ndarray:
    """Of the rows that have weight."""
    return np.concatenate([part for _, part in rows.map(partial(_locate, scorer))])


class Validation:
    """`run` tries values on some folds, or on `all_folds`. `finish` fits the chosen one on the rest."""

    def __init__(
        self,
        examples: Examples,
        final: Path,
        folds: list[Fold],
        goal: Goal,
        scorer: Any,
        advance: progress.Advance,
        all_folds: bool,
    ) -> None:
        self._examples, self._final, self.folds, self._goal = examples, final, folds, goal
        self._scorer, self._advance, self.multi_label = scorer, advance, examples.labels.ndim == 2
        self.trials: dict[float, Trial] = {}
        self._blocks: ClassBlocks | None = None
        held_out = np.cumsum([examples.count(examples.only(held)) for _, held in folds])
        needed = np.searchsorted(held_out, _STEERING_EXAMPLES) + 1
        steering = folds if all_folds or 2 * needed > len(folds) else folds[:needed]
        self._scales = _SCALES if len(steering) < len(folds) and not self.multi_label else _SCALES[:1]
        self._splits = [examples.split(fold, final, len(steering)) for fold in steering]

    def run(self, reg: float, max_iter: int | None = None) -> Trial:
        """Fit and measure the open folds. A value that was run before goes on from where it stopped."""
        goal = replace(self._goal, max_iter=min(self._goal.max_iter, max_iter or self._goal.max_iter))
        outcomes = []
        for index, (path, held) in enumerate(self._splits):
            if path.settings.solver == "auto" and (guess := self._guess(index, reg)) is not None:
                path.start = guess
            outcomes.append(self._fit(self.folds[index], path, held, reg, goal))
        self.trials[reg] = Trial(reg, outcomes)
        return self.trials[reg]

    def _guess(self, index: int, reg: float) -> Array:
        """A start from the fold's own nearest fits. Another fold's have seen its held-out rows."""
        points = {np.log(t.reg / reg): t.outcomes[index].point for t in self.trials.values() if t.reg and reg}
        if len(points) < 2:
            return next(iter(points.values()), None)
        near, far = sorted(points, key=abs)[:2]
        # On the line through the two nearest, going no further beyond them than they are apart.
        return points[near] + float(min(near / (far - near), 1.0)) * (points[near] - points[far])

    def _fit(self, fold: Fold, path: Path, held: Rows, reg: float, goal: Goal) -> Outcome:
        with progress.reporting(None):
            path.borrowed, self._blocks = self._blocks, None
            solution = path.solve(reg, goal)
        self._blocks = solution.blocks
        examples, rows = self._examples, np.flatnonzero(held.weights)
        point, weights = (
            cast(solution.point, held.template.dtype),
            examples.weighed(examples.only(fold[1]))[rows],
        )
        scorer = path.objective.scorer(point)
        judged = np.hstack(list(held.map(partial(_judge, scorer, self._scales))))
        # A row whose class the fold never saw is wrong at every value, and its loss says nothing.
        judged[1:] *= self._known(path, rows)
        accuracy, *losses = np.average(judged, axis=1, weights=weights)
        score = accuracy
        if self._scorer:
            score = self._scorer(scores_of(held, scorer), examples.classes, examples.y[rows], weights)
        self._advance(1)
        cut_short = bool(solution.shortfall) and solution.history.iterations >= goal.max_iter
        return Outcome(point, solution.gap, cut_short, judged[0], weights, (accuracy, score, *losses))

    def _known(self, path: Path, rows: np.ndarray) -> Any:
        return self.multi_label or ~path.objective.rows.absent[self._examples.labels[rows]]

    def standard_error(self, one: Trial, other: Trial) -> float:
        """Of the difference in accuracy on the same rows. Rows of one group count as one example."""
        weights = np.concatenate([outcome.weights for outcome in one.outcomes])
        difference = (one.hits - other.hits) * weights / weights.sum()
        if (groups := self._examples.members) is None:
            return float(np.sqrt(np.abs(difference).sum() / self._examples.count(weights)))
        members = np.concatenate([groups[held.weights > 0] for _, held in self._splits])
        return float(np.linalg.norm(np.bincount(members, difference)))

    def finish(self, reg: float, regs: list[float]) -> tuple[np.ndarray, np.ndarray, CvResults]:
        """Each row's scores from the first fold to hold it out, whether that knew its class, and the table.

        The final path is left at the mean of the folds' fits, which is close to its own answer.
        """
        outcomes, final = list(self.trials[reg].outcomes), self._final
        rows, starts = final.objective.rows, []
        scores = allocate((rows.shape[0], rows.n_classes), to_numpy(rows.template).dtype, rows.mapped)
        list(map_blocks(lambda part: scores[part].fill(np.nan), list(row_blocks(scores)), scores))
        rough = 0.0 if final.settings.loss.box else min(_ROUGHER * self._goal.tol, _ROUGHEST)
        goal = replace(self._goal, rough_tol=rough)
        scored, known = np.zeros((2, len(scores)), bool)
        for index, fold in enumerate(self.folds):
            path, held = self._splits.pop(0) if self._splits else self._examples.split(fold, final, 1)
            if index == len(outcomes):
                outcomes.append(self._fit(fold, path, held, reg, goal))
            for places, part in held.map(partial(_locate, path.objective.scorer(outcomes[index].point))):
                new = places[~scored[places]]
                scores[new], known[new], scored[new] = part[~scored[places]], self._known(path, new), True
            same_rows = path.objective.spectrum is final.objective.spectrum
            if same_rows and (path.objective.rows.absent == rows.absent).all():
                starts.append(outcomes[index].point)
        if starts and final.settings.solver == "auto":
            final.start, final.borrowed = sum(starts) / len(starts), self._blocks
        return scores, known, self._tabulate(regs, Trial(reg, outcomes))

    def _tabulate(self, regs: list[float], chosen: Trial) -> CvResults:
        """A value that was tried on only some folds gets the chosen value's mean, plus its lead on those."""
        shift = chosen.figures - self.trials[chosen.reg].figures
        means, by_fold = np.full((len(regs), 3), np.nan), np.full((len(regs), len(self.folds)), np.nan)
        for row, reg in enumerate(regs):
            if trial := self.trials.get(reg):
                accuracies = [
                    outcome.figures[0] for outcome in (chosen if reg == chosen.reg else trial).outcomes
                ]
                means[row], by_fold[row, : len(accuracies)] = (trial.figures + shift)[:3], accuracies
        return CvResults.of(regs, means, by_fold, self._scorer is not None)
