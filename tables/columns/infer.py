"""Deciding, at training, what each column is and whether a model can use it."""

import contextlib
import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from growboost.models import Column, InputError, Schema
from growboost.models.encoder import SECONDS_A_DAY
from growboost.models.schema import ColumnType, LeftOut
from growboost.tables.columns.conform import NOUNS, blaming, doubles, is_flat
from growboost.tables.columns.identifiers import MIN_CODES, MIN_ROWS_FOR_IDS, Identifiers
from growboost.tables.columns.spellings import with_spellings
from growboost.tables.columns.text_types import type_text
from growboost.tables.core.missing import fill_gaps, gap_words, without_gap_numbers
from growboost.tables.core.table import BadValue, Chunk
from growboost.tables.parsing.categories import Levels, can_be_loose, count_levels, spell
from growboost.tables.parsing.contacts import are_contacts
from growboost.tables.parsing.dates import resembles_date
from growboost.tables.parsing.numerals import FORMATS
from growboost.tables.parsing.zones import offsets_of, on_local_clock, with_clock

Outcome = tuple[Column, pl.Series] | LeftOut  # A column and its conformed values, or why it is left out.

MAX_CATEGORIES = 1_000_000
USUAL_SHARE = 0.999
_SAMPLE_ROWS = 20_000
_GLANCE_ROWS = 300
_TEN_DIGITS = 1e9
_SERIAL_DATES = (29_221, 51_136)  # 1980 and 2040, as a spreadsheet counts days.


def infer_columns(
    chunk: Chunk,
    names: Sequence[str],
    *,
    categorical: Iterable[str] = (),
    amounts: Collection[str] = (),
    target: pl.Series | None = None,
) -> tuple[tuple[Column, ...], tuple[Column, ...], dict[str, str]]:
    """Return the numeric columns, the categorical columns, and the reason for leaving out each of the others.

    The columns named in `categorical` are categories whatever they hold, and numbers in those named in `amounts` stay
    numbers. `target` has each row's label or null, and serves to tell identifiers from amounts.
    """
    names = chunk.table.match(names)
    declared = chunk.verbatim(chunk.table.match(categorical))
    identifiers = Identifiers(chunk.frame, target, amounts)
    jobs = [
        _choose_type(chunk, declared.get(name, chunk.frame.get_column(name)), name in declared, identifiers)
        for name in names
    ]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        outcomes = pool.map(operator.call, jobs) if len(chunk) > _SAMPLE_ROWS else map(operator.call, jobs)
        described = dict(zip(names, outcomes, strict=True))
    found = {name: outcome for name, outcome in described.items() if outcome is not None}
    for name, codes in chunk.verbatim([name for name in names if name not in found]).items():
        found[name] = LeftOut.CONTACTS if are_contacts(_glance(chunk, codes)) else _describe_categories(chunk, codes)

    options = chunk.table.options
    left_out, columns = {}, []
    for name in names:
        if isinstance(outcome := found[name], LeftOut):
            left_out[name] = outcome.value
        else:
            columns.append(dataclasses.replace(outcome[0], gaps=options.gaps, decimal=options.decimal))
            chunk.conformed[name] = columns[-1], outcome[1]
    numeric = tuple(column for column in columns if column.type != "category")
    return numeric, tuple(column for column in columns if column.type == "category"), left_out


def doubts(schema: Schema) -> list[str]:
    """Return a warning for each column that may be something else than it was taken for, though no value proves it."""
    first, last = _SERIAL_DATES
    return [
        f"Column {column.name!r} is read as amounts, but {low:g} to {high:g} may be a spreadsheet's dates; "
        "if so, save them as dates such as 2024-01-31."
        for column in schema.numeric
        for low, high in [column.extremes or (0, 0)]
        if column.type == "number" and first <= low and high <= last and (low % 100 or high % 100)
    ]


