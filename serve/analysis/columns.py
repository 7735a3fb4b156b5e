"""Columns of a judged table that the model does not read: entities, segments and another model's scores."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from growboost.models import InputError, Schema
from growboost.tables import Chunk, Table
from growboost.tables.columns.conform import flat
from growboost.tables.core.missing import without_gaps
from growboost.tables.core.names import loose
from growboost.tables.parsing.categories import Levels


def chunks_with(table: Table, positions: np.ndarray) -> Iterator[tuple[Chunk, np.ndarray]]:
    """Read the table again. Yield each chunk, and where in it lie the rows with these ascending numbers."""
    for chunk in table.chunks():
        start, stop = np.searchsorted(positions, [chunk.first_row, chunk.first_row + len(chunk)])
        yield chunk, positions[start:stop] - chunk.first_row


def read_texts(chunk: Chunk, name: str) -> pl.Series:
    """Return any column as text, with null where it is empty."""
    values = chunk.keep([name]).to_series()
    if values.dtype.is_nested() and values.null_count() < len(values):
        raise InputError(
            f"Column {name!r} of {chunk.table.name} is a column of collections, which cannot divide the rows; "
            "use one with a single value in each row."
        )
    values = flat(chunk, values)
    if values.dtype != pl.String and not values.dtype.is_numeric():
        values = Levels(()).respell(values)
    return values.cast(pl.String).replace("", None)


def has_entities(table: Table, schema: Schema) -> bool:
    return schema.entity is not None and loose(schema.entity) in map(loose, table.columns)


def read_entities(chunk: Chunk, name: str) -> np.ndarray:
    """Return (n_rows,) uint64 hashes of the ids. A row with no id is an entity by itself."""
    ids = without_gaps(read_texts(chunk, name), chunk.table.options.gaps)
    alone = np.arange(chunk.first_row, chunk.first_row + len(chunk), dtype=np.uint64)
    return np.where(ids.is_null().to_numpy(), alone, ids.hash(0).to_numpy())
