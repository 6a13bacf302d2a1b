"""What the commands say when they finish. Every figure is shown with where it comes from."""

import json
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
from lineal.cli.terminal import quoted
from lineal.features.choices import names_of
from lineal.features.recipes import to_recipe
from lineal.model.fitted import FitRecord, Model
from lineal.model.prediction import warn_if_most_are_foreign
from lineal.report.suspects import find_suspects
from lineal.training.metrics import Evaluation, skipped_json
from lineal.training.results import TrainingResult
from lineal.training.samples import warn_of_skipped

if TYPE_CHECKING:
    from lineal.features.embedding import Embedded
    from lineal.training.settings import TrainingSettings

_MOST_CLASSES = 20


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the process, and with it any work that is left."""
        raise BrokenPipeError


def show_training(result: TrainingResult, path: Path, earlier: Path | None) -> None:
    """`earlier` is a model that was kept, so that this one had to take another name."""
    model = result.model
    _say(f"Trained on {model.record.n_train:,} images of {len(model.classes):,} classes", "bold")
    _show_table(None, list(_facts(model, result.validation is not None)) + list(_groups(result)), "<<")
    if measured := [figures for figures in (result.validation, result.test) if figures]:
        _show_results(measured, _notes(result))
    else:
        _say("\nNo image was held out, so the accuracy is unknown and the probabilities are unchecked.")
    _show_suspects(result)
    _show_skipped(result.skipped)
    _say(f"\nSaved {plain(path)}", "bold")
    if earlier:
        _say(f"  {earlier} is an earlier model, and is unchanged. To replace it, add -o {earlier}", "yellow")
    if model.representation is not None:
        _say(f"  Use it with: lineal predict {quoted(path)} IMAGE...", "dim")


def show_training_json(
    result: TrainingResult, path: Path, settings: "TrainingSettings", inputs: dict[str, Any]
) -> None:
    print(json.dumps(_training_json(result, path) | {"run": inputs | _run_json(result.model, settings)}))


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
    if "train" in result.rows:
        _say(f"  Use it with: lineal train {quoted(path)}", "dim")
    _show_skipped(result.skipped)


def _training_json(result: TrainingResult, path: Path) -> dict[str, Any]:
    model, record = result.model, result.model.record
    return {
        "model": str(path),
        "classes": model.classes.tolist(),
        "n_train": record.n_train,
        "features": _name(model),
        "n_features": model.coef.shape[1],
        "preprocess": record.preprocess,
        **{name: record.settings[name] for name in ("loss", "penalty", "solver", "protocol")},
        "C": _chosen_c(record),
        "seed": record.settings["random_state"],
        **{name: _numbers(getattr(record, name)) for name in ("reg", "objective", "gap")},
        "temperature": _numbers(model.temperature),
        "cv_results": {name: _numbers(values) for name, values in record.cv_results.items()},
        "skipped": skipped_json(result.skipped),
        "groups": result.grouping.n_given,
        "near_copies": result.grouping.near_copies,
        "suspects": [
            {
                "path": case.name,
                "label": case.label,
                "predicted": case.predicted,
                "probability": _numbers(case.probability),
            }
            for case in find_suspects(result)
        ],
        "validation": result.validation and result.validation.to_json(),
        "test": result.test and result.test.to_json(),
    }


def _run_json(model: Model, settings: "TrainingSettings") -> dict[str, Any]:
    """All that is needed to repeat a run, and to tell whether it had the same training images."""
    return {
        "settings": {name: value for name, value in vars(settings).items() if name != "features"},
        "recipe": model.representation and to_recipe(model.representation)[0],
        "training_checksum": xxhash.xxh3_64_hexdigest(model.record.training_digests.tobytes()),
        "versions": {name: version(name) for name in ("lineal", "numpy", "onnxruntime", "pillow")},
    }


def _chosen_c(record: FitRecord) -> float | None:
    results = record.cv_results
    return float(results["C"][results["mean_accuracy"].argmax()]) if "C" in results else None


def _numbers(values: Any) -> Any:
    """JSON has no NaN."""
    return np.ma.masked_invalid(values).tolist()


def _name(model: Model) -> str:
    return "+".join(names_of(model.representation)) or "saved"


def _facts(model: Model, is_validated: bool) -> Iterator[list[str]]:
    record, settings, width = model.record, model.record.settings, model.coef.shape[1]
    yield ["Features", f"{_name(model)}, {counted(width, 'value')}; preprocessing: {record.preprocess}"]
    classifier = f"{settings['loss']} loss, {settings['penalty']} penalty"
    if settings["solver"] != "auto":
        classifier += f", {counted(settings['epochs'], 'epoch')} of {settings['solver']}"
    if settings["penalty"] != "l2":
        classifier += f"; {np.mean(model.coef == 0):.0%} of the weights are zero"
    yield ["Classifier", classifier]
    if settings["reg"] != "auto":
        origin = "as given"
    elif is_validated:
        origin = f"the best of {len(record.cv_results['reg'])} values on held-out images"
    else:
        origin = "a default"
    yield ["reg", f"{record.reg:.3g}, {origin}"]
    if settings["protocol"]:
        yield ["C", f"{_chosen_c(record):.3g}, by the {settings['protocol']} protocol"]
    yield ["Objective", f"{record.objective:.6g}, {certificate(record.objective, record.gap)}"]


def _groups(result: TrainingResult) -> Iterator[list[str]]:
    grouping = result.grouping
    if grouping.n_given is not None:
        yield ["Groups", f"{grouping.n_given:,} as given, each held out as a whole"]
    if grouping.near_copies:
        yield ["Near-copies", f"{counted(grouping.near_copies, 'image')}, held out with those they resemble"]


def _show_suspects(result: TrainingResult) -> None:
    if suspects := find_suspects(result):
        _say(f"\nSuspect labels: {len(suspects):,}, such as {plain(suspects[0].name)}", "yellow")
        fixing = ", and `lineal label` helps to fix them" if suspects[0].image is not None else ""
        _say(f"  --json lists them, --report shows them{fixing}.", "dim")


def _notes(result: TrainingResult) -> list[str]:
    if result.test is not None:
        return ["The test images played no part in training or in choosing reg."] * (not result.test.overlap)
    if result.model.record.settings["reg"] == "auto":
        return ["These images also chose reg. For an independent figure, add --test."]
    return []


def _show_results(results: Sequence[Evaluation], notes: Sequence[str]) -> None:
    """Overall figures for each of `results`, and the classes of the last."""
    rows = []
    for r in (part for whole in results for part in (whole, whole.without_overlap) if part):
        top1, low, high, top5, error = (f"{x:.1%}" for x in (r.top1, *r.top1_interval, r.top5, r.error_rate))
        rows.append([r.source, f"{r.n:,}", top1, f"{low} to {high}", top5, error])
    _say("\nAccuracy", "bold")
    _show_table(["measured on", "images", "top-1", "95% interval", "top-5", "error"], rows, "<>>>>>", bold=2)
    if len(results[0].classes) <= 5:
        _say("  With five classes or fewer, top-5 is always 100%.", "dim")
    for note in notes:
        _say(f"  {note}", "dim")
    for result in results:
        _show_caveats(result)
    if (confidence := results[-1].mean_confidence) is not None:
        _say(
            f"  Mean confidence {confidence:.1%}; calibration error {results[-1].calibration_error:.1%}.",
            "dim",
        )
    _show_classes(results[-1])


def _show_caveats(result: Evaluation) -> None:
    if result.copies:
        _say(
            f"  Inflated: the {result.source} includes {counted(result.copies, 'training image')}.", "yellow"
        )
    if near := result.overlap - result.copies:
        _say(
            f"  Overlap: the {result.source} includes {counted(near, 'image')} with a near-copy, or a group "
            "in common, in the training set.",
            "yellow",
        )
    if result.rejected is not None:
        _say(f"  Rejected as none of the classes: {result.rejected:.1%} of the {result.source}.", "dim")
        warn_if_most_are_foreign(result.rejected)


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
    _Console(width=None if sys.stdout.isatty() else 200).print(Padding(table, (0, 0, 0, 2), expand=False))


def _say(text: str, style: str = "") -> None:
    _Console().print(Text(text, style), soft_wrap=True)
