"""A table whose rows hold the features themselves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lineal._support.out_of_core import gather
from lineal.data import vocabulary as words
from lineal.data.dataset import UNLABELLED, Dataset, Options, Split, listed, text_array, warn
from lineal.data.formats import has_image_suffix
from lineal.data.labels import as_targets, is_number, label_names
from lineal.data.rows import as_features, divide
from lineal.data.tables.columns import Annotations, annotate, find_column
from lineal.data.tables.text import Row, Table
from lineal.errors import DataError

_NOT_FEATURES = [*words.LABEL_HEADINGS, words.PATH_HEADING, words.SPLIT_HEADING, words.GROUP_HEADING]


def number_columns(table: Table, options: Options) -> list[int]:
    """The columns of numbers, without those that are named as something else."""
    named = {find_column(table, options.label_column), find_column(table, options.groups, numbers=False)}
    named |= {c for c in table.places for pattern in _NOT_FEATURES if pattern.fullmatch(table.headings[c])}
    if any(table.header):
        named |= {c for c in table.places if words.ID_HEADING.fullmatch(table.headings[c])}
    if "x" in table.headings and "y" in table.headings and options.label_column != "y":
        named -= {table.headings.index("y")}
    numeric = [
        c
        for c in table.places
        if 2 * sum(is_number(cell.replace(",", ".")) for cell in table.head[c])
        > sum(map(bool, table.head[c]))
    ]
    return [column for column in numeric if column not in named]


def names_files(table: Table) -> bool:
    """Whether a table may list images: by file name, or under a heading such as `id`."""
    headed = any(words.PATH_HEADING.fullmatch(heading) or heading == "id" for heading in table.headings)
    return headed or any(has_image_suffix(cell) for column in table.head for cell in column)


def feature_columns(table: Table, options: Options) -> list[int]:
    columns = number_columns(table, options)
    if len(columns) == len(table.header):
        # With no heading to go by, the labels are the one column of whole numbers at either end.
        whole = [c for c in columns if all(is_number(v) and float(v).is_integer() for v in table.head[c])]
        if whole in ([0], [columns[-1]]):
            columns.remove(whole[0])
        elif options.require_labels:
            raise DataError(
                f"It is not clear which column of {table} holds the labels. Name it with --label-column, "
                f"by heading or number:{table.describe()}"
            )
    return columns


def split_off_features(table: Table, columns: list[int]) -> tuple[np.ndarray, Table]:
    """The features, and the table with blanks in their place."""
    kept = sorted(set(table.places) - set(columns))
    rows: list[Row] = []

    def numbers(row: Row) -> np.ndarray:
        number, cells = row
        rows.append((number, [cells[column] for column in kept] or [""]))
        try:
            return np.array([[float(cells[column]) for column in columns]])
        except ValueError:
            column = next(column for column in columns if not is_number(cells[column]))
            cause = f"{cells[column]!r} in column {table.title(column)} is not a number such as 0.5"
            raise DataError(f"{table}, row {number}: {cause}.") from None

    X = gather(map(numbers, table.full_rows()), sum(1 for _ in table.rows()), mapped=False)
    rest = Table(table.file, [table.header[column] for column in kept] or [""], lambda: iter(rows), kept)
    return as_features(X, str(table)), rest


def label_rows(parts: Sequence[tuple[Split, Table]], options: Options, source: str) -> Dataset:
    """Give rows of images or features the labels, splits and groups of their tables' other columns."""
    found = [annotate(table, _names(table), options) for _, table in parts]
    if options.require_labels and not any(label is not None for each in found for label in each.labels):
        raise DataError(found[0].problem or f"{source} has no column of labels:{parts[0][1].describe()}")
    names = label_names({label for each in found for label in each.labels}, options, source)
    several_splits = len({table.split for _, table in parts}) > 1
    pieces = [
        _annotated(rows, table, each, names, (several_splits and table.split) or "train")
        for (rows, table), each in zip(parts, found, strict=True)
    ]
    if not (grouped_by := max(each.grouped_by for each in found)):
        pieces = [(replace(rows, groups=None), where) for rows, where in pieces]
    first, table = found[0], parts[0][1]
    if options.groups not in (None, "none") and not grouped_by:
        raise DataError(f"There is no column {options.groups!r} in {source}:{table.describe()}")
    if unused := [table.title(c) for c in table.places if c not in first.used and any(table.head[c])]:
        warn(f"Did not use the columns {listed(unused, 10)} of {source}.")
    source = first.source if len(parts) == 1 else source
    return divide(pieces, source=source, grouped_by=grouped_by, doubt=first.doubt)


def _annotated(
    rows: Split, table: Table, found: Annotations, names: np.ndarray | None, split: str
) -> tuple[Split, np.ndarray]:
    """The rows with their labels and groups, and the split of each."""
    pairs = zip(found.labels, found.splits, strict=True)
    where = np.array([UNLABELLED if label is None else own or split for label, own in pairs])
    rows = replace(
        rows,
        labels=as_targets([label or () for label in found.labels], names),
        groups=text_array([group or f"#{table.file.name} {row}" for row, group in enumerate(found.groups)]),
        paths=next((table.columns[column] for column in _names(table)), rows.paths),
        label_names=names,
    )
    return rows, where


def _names(table: Table) -> list[int]:
    """The columns that only name each row."""
    patterns = (words.PATH_HEADING, words.ID_HEADING)
    headed = [
        c for c in table.places if any(table.header) and any(p.fullmatch(table.headings[c]) for p in patterns)
    ]
    files = [c for c in table.places if any(map(has_image_suffix, table.head[c]))]
    return files + [c for c in headed if len(set(table.head[c])) == len(table.head[c]) > 1 and c not in files]


def read_number_tables(tables: Sequence[Table], options: Options, source: str) -> Dataset:
    """Tables of one data set. Their features are matched by heading, and some may lack labels."""
    first, *others = sorted(tables, key=lambda table: table.split in ("val", "test"))
    columns = feature_columns(first, options)
    names, parts = [first.header[column] for column in columns], []
    headings = np.array(names, object) if all(names) and len(set(names)) == len(names) else None
    for table in (first, *others):
        own = columns
        if table.header != first.header:
            if headings is None or not set(names) <= set(table.header):
                raise DataError(f"{first} and {table} have different columns of features. Give just one.")
            own = list(map(table.header.index, names))
        X, rest = split_off_features(table, own)
        parts.append((Split(np.full(len(X), ""), features=X, feature_names=headings), rest))
    return label_rows(parts, options, source)