def _choose_type(
    chunk: Chunk, values: pl.Series, declared: bool, identifiers: Identifiers
) -> Callable[[], Outcome | None]:
    """Return the job that describes the column. Types are chosen in order: one column may settle the next's dates."""
    if values.null_count() == len(values):
        return lambda: LeftOut.EMPTY
    if values.dtype == pl.Binary:
        with contextlib.suppress(pl.exceptions.PolarsError):  # Hive and Impala store text so. Other bytes stay.
            values = values.cast(pl.String)
    if not is_flat(values) or (values.dtype == pl.Binary and not declared):
        return lambda: LeftOut.NESTED
    if declared:
        return lambda: _describe_categories(chunk, values)
    if values.dtype in (pl.Categorical, pl.Enum):
        return lambda: LeftOut.CONTACTS if are_contacts(_glance(chunk, values)) else _describe_categories(chunk, values)
    if values.dtype == pl.String:
        return _choose_for_text(chunk, values, identifiers)
    types: dict[type, ColumnType] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "datetime", pl.Time: "time"}
    dialect = chunk.table.dialect
    format = FORMATS.get(dialect.decimal or "") if dialect.separator == ";" else None
    column = Column(values.name, types.get(values.dtype.base_type(), "number"), format)
    if column.type == "datetime":
        column = with_clock(column, values)
    return lambda: _describe_numbers(column, doubles(chunk, values, column), identifiers)


def _choose_for_text(chunk: Chunk, text: pl.Series, identifiers: Identifiers) -> Callable[[], Outcome | None]:
    cells = _glance(chunk, text)
    if are_contacts(cells):
        return lambda: LeftOut.CONTACTS
    typed = type_text(chunk, text, cells, text.name in identifiers.amounts)
    if typed is None:
        return lambda: _describe_words(chunk, text, cells)
    column, values = typed
    if column.type == "number":
        values = without_gap_numbers(values, chunk.table.options.gaps)
    elif column.type == "datetime" and with_clock(column, pl.Series(cells)).is_local:
        column = with_clock(column, text)
        values = on_local_clock(values, offsets_of(text), column)
    return lambda: _describe_numbers(column, values, identifiers)


def _glance(chunk: Chunk, values: pl.Series) -> list[str]:
    """Return distinct values from all over a column, as text; if nearly all of it is gaps, from the rest."""
    gaps = gap_words(chunk.table.options.gaps)

    def distinct(values: pl.Series) -> list[str]:
        cells = {spell(cell).strip() for cell in set(_sample(values, _GLANCE_ROWS).to_list())}
        return sorted(cell for cell in cells if cell.lower() not in gaps)

    return distinct(values) or distinct(values.unique(maintain_order=True))


def _sample(values: pl.Series, n_rows: int) -> pl.Series:
    return values if len(values) <= n_rows else values.gather(_spread_rows(len(values), n_rows))


@functools.lru_cache(maxsize=4)
def _spread_rows(height: int, n_rows: int) -> pl.Series:
    """Return ascending rows, spaced by the golden ratio so that no period in a table is mistaken for all of it."""
    steps = np.arange(n_rows)
    return pl.Series(((steps + steps * 0.6180339887 % 1) * (height / n_rows)).astype(np.uint32))


