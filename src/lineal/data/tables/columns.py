"""Which columns of a table give the labels, the splits and the groups."""

from collections.abc import Collection, Set
from dataclasses import dataclass, field
from enum import IntEnum

from lineal.data import vocabulary as words
from lineal.data.dataset import Options
from lineal.data.labels import Label, doubt_about, is_number, parse_cells, tidy
from lineal.data.tables.text import Table

_TRUE, _FALSE = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}


class Evidence(IntEnum):
    """How plainly a table says which column holds its labels."""

    NONE = 0
    ONLY_COLUMN = 1
    LIKELY = 2
    PLAIN = 3


@dataclass
class Annotations:
    """A label, a split and a group for each row. Where no labels were found, `problem` says why."""

    labels: list[Label]
    splits: list[str | None]
    groups: list[str]
    evidence: Evidence = Evidence.NONE
    source: str = ""
    grouped_by: str = ""
    doubt: str = ""
    problem: str = ""
    used: set[int | None] = field(default_factory=set)


def annotate(
    table: Table, taken: Collection[int], options: Options, classes: Set[str] = frozenset()
) -> Annotations:
    """Read the columns other than those `taken` for the image. `classes` are known from elsewhere."""
    n_rows = len(table.columns[0])
    found = Annotations([None] * n_rows, [None] * n_rows, [""] * n_rows, source=str(table))
    free = [column for column in table.places if column not in taken]
    chosen = find_column(table, options.label_column)
    if (split := _split_column(table, [column for column in free if column != chosen])) is not None:
        found.splits = _splits(table, split)
        free.remove(split)
    asked = find_column(table, options.groups, numbers=False)
    groups = [
        c for c in free if c != chosen and (c == asked or words.GROUP_HEADING.fullmatch(table.headings[c]))
    ]
    if len(table.header) == 2 and taken and asked is None and not classes:
        groups = []  # The column beside the images holds their labels, whatever its heading.
    if chosen is not None:
        columns, found.evidence = [chosen], Evidence.PLAIN
    elif options.label_column is not None:
        columns, found.problem = [], f"{table} has no column {options.label_column!r}."
    else:
        columns, found.evidence, found.problem = _label_columns(
            table, [c for c in free if c not in groups], classes
        )
    if columns:
        _read_labels(table, columns, found, options)
    elif found.problem:
        found.problem += f" Name the labels with --label-column, by heading or number:{table.describe()}"
    found.used = {*taken, *columns, *groups, split}
    if asked is not None:
        found.groups, found.grouped_by = table.columns[asked], table.header[asked]
    elif options.groups is None:
        _read_groups(table, groups, found)
    return found


def find_column(table: Table, name: str | int | None, numbers: bool = True) -> int | None:
    """A column by its heading, or by its number from 1."""
    if name is None:
        return None
    text = str(name)
    if isinstance(name, str) and text in table.header:
        return table.header.index(text)
    if text.isdecimal():
        return next((c for c in table.places if numbers and table.position(c) == int(text)), None)
    return table.headings.index(key) if (key := words.squashed(text)) and key in table.headings else None


def _split_column(table: Table, free: list[int]) -> int | None:
    """The column headed `split` or `is_valid`, or under any heading, the one that holds the splits' names."""
    for column in sorted(free, key=lambda column: table.headings[column] != "split"):
        heading, values = table.headings[column], set(table.columns[column]) - {""}
        if values and words.SPLIT_HEADING.fullmatch(heading):
            return column
        if any(pattern.fullmatch(heading) for pattern in words.LABEL_HEADINGS) or not 0 < len(values) < 10:
            continue
        splits = {words.plain_split(value) for value in values}
        if None not in splits or {"train", "test"} <= splits or {"train", "val"} <= splits:
            return column
        if set(words.splits_among(values)) == values or ("train" in splits and _all_mention_splits(values)):
            return column
        if heading.startswith("is") and _flagged_split(heading) and _is_binary(values):
            return column
    return None


def _all_mention_splits(values: set[str]) -> bool:
    splits = {words.split_in(value)[0] for value in values}
    return None not in splits and len(splits) > 1


def _flagged_split(heading: str) -> str | None:
    return words.plain_split(heading.removeprefix("is"))


def _is_binary(values: Collection[str]) -> bool:
    return all(value.lower() in _TRUE | _FALSE for value in values if value)


def _splits(table: Table, column: int) -> list[str | None]:
    cells, flagged = table.columns[column], _flagged_split(table.headings[column])
    names: dict[str, str | None] = {"": None}
    for value in dict.fromkeys(filter(None, cells)):
        if flagged and _is_binary([value]):
            names[value] = flagged if value.lower() in _TRUE else "test" if flagged == "train" else "train"
        elif split := words.split_in(value)[0]:
            names[value] = split
        elif words.UNLABELLED_NAME.fullmatch(words.squashed(value)):
            names[value] = None
        else:
            raise table.error(cells.index(value), f"the split is {value!r}, not train, val or test")
    return [names[cell] for cell in cells]


