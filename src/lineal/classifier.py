"""The whole job in one object: images in, classes out."""

import os
from dataclasses import replace
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lineal.data import as_dataset
from lineal.features.base import Representation
from lineal.features.choices import features_for
from lineal.linear.selection.results import CvResults
from lineal.model.file import read_model, write_model
from lineal.model.fitted import Model
from lineal.model.prediction import Record, classify, score_inputs
from lineal.preprocessing.estimator import Preprocessor
from lineal.training.evaluation import AnyEvaluation
from lineal.training.fitting import train
from lineal.training.metrics import Scored
from lineal.training.results import TrainingResult, score_dataset
from lineal.training.settings import TrainingSettings

if TYPE_CHECKING:
    from lineal.model.export import Exported


def _from_result(path: str) -> Any:
    """A read-only fitted attribute."""
    return property(attrgetter(f"result_.{path}"))


class ImageClassifier(ClassifierMixin, BaseEstimator):
    """Features, preprocessing and a certified linear classifier, with `reg` chosen on held-out images.

    `features` is a name ("dinov2", "pixels", "gist+sift", ...) or a representation such as
    `lineal.features.Pixels(size=16)`. `preprocess` None takes the representation's own default.
    `cv` is a number of folds, a fraction or a scikit-learn splitter; None means the validation set if there
    is one and else five folds, and 0 skips validation. `protocol` is "clip" or "dinov2", for those papers'
    sweeps. `scheduler` is the address of a Dask cluster. The rest are as in `LinearClassifierCV`.

    `fit` sets `result_`, of which every other fitted attribute is a view. `coef_` (K, d) and `intercept_`
    apply to the output of `preprocessor_`, which is None where there is nothing to do. `validation_` and
    `test_` are results on held-out images, and `skipped_` lists (name, reason) for each image left out.
    `training_` and `testing_` hold the rows behind those results; a pickle leaves them out.
    With several labels an image, `thresholds_` has the probability from which each label is given.
    """

    model_ = _from_result("model")
    classes_ = _from_result("model.classes")
    representation_ = _from_result("model.representation")
    coef_ = _from_result("model.coef")
    intercept_ = _from_result("model.intercept")
    temperature_ = _from_result("model.temperature")
    thresholds_ = _from_result("model.decision.thresholds")
    preprocess_ = _from_result("model.record.preprocess")
    reg_ = _from_result("model.record.reg")
    objective_ = _from_result("model.record.objective")
    gap_ = _from_result("model.record.gap")
    history_ = _from_result("model.record.history")
    cv_results_ = property(lambda self: CvResults(self.result_.model.record.cv_results))
    n_train_ = _from_result("model.record.n_train")
    validation_ = _from_result("validation")
    test_ = _from_result("test")
    training_ = _from_result("training")
    testing_ = _from_result("testing")
    skipped_ = _from_result("skipped")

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
        scoring: Any = "auto",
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
        self.scoring = scoring
        self.protocol = protocol
        self.device = device
        self.scheduler = scheduler
        self.cache = cache
        self.random_state = random_state

    @classmethod
    def from_model(cls, model: Model, device: str = "cpu", cache: bool = True) -> Self:
        """A fitted classifier around `model`, with the settings that trained it."""
        classifier = cls(model.representation, device=device, cache=cache, **model.record.settings)
        classifier.result_ = TrainingResult(model, skipped=[])
        return classifier

    def fit(
        self,
        data: Any,
        labels: Any = None,
        *,
        val: Any = None,
        test: Any = None,
        groups: Any = None,
        label_column: str | int | None = None,
        images: str | os.PathLike[str] | None = None,
        multi_label: bool = False,
    ) -> Self:
        """Train on a path or name, or on images (or a 2-D array of features) with their `labels`.

        `val` and `test` are each a path, an (images, labels) pair or a fraction of the training images. Rows
        that share a value in `groups` stay in one fold and on one side of a fraction, as near-copies do. It
        may also name a table's column, be "folder", or be "none" to keep only identical images together.
        `label_column` and `images` say which column of a table has the labels, and which folder its images.
        An image may have several labels if `labels` is an (n, K) matrix of 0 and 1, if a table shows it, or
        with `multi_label`.
        """
        params = self.get_params(deep=False) | {"features": features_for(data, self.features)}
        params["find_copies"] = not (isinstance(groups, str) and groups == "none")
        settings = TrainingSettings(**params)
        options: dict[str, Any] = {"label_column": label_column, "images": images}
        columns = _column_names(data, val, test)
        named, groups = (groups, None) if isinstance(groups, str) else (None, groups)
        dataset = as_dataset(data, labels, groups=named, multi_label=multi_label, **options)
        options["multi_label"] = dataset.label_names is not None
        val, test = (x if x is None or isinstance(x, Real) else as_dataset(x, **options) for x in (val, test))
        result = train(dataset, settings, val, test, groups)
        if columns is not None and len(columns) == result.model.n_features:
            result = replace(result, model=replace(result.model, feature_names=columns))
        self.result_ = result
        return self

    def predict(self, images: Any) -> np.ndarray:
        """The class of each image, or of each row of features. An unreadable image raises `DataError`.

        With several labels, an (n, K) matrix of 0 and 1 whose columns are `classes_`.
        """
        scores = self._scores(images)
        if self.model_.multi_label:
            return self.model_.decision.chosen(scores).astype(int)
        return self.classes_[scores.argmax(axis=1)]

    def classify(
        self, images: Any, *, top: int = 1, reject: bool = True, accuracy: float | None = None
    ) -> list[Record]:
        """The records of `lineal predict --json`. Unlike `predict`, it may decline to name a class.

        An image's `status` is "foreign" if it is unlike the training images, and "unsure" below the
        confidence at which held-out accuracy reached `accuracy`. Its `label`, or `labels`, is then None.
        """
        return classify(self._fitted(images), images, top, self.cache, reject=reject, accuracy=accuracy)

    def predict_proba(self, images: Any) -> np.ndarray:
        """Probabilities, (n, K), in the order of `classes_`."""
        return self._fitted().probabilities(self._scores(images))

    def decision_function(self, images: Any) -> np.ndarray:
        """Scores, (n, K); for two classes s_1 - s_0, as in scikit-learn."""
        scores = self._scores(images)
        return (
            scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 and not self.model_.multi_label else scores
        )

    def evaluate(self, data: Any, labels: Any = None, **options: Any) -> AnyEvaluation:
        """Results on labelled images: the test split of `data` if it has one, else val, else all of it.

        `options` are `label_column` and `images`, as in `fit`.
        """
        return self.score_data(data, labels, **options).evaluation(self.classes_)

    def score_data(self, data: Any, labels: Any = None, **options: Any) -> Scored:
        """The features, labels and scores behind `evaluate`."""
        model = self._fitted(data)
        options = {"multi_label": model.multi_label} | options
        return score_dataset(model, as_dataset(data, labels, **options), self.cache)

    def raw_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Float64 weights (K, d) and biases on the features themselves, with the preprocessing folded in."""
        model = self._fitted()
        if model.preprocessing is not None:
            model.preprocessing.require_affine()
        weights, bias = model.affine
        return weights.copy(), bias.copy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, whole or not at all, for `lineal.load`."""
        write_model(self._fitted(), path)

    def report(self, path: str | os.PathLike[str], data: Any = None) -> None:
        """Write an HTML report on the fit, or on the labelled images in `data`."""
        from lineal.report.page import write_report

        check_is_fitted(self)
        write_report(self.result_, path, None if data is None else self.score_data(data))

    def export(self, path: str | os.PathLike[str]) -> "Exported":  # noqa: UP037 (not imported at run time)
        """Write an ONNX file. The result says whether the features are inside it."""
        from lineal.model.export import export_model

        return export_model(self._fitted(), path)

    @property
    def preprocessor_(self) -> Preprocessor | None:
        model = self.model_
        components = model.record.settings["n_components"]
        return model.preprocessing and Preprocessor.from_map(model.preprocessing, components)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self.model_.feature_names is None:
            raise AttributeError("This model was not fitted on a data frame of features.")
        return self.model_.feature_names

    def _fitted(self, inputs: Any = None) -> Model:
        """The model. If it was fitted on a data frame, one in `inputs` must have the same columns."""
        check_is_fitted(self)
        if (frame := _frame_in(inputs)) is not None and self.model_.feature_names is not None:
            validate_data(self, frame, reset=False, skip_check_array=True)
        return self.model_

    def _scores(self, images: Any) -> np.ndarray:
        return score_inputs(self._fitted(images), images, self.cache)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | ({"result_": self.result_.without_data()} if "result_" in state else {})


def load(path: str | os.PathLike[str], device: str = "cpu", cache: bool = True) -> ImageClassifier:
    """Open a saved model. The file is only data: loading runs no code from it."""
    return ImageClassifier.from_model(read_model(path, device), device, cache)


def _frame_in(data: Any) -> Any:
    """The data frame that `data` is, or that comes before its labels in a pair; else None."""
    first = data[0] if isinstance(data, tuple) and data else data
    return first if hasattr(first, "columns") else None


def _column_names(data: Any, *held_out: Any) -> np.ndarray | None:
    """The names of a training data frame's columns, with scikit-learn's error if another frame differs."""
    if (frame := _frame_in(data)) is None:
        return None
    probe = Preprocessor()
    validate_data(probe, frame, skip_check_array=True)
    for other in map(_frame_in, held_out):
        if other is not None:
            validate_data(probe, other, reset=False, skip_check_array=True)
    return getattr(probe, "feature_names_in_", None)
