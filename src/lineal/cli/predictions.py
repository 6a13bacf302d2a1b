"""The rows that `lineal predict` prints, as text, CSV or JSON."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from lineal import data as datasets
from lineal._support.out_of_core import row_blocks
from lineal._support.text import plain
from lineal.classifier import ImageClassifier
from lineal.errors import DataError
from lineal.training.metrics import ranking
from lineal.training.samples import Sample, require_representation, saved_rows

Row = dict[str, Any]
"""{path, label, top: [{label, probability}, ...]} or {path, error}. A probability may be None."""

_WIDEST_COLUMN = 48


def print_predictions(model: ImageClassifier, paths: Sequence[str], top: int, form: str) -> None:
    """Print a row for every image, then raise `DataError` if any of them could not be read."""
    top = min(top, len(model.classes_))
    saved = saved_rows(paths[0]) if len(paths) == 1 else None
    rows = list(_feature_rows(model, saved, top) if saved else _image_rows(model, paths, top))
    if form == "json":
        print(json.dumps(rows))
    elif form == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(_table(rows, top))
    else:
        print(*_lines(rows), sep="\n")
    if failed := sum("error" in row for row in rows):
        sys.stdout.flush()
        raise DataError(f"{failed:,} of the {len(rows):,} files could not be read.")


def cell(value: object) -> str:
    """`value` as a CSV cell that a spreadsheet will not run as a formula."""
    text = plain(value)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-\d+(\.\d+)?", text)
    # Some spreadsheets split at semicolons, whatever the file's own separator is.
    return re.sub(r""";(?=[\s"]*[=+\-@])""", ";'", f"'{text}" if formula else text)


def _image_rows(model: ImageClassifier, paths: Sequence[str], top: int) -> Iterator[Row]:
    representation = require_representation(model.representation_)
    files = datasets.find_images(paths)
    rows: dict[int, Row] = {}
    reasons: dict[str, str] = {}
    with closing(representation.stream(files, model.cache)) as windows:
        for found in windows:
            reasons.update(found.skipped)
            if len(found.kept):
                answers = _answers(model, model.scores_from_features(found.features), top)
                rows.update(zip(found.kept.tolist(), answers, strict=True))
    for index, file in enumerate(files):
        yield {"path": file, **(rows.get(index) or {"error": reasons[file]})}


def _feature_rows(model: ImageClassifier, saved: Sample, top: int) -> Iterator[Row]:
    sample = saved.described(model.representation_, model.cache)
    names, scores = sample.split.names, model.scores_from_features(sample.features)
    for block in row_blocks(scores):
        for name, answer in zip(names[block], _answers(model, scores[block], top), strict=True):
            yield {"path": name, **answer}


def _answers(model: ImageClassifier, scores: np.ndarray, top: int) -> Iterator[Row]:
    best = ranking(scores, top)
    chances = np.full(best.shape, None)
    if not np.isnan(model.temperature_):
        chances = np.take_along_axis(model.probabilities(scores), best, axis=1)
    for labels, probabilities in zip(model.classes_[best].tolist(), chances.tolist(), strict=True):
        ranked = [{"label": label, "probability": p} for label, p in zip(labels, probabilities, strict=True)]
        yield {"label": labels[0], "top": ranked}


def _chance(answer: Row, form: str, most: float = 1.0) -> str:
    return "" if answer["probability"] is None else format(min(answer["probability"], most), form)


def _table(rows: Iterable[Row], top: int) -> Iterator[list[str]]:
    endings = ["", *(f"_{place}" for place in range(2, top + 1))]
    yield ["path", *(name + ending for ending in endings for name in ("label", "probability")), "error"]
    for row in rows:
        answers = [text for t in row.get("top", ()) for text in (cell(t["label"]), _chance(t, ".6f"))]
        yield [cell(row["path"]), *(answers or [""] * 2 * top), cell(row.get("error", ""))]


def _lines(rows: Sequence[Row]) -> Iterator[str]:
    """One line for each image. No probability is rounded up to certainty."""
    width = min(max(len(plain(row["path"])) for row in rows), _WIDEST_COLUMN)
    for row in rows:
        answers = ", ".join(f"{t['label']} {_chance(t, '.1%', 0.999)}" for t in row.get("top", ()))
        yield f"{plain(row['path']):{width}}  {plain(answers or 'error: ' + row['error'])}"
