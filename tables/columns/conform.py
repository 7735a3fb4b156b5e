"""A chunk's values as a model's columns. The column decides the type; a value that does not fit it is refused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from growboost.models import Column
from growboost.tables.core.missing import TRUTHS, are_gaps_where_null, fill_gaps, without_gap_numbers, without_gaps
from growboost.tables.core.table import BadValue, Chunk, Table
from growboost.tables.parsing.categories import Levels, levels_of
from growboost.tables.parsing.dates import (
    are_seconds,
    read_dates,
    read_digit_dates,
    read_iso,
    read_times,
    temporal_seconds,
)
from growboost.tables.parsing.numerals import read_numbers, without_bounds
from growboost.tables.parsing.texts import read_texts
from growboost.tables.parsing.zones import offsets_of, on_local_clock

NOUNS = {
    "number": "a number",
    "boolean": "true or false",
    "date": "a date such as 2024-01-31",
    "datetime": "a date and time such as 2024-01-31T17:30:00+01:00",
    "time": "a time of day such as 17:30:00",
}
DATE_TYPES = ("date", "datetime")
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_TEMPORAL_TYPES = {"date": (pl.Date, pl.Datetime), "time": (pl.Time, pl.Duration), "number": (pl.Duration,)}
_TEMPORAL_TYPES["datetime"] = _TEMPORAL_TYPES["date"]


def conform(chunk: Chunk, columns: Sequence[Column]) -> pl.DataFrame:
    """Return these columns under their own names: Float64 with NaN for a gap, or String with "" for a gap."""
    ready = {column.name: chunk.conformed[column.name][1] for column in columns if _is_ready(chunk, column)}
    rest = [column for column in columns if column.name not in ready]
    gaps = chunk.table.options.gaps
    for column, values in zip(rest, stored_values(chunk, rest), strict=True):
        if column.has_words:
            ready[column.name] = free_texts(chunk, values, column)
        elif column.type == "category":
            ready[column.name] = levels_of(column).respell(flat(chunk, values), gaps)
        else:
            ready[column.name] = fill_gaps(doubles(chunk, values, column))
    return pl.DataFrame({column.name: ready[column.name] for column in columns} or None, height=len(chunk))


def _is_ready(chunk: Chunk, column: Column) -> bool:
    return column.name in chunk.conformed and chunk.conformed[column.name][0] is column


def stored_values(chunk: Chunk, columns: Sequence[Column]) -> list[pl.Series]:
    """Return what the chunk holds for each column; as the file spells it, unless only its numeric value matters."""
    names = chunk.table.match(column.name for column in columns)
    spelled = chunk.verbatim([name for name, column in zip(names, columns, strict=True) if column.type != "number"])
    return [spelled[name] if name in spelled else chunk.frame.get_column(name) for name in names]


@contextmanager
def blaming(chunk: Chunk, values: pl.Series) -> Iterator[None]:
    """Turn a bad value among `values` into a message that names the table, the column and the row."""
    try:
        yield
    except BadValue as fault:
        raise chunk.refusal(values, fault) from None


def is_flat(values: pl.Series) -> bool:
    return not (values.dtype.is_nested() or values.dtype.is_extension()) and values.dtype != pl.Object


def flat(chunk: Chunk, values: pl.Series) -> pl.Series:
    """Return `values`, provided that none is a list or a record."""
    if is_flat(values):
        return values
    if values.null_count() < len(values):
        raise chunk.refusal(values, BadValue(values.is_not_null(), "which is not a single value"))
    return pl.Series(values.name, [None] * len(values), pl.String)


def free_texts(chunk: Chunk, values: pl.Series, column: Column) -> pl.Series:
    """Return the strings of a text or a list."""
    with blaming(chunk, values):
        return read_texts(values if column.type == "list" else flat(chunk, values), column, chunk.table.options.gaps)


def doubles(chunk: Chunk, values: pl.Series, column: Column) -> pl.Series:
    """Return `values` as Float64, with null or NaN for a gap."""
    gaps = (*column.gaps, *chunk.table.options.gaps)
    if values.dtype.is_numeric():
        values = without_gap_numbers(values, gaps)
        if column.type == "number":
            return values.cast(pl.Float64)
    elif values.dtype == pl.Binary:
        values = Levels(()).respell(values)
    with blaming(chunk, values):
        if values.dtype in TEXT_TYPES:
            values = _as_in_training(values.cast(pl.String), column)
            result, _ = parse_text(values, column, chunk.table)
        else:
            result = _convert(values, column, chunk.table)
        if column.is_local:
            result = on_local_clock(result, offsets_of(values), column)
        if column.type in DATE_TYPES and result.null_count() > values.null_count():
            result = result.fill_null(_dates_in_numbers(values.set(result.is_not_null(), None), column))
        _refuse_unread(values, result, column, chunk.table)
    return without_gap_numbers(result, gaps) if column.type == "number" else result


def _as_in_training(text: pl.Series, column: Column) -> pl.Series:
    """Take out the words that training took for gaps, and the signs of bounds if it read those."""
    if words := (*column.gaps, *(word for word, _ in column.spellings)):
        text = without_gaps(text, words)
    return without_bounds(text) if column.bounded else text


def _dates_in_numbers(values: pl.Series, column: Column) -> pl.Series:
    """Return the seconds of each number that is a date: 20240131, or seconds since 1970 UTC. Any other is null."""
    if not (values.dtype.is_numeric() or values.dtype == pl.String):
        return _nulls(values)
    numbers = values.cast(pl.Float64, strict=False).fill_nan(None)
    days = read_digit_dates(numbers)
    seconds = numbers.set(days.is_not_null() | ~are_seconds(numbers, column).fill_null(False), None)
    if column.is_local:
        seconds = on_local_clock(seconds, pl.zeros(len(seconds), pl.Int64, eager=True), column)
    return days.fill_null(seconds)


def _refuse_unread(values: pl.Series, result: pl.Series, column: Column, table: Table) -> None:
    if values.dtype == pl.String:
        wrong = unread(values, result, table)
    else:
        wrong = result.is_null() & (values.fill_nan(None) if values.dtype.is_float() else values).is_not_null()
    if wrong is not None and wrong.any():
        option = "--read gaps=WORD if it stands for a gap" if values.dtype == pl.String else ""
        raise BadValue(wrong, f"which is not {NOUNS[column.type]}", option=option)


def parse_text(text: pl.Series, column: Column, table: Table) -> tuple[pl.Series, str | None]:
    """Return Float64 values, null wherever the text is not of the column's type, and the format that it was in."""
    if column.type == "number":
        values, format = read_numbers(text, table, column)
        if values.null_count() > text.null_count() and column.usual == (0, 1):
            values = values.fill_null(_read_truths(text, table))
        return values, format
    if column.type in DATE_TYPES and not table.options.gaps and (plain := read_iso(text)) is not None:
        return plain, None
    distinct = text.unique(maintain_order=True)
    try:
        if column.type in DATE_TYPES:
            values, format = read_dates(distinct, table, column.format)
        else:
            values, format = (read_times if column.type == "time" else _read_truths)(distinct, table), None
    except BadValue as fault:
        fault.index = text.index_of(distinct[fault.index]) or 0
        raise
    return text.replace_strict(distinct, values, return_dtype=pl.Float64), format


