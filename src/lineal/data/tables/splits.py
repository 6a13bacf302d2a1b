"""The splits and groups that the tables in a folder give its images, with or without labels."""

from lineal._support.text import counted
from lineal.data.dataset import listed
from lineal.data.records import Records
from lineal.data.tables.images import Listing, held_out, leak_note
from lineal.errors import DataError


def apply_splits(records: Records, listings: list[Listing], labelled: list[Listing]) -> None:
    """An image takes the split in its row, or else that in its table's name. Held out once is held out."""
    splits, files = _listed_splits(listings, labelled, records.notes), records.files
    known = {path: record for path, record in files.items() if record.label is not None} if splits else {}
    trains = any((splits.get(path) or record.split or "train") == "train" for path, record in known.items())
    if not trains and not any(record.split for record in known.values()):
        return  # The only table is called test.csv.
    for path in splits.keys() & files.keys():
        split = splits[path] if splits[path] != "train" else files[path].split or "train"
        files[path] = files[path]._replace(split=split)
    if "train" in splits.values() and len(set(splits.values())) > 1:
        _drop_unlisted(records)
    lists = [listing for listing in listings if listing not in labelled and listing.table.split]
    if names := [listing.table.file.name for listing in lists]:
        records.source += f", split by {listed(names, 4)}"


def _listed_splits(
    listings: list[Listing], labelled: list[Listing], notes: list[str]
) -> dict[str, str | None]:
    splits: dict[str, str | None] = {}
    leaks = set()
    for listing in listings:
        for path, record in listing.records.files.items():
            if split := record.split or listing.table.split:
                if (earlier := splits.get(path, split)) != split and "train" in (earlier, split):
                    leaks.add(path)
                splits[path] = held_out(earlier, split)
    rivals = [listing for listing in listings if listing.table.split in ("val", "test")]
    several = len(rivals) > len({listing.table.split for listing in rivals})
    bare = [listing.records.files for listing in rivals if listing not in labelled]
    if several and (leaks or sum(map(len, bare)) > len(set().union(*bare))):
        train = next((listing.table for listing in listings if listing.table.split == "train"), "a table")
        problem = "The tables divide the images in several ways."
        problem += f" For one of them, give {train} with --test {rivals[0].table}."
        if any(listing in labelled for listing in rivals):
            raise DataError(problem)
        notes.append(f"Did not use the lists of splits. {problem}")
        return {}
    if leaks:
        notes.append(leak_note(leaks, "another table"))
    return splits


def _drop_unlisted(records: Records) -> None:
    """Where the training list has every class, it is the whole training set."""
    files = records.files
    unlisted = [path for path, record in files.items() if record.label and not record.split]
    classes = {record.label for record in files.values() if record.split == "train"}
    if unlisted and all(files[path].label in classes for path in unlisted):
        count = counted(len(unlisted), "image")
        records.notes.append(f"Left out {count} that no split lists, such as {unlisted[0]}.")
        for path in unlisted:
            del files[path]


def apply_groups(records: Records, listings: list[Listing]) -> None:
    for grouped in (listing.records for listing in listings if listing.records.grouped_by):
        records.grouped_by = grouped.grouped_by
        for path in grouped.files.keys() & records.files.keys():
            records.files[path] = records.files[path]._replace(group=grouped.files[path].group)
