"""Fit every fold at one `reg` after another, and measure each on the rows that it did not see."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lineal import progress
from lineal._support.out_of_core import allocate
from lineal.linear.losses import Loss
from lineal.linear.path import Fit, Path
from lineal.linear.rows.arrays import Array, cast, like, namespace, take, to_numpy
from lineal.linear.rows.blocks import Block, Rows
from lineal.linear.solvers.solution import Goal


@dataclass(frozen=True)
class Split:
    """A path through a fold's training rows, and the same rows weighted so that only the held-out count."""

    path: Path
    n_train: float
    held_out: Rows
    #: The held-out rows' sample weights, as they were given.
    weights: np.ndarray


@dataclass(frozen=True)
class Trial:
    reg: float
    fits: list[Fit]
    fold_accuracy: np.ndarray
    #: Whether each held-out row was right, fold after fold.
    hits: np.ndarray
    accuracy: float
    loss: float


def _scores(weights: Array, bias: Array, block: Block) -> tuple[np.ndarray, Array]:
    held = np.flatnonzero(to_numpy(block.weights))
    return held, cast(take(block.X, held), weights.dtype) @ weights.T + bias


def _judge(loss: Loss, weights: Array, bias: Array, block: Block) -> tuple[np.ndarray, np.ndarray]:
    held, scores = _scores(weights, bias, block)
    labels = take(block.labels, held)
    hits = namespace(scores).argmax(scores, axis=1) == labels
    return to_numpy(hits), to_numpy(loss.evaluate(scores.T, labels)[0])


def _locate(weights: Array, bias: Array, block: Block) -> tuple[np.ndarray, np.ndarray]:
    held, scores = _scores(weights, bias, block)
    return block.start + held, to_numpy(scores)


def _apply(function: Any, split: Split, fit: Fit) -> Any:
    template = split.held_out.template
    return split.held_out.map(partial(function, like(fit.weights, template), like(fit.bias, template)))


def tabulate(regs: list[float], trials: dict[float, Trial], n_folds: int) -> dict[str, np.ndarray]:
    by_fold = np.full((len(regs), n_folds), np.nan)
    accuracy, spread, loss = np.full((3, len(regs)), np.nan)
    for index, reg in enumerate(regs):
        if trial := trials.get(reg):
            by_fold[index], accuracy[index], loss[index] = trial.fold_accuracy, trial.accuracy, trial.loss
            spread[index] = trial.fold_accuracy.std()
    return {
        "reg": np.array(regs),
        "mean_accuracy": accuracy,
        "std_accuracy": spread,
        "mean_loss": loss,
        "fold_accuracy": by_fold,
    }


class Validation:
    def __init__(self, splits: list[Split], goal: Goal, advance: progress.Advance) -> None:
        self.splits, self._goal, self._advance = splits, goal, advance
        self.row_weights = np.concatenate([split.weights for split in splits])
        self.trials: dict[float, Trial] = {}

    def run(self, reg: float, max_iter: int | None = None) -> Trial:
        """Fit and measure every fold. A value that was run before goes on from where it stopped."""
        goal = replace(self._goal, max_iter=min(self._goal.max_iter, max_iter or self._goal.max_iter))
        fits, hits, losses = [], [], []
        for index, split in enumerate(self.splits):
            fits.append(self._fit(index, reg, goal))
            judged = list(_apply(partial(_judge, split.path.settings.loss), split, fits[-1]))
            hits.append(np.concatenate([part[0] for part in judged]))
            losses += [part[1] for part in judged]
            self._advance(1)
        by_fold = [
            np.average(hit, weights=split.weights) for hit, split in zip(hits, self.splits, strict=True)
        ]
        all_hits = np.concatenate(hits)
        accuracy, loss = (
            float(np.average(values, weights=self.row_weights))
            for values in (all_hits, np.concatenate(losses))
        )
        self.trials[reg] = Trial(reg, fits, np.array(by_fold), all_hits, accuracy, loss)
        return self.trials[reg]

    def _guess(self, index: int, reg: float) -> tuple[np.ndarray, np.ndarray] | None:
        """A start from the fold's own nearest fits. Another fold's have seen its held-out rows."""
        offsets = {
            np.log(tried / reg): trial.fits[index] for tried, trial in self.trials.items() if tried and reg
        }
        if not offsets:
            return None
        near, *others = sorted(offsets, key=abs)
        far = others[0] if others else near
        # On the line through the two nearest, going no further beyond them than they are apart.
        along = float(min(near / (far - near), 1.0)) if others else 0.0
        one, other = offsets[near], offsets[far]
        weights = one.weights + along * (one.weights - other.weights)
        return weights, one.bias + along * (one.bias - other.bias)

    def _fit(self, index: int, reg: float, goal: Goal) -> Fit:
        path = self.splits[index].path
        if path.settings.solver == "auto" and (guess := self._guess(index, reg)):
            path.start_from(*guess)
        with progress.reporting(None):
            fit = path.fit(reg, goal)
        return replace(
            fit, weights=fit.weights.astype(to_numpy(path.objective.rows.template).dtype), history={}
        )

    def held_out_scores(self, trial: Trial) -> np.ndarray:
        """Each row's scores from the first fold that held it out, or NaN."""
        first, source = trial.fits[0].weights, self.splits[0].held_out
        scores = allocate((source.shape[0], len(first)), first.dtype, source.mapped)
        scores.fill(np.nan)
        for split, fit in reversed(list(zip(self.splits, trial.fits, strict=True))):
            for rows, part in _apply(_locate, split, fit):
                scores[rows] = part
        return scores
