"""The model file: safetensors arrays, and one JSON header with a format version and a checksum."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash

from lineal._support.files import replacing
from lineal.errors import ModelFileError
from lineal.features.choices import check_device, on_device
from lineal.features.recipes import from_recipe, to_recipe, under
from lineal.model.accuracy_curve import AccuracyCurve
from lineal.model.decision import Decision, MultiLabel, SingleLabel
from lineal.model.fitted import FitRecord, Model
from lineal.model.rejection import Rejection
from lineal.preprocessing.feature_map import FeatureMap

FORMAT_VERSION = 2
Header = dict[str, Any]
Arrays = dict[str, np.ndarray]

# safetensors writes its metadata keys in no fixed order, so equal models give equal bytes only with one key.
_KEY = "lineal"
_SETTINGS = (
    *("preprocess", "n_components", "loss", "penalty", "reg", "beta", "solver"),
    *("learning_rate", "batch_size", "epochs", "tol", "max_iter", "repeats", "random_state"),
)
_FIGURES = ("reg", "objective", "gap")


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Save what prediction needs, and the curves of the fit. No time, image path or test result goes in."""
    recipe, learned = (None, {}) if model.representation is None else to_recipe(model.representation)
    record = model.record
    weights, protocol = record.settings["class_weight"], record.settings["protocol"]
    scoring = record.settings["scoring"]
    header = {
        "classes": model.classes.tolist(),
        "features": recipe,
        "preprocess": record.preprocess,
        "n_train": record.n_train,
        "settings": {name: record.settings[name] for name in _SETTINGS},
        "class_weight": list(weights.items()) if isinstance(weights, dict) else weights,
        **({"protocol": protocol} if protocol else {}),
        **({"scoring": scoring} if isinstance(scoring, str) and scoring != "auto" else {}),
        **({} if model.feature_names is None else {"feature_names": model.feature_names.tolist()}),
    }
    groups: dict[str, dict[str, Any]] = {
        "features": learned,
        "preprocess": model.preprocessing.arrays() if model.preprocessing else {},
        "rejection": vars(model.rejection) if model.rejection else {},
        "accuracy_curve": vars(model.accuracy_curve) if model.accuracy_curve else {},
        "cv": record.cv_results,
        "history": {name: values for name, values in record.history.items() if name != "seconds"},
    }
    figures = vars(model.decision) | {name: getattr(record, name) for name in _FIGURES}
    arrays = {"coef": model.coef, "intercept": model.intercept, "training_digests": record.training_digests}
    arrays |= {name: np.array(value, np.float64, ndmin=1) for name, value in figures.items()}
    arrays |= {f"{group}.{name}": values for group, named in groups.items() for name, values in named.items()}
    write_file(path, header, arrays)


def read_model(path: str | os.PathLike[str], device: str = "cpu") -> Model:
    """The saved model, with its representation on `device`. Reading runs no code from the file."""
    check_device(device)
    header, arrays = read_file(path)
    try:
        recipe, maps, names = header["features"], under("preprocess.", arrays), header.get("feature_names")
        rejection, curve = under("rejection.", arrays), under("accuracy_curve.", arrays)
        return Model(
            classes=np.array(header["classes"]),
            representation=recipe and on_device(from_recipe(recipe, under("features.", arrays)), device),
            preprocessing=FeatureMap.from_arrays(header["preprocess"], maps) if maps else None,
            coef=arrays["coef"],
            intercept=arrays["intercept"],
            decision=_read_decision(arrays),
            record=_read_record(header, arrays),
            feature_names=None if names is None else np.array(names, object),
            rejection=Rejection(rejection["mean"], rejection["axes"], rejection["threshold"].item())
            if rejection
            else None,
            accuracy_curve=AccuracyCurve(**curve) if curve else None,
        )
    except (KeyError, TypeError) as error:
        raise _damaged(path, f"{error} is missing or wrong") from error


def _read_decision(arrays: Arrays) -> Decision:
    if "thresholds" in arrays:
        return MultiLabel(arrays["temperature"], arrays["offset"], arrays["thresholds"])
    return SingleLabel(arrays["temperature"].item())


def _read_record(header: Header, arrays: Arrays) -> FitRecord:
    settings, weights = {name: header["settings"][name] for name in _SETTINGS}, header["class_weight"]
    settings["class_weight"] = dict(weights) if isinstance(weights, list) else weights
    settings["protocol"], settings["scoring"] = header.get("protocol"), header.get("scoring", "auto")
    return FitRecord(
        settings=settings,
        preprocess=header["preprocess"],
        n_train=header["n_train"],
        training_digests=arrays["training_digests"],
        history={name: values.tolist() for name, values in under("history.", arrays).items()},
        cv_results=under("cv.", arrays),
        **{name: arrays[name].item() for name in _FIGURES},
    )


def is_model_file(path: Path) -> bool:
    """Whether lineal wrote this file, in any format version. Only its header is read."""
    with suppress(safetensors.SafetensorError), safetensors.safe_open(path, framework="numpy") as file:
        return _KEY in (file.metadata() or {})
    return False


def write_file(path: str | os.PathLike[str], header: Header, arrays: Arrays) -> None:
    # safetensors would scramble an array that is not contiguous.
    arrays = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    header = json.loads(_json({**header, "format_version": FORMAT_VERSION}))
    content = safetensors.numpy.save(arrays, {_KEY: _json({**header, "checksum": _checksum(header, arrays)})})
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_file(path: str | os.PathLike[str]) -> tuple[Header, Arrays]:
    if not Path(path).is_file():
        raise ModelFileError(f"There is no model file at {path}. `lineal train` makes one.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = _header(path, file.metadata() or {})
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError, TypeError, KeyError) as error:
        raise ModelFileError(f"{path} is not a lineal model file, or it is damaged.") from error
    if header.pop("checksum", None) != _checksum(header, arrays):
        raise _damaged(path, "its checksum does not match")
    return header, arrays


def _header(path: str | os.PathLike[str], metadata: dict[str, str]) -> Header:
    if _KEY not in metadata:
        raise ModelFileError(f"{path} is a safetensors file, but not a lineal model.")
    header = json.loads(metadata[_KEY])
    if header["format_version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has the newer format version {header['format_version']}, and this release of lineal "
            f"reads up to version {FORMAT_VERSION}. Upgrade lineal."
        )
    return header


def _json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=lambda number: number.item())


def _checksum(header: Header, arrays: Arrays) -> str:
    layout = {name: [values.dtype.name, values.shape] for name, values in arrays.items()}
    digest = xxhash.xxh3_128(_json([header, layout]).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _damaged(path: str | os.PathLike[str], reason: str) -> ModelFileError:
    return ModelFileError(f"The model file {path} is damaged: {reason}. Copy it again, or train again.")