def _read_truths(text: pl.Series, table: Table) -> pl.Series:
    words = without_gaps(text, table.options.gaps).str.to_lowercase()
    truths = words.replace_strict(TRUTHS, default=None, return_dtype=pl.Float64)
    return truths.fill_null(_zero_or_one(words.cast(pl.Float64, strict=False)))


def unread(text: pl.Series, values: pl.Series, table: Table) -> pl.Series | None:
    """Return which texts are neither a value nor a gap, or None if there are none."""
    if are_gaps_where_null(text, values, table.options.gaps):
        return None
    return values.is_null() & without_gaps(text, table.options.gaps).is_not_null()


def look_like_gaps(text: pl.Series, values: pl.Series, wrong: pl.Series) -> bool:
    """Whether the `wrong` texts, however often they occur, look like words for a gap among measurements."""
    return values.n_unique() > 20 and text.filter(wrong).n_unique() <= 3


def _convert(values: pl.Series, column: Column, table: Table) -> pl.Series:
    """Return typed values as Float64, null wherever they are not of the column's type."""
    if values.dtype in _TEMPORAL_TYPES.get(column.type, ()):
        return temporal_seconds(values)
    if column.type in ("number", "boolean") and values.dtype == pl.Boolean:
        return values.cast(pl.Float64)
    if column.type == "boolean" and values.dtype.is_numeric():
        return _zero_or_one(values.cast(pl.Float64))
    # A program may pass seconds, as the graph takes them. In a file, 1730 is as likely half past five.
    if column.type == "time" and values.dtype.is_numeric() and not table.files:
        seconds = values.cast(pl.Float64)
        return seconds.set(~are_seconds(seconds, column).fill_null(False), None)
    return _nulls(values)


def _nulls(values: pl.Series) -> pl.Series:
    return pl.repeat(None, len(values), dtype=pl.Float64, eager=True)


def _zero_or_one(values: pl.Series) -> pl.Series:
    return values.set(~values.is_in([0.0, 1.0]).fill_null(True), None)
