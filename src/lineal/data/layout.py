"""A folder of images, with any tables in it: which of them gives the labels and the splits."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from lineal._support.text import counted
from lineal.data import vocabulary as words
from lineal.data.dataset import Options, listed
from lineal.data.folders import LEVELS, read_folders
from lineal.data.labels import Label, is_number
from lineal.data.listing import Folder, images_under, stem, unreadable_under
from lineal.data.records import Record, Records
from lineal.data.tables.columns import Evidence, find_column
from lineal.data.tables.images import Listing, list_images, split_by_folders
from lineal.data.tables.matching import ImageIndex
from lineal.data.tables.splits import apply_groups, apply_splits
from lineal.data.tables.text import TABLE_SUFFIXES, Table, read_table
from lineal.errors import DataError

_PROSE = re.compile(
    r"licen[cs]e|readme|copying|attribution|credits|citation|changelog|requirements", re.IGNORECASE
)
_ABOUT_LABELS = re.compile(r"label|annotation|split|train|test|val", re.IGNORECASE)
_UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".mat", ".parquet")
_USE_FOLDERS = "To use the folders' names, add --label-column folder."


def read_layout(root: Folder, home: Folder, options: Options) -> Records:
    """The images under `root`, and the tables under `home`, which is `root` unless `--images` was given."""
    notes: list[str] = []
    by_path, ambiguity = options.label_column in LEVELS, None
    try:
        named = read_folders(root, options)
    except DataError as error:
        named, ambiguity = Records(dict.fromkeys(images_under(root), Record()), source=str(root)), error
        split_by_folders(named, Path(root.path))
    listings = list(_listings(root, home, options, named, notes))
    if ambiguity and (by_path or not any(listing.evidence or listing.problem for listing in listings)):
        raise ambiguity
    labelled = [] if by_path else _outranking(listings, named, options, notes)
    records = _labelled_by(labelled, named, notes) if labelled else named
    apply_splits(records, listings, labelled)
    apply_groups(records, listings)
    if options.label_column is not None and not by_path and not labelled:
        notes.append(f"--label-column is not used for {root}, where no table lists the images.")
    records.notes += [*notes, *_masks_note(root), *unreadable_under(root)]
    return records


def table_files(home: Folder) -> Iterator[Path]:
    for folder in home.descendants():
        for name in folder.contents.others:
            if name.lower().endswith(TABLE_SUFFIXES + _UNREAD_SUFFIXES) and not _PROSE.search(name):
                yield Path(folder.prefix + name)


def _listings(
    root: Folder, home: Folder, options: Options, named: Records, notes: list[str]
) -> Iterator[Listing]:
    """The tables that list images. Of the other files, those that look as if they should have are noted."""
    index, unused, lenient = ImageIndex([root], respell=True), [], options.label_column in LEVELS
    options = replace(options, label_column=None) if lenient else options
    files = [file for file in table_files(home) if not index.has_stem(stem(file.stem))]  # not an image's own
    classes = named.classes if files else set()
    for file in sorted(files, key=lambda file: (words.split_in(file.stem)[0] in ("val", "test"), file)):
        bases = [file.parent, Path(root.path)] if root is home else [Path(root.path)]
        meant = _ABOUT_LABELS.search(file.stem) or file.suffix.lower() not in (".txt", ".json")
        table = _read_found(file, notes)
        if table and (words.PREDICTIONS.search(file.stem.lower()) or "probability" in table.headings):
            notes.append(
                f"Left out {file}, which looks like predictions. To train on it, give the file itself."
            )
            continue
        try:
            listing = table and list_images(table, index, bases, options, classes)
        except DataError as error:
            if meant and not lenient:
                raise DataError(f"{error} {_USE_FOLDERS}" if len(classes) > 1 else str(error)) from None
            listing = None
        if listing and not _is_legend(listing):
            yield listing
            options = _by_heading(options, listing.table)
        elif meant:
            unused.append(str(file))
    if unused:
        notes.append(f"Did not use {listed(unused)}: found no list of these images there.")


def _by_heading(options: Options, table: Table) -> Options:
    """A column's number is that in the first table. Others may have the column elsewhere, or lack it."""
    column = find_column(table, options.label_column)
    return (
        options
        if column is None or not table.header[column]
        else replace(options, label_column=table.header[column])
    )


def _read_found(file: Path, notes: list[str]) -> Table | None:
    if file.suffix.lower() in _UNREAD_SUFFIXES or not file.is_file():
        return None
    try:
        return read_table(file)
    except (DataError, OSError) as error:
        if file.suffix.lower() in (".csv", ".tsv", ".jsonl"):
            notes.append(str(error))
        return None


def _is_legend(listing: Listing) -> bool:
    """Whether a table names the classes by number, and only by chance matches images such as `0.jpg`."""
    files, table = listing.records.files, listing.table
    numbers = any(all(map(str.isdecimal, column)) for column in table.head)
    return (
        numbers
        and len(table.header) == 2
        and len(listing.records.classes) == len(files)
        and not any("." in cell for column in table.head for cell in column)
    )


