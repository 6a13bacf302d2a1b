"""What the user chooses about training."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from lineal._support.checks import require_choice, require_count
from lineal.errors import LinealError, warn
from lineal.features.base import Representation
from lineal.linear.losses import LOSSES
from lineal.linear.selection.protocols import PROTOCOLS

_SOLVER_SETTINGS = (
    *("loss", "penalty", "beta", "class_weight", "solver", "tol", "max_iter"),
    *("random_state", "learning_rate", "batch_size", "epochs"),
)
# These say where the work is done and on what, so a model does not record them.
_NOT_RECORDED = ("features", "cv", "device", "scheduler", "cache", "find_copies")
_NEEDS = {
    "scoring": ("reg", ("auto",)),
    "beta": ("penalty", ("elastic-net",)),
    "learning_rate": ("solver", ("gd", "sgd", "minibatch")),
    "epochs": ("solver", ("gd", "sgd", "minibatch")),
    "batch_size": ("solver", ("minibatch",)),
}


@dataclass(frozen=True)
class TrainingSettings:
    """The parameters of `ImageClassifier`, which documents them. `groups="none"` clears `find_copies`."""

    features: str | os.PathLike[str] | Representation | None = None
    preprocess: str | None = None
    n_components: int | None = None
    loss: str = "softmax"
    penalty: str = "l2"
    reg: float | str = "auto"
    beta: float = 1.0
    class_weight: str | dict[Any, float] | None = None
    solver: str = "auto"
    learning_rate: float | None = None
    batch_size: int = 128
    epochs: int = 20
    tol: float | None = None
    max_iter: int | None = None
    cv: Any = None
    repeats: int = 1
    scoring: Any = "auto"
    protocol: str | None = None
    device: str = "cpu"
    scheduler: str | None = None
    cache: bool = True
    random_state: int = 0
    find_copies: bool = True

    def __post_init__(self) -> None:
        # The solver also takes objects for these two, which a model file could not hold.
        require_choice("loss", self.loss, [*LOSSES, "sigmoid"])
        require_count("random_state", self.random_state, least=0)
        if self.reg != "auto" and not isinstance(self.reg, Real):
            raise LinealError(f"reg must be 'auto' or a number, not {self.reg!r}.")
        if not (self.cv is None or isinstance(self.cv, Real) or hasattr(self.cv, "get_n_splits")):
            raise LinealError(f"cv must be a number of folds, a fraction or a splitter, not {self.cv!r}.")
        if self.cv == 0 and self.reg == "auto":
            raise LinealError("With 0 folds nothing is held out to choose reg on. Give reg a number.")
        if self.protocol is not None:
            require_choice("protocol", self.protocol, PROTOCOLS)
            if self.reg != "auto":
                raise LinealError("A protocol chooses reg itself. Give one or the other.")
            if self.scoring != "auto":
                raise LinealError("A protocol chooses reg by accuracy. Give it or a scoring, not both.")
        if self.scheduler is not None and self.device != "cpu":
            raise LinealError(
                "A cluster's workers run on their processors. Give a scheduler or a device, not both."
            )

    @property
    def groups_near_copies(self) -> bool:
        """A protocol keeps its paper's splits."""
        return self.find_copies and self.protocol is None

    def check_for_several_labels(self) -> None:
        for name in ("class_weight", "protocol"):
            if getattr(self, name) is not None:
                raise LinealError(
                    f"The setting {name} applies only with one class an image, and these images may have "
                    "several labels. Leave it out."
                )

    def recorded(self) -> dict[str, Any]:
        """The settings that a model keeps."""
        return {name: value for name, value in vars(self).items() if name not in _NOT_RECORDED}

    def warn_of_unused(self) -> None:
        defaults = {field.name: field.default for field in fields(self)}
        for name, (other, values) in _NEEDS.items():
            if getattr(self, name) != defaults[name] and getattr(self, other) not in values:
                warn(f"The setting {name} has no effect unless the {other} is {' or '.join(values)}.")


def solver_settings(recorded: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a model's settings that both linear estimators take."""
    return {name: recorded[name] for name in _SOLVER_SETTINGS}
