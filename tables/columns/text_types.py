"""What a column of text holds at training: numbers, booleans, dates or times, perhaps with some words among them."""

import dataclasses
import re
from collections.abc import Callable

import polars as pl

from growboost.models import Column
from growboost.models.schema import ColumnType
from growboost.tables.columns.conform import NOUNS, blaming, doubles, look_like_gaps, parse_text, unread
from growboost.tables.core.missing import are_truths
from growboost.tables.core.table import BadValue, Chunk
from growboost.tables.parsing.dates import looks_like_date, looks_like_time
from growboost.tables.parsing.numerals import looks_like_number, without_bounds

MIN_WORD_ROWS = 5  # A word that fewer rows hold is taken for a slip.
_MOST_STEPS = 50  # So many numbers, with bounds such as <1 at their ends, can each be a category.
_LOOKS: dict[ColumnType, Callable[[str], bool]] = {
    "number": looks_like_number,
    "datetime": looks_like_date,
    "time": looks_like_time,
}
_CODE = r"^[A-Za-z]{1,3}[ -]?[0-9][0-9A-Za-z.-]*$"


def type_text(
    chunk: Chunk, text: pl.Series, cells: list[str], is_amount: bool = False
) -> tuple[Column, pl.Series] | None:
    """Return text as numbers, booleans, dates or times, or None if it is none of them. `cells` are some of it."""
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
        column, wrong = Column(text.name, kind, format), unread(text, values, chunk.table)
        if wrong is None:
            return column, values
        if kind == "number":
            return _numbers_with_words(chunk, text, column, values, wrong, is_amount)
        if kind != "boolean" and _are_strays(text, values, wrong):
            raise _stray(chunk, wrong, kind)
        if kind == "datetime" and counts[kind] == len(cells) and ":" in cells[0]:
            raise _stray(chunk, wrong, kind)
    return None


def _numbers_with_words(
    chunk: Chunk, text: pl.Series, column: Column, values: pl.Series, wrong: pl.Series, is_amount: bool
) -> tuple[Column, pl.Series] | None:
    """Bounds, codes and words that recur belong to the column. Any other text is a slip, if there is little of it."""
    stripped = text.str.strip_chars()
    words = stripped.filter(wrong).alias("word").value_counts().sort("word")
    word, count = words["word"], words["count"]
    is_bound = parse_text(without_bounds(word), column, chunk.table)[0].is_not_null()
    is_code = word.str.contains(_CODE)
    is_remark = (count >= MIN_WORD_ROWS) & ~word.str.contains("[0-9]") & (word != text.name)  # Not a repeated header.
    is_measured = is_amount or values.n_unique() > _MOST_STEPS
    if count.filter(is_code).sum() < 2 and 2 * values.n_unique() > values.count():  # Numbers that are no codes.
        is_code = is_code & False
    slips = word.filter(~(is_bound | is_code | is_remark))
    if len(slips):
        if _are_strays(text, values, wrong) or (is_measured and any(map(looks_like_date, slips.head(20)))):
            raise _stray(chunk, stripped.is_in(slips.implode()).fill_null(False), "number")
        return None
    if is_code.any() or not is_measured:
        return None
    remarks = tuple((remark, "") for remark in word.filter(is_remark))
    column = dataclasses.replace(column, bounded=is_bound.any(), spellings=remarks)
    return column, doubles(chunk, text, column)


def _stray(chunk: Chunk, wrong: pl.Series, kind: ColumnType) -> BadValue:
    cure = "correct it" if chunk.table.files else "correct it, or give the column a categorical type"
    option = "--read gaps=WORD if it is a gap or --categorical if the column holds codes"
    return BadValue(wrong, f"which is not {NOUNS[kind]}", cure, option)


def _are_strays(text: pl.Series, values: pl.Series, wrong: pl.Series) -> bool:
    """Whether the `wrong` texts are slips among measurements, and not categories that stand beside numbered ones."""
    n_words, n_values = int(wrong.sum()), values.count()
    is_rare = n_words < n_values and n_words <= max(1, n_values // 20)
    return is_rare or look_like_gaps(text, values, wrong)
