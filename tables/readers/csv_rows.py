"""Delimited text as rows of cells, through Python's `csv` module, and the separator that those rows suggest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from growboost.tables.readers.header import Row
from growboost.tables.readers.text import MAX_LINE_BYTES

SEPARATORS = "\x01\t;|,"  # The first is Hive's. On a tie the earlier wins: 1,5;2,5 is two numbers.


def split_rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[Row, int]]:
    """Yield each row, and where it ends in `text`. Unless `strict`, strip its cells and stop at any fault."""
    if strict and separator != " ":
        quoted_field = rf'(?<![^{re.escape(separator)}\r\n]) *+"(?:[^"]++|"")*+"'
        text = re.sub(f"({quoted_field}) *", r"\1", text) if '" ' in text else text
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    lines = io.StringIO(text, newline="")
    try:
        skips = not strict or separator == " " or ' "' in text  # Padding is otherwise kept, as polars keeps it.
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=skips, strict=strict):
            yield row if strict else list(map(str.strip, row)), lines.tell()
    except csv.Error:
        if strict:
            raise


def find_separator(head: str) -> str:
    """Return the separator that gives the most rows the same number of fields."""

    def n_regular_rows(separator: str) -> int:
        width, count = usual_width([row for row, _ in split_rows(head, separator)])
        return count if width > 1 else 0

    candidates = [separator for separator in SEPARATORS if separator in head]
    if candidates == [","]:
        return ","
    counts = {separator: n_regular_rows(separator) for separator in candidates}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else ","


def usual_width(rows: list[Row]) -> tuple[int, int]:
    """Return the commonest number of fields, the larger on a tie, and how many rows have it."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))
