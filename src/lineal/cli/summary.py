"""What the commands say when they finish. Every figure is shown with where it comes from."""

import json
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from lineal._support.text import certificate, counted, plain
from lineal.cli.console import say, show_table
from lineal.cli.figures import show_results
from lineal.cli.terminal import quoted
from lineal.features.choices import names_of
from lineal.features.recipes import to_recipe
from lineal.model.fitted import FitRecord, Model
from lineal.report.suspects import find_suspects
from lineal.training.evaluation import AnyEvaluation, skipped_json
from lineal.training.results import TrainingResult
from lineal.training.samples import warn_of_skipped

if TYPE_CHECKING:
    from lineal.features.embedding import Embedded
    from lineal.training.settings import TrainingSettings


def show_training(result: TrainingResult, path: Path, earlier: Path | None) -> None:
    """`earlier` is a model that was kept, so that this one had to take another name."""
    model = result.model
    size = len(model.classes)
    kinds = (
        f"with {counted(size, 'label')}, any number an image" if model.multi_label else f"of {size:,} classes"
    )
    say(f"Trained on {model.record.n_train:,} images {kinds}", "bold")
    show_table(None, list(_facts(model, result.validation is not None)) + list(_groups(result)), "<<")
    if measured := [figures for figures in (result.validation, result.test) if figures]:
        show_results(measured, _notes(result))
    else:
        say("\nNo image was held out, so the accuracy is unknown and the probabilities are unchecked.")
    _show_suspects(result)
    _show_skipped(result.skipped)
    say(f"\nSaved {plain(path)}", "bold")
    if earlier:
        say(f"  {earlier} is an earlier model, and is unchanged. To replace it, add -o {earlier}", "yellow")
    if model.representation is not None:
        say(f"  Use it with: lineal predict {quoted(path)} IMAGE...", "dim")


def show_training_json(
    result: TrainingResult, path: Path, settings: TrainingSettings, inputs: dict[str, Any]
) -> None:
    print(json.dumps(_training_json(result, path) | {"run": inputs | _run_json(result.model, settings)}))


def show_evaluation(result: AnyEvaluation, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_json()))
        return
    outcome = "have all their labels right" if result.multi_label else "are classified correctly"
    say(f"{result.correct:,} of {result.n:,} images {outcome}", "bold")
    show_results([result], [])
    _show_skipped(result.skipped)


def show_report(path: Path, as_json: bool) -> None:
    print(
        f"Wrote the report {plain(path)}. Open it in a browser.", file=sys.stderr if as_json else sys.stdout
    )


def show_embedding(result: Embedded, path: Path) -> None:
    warn_of_skipped(result.skipped, "images")
    splits = " and ".join(f"{count:,} {name}" for name, count in result.rows.items())
    say(f"Saved {plain(path)}: {result.n_features:,} features for each of {splits} images", "bold")
    if "train" in result.rows:
        say(f"  Use it with: lineal train {quoted(path)}", "dim")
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
        "multi_label": model.multi_label,
        "loss": model.loss,
        **{name: record.settings[name] for name in ("penalty", "solver", "scoring", "protocol")},
        "C": _chosen_c(record),
        "seed": record.settings["random_state"],
        **{name: _numbers(getattr(record, name)) for name in ("reg", "objective", "gap")},
        **{name: _numbers(values) for name, values in vars(model.decision).items()},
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
                "tier": case.tier,
                "split": case.split,
            }
            for case in find_suspects(result)
        ],
        "validation": result.validation and result.validation.to_json(),
        "test": result.test and result.test.to_json(),
    }


def _run_json(model: Model, settings: TrainingSettings) -> dict[str, Any]:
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
    classifier = f"{model.loss} loss, {settings['penalty']} penalty"
    if settings["solver"] != "auto":
        classifier += f", {counted(settings['epochs'], 'epoch')} of {settings['solver']}"
    if settings["penalty"] != "l2":
        classifier += f"; {np.mean(model.coef == 0):.0%} of the weights are zero"
    yield ["Classifier", classifier]
    if settings["reg"] != "auto":
        origin = "as given"
    elif is_validated:
        origin = f"the best of {len(record.cv_results['reg'])} values on held-out images"
        origin += f", by {settings['scoring']}" * (settings["scoring"] != "auto")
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
    suspects = find_suspects(result)
    if likely := sum(case.tier == "likely" for case in suspects):
        others = f" and {len(suspects) - likely:,} worth a look" * (len(suspects) > likely)
        say(f"\nSuspect labels: {likely:,} likely{others}, such as {plain(suspects[0].name)}", "yellow")
        fixing = ", and `lineal label` helps to fix them" if suspects[0].image is not None else ""
        say(f"  --json lists them, --report shows them{fixing}.", "dim")


def _notes(result: TrainingResult) -> list[str]:
    if result.test is not None:
        return ["The test images played no part in training or in choosing reg."] * (not result.test.overlap)
    model = result.model
    chosen = ["reg"] * (model.record.settings["reg"] == "auto") + ["the thresholds"] * model.multi_label
    note = f"These images also chose {' and '.join(chosen)}. For an independent figure, add --test."
    return [note] if chosen else []


def _show_skipped(skipped: Sequence[tuple[str, str]]) -> None:
    if skipped:
        say(f"\nImages skipped: {len(skipped):,} (see the warnings)", "yellow")
