"""The commands. Each imports what it needs when it runs, so that `--help` stays quick."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import lineal
from lineal._support import files
from lineal._support.text import plain
from lineal.cli import options as opt
from lineal.cli.outputs import DEFAULT_MODEL, MODEL_SUFFIX, check_output, feature_files, free_model_name
from lineal.cli.startup import import_sklearn
from lineal.errors import LinealError, ModelFileError

if TYPE_CHECKING:
    from lineal.classifier import ImageClassifier

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="To start, put each class's images in a folder of its own, and run: lineal train photos/",
)


@app.callback()
def _root(version: opt.Version = False) -> None:
    """From labelled images to the provably best linear classifier, with nothing to tune."""


@app.command()
def train(
    data: opt.Data,
    output: opt.ModelOutput = None,
    features: opt.Features = None,
    size: opt.Size = None,
    color: opt.Color = None,
    precision: opt.Precision = None,
    resize: opt.Resize = None,
    mean: opt.Mean = None,
    std: opt.Std = None,
    preprocess: opt.Preprocess = None,
    components: opt.Components = None,
    loss: opt.Loss = "softmax",
    penalty: opt.Penalty = "l2",
    reg: opt.Reg = "auto",
    beta: opt.Beta = 1.0,
    class_weight: opt.ClassWeight = None,
    solver: opt.Solver = "auto",
    val: opt.Val = None,
    test: opt.Test = None,
    folds: opt.Folds = None,
    repeats: opt.Repeats = 1,
    protocol: opt.Protocol = None,
    seed: opt.Seed = 0,
    learning_rate: opt.LearningRate = None,
    batch_size: opt.BatchSize = 128,
    epochs: opt.Epochs = 20,
    report: opt.Report = None,
    json: opt.Json = False,
    device: opt.Device = "cpu",
    scheduler: opt.Scheduler = None,
    no_cache: opt.NoCache = False,
) -> None:
    """Train a classifier, measure it on held-out images, and save it."""
    inputs = [data, val, test, *feature_files(features)]
    check_output(output or free_model_name(), MODEL_SUFFIX, inputs)
    if report:
        if report.resolve() == (output or free_model_name()).resolve():
            raise LinealError(f"The model and the report cannot both go to {report}.")
        check_output(report, ".html", inputs)
    settings = opt.feature_settings(size, mean, std, color=color, precision=precision, resize=resize)
    import_sklearn()
    from lineal.cli import summary
    from lineal.training.choices import choose_representation

    model = lineal.ImageClassifier(
        choose_representation(features, data, device, **settings) if settings else features,
        preprocess=preprocess,
        n_components=components,
        loss=loss,
        penalty=penalty,
        reg=opt.number_or_text(reg),
        beta=beta,
        class_weight=opt.parse_class_weight(class_weight),
        solver=solver,
        learning_rate=learning_rate,
        batch_size=batch_size,
        epochs=epochs,
        cv=folds,
        repeats=repeats,
        protocol=protocol,
        device=device,
        scheduler=scheduler,
        cache=not no_cache,
        random_state=seed,
    )
    model.fit(data, val=opt.data_or_fraction(val), test=opt.data_or_fraction(test))
    path = output or free_model_name()
    model.save(path)
    earlier = DEFAULT_MODEL if output is None and path != DEFAULT_MODEL else None
    summary.show_training(model, {"data": data, "val": val, "test": test}, path, earlier, json)
    if report:
        model.report(report)
        summary.show_report(report, json)


@app.command()
def evaluate(
    model: opt.Model,
    data: opt.Data,
    report: opt.Report = None,
    json: opt.Json = False,
    device: opt.Device = "cpu",
    no_cache: opt.NoCache = False,
) -> None:
    """Measure a model on labelled images, or on their test split."""
    if report:
        check_output(report, ".html", [model, data])
    classifier = _load(model, [data], device, no_cache)
    from lineal.cli import summary

    scored = classifier.score_data(data)
    summary.show_evaluation(scored.evaluation(classifier.classes_), json)
    if report:
        lineal.report.write_report(classifier, report, scored)
        summary.show_report(report, json)


@app.command()
def predict(
    model: opt.Model,
    paths: opt.Paths,
    top: opt.Top = 1,
    csv: opt.Csv = False,
    json: opt.Json = False,
    device: opt.Device = "cpu",
    no_cache: opt.NoCache = False,
) -> None:
    """Classify new images."""
    if csv and json:
        raise LinealError("Give --csv or --json, not both.")
    classifier = _load(model, paths, device, no_cache)
    from lineal.cli.predictions import print_predictions

    print_predictions(classifier, paths, top, "csv" if csv else "json" if json else "text")


@app.command()
def embed(
    data: opt.Data,
    output: opt.Output,
    features: opt.Features = None,
    size: opt.Size = None,
    color: opt.Color = None,
    precision: opt.Precision = None,
    resize: opt.Resize = None,
    mean: opt.Mean = None,
    std: opt.Std = None,
    float16: opt.Float16 = False,
    device: opt.Device = "cpu",
    scheduler: opt.Scheduler = None,
    no_cache: opt.NoCache = False,
) -> None:
    """Save features, as an .npz file or a folder of .npy files."""
    import_sklearn()
    from lineal.cli import summary
    from lineal.data import open_data
    from lineal.features import embedding
    from lineal.training.choices import check_device, choose_representation
    from lineal.training.scheduler import connected

    check_output(
        output, ".npz" if output.suffix.lower() == ".npz" else None, [data, *feature_files(features)]
    )
    check_device(device)
    settings = opt.feature_settings(size, mean, std, color=color, precision=precision, resize=resize)
    representation = choose_representation(features, data, device, **settings)
    dtype = "float16" if float16 else "float32"
    with connected(scheduler), files.writing():
        result = embedding.embed(open_data(data), representation, output, not no_cache, dtype)
    summary.show_embedding(result, output)


@app.command()
def export(model: opt.Model, output: opt.Output) -> None:
    """Write a model as one ONNX file, to run without lineal."""
    check_output(output, ".onnx", [model])
    print(plain(_load(model).export(output)))


@app.command()
def explore(output: opt.Output = Path("explorer.html")) -> None:
    """Write a page on which to watch a linear classifier learn."""
    check_output(output, ".html")
    lineal.report.write_explorer(output)
    print(f"Wrote {plain(output)}. Open it in a browser.")


@app.command()
def cache(clear: opt.Clear = False) -> None:
    """Show the feature cache, or clear it."""
    from lineal.features import cache as feature_cache

    usage = feature_cache.usage()
    held = f"{usage.entries:,} feature vectors, {usage.bytes / 1e6:,.1f} MB"
    if clear:
        feature_cache.clear()
        print(f"Deleted {held}. Downloaded models and data sets stay in {plain(usage.path.parent)}")
    else:
        print(f"{plain(usage.path)}\n{held} of at most {usage.limit / 1e6:,.0f} MB")


def _load(
    path: Path, later: Sequence[str] = (), device: str = "cpu", no_cache: bool = False
) -> "ImageClassifier":
    """Open the model. `later` holds the arguments after it, where a newcomer may have put it."""
    import_sklearn()
    try:
        return lineal.load(path, device, cache=not no_cache)
    except ModelFileError as error:
        if path.suffix != MODEL_SUFFIX and (found := [name for name in later if name.endswith(MODEL_SUFFIX)]):
            raise ModelFileError(f"The model comes first: put {found[0]} before {path}.") from error
        raise
