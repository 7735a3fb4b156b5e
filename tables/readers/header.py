"""Where a table starts among the first rows of a sheet or a text file, and what its columns are called."""

import itertools
import re
import statistics
from collections import Counter
from dataclasses import dataclass

from growboost.models import InputError, Schema
from growboost.tables.core.missing import GAPS
from growboost.tables.core.names import check_width, is_numbered, loose, numbered_names, positional_names, schema_names
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Dialect
from growboost.tables.parsing.dates import looks_like_date, looks_like_time, shown_order
from growboost.tables.parsing.numerals import looks_like_number, shown_decimal

Row = list[str]

_ROWS_JUDGED = 40
_UNIT = re.compile(r"-+|[(\[]\D.*[)\]]")
_TOTAL = re.compile(r"(?i)(?:grand )?totals?:?|sum:?")


@dataclass(frozen=True)
class Layout:
    """`start` rows, empty ones included, come before the data. Columns that are empty at the right have no name."""

    start: int
    names: list[str]


def find_layout(rows: list[Row], options: ReadOptions, schema: Schema | None, table: str) -> Layout:
    """`rows` are the first rows, with their cells stripped."""
    numbers = [number for number, row in enumerate(rows) if any(row) and number >= (options.skip or 0)]
    filled = [rows[number] for number in numbers]
    if not filled:
        raise InputError(f"{table} is empty; check that it was written in full.")
    check_width(max(map(len, filled)), table)
    if options.skip is None:
        first, has_header = _find_start(filled, options, schema)
    else:
        first, has_header = 0, _is_header(filled, schema)
    has_header = has_header if options.header is None else options.header
    if has_header is None:
        raise InputError(
            f"The first row of {table} ({', '.join(filled[first][:4])}) may be a header or data; "
            "pass --read header=yes or --read header=no."
        )
    width = max(map(_used_width, filled[first:]))
    if has_header and options.names is None:
        _check_row_names(filled[first], filled[first + 1 :], table)
    if has_header:
        names = [name or f"unnamed_{number}" for number, name in enumerate(filled[first][:width], 1)]
    else:
        width = len(filled[first]) if options.names or schema else width
        names = list(options.names or _unnamed(filled[first], width, schema, table))
    if options.names is not None and not _used_width(filled[first]) <= len(options.names) <= max(
        len(filled[first]), width
    ):
        raise InputError(f"--read names lists {len(options.names)} columns, but {table} has {width}; name each one.")
    start = numbers[first] + has_header
    if has_header and _holds_units(rows[start : start + _ROWS_JUDGED]):
        start += 1
    return Layout(start, list(options.names or names))


def find_habits(rows: list[Row], separator: str | None = None) -> Dialect:
    cells = {cell for row in rows for cell in row if cell[-1:].isdigit() and not cell.isdigit()}
    return Dialect(separator, shown_decimal(cells), shown_order(cells))


def check_last_row(labels: list[str], table: str) -> None:
    """Refuse a row of totals, which would pass for data. `labels` are the first cells of the last rows."""
    if _TOTAL.fullmatch(labels[-1]) and labels.count(labels[-1]) == 1:
        raise InputError(
            f"The last row of {table} starts with {labels[-1]!r}; pass --read footer=1 to leave it out, "
            "or --read footer=0 if it is data."
        )


def _check_row_names(header: Row, body: list[Row], table: str) -> None:
    """Nothing shows whether the name that a header lacks is its first, as in R's files, or its last."""
    if len(body) > 1 and all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
        raise InputError(
            f"Every row of {table} has one field more than its header, as when R writes row names; "
            "write it with row.names=FALSE, or name all columns with --read names=NAME,NAME,..."
        )


def _holds_units(rows: list[Row]) -> bool:
    """Whether the first row has only the likes of (kg), [EUR] and -, and only above measurements."""
    filled = {column: cell for column, cell in enumerate(rows[0] if rows else ()) if cell}
    return bool(filled) and all(map(_UNIT.fullmatch, filled.values())) and set(filled) <= {*_measured_columns(rows[1:])}


