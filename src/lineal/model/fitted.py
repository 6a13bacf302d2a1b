"""The fitted model: a frozen value with all that prediction needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lineal._support.out_of_core import map_rows, require_finite
from lineal.data.color import DEFAULT, Decoding
from lineal.errors import DataError, LinealError
from lineal.features.base import Representation
from lineal.model.accuracy_curve import AccuracyCurve, Cutoff, check_accuracy
from lineal.model.decision import Decision
from lineal.model.rejection import Rejection
from lineal.preprocessing.feature_map import FeatureMap, unit_length


@dataclass(frozen=True, eq=False)
class FitRecord:
    """How a model was trained. Prediction uses none of it.

    `settings` are what the user chose, and `preprocess` and `reg` what came of that. `training_digests` is a
    sorted hash of each distinct training image.
    """

    settings: Mapping[str, Any]
    preprocess: str
    reg: float
    objective: float
    gap: float
    n_train: int
    training_digests: np.ndarray = field(repr=False)
    history: dict[str, list[float]] = field(repr=False)
    cv_results: dict[str, np.ndarray] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Model:
    """image -> `representation` -> `preprocessing` -> z; scores = z @ coef.T + intercept.

    `representation` is None for saved features of unknown origin, and `preprocessing` where there is nothing
    to do. `decision` turns scores into probabilities and answers. `feature_names` are the columns of the
    table of numbers that was trained on, if it was one. `rejection` and `accuracy_curve` are None where too
    little was held out, and in a file of format 1; with several labels there is no `accuracy_curve`.
    """

    classes: np.ndarray
    representation: Representation | None
    preprocessing: FeatureMap | None = field(repr=False)
    coef: np.ndarray = field(repr=False)
    intercept: np.ndarray = field(repr=False)
    decision: Decision
    record: FitRecord
    feature_names: np.ndarray | None = field(default=None, repr=False)
    rejection: Rejection | None = field(default=None, repr=False)
    accuracy_curve: AccuracyCurve | None = field(default=None, repr=False)

    @property
    def n_features(self) -> int:
        """Before preprocessing."""
        return self.affine[0].shape[1]

    @property
    def decoding(self) -> Decoding:
        return DEFAULT if self.representation is None else self.representation.decoding_

    @property
    def has_probabilities(self) -> bool:
        return self.decision.calibrated

    @property
    def multi_label(self) -> bool:
        return self.decision.multi_label

    @property
    def temperature(self) -> Any:
        """A number, or with several labels one for each."""
        return self.decision.temperature

    @property
    def loss(self) -> str:
        """The name of the loss that was minimised. With several labels, the default one is the sigmoid."""
        name = self.record.settings["loss"]
        return "sigmoid" if self.multi_label and name == "softmax" else name

    @property
    def normalizes(self) -> bool:
        return self.preprocessing is not None and self.preprocessing.normalizes

    @cached_property
    def affine(self) -> tuple[np.ndarray, np.ndarray]:
        """Float64 weights (K, d) and biases on `normalized` features, with the preprocessing folded in."""
        if self.preprocessing is not None:
            return self.preprocessing.fold(self.coef, self.intercept)
        return self.coef.astype(np.float64), self.intercept.astype(np.float64)

    def normalized(self, features: np.ndarray) -> np.ndarray:
        """The float64 rows in which the scores are affine: of unit length for l2-normalize, else as given."""
        return unit_length(features) if self.normalizes else np.asarray(features, np.float64)

    def require_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2 or shape[1] != self.n_features:
            raise DataError(f"The model takes rows of {self.n_features:,} features, not the shape {shape}.")

    def scores(self, features: Any) -> np.ndarray:
        """Scores, (n, K), of features before preprocessing. A memory map is read in blocks."""
        weights, bias = self.affine
        X = features if isinstance(features, np.memmap) else np.asarray(features)
        self.require_shape(X.shape)

        def score(rows: slice) -> np.ndarray:
            with np.errstate(invalid="ignore", over="ignore"):
                scores = self.normalized(X[rows]) @ weights.T + bias
            require_finite(scores, rows.start)
            return scores

        return map_rows(score, X, len(bias), np.float64)

    def is_foreign(self, features: np.ndarray) -> np.ndarray:
        """Whether each row of features before preprocessing is unlike the training images."""
        return self.rejection.is_foreign(features) if self.rejection else np.zeros(len(features), bool)

    def cutoff(self, accuracy: float) -> Cutoff | None:
        """The least confidence at which `accuracy` holds, or None if the held-out images do not show it."""
        check_accuracy(accuracy)
        if self.multi_label:
            raise LinealError(
                "An accuracy to reach applies only with one class an image. This model gives several labels, "
                "each by its own threshold, so leave the accuracy out."
            )
        return self.accuracy_curve.cutoff(accuracy) if self.accuracy_curve else None

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.decision.probabilities(scores)
