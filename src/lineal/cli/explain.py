"""`lineal predict --explain`: save each image with a heat map of its predicted class."""

import io
import sys
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from PIL import Image

from lineal import progress
from lineal._support.files import reserving
from lineal._support.text import counted, plain, shortened
from lineal.cli.predictions import prepare_folder
from lineal.errors import DataError, warn
from lineal.features.heat_maps import overlay
from lineal.model.fitted import Model
from lineal.model.prediction import Record, require_representation
from lineal.model.sorting import folder_names
from lineal.report.explanation import class_heat
from lineal.report.pictures import thumbnail

_ENDING = ".heat.jpg"
_LEAST_SIDE, _LARGEST_SIDE = 224, 1024
_LONGEST_PART = 110  # bytes for the image's name and for the class's, as a file name may have 255


def check_explaining(model: Model, paths: Sequence[str], folder: Path) -> None:
    """Refuse, before any image is read, what would draw nothing."""
    require_representation(model.representation)
    prepare_folder("--explain", paths, folder)


def without_heat_maps(records: Sequence[Record], folder: Path) -> list[Record]:
    """Leave out what an earlier run drew, in case `folder` lies among the images."""
    root = folder.resolve()
    drawn = [r["path"].endswith(_ENDING) and Path(r["path"]).parent.resolve() == root for r in records]
    return [record for record, ours in zip(records, drawn, strict=True) if not ours or all(drawn)]


def explain_records(model: Model, records: Sequence[Record], folder: Path) -> None:
    """Write NAME.CLASS.heat.jpg for each of an image's labels, or for its closest class if it has none."""
    names, saved = folder_names(model.classes.tolist()), 0
    wanted = [
        (Path(record["path"]), label)
        for record in records
        if "top" in record
        for label in record.get("labels") or [record["top"][0]["label"]]
    ]
    with progress.task("Drawing heat maps", len(wanted)) as advance:
        for path, label in wanted:
            try:
                content = _drawn(model, path, label)
            except DataError as error:
                warn(f"No heat map for {path}: {error}")
            else:
                parts = (shortened(part, _LONGEST_PART) for part in (path.stem, names[label]))
                _save(content, folder, ".".join(parts))
                saved += 1
            advance(1)
    sys.stdout.flush()
    print(
        f"{counted(saved, 'heat map')} in {plain(folder)}. Yellow marks what raised the class's score most.",
        file=sys.stderr,
    )


def _drawn(model: Model, path: Path, label: Any) -> bytes:
    heat = class_heat(model, path, label)
    if (picture := thumbnail(path, model.decoding, _LARGEST_SIDE)) is None:
        raise DataError("it can no longer be read.")
    scale = -(-_LEAST_SIDE // max(picture.size))
    picture = picture.resize((scale * picture.width, scale * picture.height))
    colors = overlay(heat, picture.size)
    Image.composite(colors.convert("RGB"), picture, colors).save(content := io.BytesIO(), "JPEG", quality=90)
    return content.getvalue()


def _save(content: bytes, folder: Path, stem: str) -> None:
    """Under the first free name, unless an earlier run saved the same picture. No file is replaced."""
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}{_ENDING}" for number in count(1))
    first = next(path for path in paths if not path.is_file() or path.read_bytes() == content)
    if not first.is_file():
        with reserving(chain([first], paths)) as path:
            path.write_bytes(content)
