"""What to minimise and how: an estimator's parameters, checked once."""

from dataclasses import dataclass

from lineal._support.checks import require_choice, require_count, require_number
from lineal.linear.losses import LOSSES, Loss, Sigmoid
from lineal.linear.penalties import PENALTIES, Penalty

SOLVERS = ("auto", "gd", "sgd", "minibatch")


@dataclass(frozen=True)
class Settings:
    loss: Loss
    penalty: str
    beta: float
    fit_intercept: bool
    solver: str
    tol: float
    max_iter: int
    seed: int
    learning_rate: float | None
    batch_size: int
    epochs: int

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

    def penalty_at(self, reg: float) -> Penalty:
        return PENALTIES[self.penalty](float(reg), float(self.beta))

    def rows_per_step(self, n_rows: int) -> int:
        return {"gd": n_rows, "sgd": 1}.get(self.solver, int(self.batch_size))


def find_loss(loss: str | Loss) -> Loss:
    if isinstance(loss, Loss):
        return loss
    named = {**LOSSES, "sigmoid": Sigmoid()}
    require_choice("loss", loss, named)
    return named[loss]
