"""Any data as the two inputs of a model's graph.

Building a frame costs more than scoring a row does, so a few rows of plain values, and arrays of numbers, skip it.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from growboost.models import InputError, Schema
from growboost.models.derived import coded_levels
from growboost.models.wording import listed
from growboost.tables.columns.conform import NOUNS, flat, free_texts, stored_values
from growboost.tables.columns.exposure import check_exposure
from growboost.tables.core.cache import once_each
from growboost.tables.core.names import check_names, is_numbered, match_names, positional_names
from growboost.tables.core.table import Chunk, Table, refusal
from growboost.tables.inputs.plain_values import PLAIN_NUMBERS, NeedsFullParse, converter, is_stray_word, speller
from growboost.tables.inputs.words import as_numbers, places_among
from growboost.tables.parsing.categories import levels_of
from growboost.tables.readers.frames import (
    NAME,
    as_matrix,
    as_table,
    has_columns,
    is_arrow,
    is_pandas,
    is_records,
    to_series,
)

Inputs = tuple[np.ndarray, np.ndarray]

FEW_ROWS = 32
_NUMPY_TYPES = frozenset([pl.Float64(), pl.Float32(), pl.Int64(), pl.Int32(), pl.Int16(), pl.Int8()])


def to_inputs(data: Any, schema: Schema, *, coded: bool = False) -> Inputs:
    """Return `numeric`, (n_rows, n_numeric) float64, and `categorical`, (n_rows, n_categorical) Python strings.

    `numeric` may be in either memory order, and may be the caller's own array. With `coded`, for a model with no
    text or list, `categorical` holds what `as_codes` would make of the strings, and no string is made for each row.
    """
    reader = _code_reader_of(schema) if coded else _reader_of(schema)
    if type(data) is dict and not has_columns(data):
        return reader.from_records([data])
    if isinstance(data, Chunk):
        return reader.from_chunk(data)
    if isinstance(data, pl.DataFrame):
        return reader.from_polars(data)
    if is_pandas(data):
        return reader.from_pandas(data)
    if is_records(data):
        return reader.from_records(data)
    if isinstance(data, Mapping | Table | pl.LazyFrame) or is_arrow(data):
        return reader.from_chunk(as_table(data).read())
    return reader.from_matrix(as_matrix(data), schema)


def as_codes(categorical: np.ndarray, schema: Schema) -> np.ndarray:
    """Return each string's int32 place among its column's `coded_levels`, counted from 1, or 0 if it has none."""
    return _code_reader_of(schema).from_strings(categorical)


def conformed_inputs(features: pl.DataFrame, schema: Schema) -> Inputs:
    """Return the inputs for what `conform` gave. Its dates are seconds already, and must not be read a second time."""
    numeric = np.empty((len(schema.numeric), len(features)))
    for index, column in enumerate(schema.numeric):
        numeric[index] = features.get_column(column.name).to_numpy()
    texts = _reader_of(schema).texts(
        as_table(features).read(), [features.get_column(column.name) for column in schema.categorical]
    )
    return numeric.T, texts


def quick_inputs(records: Sequence[Mapping[Any, Any]], schema: Schema) -> Inputs | None:
    """Return what `to_inputs` would, or None where that would take milliseconds because of an unusual value."""
    reader = _reader_of(schema)
    return reader.from_rows(reader.rows_of(records))


class _Reader:
    """One schema's columns, with what can be worked out before any data comes."""

    def __init__(self, schema: Schema) -> None:
        self.numeric, self.categorical = schema.numeric, schema.categorical
        self.names = [column.name for column in schema.columns]
        self.exposure = schema.exposure_index
        self.levels = [levels_of(column) for column in schema.categorical]
        self.spellers = [speller(column) for column in schema.categorical]
        self.converters = [converter(column) for column in schema.numeric]
        self.gaps = [(index, gap) for index, column in enumerate(schema.numeric) for gap in column.gap_numbers]
        self.only_numbers = all(column.type == "number" for column in schema.numeric)
        self.is_all_numbers = self.only_numbers and not self.categorical
        self.positions = functools.lru_cache(maxsize=16)(self._positions)
        self.matrix_positions: dict[int, list[int]] = {}

    def _positions(self, keys: tuple[Any, ...], table: str = NAME) -> list[int]:
        names = [str(key) for key in keys]
        check_names(names, table)
        index = {name: position for position, name in enumerate(names)}
        return [index[name] for name in match_names(self.names, names, table)]

    def from_chunk(self, chunk: Chunk) -> Inputs:
        stored = stored_values(chunk, self.numeric + self.categorical)
        numeric = np.empty((len(self.numeric), len(chunk)))
        has_gaps = self.gaps or chunk.table.options.gaps
        for index, column in enumerate(self.numeric):
            values = stored[index]
            is_plain = column.type == "number" and values.dtype in _NUMPY_TYPES and not has_gaps
            numeric[index] = values.to_numpy() if is_plain else as_numbers(chunk, values, column)
        numbers = self._checked(numeric.T, chunk.table.name, chunk.first_row)
        return numbers, self.texts(chunk, stored[len(self.numeric) :])

    def texts(self, chunk: Chunk, stored: list[pl.Series]) -> np.ndarray:
        # One gather from all columns' texts makes no string twice, and touches each reference once.
        texts: list[str] = []
        codes = np.empty((len(self.categorical), len(chunk)), np.int32)
        for index, (values, column, levels) in enumerate(zip(stored, self.categorical, self.levels, strict=True)):
            if column.has_words:
                own_texts, own_codes = free_texts(chunk, values, column).to_list(), pl.arange(0, len(chunk), eager=True)
            else:
                own_texts, own_codes = levels.encode(flat(chunk, values), chunk.table.options.gaps)
            np.add(own_codes.to_numpy(), len(texts), out=codes[index], casting="unsafe")
            texts += own_texts
        return np.array(texts, object).take(codes.T)

    def from_polars(self, frame: pl.DataFrame) -> Inputs:
        if frame.height <= FEW_ROWS:
            positions = self.positions(tuple(frame.columns))
            rows = [frame.row(0)] if frame.height == 1 else frame.rows()
            if inputs := self.from_rows([[row[position] for position in positions] for row in rows]):
                return inputs
        return self.from_chunk(as_table(frame).read())

    def from_pandas(self, frame: Any) -> Inputs:
        positions = self.positions(tuple(frame.columns.tolist()))
        if len(frame) <= FEW_ROWS:
            # Among columns of strings, `iloc` is three times as quick. Among numbers it would make whole ones doubles.
            row = frame.iloc[0].to_numpy() if len(frame) == 1 and not self.is_all_numbers else None
            rows = [row.tolist()] if row is not None and row.dtype == object else frame.to_numpy(object).tolist()
            if inputs := self.from_rows([[row[position] for position in positions] for row in rows]):
                return inputs
        return self._from_columns([frame.iloc[:, position] for position in positions])

    def from_records(self, records: Sequence[Mapping[Any, Any]]) -> Inputs:
        rows = self.rows_of(records)
        return self.from_rows(rows) or self._from_columns(list(zip(*rows, strict=True)))

    def rows_of(self, records: Sequence[Mapping[Any, Any]]) -> list[list[Any]]:
        """Every record must have every column, so that a misspelt key cannot pass for a gap."""
        rows = []
        for number, record in enumerate(records, 1):
            try:
                rows.append([record[name] for name in self.names])
            except KeyError:
                values = list(record.values())
                positions = self.positions(tuple(record), NAME if len(records) == 1 else f"row {number} of {NAME}")
                rows.append([values[position] for position in positions])
        return rows

    def from_matrix(self, array: np.ndarray, schema: Schema) -> Inputs:
        width = array.shape[1]
        if width not in self.matrix_positions:
            self.matrix_positions[width] = self._matrix_positions(width, schema)
        positions = self.matrix_positions[width]
        if self.is_all_numbers and not self.gaps and array.dtype.kind in "fiub":
            chosen = array if positions == list(range(width)) else array[:, positions]
            return self._checked(np.ascontiguousarray(chosen, np.float64)), np.empty((len(array), 0), object)
        return self._from_columns([array[:, position] for position in positions])

    def _matrix_positions(self, width: int, schema: Schema) -> list[int]:
        if names := positional_names(schema, width):
            return self.positions(tuple(names))
        if width == len(self.names) and not (self.numeric and self.categorical) and not is_numbered(schema):
            return list(range(width))
        raise InputError(
            f"An array of {width} columns does not say which of them are the model's {len(self.names)} "
            f"({listed(self.names)}); pass a frame with names."
        )

    def _from_columns(self, columns: list[Any]) -> Inputs:
        frame = pl.DataFrame(dict(zip(self.names, map(to_series, columns), strict=True)))
        return self.from_chunk(as_table(frame).read())

    def from_rows(self, rows: Sequence[Sequence[Any]]) -> Inputs | None:
        """Convert rows whose values are in the schema's order, or return None if any value is in doubt."""
        n_numeric = len(self.numeric)
        numbers: list[Any] = []
        texts: list[str] = []
        try:
            for row in rows:
                head = row[:n_numeric]
                if self.only_numbers and PLAIN_NUMBERS.issuperset(map(type, head)):
                    numbers += head
                else:
                    numbers += [convert(value) for convert, value in zip(self.converters, head, strict=True)]
                for value, levels, spell in zip(row[n_numeric:], self.levels, self.spellers, strict=True):
                    texts.append(value if type(value) is str and value in levels.exact else spell(value))
            numeric = np.array(numbers, np.float64).reshape(len(rows), n_numeric)
        except (NeedsFullParse, OverflowError, ValueError):
            self._refuse_words(rows)
            return None
        for index, gap in self.gaps:
            numeric[numeric[:, index] == gap, index] = np.nan
        return self._checked(numeric), self.from_strings(np.array(texts, object).reshape(len(rows), len(self.levels)))

    def from_strings(self, categorical: np.ndarray) -> np.ndarray:
        return categorical

    def _checked(self, numeric: np.ndarray, table: str = NAME, first_row: int = 1) -> np.ndarray:
        if self.exposure is not None:
            check_exposure(numeric[:, self.exposure], self.names[self.exposure], table, first_row)
        return numeric

    def _refuse_words(self, rows: Sequence[Sequence[Any]]) -> None:
        """Refuse the commonest mistake without the cost of a frame."""
        for number, row in enumerate(rows, 1):
            for column, value in zip(self.numeric, row, strict=False):
                if is_stray_word(value) and not (column.gaps or column.spellings):
                    raise refusal(NAME, column.name, number, value, f"which is not {NOUNS[column.type]}; correct it")


class _CodeReader(_Reader):
    """Gives each category's code in place of its string."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.codes = [{text: code for code, text in enumerate(coded_levels(own), 1)} for own in schema.categorical]
        self.words = [pl.Enum(list(known)) for known in self.codes]

    def texts(self, chunk: Chunk, stored: list[pl.Series]) -> np.ndarray:
        codes = np.empty((len(self.categorical), len(chunk)), np.int32)
        for index, (values, line) in enumerate(zip(stored, codes, strict=True)):
            if (places := places_among(values, self.words[index])) is not None:
                np.add(places, 1, out=line, dtype=np.int32, casting="unsafe")
            else:
                texts, indices = self.levels[index].encode(flat(chunk, values), chunk.table.options.gaps)
                line[:] = np.take([self.codes[index].get(text, 0) for text in texts], indices.to_numpy())
        return codes.T

    def from_strings(self, categorical: np.ndarray) -> np.ndarray:
        lines = zip(self.codes, categorical.T.tolist(), strict=True)
        codes = np.array([[known.get(text, 0) for text in texts] for known, texts in lines], np.int32)
        return codes.reshape(categorical.shape[::-1]).T


_reader_of, _code_reader_of = once_each(_Reader), once_each(_CodeReader)
