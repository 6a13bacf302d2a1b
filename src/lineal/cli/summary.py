"""What the commands say when they finish. Every figure is shown with where it comes from."""

import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from lineal._support.text import certificate, counted, plain
from lineal.classifier import ImageClassifier
from lineal.features.recipes import to_recipe
from lineal.training.choices import names_of
from lineal.training.metrics import Evaluation, skipped_json
from lineal.training.samples import warn_of_skipped

if TYPE_CHECKING:
    from lineal.features.embedding import Embedded

_MOST_CLASSES = 20


def show_training(
    model: ImageClassifier, inputs: dict[str, Any], path: Path, earlier: Path | None, as_json: bool
) -> None:
    """`earlier` is a model that was kept, so that this one had to take another name."""
    if as_json:
        print(json.dumps(_training_json(model, path) | {"run": _run_json(model, inputs)}))
        return
    _say(f"Trained on {model.n_train_:,} images of {len(model.classes_):,} classes", "bold")
    _show_table(None, list(_facts(model)), "<<")
    if results := [result for result in (model.validation_, model.test_) if result]:
        _show_results(results, _notes(model))
    else:
        _say("\nNo image was held out, so the accuracy is unknown.")
    _show_skipped(model.skipped_)
    _say(f"\nSaved {plain(path)}", "bold")
    if earlier:
        _say(f"  {earlier} is an earlier model, and is unchanged. To replace it, add -o {earlier}", "yellow")
    if model.representation_ is not None:
        _say(f"  Use it with: lineal predict {shlex.quote(plain(path))} IMAGE...", "dim")


def show_evaluation(result: Evaluation, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_json()))
        return
    _say(f"{result.correct:,} of {result.n:,} images are classified correctly", "bold")
    _show_results([result], [])
    _show_skipped(result.skipped)


def show_report(path: Path, as_json: bool) -> None:
    print(
        f"Wrote the report {plain(path)}. Open it in a browser.", file=sys.stderr if as_json else sys.stdout
    )


def show_embedding(result: "Embedded", path: Path) -> None:
    warn_of_skipped(result.skipped, "images")
    splits = " and ".join(f"{count:,} {name}" for name, count in result.rows.items())
    _say(f"Saved {plain(path)}: {result.n_features:,} features for each of {splits} images", "bold")
    _say(f"  Use it with: lineal train {shlex.quote(plain(path))}", "dim")
    _show_skipped(result.skipped)


def _training_json(model: ImageClassifier, path: Path) -> dict[str, Any]:
    return {
        "model": str(path),
        "classes": model.classes_.tolist(),
        "n_train": model.n_train_,
        "features": _name(model),
        "n_features": model.coef_.shape[1],
        "preprocess": model.preprocess_,
        **{name: getattr(model, name) for name in ("loss", "penalty", "solver")},
        "protocol": model.protocol,
        "C": _chosen_c(model),
        "seed": model.random_state,
        **{name: _numbers(getattr(model, f"{name}_")) for name in ("reg", "objective", "gap", "temperature")},
        "cv_results": {name: _numbers(values) for name, values in model.cv_results_.items()},
        "skipped": skipped_json(model.skipped_),
        "validation": model.validation_ and model.validation_.to_json(),
        "test": model.test_ and model.test_.to_json(),
    }


def _run_json(model: ImageClassifier, inputs: dict[str, Any]) -> dict[str, Any]:
    """All that is needed to repeat a run, and to tell whether it had the same training images."""
    return {
        **inputs,
        "settings": {
            name: value for name, value in model.get_params(deep=False).items() if name != "features"
        },
        "recipe": model.representation_ and to_recipe(model.representation_)[0],
        "training_checksum": xxhash.xxh3_64_hexdigest(model.training_digests_.tobytes()),
        "versions": {name: version(name) for name in ("lineal", "numpy", "onnxruntime", "pillow")},
    }


def _chosen_c(model: ImageClassifier) -> float | None:
    results = model.cv_results_
    return float(results["C"][results["mean_accuracy"].argmax()]) if "C" in results else None


def _numbers(values: Any) -> Any:
    """JSON has no NaN."""
    return np.ma.masked_invalid(values).tolist()


def _name(model: ImageClassifier) -> str:
    return "+".join(names_of(model.representation_)) or "saved"


