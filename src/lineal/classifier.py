"""The whole job in one object: images in, classes out."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from lineal import data as datasets
from lineal._support.out_of_core import map_rows, require_finite
from lineal.errors import DataError
from lineal.features.base import Representation
from lineal.linear.probability import probabilities
from lineal.model import file as model_file
from lineal.preprocessing import Preprocessor
from lineal.training.choices import check_device, on_device
from lineal.training.metrics import Evaluation, Scored
from lineal.training.samples import Sample, class_indices, held_out_sample, require_representation, saved_rows

if TYPE_CHECKING:
    from lineal.model.export import Exported


class ImageClassifier(ClassifierMixin, BaseEstimator):
    """Features, preprocessing and a certified linear classifier, with `reg` chosen on held-out images.

    `features` is a name ("dinov2", "pixels", "gist+sift", ...) or a representation such as
    `lineal.features.Pixels(size=16)`. `preprocess` None takes the representation's own default.
    `cv` is a number of folds, a fraction or a scikit-learn splitter; None means the validation set if there
    is one and else five folds, and 0 skips validation. `protocol` is "clip" or "dinov2", for those papers'
    sweeps. `scheduler` is the address of a Dask cluster. The rest are as in `LinearClassifier`.

    `coef_` (K, d) and `intercept_` apply to the output of `preprocessor_`, which is None where there is
    nothing to do. `validation_` and `test_` are results on held-out images, `training_` and `testing_` hold
    the rows behind them, and `skipped_` lists (name, reason) for each image left out. These are not saved.
    """

    classes_: np.ndarray
    representation_: Representation | None
    preprocess_: str
    preprocessor_: Preprocessor | None
    coef_: np.ndarray
    intercept_: np.ndarray
    temperature_: float
    reg_: float
    objective_: float
    gap_: float
    history_: dict[str, list[float]]
    cv_results_: dict[str, np.ndarray]
    n_train_: int
    training_digests_: np.ndarray
    validation_: Evaluation | None
    test_: Evaluation | None
    training_: Scored | None
    testing_: Scored | None
    skipped_: list[tuple[str, str]]

    def __init__(
        self,
        features: str | os.PathLike[str] | Representation | None = None,
        *,
        preprocess: str | None = None,
        n_components: int | None = None,
        loss: str = "softmax",
        penalty: str = "l2",
        reg: float | str = "auto",
        beta: float = 1.0,
        class_weight: str | dict[Any, float] | None = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        batch_size: int = 128,
        epochs: int = 20,
        tol: float | None = None,
        max_iter: int | None = None,
        cv: Any = None,
        repeats: int = 1,
        protocol: str | None = None,
        device: str = "cpu",
        scheduler: str | None = None,
        cache: bool = True,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.preprocess = preprocess
        self.n_components = n_components
        self.loss = loss
        self.penalty = penalty
        self.reg = reg
        self.beta = beta
        self.class_weight = class_weight
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.tol = tol
        self.max_iter = max_iter
        self.cv = cv
        self.repeats = repeats
        self.protocol = protocol
        self.device = device
        self.scheduler = scheduler
        self.cache = cache
        self.random_state = random_state

    def fit(
        self, data: Any, labels: Any = None, *, val: Any = None, test: Any = None, groups: Any = None
    ) -> Self:
        """Train on a path or name, or on images (or a 2-D array of features) with their `labels`.

        `val` and `test` are each a path, an (images, labels) pair or a fraction of the training images. Rows
        that share a value in `groups` stay in one fold and on one side of a fraction, as identical images do.
        """
        from lineal.training.fitting import fit_model  # Prediction does not pay for loading the solvers.

        fit_model(self, data, labels, val, test, groups)
        return self

    def predict(self, images: Any) -> np.ndarray:
        """The class of each image, or of each row of features. An unreadable image raises `DataError`."""
        scores = self._scores(images)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, images: Any) -> np.ndarray:
        """Probabilities, (n, K), in the order of `classes_`."""
        return self.probabilities(self._scores(images))

    def decision_function(self, images: Any) -> np.ndarray:
        """Scores, (n, K); for two classes s_1 - s_0, as in scikit-learn."""
        scores = self._scores(images)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def evaluate(self, data: Any, labels: Any = None) -> Evaluation:
        """Results on labelled images: the test split of `data` if it has one, else val, else all of it."""
        return self.score_data(data, labels).evaluation(self.classes_)

    def score_data(self, data: Any, labels: Any = None) -> Scored:
        """The features, labels and scores behind `evaluate`."""
        check_is_fitted(self)
        sample = held_out_sample(data, labels).within(self.classes_)
        return self._scored(sample.described(self.representation_, self.cache), f"{sample.role} set")

    def raw_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Float64 weights (K, d) and biases on the features themselves, with the preprocessing folded in."""
        check_is_fitted(self)
        if self.preprocessor_ is not None:
            return self.preprocessor_.undo(self.coef_, self.intercept_)
        return self.coef_.astype(np.float64), self.intercept_.astype(np.float64)

    def scores_from_features(self, X: Any) -> np.ndarray:
        """Scores, (n, K), of features before preprocessing. A memory map is read in blocks."""
        weights, bias = self.raw_weights()
        X = X if isinstance(X, np.memmap) else np.asarray(X)
        if X.ndim != 2 or X.shape[1] != weights.shape[1]:
            raise DataError(
                f"The model takes rows of {weights.shape[1]:,} features, not the shape {X.shape}."
            )

        def score(rows: slice) -> np.ndarray:
            with np.errstate(invalid="ignore", over="ignore"):
                scores = X[rows].astype(np.float64) @ weights.T + bias
            require_finite(scores, rows.start)
            return scores

        return map_rows(score, X, len(bias), np.float64)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """softmax(scores / temperature_). The temperature is 1 for softmax, and fitted for the hinges."""
        return probabilities(np.asarray(scores, np.float64), self.temperature_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, whole or not at all, for `lineal.load`."""
        check_is_fitted(self)
        model_file.write_model(self, path)

    def report(self, path: str | os.PathLike[str], data: Any = None) -> None:
        """Write an HTML report on the fit, or on the labelled images in `data`."""
        from lineal.report import write_report

        check_is_fitted(self)
        write_report(self, path, None if data is None else self.score_data(data))

    def export(self, path: str | os.PathLike[str]) -> "Exported":
        """Write an ONNX file. The result says whether the features are inside it."""
        from lineal.model.export import export_model

        check_is_fitted(self)
        return export_model(self, path)

    def _scored(self, sample: Sample, source: str) -> Scored:
        labels, scores = (
            class_indices(sample.split.labels, self.classes_),
            self.scores_from_features(sample.features),
        )
        copies = sample.count_copies(self.training_digests_)
        return Scored(sample.split, sample.features, labels, scores, source, sample.skipped, copies)

    def _scores(self, images: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(images, str | os.PathLike) and (saved := saved_rows(images)):
            return self.scores_from_features(saved.described(self.representation_, self.cache).features)
        if isinstance(images, str | os.PathLike):
            images = datasets.find_images([images])
        elif isinstance(images, Image.Image):
            images = [images]
        if getattr(images, "ndim", None) == 2 and (self.representation_ is None or images.dtype != np.uint8):
            return self.scores_from_features(images)
        found = require_representation(self.representation_).extract(images, cache=self.cache, strict=True)
        return (
            self.scores_from_features(found.features)
            if len(found.kept)
            else np.empty((0, len(self.classes_)))
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")


def load(path: str | os.PathLike[str], device: str = "cpu", cache: bool = True) -> ImageClassifier:
    """Open a saved model. The file is only data: loading runs no code from it."""
    check_device(device)
    settings, fitted = model_file.read_model(path)
    representation = fitted["representation_"] and on_device(fitted["representation_"], device)
    model = ImageClassifier(representation, device=device, cache=cache, **settings)
    for name, value in fitted.items():
        setattr(model, name, value)
    model.validation_ = model.test_ = model.training_ = model.testing_ = None
    model.skipped_ = []
    return model
