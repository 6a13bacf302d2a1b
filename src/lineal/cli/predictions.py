"""The rows that `lineal predict` prints, as text, CSV or JSON."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from lineal._support.text import plain
from lineal.model.prediction import Record

_WIDEST_COLUMN = 48


def print_predictions(rows: Sequence[Record], top: int, form: str) -> None:
    if form == "json":
        print(json.dumps(rows))
    elif form == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(_table(rows, top))
    else:
        print(*_lines(rows), sep="\n")


def cell(value: object) -> str:
    """`value` as a CSV cell that a spreadsheet will not run as a formula."""
    text = plain(value)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-\d+(\.\d+)?", text)
    # Some spreadsheets split at semicolons, whatever the file's own separator is.
    return re.sub(r""";(?=[\s"]*[=+\-@])""", ";'", f"'{text}" if formula else text)


def _chance(answer: Record, form: str, most: float = 1.0) -> str:
    return "" if answer["probability"] is None else format(min(answer["probability"], most), form)


def _table(rows: Iterable[Record], top: int) -> Iterator[list[str]]:
    endings = ["", *(f"_{place}" for place in range(2, top + 1))]
    yield ["path", *(name + ending for ending in endings for name in ("label", "probability")), "error"]
    for row in rows:
        answers = [text for t in row.get("top", ()) for text in (cell(t["label"]), _chance(t, ".6f"))]
        yield [cell(row["path"]), *(answers or [""] * 2 * top), cell(row.get("error", ""))]


def _lines(rows: Sequence[Record]) -> Iterator[str]:
    """One line for each image. No probability is rounded up to certainty."""
    width = min(max(len(plain(row["path"])) for row in rows), _WIDEST_COLUMN)
    for row in rows:
        answers = ", ".join(f"{t['label']} {_chance(t, '.1%', 0.999)}" for t in row.get("top", ()))
        yield f"{plain(row['path']):{width}}  {plain(answers or 'error: ' + row['error'])}"
