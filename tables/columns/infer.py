"""Deciding, at training, what each column is and whether a model can use it."""

import dataclasses
import functools
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from growboost.models import Column, InputError
from growboost.models.encoder import SECONDS_A_DAY
from growboost.models.schema import ColumnType, LeftOut
from growboost.tables.columns.conform import NOUNS, blaming, doubles, is_flat, look_like_gaps, parse_text, unread
from growboost.tables.core.missing import are_truths, fill_gaps, gap_words
from growboost.tables.core.table import BadValue, Chunk
from growboost.tables.parsing.categories import Levels, count_levels
from growboost.tables.parsing.dates import looks_like_date, looks_like_time
from growboost.tables.parsing.numerals import FORMATS, looks_like_number

Outcome = tuple[Column, pl.Series] | LeftOut  # A column and its conformed values, or why it is left out.

MAX_CATEGORIES = 1_000_000
USUAL_SHARE = 0.999
MIN_ROWS_FOR_IDS = 10
_SAMPLE_ROWS = 20_000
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
    jobs = [
        _choose_type(chunk, declared[name] if name in declared else chunk.frame.get_column(name), name in declared)
        for name in names
    ]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        outcomes = pool.map(operator.call, jobs) if len(chunk) > _SAMPLE_ROWS else map(operator.call, jobs)
        found = dict(zip(names, outcomes, strict=True))
    left_out = {name: outcome.value for name, outcome in found.items() if isinstance(outcome, LeftOut)}
    usable = {name: outcome for name, outcome in found.items() if not isinstance(outcome, LeftOut)}
    chunk.conformed.update(usable)
    columns = [column for column, _ in usable.values()]
    numeric = tuple(column for column in columns if column.type != "category")
    return numeric, tuple(column for column in columns if column.type == "category"), left_out


def _choose_type(chunk: Chunk, values: pl.Series, declared: bool) -> Callable[[], Outcome]:
    """Return the job that describes the column. Types are chosen in order: one column may settle the next's dates."""
    if values.null_count() == len(values):
        return lambda: LeftOut.EMPTY
    if not is_flat(values) or values.dtype == pl.Binary:
        return lambda: LeftOut.NESTED
    if declared or values.dtype in (pl.Categorical, pl.Enum):
        return lambda: _describe_categories(chunk, values, declared=True)
    if values.dtype == pl.String:
        typed = _type_text(chunk, values)
        return lambda: _describe_numbers(*typed) if typed else _describe_categories(chunk, values, declared=False)
    types: dict[type, ColumnType] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "datetime", pl.Time: "time"}
    dialect = chunk.table.dialect
    format = FORMATS.get(dialect.decimal or "") if dialect.separator == ";" else None
    column = Column(values.name, types.get(values.dtype.base_type(), "number"), format)
    return lambda: _describe_numbers(column, doubles(chunk, values, column))


def _type_text(chunk: Chunk, text: pl.Series) -> tuple[Column, pl.Series] | None:
    """Return text as numbers, booleans, dates or times, or None if it is none of them."""
    cells = _glance(text, gap_words(chunk.table.options.gaps))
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
        if kind != "boolean" and (is_unreadable_date or _are_strays(text, values, wrong)):
            cure = "correct it" if chunk.table.files else "correct it, or give the column a categorical type"
            option = "--read gaps=WORD if it is a gap or --categorical if the column holds codes"
            raise BadValue(wrong, f"which is not {NOUNS[kind]}", cure, option)
    return None


def _are_strays(text: pl.Series, values: pl.Series, wrong: pl.Series) -> bool:
    """Whether the `wrong` texts are slips among measurements, and not categories that stand beside numbered ones."""
    n_words, n_values = int(wrong.sum()), values.count()
    is_rare = n_words < n_values and n_words <= max(1, n_values // 20)
    return is_rare or look_like_gaps(text, values, wrong)


def _glance(text: pl.Series, gaps: frozenset[str]) -> list[str]:
    """Return distinct values from all over a column; if nearly all of it is gaps, from the rest."""

    def distinct(values: pl.Series) -> list[str]:
        cells = {cell.strip() for cell in _sample(values, _GLANCE_ROWS).to_list() if cell}
        return sorted(cell for cell in cells if cell.lower() not in gaps)

    return distinct(text) or distinct(text.unique(maintain_order=True))


def _sample(values: pl.Series, n_rows: int) -> pl.Series:
    return values if len(values) <= n_rows else values.gather(_spread_rows(len(values), n_rows))


@functools.lru_cache(maxsize=4)
def _spread_rows(height: int, n_rows: int) -> pl.Series:
    """Return ascending rows, spaced by the golden ratio so that no period in a table is mistaken for all of it."""
    steps = np.arange(n_rows)
    return pl.Series(((steps + steps * 0.6180339887 % 1) * (height / n_rows)).astype(np.uint32))


def _describe_numbers(column: Column, values: pl.Series) -> Outcome:
    """A column is judged by its finite values. One value beside gaps is kept, since the gaps may tell something."""
    n_gaps = values.null_count() + int((values == math.nan).sum())  # To polars, NaN equals itself.
    if n_gaps == len(values):
        return LeftOut.EMPTY
    extremes = _extremes(values)
    if not np.isfinite(extremes).all():
        column = dataclasses.replace(column, levels=tuple(str(end) for end in extremes if math.isinf(end)))
        extremes = _extremes(values.filter(values.is_finite()))
    if np.isnan(extremes).any():
        return LeftOut.INFINITE
    if extremes[0] == extremes[1] and n_gaps == 0:
        return LeftOut.CONSTANT
    finite = _sample(values, _SAMPLE_ROWS).to_numpy()
    finite = np.sort(finite[np.isfinite(finite)])
    if len(finite) < 1000 < len(values):
        finite = values.filter(values.is_finite()).sort().to_numpy()
    # "id" with nothing to set it off also ends "paid" and "humid", so then the numbers must nearly run in sequence.
    is_serial = column.name.lower().endswith("id") and extremes[1] - extremes[0] < 2 * len(values)
    is_whole = column.type == "number" and (is_serial or _ID_NAME.fullmatch(column.name)) and not np.any(finite % 1)
    if is_whole and len(finite) >= MIN_ROWS_FOR_IDS and values.n_unique() == len(values):
        return LeftOut.ID_LIKE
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


def _describe_categories(chunk: Chunk, values: pl.Series, declared: bool) -> Outcome:
    distinct, counts = _count_values(values)
    if not declared and _are_ids(distinct, counts):
        return LeftOut.ID_LIKE
    check_categories(values.name, len(distinct), chunk.table.name)
    own_gaps = chunk.table.options.gaps
    found = distinct.to_list()
    totals = count_levels(zip(found, counts.to_list(), strict=True), own_gaps)
    levels = tuple(totals)
    if values.dtype == pl.String and {"", *levels}.issuperset(found):
        n_gaps = values.null_count() + (int((values == "").sum()) if "" in found else 0)
        values = fill_gaps(values)
    else:
        values = Levels(levels).respell(values, own_gaps)
        n_gaps = int((values == "").sum())
    if not levels:
        return LeftOut.EMPTY
    if len(levels) == 1 and n_gaps == 0:
        return LeftOut.CONSTANT
    typical = levels[0] if totals[levels[0]] >= n_gaps else ""
    return Column(values.name, "category", gap_rate=n_gaps / len(values), typical=typical, levels=levels), values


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