def _outranking(listings: list[Listing], named: Records, options: Options, notes: list[str]) -> list[Listing]:
    """The tables whose labels are used. Beside class folders, a column must plainly hold labels, or agree."""
    labelled = [listing for listing in listings if listing.records.classes]
    best = max((listing.evidence for listing in labelled), default=Evidence.NONE)
    outranked = labelled and _are_class_folders(named) and not _agree(labelled, named)
    if outranked and best == Evidence.LIKELY:
        raise DataError(
            f"The labels could be {labelled[0].records.source} or {named.source}. To use the table, give "
            f"{labelled[0].table} itself. {_USE_FOLDERS}"
        )
    unclear = [listing for listing in listings if listing.problem and not listing.evidence]
    unclear = [
        listing
        for listing in unclear
        if listing.table.split not in ("val", "test") and not _repeats(listing, named)
    ]
    for listing in list(labelled):
        captions = (
            len(named.classes) > 1 and 2 * len(listing.records.classes) > len(listing.records.files) > 3
        )
        if listing.evidence == Evidence.ONLY_COLUMN and (
            outranked or captions or best > listing.evidence or unclear
        ):
            notes.append(
                f"Did not take labels from {listing.records.source}. To use them, give the table itself."
            )
            labelled.remove(listing)
    _check_unclear([listing for listing in listings if listing.problem], labelled, named, options, notes)
    return labelled


def _are_class_folders(named: Records) -> bool:
    return len(named.classes) > 1 and not named.by_file_name and not words.are_numbered(named.classes)


def _check_unclear(
    unclear: list[Listing], labelled: list[Listing], named: Records, options: Options, notes: list[str]
) -> None:
    """A table with no plain column of labels is refused, unless something else surely gives them."""
    for listing in unclear:
        classes = named.classes
        settled = _are_class_folders(named) or _repeats(listing, named) or not options.require_labels
        if not labelled and (options.label_column is not None or not settled):
            advice = f"\nTo use {named.source}, add {_level(named)}." * (len(classes) > 1)
            raise DataError(listing.problem + advice)
        if labelled and listing.table.split in ("val", "test") and listing.evidence:
            raise DataError(listing.problem)
        if not _repeats(listing, named) and listing.table.file.parent.name not in classes:
            notes.append(
                f"Took no labels from {listing.table}. To choose one of its columns, add --label-column."
            )


def _level(named: Records) -> str:
    return f"--label-column {'filename' if named.by_file_name else 'folder'}"


def _repeats(listing: Listing, named: Records) -> bool:
    """Whether a column sorts the images just as their folders or names do."""
    labels = [record.label if (record := named.files.get(path)) else None for path in listing.paths]
    for column in listing.table.columns:
        pairs = {(label, cell) for label, cell in zip(labels, column, strict=True) if label}
        if 0 < len(pairs) == len({label for label, _ in pairs}) == len({cell for _, cell in pairs}):
            return True
    return False


def _pairs(labelled: list[Listing], named: Records) -> Counter[tuple[Label, Label]]:
    """How often each label of the tables meets each label of the folders."""
    return Counter(
        (record.label, other.label)
        for listing in labelled
        for path, record in listing.records.files.items()
        if record.label is not None and (other := named.files.get(path)) and other.label
    )


def _renaming(labelled: list[Listing], named: Records) -> dict[Label, Label]:
    """The folder for each label of the tables, if the two sort the images in the same way."""
    pairs = _pairs(labelled, named)
    one_to_one = 1 < len(pairs) == len({ours for ours, _ in pairs}) == len({theirs for _, theirs in pairs})
    return dict(pairs.keys()) if one_to_one else {}


def _share_names(labelled: list[Listing], named: Records) -> bool:
    ours = {name for listing in labelled for name in listing.records.classes}
    return 2 * len(ours & named.classes) >= len(ours)


def _agree(labelled: list[Listing], named: Records) -> bool:
    return _share_names(labelled, named) or bool(_renaming(labelled, named))


def _labelled_by(labelled: list[Listing], named: Records, notes: list[str]) -> Records:
    """The tables' labels. Images that they do not list keep their folder's, if it is of the same set."""
    first, ours = labelled[0].records, {name for listing in labelled for name in listing.records.classes}
    renaming = _renaming(labelled, named)
    if named.by_file_name or not all(is_number(name) and (name,) in renaming for name in ours):
        renaming = {}  # Only numbers give way to the names of their folders.
    same_set = bool(renaming) or (len(named.classes) > 1 and _share_names(labelled, named))
    if len(named.classes) > 1 and not same_set and not named.by_file_name:
        if not _pairs(labelled, named):
            raise DataError(
                f"The labels in {first.source} ({listed(sorted(ours), 3)}) are not those in {named.source} "
                f"({listed(sorted(named.classes), 3)}). Give the table itself. {_USE_FOLDERS}"
            )
        notes.append(f"The labels come from {first.source}, and not from {named.source}. {_USE_FOLDERS}")
    labels = _merged_labels(labelled, renaming)
    record = cache(Record)  # A million images share a few records.
    files = {path: r if same_set else record(None, r.split) for path, r in named.files.items()}
    source = first.source if len(labelled) == 1 else listed([str(listing.table) for listing in labelled], 3)
    if any(r.label and path not in labels for path, r in files.items()):
        source += f" and {named.source}"
    files |= {path: record(label, files.get(path, record()).split) for path, label in labels.items()}
    notes += [note for listing in labelled for note in listing.records.notes]
    return Records(files, source, doubt="" if renaming else first.doubt, notes=named.notes * same_set)


def _merged_labels(labelled: list[Listing], renaming: dict[Label, Label]) -> dict[str, Label]:
    labels: dict[str, Label] = {}
    for listing in labelled:
        for path, record in listing.records.files.items():
            label = renaming.get(record.label, record.label)
            if label is not None and labels.setdefault(path, label) != label:
                other = next(other.table for other in labelled if path in other.records.files)
                raise DataError(f"{other} and {listing.table} label {path} differently. Give the one to use.")
    return labels


def _masks_note(root: Folder) -> list[str]:
    masks = []
    for folder in root.descendants():
        masks += [folder.prefix + name for name in sorted(folder.mask_files)]
        masks += [path for sub in folder.mask_folders for path in images_under(sub, masks=True)]
    return [f"Left out {counted(len(masks), 'mask')} of other images, such as {masks[0]}."] if masks else []
