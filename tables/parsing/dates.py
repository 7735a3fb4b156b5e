"""Dates and times to seconds since 1970 UTC. A time with no zone counts as UTC, whatever the machine's zone."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from growboost.models import Column
from growboost.models.encoder import SECONDS_A_DAY
from growboost.tables.core.missing import LONGEST_VALUE, without_gaps
from growboost.tables.core.table import BadValue, Table

FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}
_ORDERS = {format: order for order, format in FORMATS.items()}

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = "(?:" + "|".join(_MONTHS) + r")(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
# Names that mean one offset only. CST, IST and BST each mean several.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_YEAR = "[0-9]{4}|[0-9]{2}"
_NUMBERED = rf"(?P<first>[0-9][0-9]?)[-/.](?P<second>[0-9][0-9]?)[-/.](?P<third>{_YEAR})"
_DAYS = (
    r"(?P<year>[0-9]{4})[-/.](?P<month>[0-9][0-9]?)[-/.](?P<day>[0-9][0-9]?)",
    r"(?P<year>[0-9]{4})(?P<month>[01][0-9])(?P<day>[0-3][0-9])",
    r"(?P<year>[0-9]{4})-(?P<month>[01][0-9])(?P<day>)",
    rf"(?P<day>[0-9][0-9]?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>{_MONTH}),?[- /]?(?P<year>{_YEAR})",
    rf"(?P<month>{_MONTH})[- /](?P<day>[0-9][0-9]?)(?:st|nd|rd|th)?,?[- /](?P<year>{_YEAR})",
)
_ANY_DAY = re.sub(r"\?P<\w+>", "?:", "|".join([*_DAYS, _NUMBERED]))  # A pattern may not repeat a group's name.
_CLOCK = (
    r"(?P<hour>[0-9][0-9]?):(?P<minute>[0-5][0-9])(?::(?P<seconds>[0-5][0-9])(?:[.,](?P<fraction>[0-9]+))?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"\s?(?P<zone>[a-z]{1,4})?\s?(?:(?P<sign>[+-])(?P<hours>[0-9][0-9]?):?(?P<minutes>[0-5][0-9])?)?(?:\[.+\])?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_MOMENT = rf"^{_WEEKDAY}(?P<date>.+?)(?:(?:[t:]|,?\s+){_CLOCK}{_ZONE})?$"
_TIME = rf"^{_CLOCK}$"
ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:(?P<between>[T ])\d\d:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?"
    r"(?P<zone>Z|[+-]\d\d:?[0-5]\d)?)?",
    re.ASCII,
)
_TICKS_A_MICROSECOND = {"ns": 1000, "us": 1}

_WHOLE_YEAR = r"(?<!\d)(?:19|20)\d\d"
_SOME_DAY = re.compile(rf"{_WHOLE_YEAR}(?:\d{{4}})?(?!\d)|\d\d?([-/])\w+\1\d\d|\d\d{_MONTH}\d\d")
_SOME_CLOCK = re.compile(r"(?<!\d)[0-2]?\d(?:[:h][0-5]\d|\.[0-5]\d\.[0-5]\d)(?!\d)|\dt[0-2]\d[0-5]\d|\d \d\d?\.\d\d$")
_FOREIGN_DAY = re.compile(rf"\d\d?\.?(?: de)? [^\W\d]+\.?(?: de)? {_WHOLE_YEAR}|{_WHOLE_YEAR}[年년] ?\d\d?[月월].*")
_CENTURY = 100 * 365.25 * SECONDS_A_DAY
_SERIAL_DAYS = 100_000  # A spreadsheet counts fewer days than this,
EIGHT_DIGITS = 1e8  # and 202401 and 20240131 are less than this, which as seconds is early in 1973.


def looks_like_date(cell: str) -> bool:
    found = re.match(_MOMENT, cell.lower()) if len(cell) <= LONGEST_VALUE else None
    if not found or re.fullmatch(r"\d+|\d\d?\.\d\.\d\d|\d\.\d\d\.\d\d", cell):
        return False  # Eight digits are more often a number, and 1.2.10 a version.
    return re.fullmatch(_ANY_DAY, found["date"]) is not None


def resembles_date(cell: str) -> bool:
    """Whether a person would take this for a date, in a spelling that may be none of those read here."""
    cell = cell.lower()
    is_moment = _SOME_DAY.search(cell) and _SOME_CLOCK.search(cell) if len(cell) <= 50 else False
    return bool(is_moment and len(re.findall(r"[^\W\d]{3,}", cell)) <= 3) or _FOREIGN_DAY.fullmatch(cell) is not None


def looks_like_time(cell: str) -> bool:
    found = re.match(_TIME, cell.lower())
    return found is not None and int(found["hour"]) < 24


def shown_order(cells: Iterable[str]) -> str | None:
    """Return the order of day and month that these cells prove, if they prove just one."""
    numbered = re.compile(_NUMBERED + r"(?:$|[ T,])").match
    pairs = [(int(found[1]), int(found[2])) for found in filter(None, map(numbered, cells)) if len(found[3]) == 4]
    orders = {
        "dmy" if first > 12 else "mdy" for first, second in pairs if min(first, second) <= 12 < max(first, second)
    }
    return orders.pop() if len(orders) == 1 else None


def temporal_seconds(values: pl.Series) -> pl.Series:
    """Return a Date, Datetime, Time or Duration column as Float64 seconds, to the microsecond."""
    ticks = values.to_physical()
    if values.dtype == pl.Date:
        return ticks.cast(pl.Float64) * SECONDS_A_DAY
    unit = getattr(values.dtype, "time_unit", "ns")
    return _seconds(ticks * 1000 if unit == "ms" else ticks // _TICKS_A_MICROSECOND[unit])


def are_seconds(numbers: Any, column: Column) -> Any:
    """Whether a number, or each of a series, is likelier the column's seconds than milliseconds, days or digits."""
    if column.type == "time":
        return (numbers == 0) | ((numbers >= 1) & (numbers <= SECONDS_A_DAY))
    first, last = column.extremes or (0.0, 0.0)
    is_large = abs(numbers) >= EIGHT_DIGITS
    if first < EIGHT_DIGITS:
        is_large |= numbers % SECONDS_A_DAY == 0
        is_large |= (abs(numbers) >= _SERIAL_DAYS) & (column.type == "datetime")
    return is_large & (numbers >= first - _CENTURY) & (numbers <= last + _CENTURY)


