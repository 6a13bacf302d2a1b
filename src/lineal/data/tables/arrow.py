"""Parquet files and Hugging Face data sets: a column of images or of embeddings, and columns about them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from lineal._support.out_of_core import gather
from lineal.data.array_names import meaning
from lineal.data.dataset import Split, listed, warn
from lineal.data.rows import as_features
from lineal.data.scratch import unpacking_folder
from lineal.data.tables.text import Table, as_cell
from lineal.data.vocabulary import LABEL_HEADINGS, PATH_HEADING, squashed
from lineal.errors import DataError, import_extra

_BATCH_ROWS = 256


@dataclass
class ArrowSource:
    """Arrow data, read a batch of some columns at a time. `features` is Hugging Face's account of them."""

    file: Path
    schema: Any
    n_rows: int
    batches: Callable[[list[str]], Iterable[Any]]
    features: Mapping[str, Any]

    def column(self, name: str) -> Iterator[Any]:
        return (batch.column(name) for batch in self.batches([name]))


def open_parquet(file: Path) -> ArrowSource:
    parquet = import_extra("pyarrow.parquet", "parquet", f"Reading {file}")
    from pyarrow import ArrowException

    def batches(columns: list[str]) -> Iterator[Any]:
        try:
            with parquet.ParquetFile(file) as opened:
                yield from opened.iter_batches(_BATCH_ROWS, columns=columns)
        except (ArrowException, OSError) as error:
            raise DataError(f"{file} is damaged ({error}).") from error

    try:
        with parquet.ParquetFile(file) as opened:
            schema, n_rows = opened.schema_arrow, opened.metadata.num_rows
        features = (
            json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features")
        )
    except (ArrowException, ValueError) as error:
        raise DataError(f"{file} is damaged or is not a Parquet file ({error}).") from error
    return ArrowSource(file, schema, n_rows, batches, features or {})


def open_hugging_face(data: Any, name: str) -> ArrowSource:
    """A `datasets.Dataset`, with its selection and order, and without its format or transform."""
    plain = data.with_format("arrow")
    return ArrowSource(
        Path(name),
        data.features.arrow_schema,
        len(data),
        lambda columns: plain.select_columns(columns).iter(_BATCH_ROWS),
        data.features.to_dict(),
    )


def read_arrow(source: ArrowSource, label_column: object = None) -> tuple[Split | None, Table]:
    """The images or embeddings, with blank labels, if a column holds them; and the other columns as text."""
    if not source.n_rows:
        raise DataError(f"{source.file} has no rows.")
    images = [field.name for field in source.schema if _is_image(field.type)]
    vectors = [
        field.name
        for field in source.schema
        if _is_vector(field)
        and field.name != label_column
        and not _class_names(source.features.get(field.name))
    ]
    rows, blanks, name = None, np.full(source.n_rows, ""), ""
    if images:
        name = _choose(
            source, images, lambda name: bool(PATH_HEADING.fullmatch(squashed(name))) or name == "img"
        )
        files = _unpack_images(source, name)
        rows = Split(blanks, files, paths=[f"{source.file}/{Path(file).name}" for file in files])
    elif vectors:
        name = _choose(source, vectors, lambda name: bool(meaning(name)))
        blocks = (np.stack(column.to_numpy(zero_copy_only=False)) for column in source.column(name))
        try:
            X = gather(blocks, source.n_rows, mapped=False)
        except ValueError as error:
            raise DataError(
                f"The rows of {name!r} in {source.file} are missing or differ in length."
            ) from error
        rows = Split(blanks, features=as_features(X, f"column {name!r} of {source.file}"))
    if unused := [repr(other) for other in images + vectors if other != name]:
        warn(f"Used the column {name!r} of {source.file}, and not {listed(unused)}.")
    header = [name for name in source.schema.names if name not in images + vectors]
    return rows, _text_table(source, header)


def _is_image(kind: Any) -> bool:
    from pyarrow import types

    if types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return types.is_binary(kind) or types.is_large_binary(kind)


def _is_vector(field: Any) -> bool:
    from pyarrow import types

    kind = getattr(field.type, "value_type", None)
    if kind is None or types.is_dictionary(field.type):
        return False
    if any(pattern.fullmatch(squashed(field.name)) for pattern in LABEL_HEADINGS):
        return False
    return types.is_floating(kind) or (types.is_integer(kind) and bool(meaning(field.name)))


def _choose(source: ArrowSource, names: list[str], is_usual: Callable[[str], bool]) -> str:
    names = list(filter(is_usual, names)) or names
    if len(names) > 1:
        raise DataError(
            f"{source.file} has the columns {listed(list(map(repr, names)))}. Keep the one to use."
        )
    return names[0]


def _unpack_images(source: ArrowSource, name: str) -> list[str]:
    """Write each image to a file, so that memory does not grow with their number."""
    folder, paths = unpacking_folder() / source.file.name, []
    folder.mkdir()
    for row, value in enumerate(chain.from_iterable(column.to_pylist() for column in source.column(name))):
        content, given = (value["bytes"], value.get("path")) if isinstance(value, dict) else (value, None)
        if content is None and given:
            paths.append(str(source.file.parent / given))
            continue
        ending = re.sub(r"[^\w.-]", "_", (given or "").rpartition("/")[2])[-60:]
        file = folder / f"{row}{'-' * bool(ending)}{ending}"
        file.write_bytes(content or b"")
        paths.append(str(file))
    return paths


def _class_names(feature: Any) -> list[str] | None:
    """The names of a ClassLabel, or of a list of them."""
    if isinstance(feature, list) and feature:
        return _class_names(feature[0])
    if not isinstance(feature, dict):
        return None
    return feature.get("names") or _class_names(feature.get("feature"))


def _text_table(source: ArrowSource, header: list[str]) -> Table:
    def named(value: Any, names: list[str] | None) -> Any:
        if not names or not isinstance(value, int | list):
            return value
        if isinstance(value, list):
            return [named(item, names) for item in value]
        if value >= len(names):
            raise DataError(f"{source.file} has the label {value}, but only {len(names)} class names.")
        return names[value] if value >= 0 else None

    def rows() -> Iterator[list[str]]:
        names = [_class_names(source.features.get(name)) for name in header]
        for batch in source.batches(header):
            columns = [
                [as_cell(named(value, classes)) for value in batch.column(name).to_pylist()]
                for name, classes in zip(header, names, strict=True)
            ]
            yield from map(list, zip(*columns, strict=True))

    if not header:
        return Table(source.file, [""], lambda: ((number, [""]) for number in range(source.n_rows)))
    whole = {name for name in header if _class_names(source.features.get(name))}
    return Table(
        source.file, header, lambda: enumerate(rows(), 1), single=frozenset(map(header.index, whole))
    )
