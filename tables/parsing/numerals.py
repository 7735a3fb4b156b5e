"""Text to numbers: decimal commas, thousands separators, and the signs that spreadsheets add.

Most spellings have one reading. Only those like 1.234 and 1,234 depend on the decimal mark of their table.
"""

import re
from collections.abc import Collection

import polars as pl

from growboost.models import Column
from growboost.tables.core.missing import LONGEST_VALUE, are_gaps_where_null, without_gaps
from growboost.tables.core.table import BadValue, Table

FORMATS = {".": "1,234.5", ",": "1.234,5"}
_MARKS = {example: mark for mark, example in FORMATS.items()}

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_GROUPED = r"[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}"  # Groups of two are Indian: 12,34,567.
WITH_POINT = rf"^[+-]?(?:(?:[0-9]+|{_GROUPED})(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}$"
WITH_COMMA = rf"^[+-]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT}$"
_SPACED = r"^[+-]?[0-9]{1,3}(?:[ '\x{2019}][0-9]{3})+(?:[.,][0-9]+)?$"
_CURRENCY = r" ?[$€£¥₹] ?"
_NUMBER_LIKE = re.compile(
    r"(?i)[-+(\u2212\uff0d$€£¥₹\s]*(?:\.?\d[\d.,\uff0e'\u2019\s]*(?:e[-+]?\d+)?|inf|infinity)[-)%$€£¥₹\s]*"
)
_DATE_LIKE = re.compile(r"\d+\.\d\d?\.\d+")


def read_numbers(text: pl.Series, table: Table, column: Column | None = None) -> tuple[pl.Series, str | None]:
    """Return Float64 values, null for a gap or a word, and the column's format if it has one worth keeping.

    The `column` has the training file's decimal mark, which serves where this table does not show its own decimal mark.
    """
    options, dialect = table.options, table.dialect
    stated, format = (column.decimal, column.format) if column else (None, None)
    mark = options.decimal or dialect.decimal or stated or _MARKS.get(format or "")
    point_mark = mark or (None if dialect.separator == ";" else ".")
    if dialect.separator == "," and not (options.decimal or dialect.decimal or stated):
        point_mark = "."
    if point_mark == "." and not options.gaps:
        values = text.cast(pl.Float64, strict=False)
        if are_gaps_where_null(text, values):
            return values, None
    text = without_gaps(text, options.gaps)
    values = text.cast(pl.Float64, strict=False)
    if point_mark == "." and values.null_count() == text.null_count():
        return values, None

    bare, percent = _undress(text)
    as_point = bare.str.replace_all(",", "", literal=True).set(~_matches(bare, WITH_POINT), None)
    as_comma = bare.str.replace_many([".", ","], ["", "."]).set(~_matches(bare, WITH_COMMA), None)
    point, comma = (_to_float(digits, percent) for digits in (as_point, as_comma))
    proven = [sign for sign, own, other in ((".", point, comma), (",", comma, point)) if _only(own, other)]
    if proven and not options.decimal:
        mark = point_mark = proven[0] if len(proven) == 1 else None
    open_to_both = (point != comma).fill_null(False)
    has_comma = _matches(bare, ",")
    unsettled = open_to_both & (has_comma if point_mark else True)
    if mark is None and unsettled.any():
        raise BadValue(
            unsettled,
            "whose separator may mark decimals or thousands",
            "write the column as plain numbers",
            "--read decimal=point or --read decimal=comma",
        )
    if mark == ",":
        point = point.set(open_to_both & (has_comma if point_mark == "." else True), None)
    return point.fill_null(comma).fill_null(values).alias(text.name), FORMATS.get(mark or "")


def without_bounds(text: pl.Series) -> pl.Series:
    """Return <1, >= 20 and 65+ as their numbers alone."""
    return text.str.replace(r"^\s*(?:[<>]=?|[≤≥])|\+\s*$", "").str.strip_chars()


def looks_like_number(cell: str) -> bool:
    """A quick test that passes whatever `read_numbers` reads, and little else."""
    return len(cell) <= LONGEST_VALUE and bool(_NUMBER_LIKE.fullmatch(cell)) and not _DATE_LIKE.fullmatch(cell)


def shown_decimal(cells: Collection[str]) -> str | None:
    """Return the decimal mark that these cells prove, if they prove just one."""
    point, comma = re.compile(WITH_POINT).match, re.compile(WITH_COMMA).match
    shows_point = not all(map(comma, filter(point, cells)))
    shows_comma = not all(map(point, filter(comma, (cell for cell in cells if "," in cell or cell.count(".") > 1))))
    return None if shows_point == shows_comma else "." if shows_point else ","


def _undress(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Reduce `($1 234)`, `12 %` or `5-` to a sign, digits, points and commas; say which were percentages."""
    if not _matches(text, r"[^0-9.,eE+-]|-$").any():
        return text, pl.repeat(False, len(text), eager=True)
    text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-", literal=True)
    text = text.str.replace(rf"^([+(-]?){_CURRENCY}|{_CURRENCY}(\)?)$", "${1}${2}")
    text = text.str.replace(r"^\(([0-9].*)\)$|^([0-9].*[0-9]|[0-9])-$", "-${1}${2}")
    percent = _matches(text, "%$")
    text = text.str.replace(" ?%$", "")
    return text.str.replace_all(r"[ '\x{2019}]", "").zip_with(_matches(text, _SPACED), text), percent


def _to_float(digits: pl.Series, percent: pl.Series) -> pl.Series:
    # An exponent gives the double nearest to 0.07 for 7%, which a division does not always.
    return ((digits + "e-2").zip_with(percent, digits) if percent.any() else digits).cast(pl.Float64, strict=False)


def _matches(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.contains(pattern).fill_null(False)


def _only(own: pl.Series, other: pl.Series) -> bool:
    return (own.is_not_null() & other.is_null()).any()
