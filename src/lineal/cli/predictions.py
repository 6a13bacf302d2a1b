"""The rows that `lineal predict` prints, as text, CSV or JSON, and the folders that it sorts them into."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lineal._support.cells import escaped
from lineal._support.files import require_writable
from lineal._support.text import counted, plain
from lineal.data.feature_file import holds_features
from lineal.data.formats import has_image_suffix
from lineal.errors import LinealError, warn
from lineal.model.fitted import Model
from lineal.model.prediction import Record, unsupported
from lineal.model.sorting import OTHER_FOLDERS, folder_names, sort_photos

_WIDEST_COLUMN = 48
_PREFIXES = {"ok": "", "unsure": "unsure; closest: ", "foreign": "none of these; closest: "}


def print_predictions(rows: Sequence[Record], top: int, form: str, multi_label: bool = False) -> None:
    if form == "json":
        print(json.dumps(rows))
    elif form == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(_table(rows, top, multi_label))
    else:
        print(*_lines(rows), sep="\n")


def print_shares(model: Model, rows: Sequence[Record], accuracy: float | None) -> None:
    """How many images were accepted, and how many were to be expected."""
    if accuracy is not None and (cutoff := model.cutoff(accuracy)):
        accepted = sum(row.get("status") == "ok" for row in rows)
        sys.stdout.flush()
        print(
            f"Accepted {accepted:,} of {counted(len(rows), 'image')}. An accuracy of {100 * accuracy:g}% "
            f"takes a confidence of {cutoff.confidence:.1%} or more; by the held-out images, expect "
            f"{cutoff.share:.0%} to have it.",
            file=sys.stderr,
        )


def check_sorting(model: Model, paths: Sequence[str], folder: Path, accuracy: float | None) -> None:
    """Refuse, before any image is read, what would sort nothing."""
    if accuracy is not None and model.cutoff(accuracy) is None:
        raise LinealError(f"{unsupported(model, accuracy)} Nothing was sorted.")
    prepare_folder("--sort", paths, folder)


def prepare_folder(flag: str, paths: Sequence[str], folder: Path) -> None:
    """Make the folder of an option that saves a file for each image, if `paths` are image files."""
    first = Path(paths[0])
    if len(paths) == 1 and (holds_features(first) or (first.is_file() and not has_image_suffix(paths[0]))):
        raise LinealError(f"{flag} takes image files and folders of them, and {first} is neither.")
    if folder.exists() and not folder.is_dir():
        raise LinealError(f"{flag} needs a folder, and {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    require_writable(folder)


def sort_records(
    model: Model, rows: list[Record], paths: Sequence[str], folder: Path, link: bool, form: str
) -> list[Record]:
    """Sort the images, and print the counts. Returns `rows` without the copies that earlier runs made."""
    classes, root = model.classes.tolist(), folder.resolve()
    names = [*folder_names(classes).values(), *OTHER_FOLDERS.values()]
    if any(root.is_relative_to(Path(path).resolve()) for path in paths):
        places = {root / name for name in names}
        rows = [row for row in rows if Path(row["path"]).parent.resolve() not in places]
    photos = [
        (row["path"], row.get("status", "unreadable"), row.get("labels", row.get("label"))) for row in rows
    ]
    result, stream = sort_photos(photos, classes, folder, link), sys.stdout if form == "text" else sys.stderr
    for name, reason in result.failed:
        warn(f"Did not sort {name}: {reason}.")
    totals: Counter[str] = result.added + result.present
    added = counted(result.added.total(), "file" if model.multi_label else "image")
    print(f"{'Linked' if link else 'Copied'} {added} into {plain(folder)}", file=stream)
    width = max(map(len, totals), default=0)
    for name in filter(totals.get, names):
        earlier = f"  (and {result.present[name]:,} already there)" if result.present[name] else ""
        print(f"  {plain(name):{width}}  {result.added[name]:6,}{earlier}", file=stream)
    return rows


def cell(value: object) -> str:
    """`value` as a CSV cell that a spreadsheet will not run as a formula."""
    return escaped(plain(value))


def _chance(answer: Record, form: str, most: float = 1.0) -> str:
    return "" if answer["probability"] is None else format(min(answer["probability"], most), form)


def _given(row: Record) -> list[Record]:
    """The entries of `top` that are the image's answer."""
    if row.get("status") != "ok":
        return []
    return [t for t in row["top"] if t["label"] in row["labels"]] if "labels" in row else row["top"][:1]


def _table(rows: Iterable[Record], top: int, multi_label: bool) -> Iterator[list[str]]:
    """The answer, and then the ranking: for one class an image, that goes on from the answer."""
    first = 1 if multi_label and top > 1 else 2
    ranked = [f"{name}_{place}" for place in range(first, top + 1) for name in ("label", "probability")]
    yield ["path", "labels" if multi_label else "label", "probability", *ranked, "error", "status"]
    for row in rows:
        given, best = _given(row), row.get("top", [])
        labels = cell(";".join(str(t["label"]) for t in given))
        chances = ";".join(filter(None, (_chance(t, ".6f") for t in (given if multi_label else best[:1]))))
        others = [text for t in best[first - 1 : top] for text in (cell(t["label"]), _chance(t, ".6f"))]
        others = others or [""] * len(ranked)
        yield [cell(row["path"]), labels, chances, *others, cell(row.get("error", "")), row.get("status", "")]


def _lines(rows: Sequence[Record]) -> Iterator[str]:
    """One line for each image."""
    width = min(max(len(plain(row["path"])) for row in rows), _WIDEST_COLUMN)
    return (f"{plain(row['path']):{width}}  {plain(_in_words(row))}" for row in rows)


def _in_words(row: Record) -> str:
    if "error" in row:
        return f"error: {row['error']}"
    if row.get("labels") is None:
        prefix = "unlike the training images; closest: " if "labels" in row else _PREFIXES[row["status"]]
        return prefix + _listed(row["top"])
    if not (given := _given(row)):
        return f"no label; closest: {_listed(row['top'])}"
    others = [answer for answer in row["top"] if answer not in given]
    return _listed(given) + f"; not {_listed(others)}" * bool(others)


def _listed(answers: Iterable[Record]) -> str:
    """No probability is rounded up to certainty."""
    return ", ".join(f"{t['label']} {_chance(t, '.1%', 0.999)}" for t in answers)