def _unnamed(row: Row, width: int, schema: Schema | None, table: str) -> list[str]:
    if schema is None:
        return numbered_names(width)
    if names := positional_names(schema, width) or positional_names(schema, _used_width(row)):
        return names
    cause = f"{width} columns, unlike the training file" if is_numbered(schema) else "the model finds columns by name"
    raise InputError(f"{table} has no header and {cause}; add a header, or pass --read names=NAME,NAME,...")


def _find_start(rows: list[Row], options: ReadOptions, schema: Schema | None) -> tuple[int, bool | None]:
    """Return the table's first row, below any titles, and whether it is a header; None if that cannot be told."""
    top = rows[:_ROWS_JUDGED]
    if schema is not None and options.header is not False:
        matches = _count_known_names(top, schema)
        if 2 * max(matches) > len(schema.columns):
            return matches.index(max(matches)), True
    body = rows[len(rows) // 2 :][:_ROWS_JUDGED]
    measured = _measured_columns(body)
    usual_fill = statistics.median_low(map(_count_filled, body))
    usual_width = Counter(map(len, body)).most_common(1)[0][0]

    def is_full(row: Row) -> bool:
        return _count_filled(row) + (not row[0]) >= usual_fill

    def names_measurements(row: Row) -> bool:
        return 2 * sum(_is_word(row[column]) for column in measured if column < len(row)) >= max(len(measured), 1)

    above_data = itertools.takewhile(lambda row: names_measurements(row) or not is_full(row), top)
    headers = [number for number, row in enumerate(above_data) if names_measurements(row) and _count_filled(row) > 1]
    if headers and options.header is not False:
        return max(headers, key=lambda number: _likeness_to_header(top[number])), True
    # A title has too few fields, or just a first cell. In a table with no header, such a row may be data with gaps.
    first = next((number for number, row in enumerate(top) if len(row) >= usual_width), 0)
    below = next((number for number, row in enumerate(top) if number >= first and _used_width(row) > 1), first)
    if below > first and (_is_header(rows[below:], schema) or (0 in measured and _is_word(top[first][0]))):
        first = below
    return first, _is_header(rows[first:], schema)


def _likeness_to_header(row: Row) -> tuple[int, bool]:
    return len(set(filter(_is_word, row))), not row[0].startswith("#")


def _is_header(rows: list[Row], schema: Schema | None) -> bool | None:
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]] or rows[1:]
    if schema is not None and _count_known_names([first], schema)[0]:
        return True
    measured = [column for column in _measured_columns(body[:_ROWS_JUDGED] or [first]) if column < len(first)]
    n_words = sum(_is_word(first[column]) for column in measured)
    if 2 * n_words >= max(len(measured), 1):
        return True
    if schema is not None and is_numbered(schema):
        return False
    texts = [column for column, cell in enumerate(first) if column not in measured and _is_word(cell)]
    n_recurring = sum(any(row[column : column + 1] == [first[column]] for row in body) for column in texts)
    values = [first[column] for column in measured if _is_value(first[column])]
    if not values:
        return n_words > 0 or 2 * n_recurring <= len(texts)
    # Column numbers and years are headers that look like data.
    steps = {int(b) - int(a) for a, b in itertools.pairwise(values)} if all(map(str.isdecimal, values)) else set()
    if steps == {1} and not n_recurring and (len(values) > 2 or len(values[0]) == 4):
        return True if texts or n_words else None
    return None if n_words and not n_recurring else False


def _count_known_names(rows: list[Row], schema: Schema) -> list[int]:
    known = set(map(loose, schema_names(schema)))
    return [len(known.intersection(map(loose, row))) for row in rows]


def _measured_columns(rows: list[Row]) -> list[int]:
    """Return the columns that hold mostly numbers, dates or times."""
    columns = itertools.zip_longest(*rows, fillvalue="")
    filled = ([cell for cell in cells if cell.lower() not in GAPS][:9] for cells in columns)
    return [number for number, cells in enumerate(filled) if 2 * sum(map(_is_value, cells)) > len(cells)]


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or (not cell.isalpha() and (looks_like_date(cell) or looks_like_time(cell)))


def _is_word(cell: str) -> bool:
    return cell.lower() not in GAPS and not _is_value(cell)


def _count_filled(row: Row) -> int:
    return len(row) - row.count("")


def _used_width(row: Row) -> int:
    return next((len(row) - number for number, cell in enumerate(reversed(row)) if cell), 0)
