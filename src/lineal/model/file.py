"""The model file: safetensors arrays, and one JSON header with a format version and a checksum."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
import xxhash

from lineal._support.files import replacing
from lineal.errors import ModelFileError
from lineal.features.recipes import from_recipe, to_recipe
from lineal.preprocessing import Preprocessor

if TYPE_CHECKING:
    from lineal.classifier import ImageClassifier

FORMAT_VERSION = 1
Header = dict[str, Any]
Arrays = dict[str, np.ndarray]

# safetensors writes its metadata keys in no fixed order, so equal models give equal bytes only with one key.
_KEY = "lineal"
_SETTINGS = (
    *("preprocess", "n_components", "loss", "penalty", "reg", "beta", "solver"),
    *("learning_rate", "batch_size", "epochs", "tol", "max_iter", "repeats", "random_state"),
)
_FIGURES = ("temperature", "reg", "objective", "gap")


def write_model(model: "ImageClassifier", path: str | os.PathLike[str]) -> None:
    """Save what prediction needs, and the curves of the fit. No time, image path or test result goes in."""
    recipe, learned = (None, {}) if model.representation_ is None else to_recipe(model.representation_)
    preprocessor, weights = model.preprocessor_, model.class_weight
    header = {
        "classes": model.classes_.tolist(),
        "features": recipe,
        "preprocess": model.preprocess_,
        "n_train": model.n_train_,
        "settings": {name: getattr(model, name) for name in _SETTINGS},
        "class_weight": list(weights.items()) if isinstance(weights, dict) else weights,
        **({"protocol": model.protocol} if model.protocol else {}),
    }
    groups: dict[str, dict[str, Any]] = {
        "features": learned,
        "preprocess": preprocessor.arrays() if preprocessor else {},
        "cv": model.cv_results_,
        "history": {name: values for name, values in model.history_.items() if name != "seconds"},
    }
    arrays = {"coef": model.coef_, "intercept": model.intercept_, "training_digests": model.training_digests_}
    arrays |= {name: np.array([getattr(model, f"{name}_")], np.float64) for name in _FIGURES}
    arrays |= {f"{group}.{name}": values for group, named in groups.items() for name, values in named.items()}
    write_file(path, header, arrays)


def read_model(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and the fitted attributes of a saved `ImageClassifier`."""
    header, arrays = read_file(path)

    def group(name: str) -> Arrays:
        return {key.removeprefix(f"{name}."): arrays[key] for key in arrays if key.startswith(f"{name}.")}

    try:
        recipe, method, weights = header["features"], header["preprocess"], header["class_weight"]
        maps = group("preprocess")
        fitted = {
            "classes_": np.array(header["classes"]),
            "representation_": recipe and from_recipe(recipe, group("features")),
            "preprocess_": method,
            "preprocessor_": Preprocessor.from_arrays(method, maps) if maps else None,
            "n_train_": header["n_train"],
            "cv_results_": group("cv"),
            "history_": {name: values.tolist() for name, values in group("history").items()},
            **{f"{name}_": arrays[name] for name in ("coef", "intercept", "training_digests")},
            **{f"{name}_": arrays[name].item() for name in _FIGURES},
        }
        settings = {name: header["settings"][name] for name in _SETTINGS}
    except (KeyError, TypeError) as error:
        raise _damaged(path, f"{error} is missing or wrong") from error
    settings["class_weight"] = dict(weights) if isinstance(weights, list) else weights
    settings["protocol"] = header.get("protocol")
    return settings, fitted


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