def _label_columns(table: Table, free: list[int], classes: Set[str]) -> tuple[list[int], Evidence, str]:
    """One column of labels, or a 0/1 column for each label; or none, with the reason if there might be."""
    if len(declared := table.single.intersection(free)) == 1:
        return list(declared), Evidence.PLAIN, ""
    for pattern in words.LABEL_HEADINGS:
        if named := [column for column in free if pattern.fullmatch(table.headings[column])]:
            if table.headings[named[0]] == "y" and "x" in table.headings:  # a position
                continue
            named = _without_codes(table, named)
            if len(named) == 1:
                return named, Evidence.PLAIN, ""
            either = f"column {table.title(named[0])} or {table.title(named[1])} could be the label"
            return [], Evidence.PLAIN, f"In {table}, {either}."
    filled = [column for column in free if any(table.columns[column])]
    others = [c for c in filled if not (table.header[c] and words.ID_HEADING.fullmatch(table.headings[c]))]
    others = [c for c in others or filled if not _counts_rows(table.columns[c])]
    if len(others) > 1 and all(table.header[c] and _is_binary(set(table.columns[c])) for c in others):
        return others, Evidence.LIKELY, ""
    names = {name for name in classes if not is_number(name)}
    likely = [column for column in others if set(table.columns[column]) - {""} <= names]
    likely = likely or [c for c in others if words.LIKELY_LABEL_HEADING.fullmatch(table.headings[c])]
    if len(likely := _without_codes(table, likely)) == 1:
        return likely, Evidence.LIKELY, ""
    if len(others := _without_codes(table, others)) == 1:
        return others, Evidence.ONLY_COLUMN, ""
    return [], Evidence.NONE, f"It is not clear which column of {table} holds the labels." if others else ""


def _counts_rows(cells: list[str]) -> bool:
    """Whether a column numbers the rows. A few such numbers might still be classes."""
    start = int(cells[0] == "1")
    return len(cells) > 10 and all(cell == str(row) for row, cell in enumerate(cells, start))


def _without_codes(table: Table, columns: list[int]) -> list[int]:
    """Of a column of names and one of numbers that stand for them, the names."""
    if len(columns) == 2:
        first, second = (table.columns[column] for column in columns)
        names = [c for c in columns if not all(map(is_number, set(table.columns[c]) - {""}))]
        n_pairs = len(set(zip(first, second, strict=True)))
        if len(names) == 1 and n_pairs == len(set(first)) == len(set(second)) < len(first):
            return names
    return columns


def _read_labels(table: Table, columns: list[int], found: Annotations, options: Options) -> None:
    if len(columns) > 1:
        names = [tidy(table.header[column]) for column in columns]
        rows = list(zip(*(table.columns[column] for column in columns), strict=True))
        parsed = {row: _flagged(names, row) for row in set(rows)}
        found.labels, found.source = [parsed[row] for row in rows], f"the 0/1 columns of {table}"
        return
    cells, found.source = table.columns[columns[0]], f"column {table.title(columns[0])} of {table}"
    if (broken := next((row for row, cell in enumerate(cells) if "\n" in cell), None)) is not None:
        raise table.error(broken, "the label runs over several lines; a quote may be left open")
    labels = parse_cells(cells, options, found.source, columns[0] in table.single)
    found.labels = [labels[cell] for cell in cells]
    if options.label_column is None:
        remedy = f"add --label-column {table.position(columns[0])}"
        found.doubt = doubt_about(filter(None, cells), found.source, remedy)


def _flagged(names: list[str], row: tuple[str, ...]) -> Label:
    label = tuple(sorted(name for name, cell in zip(names, row, strict=True) if cell.lower() in _TRUE))
    unlabelled = len(label) == 1 and words.UNLABELLED_NAME.fullmatch(words.squashed(label[0]))
    return None if unlabelled or not any(row) else label


def _read_groups(table: Table, candidates: list[int], found: Annotations) -> None:
    """Take the coarsest column whose groups can be folds: some have several rows, and a class has several."""
    for column in sorted(candidates, key=lambda column: len(set(table.columns[column]))):
        cells = table.columns[column]
        pairs = [(label, cell) for label, cell in zip(found.labels, cells, strict=True) if cell]
        if len({label for label, _ in pairs}) < len(set(pairs)) and len(set(filter(None, cells))) < len(
            pairs
        ):
            found.groups, found.grouped_by = cells, table.header[column]
            return