def read_digit_dates(numbers: pl.Series) -> pl.Series:
    """Return the seconds of each Float64 such as 20240131, and null for any other."""
    is_date = (numbers % 1 == 0) & numbers.is_between(1000_00_00, 9999_12_31)
    digits = numbers.set(~is_date.fill_null(False), None).cast(pl.Int64).cast(pl.String)
    return temporal_seconds(digits.str.to_date("%Y%m%d", strict=False))


def read_offsets(text: pl.Series) -> pl.Series:
    """Return the seconds ahead of UTC that each date and time states, or null."""
    endings = text.str.replace(r"^.*?[0-9]:[0-9]{2}(?::[0-9]{2})*(?:[.,][0-9]+)?", "0:00")  # Few of these differ.
    distinct = endings.unique()
    parts = _parts(distinct.str.strip_chars().str.to_lowercase(), f"^{_CLOCK}{_ZONE}$")
    is_stated = pl.col("zone").is_not_null() | pl.col("sign").is_not_null()
    offsets = parts.select(pl.when(is_stated).then(_zone_microseconds() // 1_000_000)).to_series()
    return endings.replace_strict(distinct, offsets, return_dtype=pl.Int64)


def read_times(text: pl.Series, table: Table) -> pl.Series:
    """Return seconds since midnight; null for a gap or any other text."""
    parts = _parts(without_gaps(text, table.options.gaps).str.to_lowercase(), _TIME)
    return _seconds(parts.select(_clock_microseconds()).to_series())


def read_dates(text: pl.Series, table: Table, format: str | None = None) -> tuple[pl.Series, str | None]:
    """Return seconds, null for a gap or any other text, and the column's format if its order of day and month matters.

    `format` is the training file's. It outranks what this table shows, so that a row reads the same in any company.
    """
    parts = _parts(without_gaps(text, table.options.gaps).str.to_lowercase(), _MOMENT)
    distinct = parts["date"].unique()
    days = pl.repeat(None, len(distinct), dtype=pl.Date, eager=True)
    for pattern in _DAYS:
        days = days.fill_null(_parts(distinct, f"^{pattern}$").select(_day("year", "month", "day")).to_series())
    days = parts["date"].replace_strict(distinct, days, return_dtype=pl.Date)
    order = None
    if distinct.str.contains(f"^{_NUMBERED}$").any():
        numbered, order = _read_numbered(parts["date"], table, table.options.dates or _ORDERS.get(format or ""))
        days = days.fill_null(numbered)
    clock = pl.when(pl.col("hour").is_null()).then(0).otherwise(_clock_microseconds() - _zone_microseconds())
    microseconds = days.cast(pl.Int64) * 86_400_000_000 + parts.select(clock).to_series()
    return _seconds(microseconds), FORMATS.get(order or "")


def read_iso(text: pl.Series) -> pl.Series | None:
    """Return seconds, parsed in one step, if the whole column has one ISO form; otherwise None."""
    lengths = text.str.len_bytes()
    if lengths.min() == 0:
        text, lengths = text.replace("", None), lengths.replace(0, None)
    is_even = lengths.min() and lengths.min() == lengths.max()
    if not is_even or not (form := ISO.fullmatch(str(text.first(ignore_nulls=True)))):
        return None
    if form["between"] is None:
        values = text.str.to_date("%Y-%m-%d", strict=False, cache=False)
    else:
        zone = {None: "", "Z": "Z"}.get(form["zone"], "%#z")
        format = f"%Y-%m-%d{form['between']}%H:%M{':%S' * bool(form['seconds'])}{'%.f' * bool(form['fraction'])}{zone}"
        values = text.str.to_datetime(format, time_unit="us", strict=False, cache=zone == "%#z")
    return temporal_seconds(values) if values.null_count() == text.null_count() else None


def _read_numbered(text: pl.Series, table: Table, order: str | None) -> tuple[pl.Series, str | None]:
    """Read the dates like 01/02/2024 in the given order, or else in the one that the table proves."""
    readings = _parts(text, f"^{_NUMBERED}$").select(
        dmy=_day("third", "second", "first"), mdy=_day("third", "first", "second"), ymd=_day("first", "second", "third")
    )
    day_first, month_first = readings["dmy"], readings["mdy"]
    proof = {"dmy": day_first.is_not_null() & month_first.is_null()}
    proof["mdy"] = month_first.is_not_null() & day_first.is_null()
    proven = [name for name, rows in proof.items() if rows.any()]
    cure = "write the dates as 2024-01-31"
    year_first = text.str.contains(r"^\d\d-\d\d-\d\d$").fill_null(False)
    if order is None and year_first.any() and readings["ymd"].filter(year_first).null_count() == 0:
        raise BadValue(year_first, "which may have its year first or last", cure, "--read dates=dmy, mdy or ymd")
    order = order or max(proven, key=lambda name: proof[name].sum(), default=table.dialect.dates)
    if order is None:
        if (unsettled := (day_first != month_first).fill_null(False)).any():
            cause = "which may have its day or its month first"
            raise BadValue(unsettled, cause, cure, "--read dates=dmy or --read dates=mdy")
        return day_first, None
    if order != "ymd" and (other := "mdy" if order == "dmy" else "dmy") in proven:
        cause = f"but its dates are taken to have the {'day' if order == 'dmy' else 'month'} first"
        raise BadValue(proof[other], cause, cure, f"--read dates={other} if all of them are the other way round")
    if proven:
        table.dialect.dates = order
    return readings[order], order


def _parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    return text.str.extract_groups(pattern).struct.unnest()


def _day(year: str, month: str, day: str) -> pl.Expr:
    """The date in three columns of text; null where there is no such day."""
    short = pl.col(year).str.len_bytes() <= 2
    century = pl.when(~short).then(0).when(_whole(year) < 69).then(2000).otherwise(1900)
    names = {name: str(number) for number, name in enumerate(_MONTHS, 1)}
    fields = (_whole(year) + century, pl.col(month).str.head(3).replace(names), pl.col(day).replace("", "1"))
    return pl.concat_str(fields, separator="-").str.to_date("%Y-%m-%d", strict=False)


def _clock_microseconds() -> pl.Expr:
    hour, half = _whole("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    seconds = (hour * 60 + _whole("minute")) * 60 + _whole("seconds").fill_null(0)
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    return pl.when(seconds <= 86_400).then(seconds * 1_000_000 + fraction)


def _zone_microseconds() -> pl.Expr:
    named = pl.col("zone").fill_null("utc").replace_strict(_ZONES, default=None, return_dtype=pl.Int64)
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = sign * (_whole("hours") * 60 + _whole("minutes").fill_null(0))
    return pl.coalesce(offset, named * 60) * 60_000_000


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64)


def _seconds(microseconds: pl.Series) -> pl.Series:
    # polars would multiply by the reciprocal, which rounds whole seconds to something else.
    return pl.Series(np.divide(microseconds.cast(pl.Float64).to_numpy(), 1e6), nan_to_null=True)
