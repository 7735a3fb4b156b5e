"""One block of delimited text to a frame.

polars parses it first. A block that polars refuses, or might misread, goes through Python's slower `csv` module, which
forgives stray spaces and can name a faulty row.
"""

import csv
from dataclasses import dataclass

import polars as pl

from growboost.models import InputError
from growboost.tables.readers.csv_rows import split_rows
from growboost.tables.readers.header import Row
from growboost.tables.readers.text import TextFile, count_byte

NumberTypes = dict[str, pl.DataType]


@dataclass(frozen=True)
class BlockParser:
    """What is known of a file once its first rows are understood. Any thread may parse any of its blocks.

    n_fields:       the fields of a row, which are more than the `columns` where rows end in separators
    footer:         the number of rows to leave out at the end of the last block
    keeps_gap_rows: whether a row of bare separators is a row of gaps, and not a spreadsheet's empty row
    gap_word:       how the file spells a gap among numbers, such as NA; empty if it has shown no such word
    """

    file: TextFile
    separator: str
    columns: list[str]
    n_fields: int
    footer: int
    keeps_gap_rows: bool
    gap_word: str

    def parse_quickly(self, block: bytes, numbers: NumberTypes, is_last: bool) -> pl.DataFrame | None:
        """Return the `numbers` typed and the rest as text, or None unless polars found every row whole and clean."""
        frame = None if is_last and self.footer else self._scan(block, numbers)
        if frame is None or not self._has_sound_quotes(block, frame.height):
            return None
        if self.n_fields == 1:
            return frame
        if _has_blanks(frame.to_series(-1)):  # polars pads a short row with gaps.
            quoted = pl.sum_horizontal(0, pl.col(pl.String).str.count_matches(self.separator, literal=True).sum())
            n_quoted = frame.select(quoted).item() if b'"' in block else 0
            if count_byte(block, self.separator) - n_quoted != frame.height * (self.n_fields - 1):
                return None
            if not self.keeps_gap_rows and _has_blanks(frame.to_series(0)):
                filled = [pl.col(pl.String).str.strip_chars() != "", pl.exclude(pl.String).is_not_null()]
                height, frame = frame.height, frame.filter(pl.any_horizontal(filled))
                if frame.height < height and numbers and self.gap_word:
                    return None  # Only the text can tell an empty row from a row of that word.
        if spare := frame.columns[len(self.columns) :]:
            return None if any((frame[name].str.strip_chars() != "").any() for name in spare) else frame.drop(spare)
        return frame

    def parse_text(self, block: bytes, first_row: int, is_last: bool) -> pl.DataFrame:
        """Return every column as text, or refuse the first faulty row."""
        frame = self.parse_quickly(block, {}, is_last)
        return self._parse_slowly(block, first_row, is_last) if frame is None else frame

    def reread(self, block: bytes, first_row: int, is_last: bool, height: int, names: list[str]) -> pl.DataFrame:
        """Return these columns as text, from a block that is known to hold `height` good rows."""
        frame = self._scan(block, {}, names)
        if frame is None or frame.height != height:
            frame = self.parse_text(block, first_row, is_last)
        return pl.DataFrame([frame.get_column(name) for name in names])

    def _has_sound_quotes(self, block: bytes, height: int) -> bool:
        """polars reads on past a quote that is out of place, and may take the rows below it for part of the field."""
        if b'"' not in block:
            return True
        if b"\\" not in block and count_byte(block, "\n") + (not block.endswith(b"\n")) == height:
            return True
        end = rf"\x{{{ord(self.separator):x}}}\n"
        field = rf'(?:"(?:[^"]|"")*" *\r?|[^"{end}]*)'
        return pl.Series([block]).cast(pl.String).str.contains(rf"\A{field}(?:[{end}]{field})*\z").all()

    def _scan(self, block: bytes, numbers: NumberTypes, names: list[str] | None = None) -> pl.DataFrame | None:
        fields = self.columns + [f"\n{number}" for number in range(len(self.columns), self.n_fields)]
        quote = '"' if b'"' in block else None
        scan = pl.scan_csv(
            block,
            has_header=False,
            separator=self.separator,
            quote_char=quote,
            schema=dict.fromkeys(fields, pl.String()) | numbers,
            empty_string_is_null=False,
            null_values=dict.fromkeys(numbers, self.gap_word) if numbers and self.gap_word else None,
        )
        if names is not None:
            scan = scan.select(pl.selectors.by_name(names))
        try:
            frame = scan.collect()
        except pl.exceptions.PolarsError:
            return None
        if quote and frame.select(pl.any_horizontal(False, pl.col(pl.String).str.starts_with(" ").any())).item():
            return None  # polars keeps a quote that follows a space.
        return frame

    def _parse_slowly(self, block: bytes, first_row: int, is_last: bool) -> pl.DataFrame:
        width = len(self.columns)
        rows: list[Row] = []
        try:
            for row, _ in split_rows(self.file.decode(block), self.separator, strict=True):
                if any(map(str.strip, row)) or width == 1 or (self.keeps_gap_rows and len(row) > 1):
                    rows.append(row or [""])
        except csv.Error as error:
            cure = "close it, or double any quote inside a quoted field"
            raise self._refusal(block, first_row + len(rows), f"a quote out of place ({error})", cure) from None
        if is_last:
            del rows[max(0, len(rows) - self.footer) :]
        for number, row in enumerate(rows):
            if len(row) < width or any(map(str.strip, row[width:])):
                is_footer = is_last and number > 0 and all(len(below) < width for below in rows[number:])
                cure = f"footer={len(rows) - number} if the table ends above it" if is_footer else "separator=CHARACTER"
                fields = f"{len(row)} field{'s' * (len(row) > 1)} where the table has {width}"
                raise self._refusal(block, first_row + number, fields, f"correct that row, or pass --read {cure}")
        cells = list(zip(*rows, strict=False)) or [()] * width
        columns = (pl.Series(values, dtype=pl.String) for values in cells)
        return pl.DataFrame(dict(zip(self.columns, columns, strict=False)))

    def _refusal(self, block: bytes, row: int, fault: str, cure: str) -> InputError:
        if b'\\"' in block:
            cure = """a quote in a field must be doubled, not follow a backslash: use Spark's .option("escape", '"')"""
        return InputError(f"Row {row} of {self.file.path} has {fault}; {cure}.")


def _has_blanks(values: pl.Series) -> bool:
    return values.has_nulls() or (values.dtype == pl.String and (values <= " ").any())