def _facts(model: ImageClassifier) -> Iterator[list[str]]:
    width = model.coef_.shape[1]
    yield ["Features", f"{_name(model)}, {counted(width, 'value')}; preprocessing: {model.preprocess_}"]
    solver = "" if model.solver == "auto" else f", {counted(model.epochs, 'epoch')} of {model.solver}"
    zeros = "" if model.penalty == "l2" else f"; {np.mean(model.coef_ == 0):.0%} of the weights are zero"
    yield ["Classifier", f"{model.loss} loss, {model.penalty} penalty{solver}{zeros}"]
    if model.reg != "auto":
        origin = "as given"
    elif model.validation_ is None:
        origin = "a default"
    else:
        origin = f"the best of {len(model.cv_results_['reg'])} values on held-out images"
    yield ["reg", f"{model.reg_:.3g}, {origin}"]
    if model.protocol:
        yield ["C", f"{_chosen_c(model):.3g}, by the {model.protocol} protocol"]
    yield ["Objective", f"{model.objective_:.6g}, {certificate(model.objective_, model.gap_)}"]


def _notes(model: ImageClassifier) -> list[str]:
    if model.test_ is not None:
        return ["The test images played no part in training or in choosing reg."] * (not model.test_.copies)
    if model.reg == "auto":
        return ["These images also chose reg. For an independent figure, add --test."]
    return []


def _show_results(results: Sequence[Evaluation], notes: Sequence[str]) -> None:
    """Overall figures for each of `results`, and the classes of the last."""
    rows = []
    for r in results:
        top1, low, high, top5, error = (f"{x:.1%}" for x in (r.top1, *r.top1_interval, r.top5, r.error_rate))
        rows.append([r.source, f"{r.n:,}", top1, f"{low} to {high}", top5, error])
    _say("\nAccuracy", "bold")
    _show_table(["measured on", "images", "top-1", "95% interval", "top-5", "error"], rows, "<>>>>>", bold=2)
    if len(results[0].classes) <= 5:
        _say("  With five classes or fewer, top-5 is always 100%.", "dim")
    for note in notes:
        _say(f"  {note}", "dim")
    for result in results:
        if result.copies:
            copies = counted(result.copies, "training image")
            _say(f"  Inflated: the {result.source} includes {copies}.", "yellow")
    _show_classes(results[-1])


def _show_classes(result: Evaluation) -> None:
    labels, figures = zip(*result.per_class.items(), strict=True)
    order = sorted(range(len(labels)), key=lambda k: (len(str(labels[k])) * str(labels[k]).isdigit(), k))
    title = f"Per class ({result.source})"
    if len(labels) > _MOST_CLASSES:
        order = sorted((k for k in order if figures[k].n), key=lambda k: figures[k].recall)[:10]
        title = f"The {len(order)} weakest of {len(labels):,} classes ({result.source}); --json has them all"
    rows = []
    for k in order:
        mistakes = result.confusion[k] * (np.arange(len(labels)) != k)
        worst = f"{labels[mistakes.argmax()]} ({mistakes.max():,})" if mistakes.any() else ""
        rates = ["-" if rate is None else f"{rate:.1%}" for rate in (figures[k].recall, figures[k].precision)]
        rows.append([labels[k], f"{figures[k].n:,}", *rates, worst])
    _say(f"\n{title}", "bold")
    _show_table(["class", "images", "recall", "precision", "most often taken for"], rows, "<>>><")


def _show_skipped(skipped: Sequence[tuple[str, str]]) -> None:
    if skipped:
        _say(f"\nImages skipped: {len(skipped):,} (see the warnings)", "yellow")


def _show_table(
    header: Sequence[str] | None, rows: Sequence[Sequence[Any]], sides: str, bold: int = -1
) -> None:
    """`sides` has < or > for each column, and `bold` picks the one to stress."""
    table = Table(box=None, show_header=header is not None, header_style="dim", pad_edge=False)
    for index, side in enumerate(sides):
        table.add_column(
            header[index] if header else "",
            justify="left" if side == "<" else "right",
            style="bold cyan" if index == bold else None,
            no_wrap=side == ">",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(plain(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 200).print(Padding(table, (0, 0, 0, 2), expand=False))


def _say(text: str, style: str = "") -> None:
    Console().print(Text(text, style), soft_wrap=True)
