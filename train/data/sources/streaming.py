"""The features of a table that is too large to hold as doubles, a bounded piece at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from growboost.models import Column, Schema
from growboost.tables import Chunk, Table, conform
from growboost.train.core.problem import CHUNK_ROWS, Rows, narrowed
from growboost.train.data.sources.reading import SampledChunk, Source, locate, sample_size
from growboost.train.runtime.memory import free_bytes

KEPT_BYTES_A_VALUE = 5  # With a trainer's own copy and the labels, this stays under three float32 a value.
KEPT_SHARE_OF_MEMORY = 0.2
PLAIN_SAMPLES = 3  # A table of up to this many samples is too small for its memory to be worth any time.
PLAIN_BYTES_A_VALUE = 16


class StreamedFeatures:
    """Conformed features that are read from their table again each time they are needed."""

    def __init__(self, source: Source, columns: Sequence[Column]) -> None:
        self._source, self._columns = source, columns

    def read(self, position: np.ndarray) -> Iterator[pl.DataFrame]:
        with self._source.unchanged():
            for chunk, rows in locate(self._source.table, position):
                yield from (conform(piece, self._columns) for piece in pieces(chunk, rows))


class KeptFeatures:
    """Conformed features, which spare a table from being read again. Unless `plain`, in their narrowest types."""

    def __init__(self, n_rows: int, n_columns: int, plain: bool = False) -> None:
        self._plain, value_bytes = plain, PLAIN_BYTES_A_VALUE if plain else KEPT_BYTES_A_VALUE
        self._row_bytes = min(value_bytes * n_columns, KEPT_SHARE_OF_MEMORY * free_bytes() / max(n_rows, 1))
        self._frames: list[pl.DataFrame] = []
        self._n_rows, self._n_bytes = 0, 0.0

    def add(self, features: pl.DataFrame) -> bool:
        """Keep the table's next rows, and return whether all so far are within their share of the budget."""
        self._frames.append(features if self._plain else narrowed(features).cast({pl.String: pl.Categorical}))
        self._n_rows, self._n_bytes = self._n_rows + len(features), self._n_bytes + self._frames[-1].estimated_size()
        return self._n_bytes <= self._n_rows * self._row_bytes

    def read(self, position: np.ndarray) -> Iterator[pl.DataFrame]:
        first_row = 1
        for frame in self._frames:
            start, stop = np.searchsorted(position, [first_row, first_row + len(frame)])
            if start < stop:
                yield _select(frame, position[start:stop] - first_row).cast({pl.Categorical: pl.String})
            first_row += len(frame)


def keeper(table: Table, n_rows: int, n_columns: int) -> KeptFeatures | None:
    """A large table that is not text is read about as fast as it would be narrowed."""
    is_small = n_rows <= PLAIN_SAMPLES * sample_size(n_columns)
    return KeptFeatures(n_rows, n_columns, plain=is_small) if is_small or table.is_text else None


def pieces(chunk: Chunk, rows: np.ndarray) -> Iterator[SampledChunk]:
    """Yield the rows of `chunk` at these ascending indices, few enough at a time that their doubles stay small."""

    def reread(own: np.ndarray, names: list[str]) -> pl.DataFrame:
        return _select(pl.DataFrame(chunk.verbatim(names)), own)

    for own in np.array_split(rows, -(-len(rows) // CHUNK_ROWS)) if len(rows) else ():
        yield SampledChunk(
            chunk.table,
            _select(chunk.frame, own),
            done=chunk.done,
            reread=partial(reread, own) if chunk.reread else None,
            position=chunk.first_row + own,
        )


def in_memory_if_small(rows: Rows, schema: Schema) -> Rows:
    """For rows that are read several times, and are no more than a sample."""
    if isinstance(rows.features, pl.DataFrame) or len(rows) > sample_size(len(schema.columns)):
        return rows
    return replace(rows, features=narrowed(pl.concat(rows.chunks())))


def _select(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """The rows at these ascending indices, with no copy if they are adjacent."""
    return frame.slice(int(rows[0]), len(rows)) if rows[-1] - rows[0] < len(rows) else frame[rows]
