"""`lineal train`."""

import os
import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from lineal._support.files import reserving
from lineal.cli import options, terminal
from lineal.cli.inputs import FEATURES, DataOptions, FeatureOptions, Groups
from lineal.cli.options import option
from lineal.cli.outputs import DEFAULT_MODEL, MODEL_SUFFIX, check_output, free_model_name, model_names
from lineal.errors import LinealError

_CLASSIFIER, _VALIDATION, _TEXTBOOK = "Classifier", "Validation", "Textbook solvers"
_METHODS = "none, center, minmax, mean-normalize, standardize, decorrelate, whiten or l2-normalize"

ModelOutput = Annotated[
    Path | None,
    option(
        None, "MODEL", "Where to save. Default: model.safetensors, numbered if that exists.", "--output", "-o"
    ),
]
Val = Annotated[str | None, option(_VALIDATION, "DATA|FRACTION", "Choose reg on these, in place of folds.")]
Test = Annotated[str | None, option(_VALIDATION, "DATA|FRACTION", "Measure the final model on these.")]


@dataclass(frozen=True)
class FitOptions:
    """Each field is the field of `TrainingSettings` that has its name."""

    preprocess: Annotated[str | None, option(FEATURES, "P", f"{_METHODS}. Default: center.")] = None
    n_components: Annotated[
        int | None, option(FEATURES, "K", "Axes kept by decorrelate and whiten.", "--components", min=1)
    ] = None
    loss: Annotated[
        str, option(_CLASSIFIER, "L", "softmax (sigmoid with several labels), hinge or squared-hinge.")
    ] = "softmax"
    penalty: Annotated[str, option(_CLASSIFIER, "P", "l2, l1 or elastic-net.")] = "l2"
    reg: Annotated[str, option(_CLASSIFIER, "auto|NUMBER", "The penalty's strength.")] = "auto"
    beta: Annotated[float, option(_CLASSIFIER, "B", "The weight of the squares in elastic-net.")] = 1.0
    class_weight: Annotated[
        str | None, option(_CLASSIFIER, "W", "balanced, or weights such as cat=2,dog=0.5.")
    ] = None
    solver: Annotated[
        str, option(_CLASSIFIER, "S", "auto (exact), or the textbook gd, sgd or minibatch.")
    ] = "auto"
    cv: Annotated[
        int | None, option(_VALIDATION, "K", "Cross-validation folds: 5 unless given; 0 for none.", "--folds")
    ] = None
    repeats: Annotated[int, option(_VALIDATION, "R", "Times to reshuffle and repeat the folds.")] = 1
    scoring: Annotated[
        str, option(_VALIDATION, "METRIC", "Choose reg by a scikit-learn scorer, such as balanced_accuracy.")
    ] = "auto"
    protocol: Annotated[
        str | None, option(_VALIDATION, "P", "Choose reg as a paper did: clip or dinov2.")
    ] = None
    random_state: Annotated[
        int, option(_VALIDATION, "N", "The same seed gives the same model.", "--seed", min=0)
    ] = 0
    learning_rate: Annotated[
        float | None, option(_TEXTBOOK, "A", "The step size. Default: from the data's scale.")
    ] = None
    batch_size: Annotated[int, option(_TEXTBOOK, "M", "Images in a step of minibatch.")] = 128
    epochs: Annotated[int, option(_TEXTBOOK, "E", "Passes over the images.")] = 20

    def parsed(self) -> dict[str, Any]:
        return vars(self) | {"reg": _number_or_text(self.reg), "class_weight": _weights(self.class_weight)}


def train(
    data: options.Data,
    *,
    output: ModelOutput = None,
    reading: DataOptions,
    groups: Groups = None,
    representation: FeatureOptions,
    val: Val = None,
    test: Test = None,
    fit: FitOptions,
    report: options.Report = None,
    json: options.Json = False,
    device: options.Device = "cpu",
    scheduler: options.Scheduler = None,
    no_cache: options.NoCache = False,
) -> None:
    """Train a classifier, measure it on held-out images, and save it."""
    _check_outputs(output or free_model_name(), report, [data, val, test, *representation.files()])
    from lineal.cli import summary
    from lineal.model.file import write_model
    from lineal.training import fitting
    from lineal.training.settings import TrainingSettings

    features = representation.chosen(data, device)
    settings = TrainingSettings(
        features,
        device=device,
        scheduler=scheduler,
        cache=not no_cache,
        find_copies=groups != "none",
        **fit.parsed(),
    )
    dataset = reading.open(data, groups=groups)
    reading = replace(reading, multi_label=dataset.label_names is not None)
    result = fitting.train(
        dataset, settings, _held_out(val, reading, "--val"), _held_out(test, reading, "--test")
    )
    with nullcontext(output) if output else reserving(model_names()) as path:
        write_model(result.model, path)
    with terminal.reader_may_leave():
        if json:
            inputs = {"data": data, "val": val, "test": test, "groups": groups, **vars(reading)}
            summary.show_training_json(result, path, settings, inputs)
        else:
            summary.show_training(result, path, None if output or path == DEFAULT_MODEL else DEFAULT_MODEL)
    if report:
        from lineal.report.page import write_report

        write_report(result, report)
        summary.show_report(report, json)


def _check_outputs(model: Path, report: Path | None, inputs: list[Any]) -> None:
    check_output(model, MODEL_SUFFIX, inputs)
    if report:
        if os.path.realpath(report) == os.path.realpath(model):
            raise LinealError(f"The model and the report cannot both go to {report}.")
        check_output(report, ".html", inputs)


def _held_out(text: str | None, reading: DataOptions, flag: str) -> Any:
    """A data set or a fraction. A path that exists comes first; otherwise 0.2 and 20% are both a fifth."""
    if text is None:
        return None
    if not (text and Path(text).exists()):
        value = float(text[:-1]) / 100 if re.fullmatch(r"\d+%", text) else _number_or_text(text)
        if isinstance(value, float):
            return value
    return reading.open(text, f"{flag}: ")


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _weights(text: str | None) -> str | dict[str, float] | None:
    if text is None or text == "balanced":
        return text
    try:
        pairs = (pair.rsplit("=", 1) for pair in text.split(","))
        return {name.strip(): float(weight) for name, weight in pairs}
    except ValueError as error:
        raise LinealError(
            f"--class-weight is balanced, or weights such as cat=2,dog=0.5, not {text!r}."
        ) from error