def _describe_numbers(column: Column, values: pl.Series, identifiers: Identifiers) -> Outcome | None:
    """Return None if the numbers are codes, which are to be read again as the table spells them.

    A column is judged by its finite values. One value beside gaps is kept, since the gaps may tell something.
    """
    n_gaps = values.null_count() + int((values == math.nan).sum())  # To polars, NaN equals itself.
    if n_gaps == len(values):
        return LeftOut.EMPTY
    extremes = _extremes(values)
    if not np.isfinite(extremes).all():
        column = dataclasses.replace(column, levels=tuple(str(end) for end in extremes if math.isinf(end)))
        extremes = _extremes(values.filter(values.is_finite()))
    if np.isnan(extremes).any():
        return LeftOut.INFINITE
    is_amount = column.name in identifiers.amounts
    if extremes[0] == extremes[1] and n_gaps == 0 and not is_amount:
        return LeftOut.CONSTANT
    finite = _sample(values, _SAMPLE_ROWS).to_numpy()
    finite = np.sort(finite[np.isfinite(finite)])
    if len(finite) < 1000 < len(values):
        finite = values.filter(values.is_finite()).sort().to_numpy()
    if column.type == "number" and not (column.bounded or is_amount or np.any(finite != np.trunc(finite))):
        if finite[0] > _TEN_DIGITS and are_contacts({spell(value) for value in finite[:: 1 + len(finite) // 300]}):
            return LeftOut.CONTACTS
        steps = np.diff(finite)
        is_distinct = n_gaps == 0 and steps.all() and values.n_unique() == len(values)
        if is_distinct and identifiers.number_rows(column.name, values.to_numpy()):
            return LeftOut.ID_LIKE
        if np.count_nonzero(steps) + 1 >= MIN_CODES and identifiers.are_codes(column.name, values.to_numpy()):
            return None
    if column.type == "datetime" and not np.any(finite % SECONDS_A_DAY):
        column = dataclasses.replace(column, type="date")
    tail = int(len(finite) * (1 - USUAL_SHARE) / 2)
    low, typical, high = finite[[tail, len(finite) // 2, -1 - tail]].tolist()
    usual = (low, high) if low < high else extremes
    column = dataclasses.replace(column, gap_rate=n_gaps / len(values), usual=usual, extremes=extremes, typical=typical)
    return column, fill_gaps(values)


def _extremes(values: pl.Series) -> tuple[float, float]:
    low, high = np.array([values.min(), values.max()], np.float64).tolist()
    return low, high


def check_categories(name: str, count: int, table: str) -> None:
    if count > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} of {table} has at least {count:,} categories, over the limit of "
            f"{MAX_CATEGORIES:,}; drop it, or merge its rare values."
        )


def _describe_words(chunk: Chunk, text: pl.Series, cells: list[str]) -> Outcome:
    """Text that nobody has called categories may be identifiers, or dates in a spelling that is not read."""
    counted = _count_values(text)
    if len(counted[0]) > len(cells) and are_contacts(_glance(chunk, counted[0].sort())):
        return LeftOut.CONTACTS  # A glance at the rows misses them where nearly all say "unknown".
    if not _are_ids(*counted):
        return _describe_categories(chunk, text, counted)
    if sum(map(resembles_date, cells)) > 0.9 * len(cells):
        with blaming(chunk, text):
            wrong = text.str.strip_chars().is_in([cell for cell in cells if resembles_date(cell)]).fill_null(False)
            raise BadValue(wrong, f"which is not {NOUNS['datetime']}", "write the column so, or drop it")
    return LeftOut.ID_LIKE


def _describe_categories(chunk: Chunk, values: pl.Series, counted: list[pl.Series] | None = None) -> Outcome:
    distinct, counts = counted or _count_values(values)
    check_categories(values.name, len(distinct), chunk.table.name)
    own_gaps = chunk.table.options.gaps
    found = distinct.to_list()
    tally = list(zip(found, counts.to_list(), strict=True))
    totals = count_levels(tally, own_gaps)
    levels = tuple(totals)
    if values.dtype == pl.String and {"", *levels}.issuperset(found):
        n_gaps = values.null_count() + (int((values == "").sum()) if "" in found else 0)
        values = fill_gaps(values)
    else:
        values = Levels(levels, own_gaps).respell(values)
        n_gaps = int((values == "").sum())
    if not levels:
        return LeftOut.EMPTY
    if len(levels) == 1 and n_gaps == 0:
        return LeftOut.CONSTANT
    column = Column(
        values.name,
        "category",
        gap_rate=n_gaps / len(values),
        typical=levels[0] if totals[levels[0]] >= n_gaps else "",
        levels=levels,
        loose=can_be_loose(levels),
        gaps=own_gaps,
    )
    return with_spellings(column, (pair for pair in tally if pair[0] not in totals)), values


def _are_ids(distinct: pl.Series, counts: pl.Series) -> bool:
    """The share of values that occur once estimates how often a new row would bring an unseen one."""
    n_single = (counts == 1).sum()
    n_filled = counts.filter(distinct.str.strip_chars() != "").sum() if n_single else 0
    return n_filled >= MIN_ROWS_FOR_IDS and 2 * n_single > n_filled


def _count_values(values: pl.Series) -> list[pl.Series]:
    """Return every distinct value, and its count. In a long column of few texts, the large counts are estimates."""
    values = values.alias("value")
    tally = _sample(values, _SAMPLE_ROWS).value_counts().drop_nulls()
    if len(values) > _SAMPLE_ROWS:
        # Looking a text up takes half as long as counting it, and few are left that the sample holds too seldom.
        common = tally.filter(pl.col("count") > 2)
        rest = values.filter(~values.is_in(common["value"].implode()))
        scale = (values.count() - len(rest)) / max(common["count"].sum(), 1)
        common = common.with_columns((pl.col("count") * scale).round().cast(pl.Int64))
        tally = pl.concat([common, rest.value_counts()], how="vertical_relaxed")
    return tally.get_columns()
