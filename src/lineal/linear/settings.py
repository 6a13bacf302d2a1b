"""What to minimise and how: the parameters that the estimators share, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal._support.checks import require_choice, require_count, require_number
from lineal.errors import DataError, LinealError
from lineal.linear.losses import LOSSES, Loss, Sigmoid
from lineal.linear.penalties import PENALTIES, Penalty

SOLVERS = ("auto", "gd", "sgd", "minibatch")
_MAX_ITER = 5000


@dataclass(frozen=True)
class Settings:
    loss: Loss
    penalty: str
    beta: float
    tol: float
    max_iter: int
    seed: int
    fit_intercept: bool = True
    class_weight: Any = None
    solver: str = "auto"
    learning_rate: float | None = None
    batch_size: int = 128
    epochs: int = 20

    @classmethod
    def of(cls, loss: str | Loss, tol: Any, max_iter: Any, random_state: Any, **others: Any) -> Settings:
        """From the parameters as an estimator takes them."""
        loss = find_loss(loss)
        if random_state is None or isinstance(random_state, np.random.RandomState):
            random_state = (random_state or np.random).randint(2**31 - 1)
        tol, max_iter = loss.tolerance if tol is None else tol, _MAX_ITER if max_iter is None else max_iter
        return cls(loss=loss, tol=tol, max_iter=max_iter, seed=random_state, **others)

    def __post_init__(self) -> None:
        require_choice("penalty", self.penalty, PENALTIES)
        require_choice("solver", self.solver, SOLVERS)
        require_number("beta", self.beta)
        require_number("tol", self.tol)
        if self.learning_rate is not None:
            require_number("learning_rate", self.learning_rate, positive=True)
        require_count("max_iter", self.max_iter, least=0)
        require_count("random_state", self.seed, least=0)
        require_count("batch_size", self.batch_size)
        require_count("epochs", self.epochs)
        if not (self.class_weight in (None, "balanced") or isinstance(self.class_weight, Mapping)):
            raise LinealError(f"class_weight must be None, 'balanced' or a dict, not {self.class_weight!r}.")

    def for_labels(self, y: np.ndarray) -> Settings:
        if y.ndim == 1 and not self.loss.targets.shift_invariant:
            raise DataError(
                "The sigmoid loss needs an (n, K) matrix of zeros and ones. Use softmax for classes."
            )
        return replace(self, loss=self.loss.multi_label()) if y.ndim == 2 else self

    def penalty_at(self, reg: float) -> Penalty:
        return PENALTIES[self.penalty](float(reg), float(self.beta))


def find_loss(loss: str | Loss) -> Loss:
    named = {**LOSSES, "sigmoid": Sigmoid()}
    if not isinstance(loss, Loss):
        require_choice("loss", loss, named)
    return loss if isinstance(loss, Loss) else named[loss]
