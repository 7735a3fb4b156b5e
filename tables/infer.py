"""Deciding, at training, what each column is and whether a model can use it."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from growboost.models import Column, InputError
from growboost.models.encoder import SECONDS_A_DAY
from growboost.models.schema import ColumnType
from growboost.tables.categories import Levels, count_levels
from growboost.tables.conform import NOUNS, blaming, doubles, is_flat, parse_text, unread
from growboost.tables.dates import looks_like_date, looks_like_time
from growboost.tables.numerals import FORMATS, looks_like_number
from growboost.tables.table import BadValue, Chunk
from growboost.tables.words import GAPS, are_truths

MAX_CATEGORIES = 1_000_000
USUAL_SHARE = 0.999
MIN_ROWS_FOR_IDS = 10
_SAMPLE_ROWS = 50_000
_GLANCE_ROWS = 300
_LOOKS: dict[ColumnType, Callable[[str], bool]] = {
    "number": looks_like_number,
    "datetime": looks_like_date,
    "time": looks_like_time,
}
_ID_NAME = re.compile(r"(?i:(?:.*[ _.-])?id|unnamed[_: ]+\d+|__index_level_\d+__)|.*[a-z]I[dD]")


def infer_columns(
    chunk: Chunk, names: Sequence[str], *, categorical: Iterable[str] = ()
) -> tuple[tuple[Column, ...], tuple[Column, ...], dict[str, str]]:
    """Return the numeric columns, the categorical columns, and the reason for leaving out each of the others.

    The columns named in `categorical` are categories whatever they hold.
    """
    names = chunk.table.match(names)
    declared = chunk.verbatim(chunk.table.match(categorical))
    columns: list[Column] = []
    left_out: dict[str, str] = {}
    for name in names:
        values = declared[name] if name in declared else chunk.frame.get_column(name)
        found = _infer(chunk, values, name in declared)
        if isinstance(found, str):
            left_out[name] = found
        else:
            columns.append(found[0])
            chunk.conformed[name] = found
    numeric = tuple(column for column in columns if column.type != "category")
    return numeric, tuple(column for column in columns if column.type == "category"), left_out


def _infer(chunk: Chunk, values: pl.Series, declared: bool) -> tuple[Column, pl.Series] | str:
    """Return the column and its conformed values, or why it is left out."""
    if values.null_count() == len(values):
        return "empty"
    if not is_flat(values) or values.dtype == pl.Binary:
        return "not single values"
    if declared or values.dtype in (pl.Categorical, pl.Enum):
        return _describe_categories(chunk, values, declared=True)
    if values.dtype == pl.String:
        typed = _type_text(chunk, values)
        return _describe_numbers(*typed) if typed else _describe_categories(chunk, values, declared=False)
    types: dict[type, ColumnType] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "datetime", pl.Time: "time"}
    habits = chunk.table.habits
    format = FORMATS.get(habits.decimal or "") if habits.separator == ";" else None
    column = Column(values.name, types.get(values.dtype.base_type(), "number"), format)
    return _describe_numbers(column, doubles(chunk, values, column))


def _type_text(chunk: Chunk, text: pl.Series) -> tuple[Column, pl.Series] | None:
    """Return text as numbers, booleans, dates or times, or None if it is none of them."""
    gaps = GAPS.union(word.lower() for word in chunk.table.options.gaps)
    cells = _glance(text, gaps)
    if not cells:
        return Column(text.name, "number"), pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    kind: ColumnType = "boolean"
    if not are_truths(cells):
        with_digits = [cell for cell in cells if re.search(r"\d|^[+-]?inf", cell, re.IGNORECASE)]
        counts = {name: sum(map(test, with_digits)) for name, test in _LOOKS.items()}
        kind = max(counts, key=counts.__getitem__)
        if 2 * counts[kind] < len(cells):
            return None
    with blaming(chunk, text):
        values, format = parse_text(text, Column(text.name, kind), chunk.table)
        wrong = unread(text, values, chunk.table)
        if wrong is None:
            return Column(text.name, kind, format), values
        is_unreadable_date = kind == "datetime" and counts[kind] == len(cells) and ":" in cells[0]
        if kind != "boolean" and (is_unreadable_date or are_strays(text, values, wrong)):
            cure = "correct it, or declare the column categorical"
            raise BadValue(wrong, f"which is not {NOUNS[kind]} as the rest are", cure, "--read gaps=WORD for a gap")
    return None


def are_strays(text: pl.Series, values: pl.Series, wrong: pl.Series) -> bool:
    """Whether the `wrong` texts are slips among measurements, and not categories that stand beside numbered ones."""
    n_words, n_values = int(wrong.sum()), values.count()
    is_rare = n_words < n_values and n_words <= max(1, n_values // 20)
    return is_rare or (values.n_unique() > 20 and text.filter(wrong).n_unique() <= 3)


def _glance(text: pl.Series, gaps: frozenset[str]) -> list[str]:
    """Return distinct values from all over a column; if most of it is gaps, from the rest."""
    cells = {cell.strip() for cell in _sample(text, _GLANCE_ROWS).drop_nulls()}
    if len(cells) < 3:
        cells = {cell.strip() for cell in _sample(text.unique(maintain_order=True), _GLANCE_ROWS).drop_nulls()}
    return sorted(cell for cell in cells if cell.lower() not in gaps)


def _sample(values: pl.Series, n_rows: int) -> pl.Series:
    """Return at most `n_rows` values, spread by the golden ratio so that no period in the rows is mistaken for all."""
    if len(values) <= n_rows:
        return values
    steps = np.arange(n_rows)
    return values.gather(((steps + steps * 0.6180339887 % 1) * (len(values) / n_rows)).astype(np.uint32))


def _describe_numbers(column: Column, values: pl.Series) -> tuple[Column, pl.Series] | str:
    """A column is judged by its finite values. One value beside gaps is kept, since the gaps may tell something."""
    values = values.fill_null(math.nan)
    n_gaps = int(values.is_nan().sum())
    finite = _sample(values, _SAMPLE_ROWS).to_numpy()
    finite = np.sort(finite[np.isfinite(finite)])
    if len(values) > _SAMPLE_ROWS and (len(finite) < 1000 or finite[0] == finite[-1]):
        finite = values.filter(values.is_finite()).sort().to_numpy()
    if len(finite) == 0:
        return "empty" if n_gaps == len(values) else "no finite values"
    if finite[0] == finite[-1] and n_gaps == 0:
        return "constant"
    is_whole = column.type == "number" and _ID_NAME.fullmatch(column.name) and not np.any(finite % 1)
    if is_whole and len(finite) >= MIN_ROWS_FOR_IDS and values.n_unique() == len(values):
        return "id-like"
    if column.type == "datetime" and not np.any(finite % SECONDS_A_DAY):
        column = dataclasses.replace(column, type="date")
    tail = int(len(finite) * (1 - USUAL_SHARE) / 2)
    if column.type == "boolean" or finite[tail] == finite[-1 - tail]:
        tail = 0
    usual = (float(finite[tail]), float(finite[-1 - tail]))
    typical = float(finite[len(finite) // 2])
    return dataclasses.replace(column, gap_rate=n_gaps / len(values), usual=usual, typical=typical), values


def check_categories(name: str, count: int, table: str) -> None:
    if count > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} of {table} has at least {count:,} categories, over the limit of "
            f"{MAX_CATEGORIES:,}; drop it, or merge its rare values."
        )


def _describe_categories(chunk: Chunk, values: pl.Series, declared: bool) -> tuple[Column, pl.Series] | str:
    distinct, counts = values.alias("value").value_counts().drop_nulls().get_columns()
    n_filled = 0 if declared else int(counts.filter(distinct.str.strip_chars() != "").sum())
    # The share of values that occur once estimates how often a new row would bring an unseen one.
    if n_filled >= MIN_ROWS_FOR_IDS and 2 * (counts == 1).sum() > n_filled:
        return "id-like"
    check_categories(values.name, len(distinct), chunk.table.name)
    own_gaps = chunk.table.options.gaps
    totals = count_levels(zip(distinct.to_list(), counts.to_list(), strict=True), own_gaps)
    n_gaps = len(values) - sum(totals.values())
    if not totals:
        return "empty"
    if len(totals) == 1 and n_gaps == 0:
        return "constant"
    levels = tuple(totals)
    column = Column(values.name, "category", gap_rate=n_gaps / len(values), typical=levels[0], levels=levels)
    if values.dtype == pl.String and totals.keys() >= set(distinct):
        return column, values.fill_null("")
    return column, Levels(levels).respell(values, own_gaps)
