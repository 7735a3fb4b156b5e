"""CSV and its relatives.

polars parses each block, with the columns that began as plain numbers typed at once. A block that it refuses, or
might misread, goes through Python's slower `csv` module, which forgives stray spaces and can name a faulty row.
"""

import csv
import functools
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import polars as pl

from growboost.models import InputError, Schema
from growboost.tables.layout import Row, check_last_row, find_habits, find_layout
from growboost.tables.names import are_all_features, check_width, loose
from growboost.tables.options import ReadOptions
from growboost.tables.table import Chunk, Table
from growboost.tables.text import BLOCK_BYTES, MAX_LINE_BYTES, TextFile, count_byte

SEPARATORS = "\t;|,"  # On a tie the earlier wins: 1,5;2,5 is two numbers.
_PLAIN_NUMBER = re.compile(r"|-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_WHOLE_NUMBERS = re.compile(r"[-0-9]+")
_ROWS_TYPED = 100
_BLOCKS_AHEAD = 2


class DelimitedTable(Table):
    is_text = True

    def __init__(self, file: TextFile, head: str, options: ReadOptions, schema: Schema | None) -> None:
        self._file = file
        if '"' not in (first_line := head.partition("\n")[0]):  # Splitting a huge line would take gigabytes.
            check_width(1 + max(map(first_line.count, options.separator or SEPARATORS)), str(file.path))
        stated = re.match(r'"?sep=(.)"?\s*\n', head)  # Excel's own way to name the separator.
        self._separator = options.separator or (stated[1] if stated else _find_separator(head))
        records = list(_records(head, self._separator))
        rows = [[] if stated and number == 0 else row for number, (row, _) in enumerate(records)]
        layout = find_layout(rows, options, schema, str(file.path))
        super().__init__(str(file.path), layout.names, [file.path], options)
        body = rows[layout.start :]
        self.habits = find_habits(body, self._separator)
        self._skipped_bytes = len(head[: records[layout.start - 1][1]].encode()) if layout.start else 0
        self._n_fields = max(len(self.columns), _usual_width(body)[0])
        # A row of bare separators is a spreadsheet's empty row, unless a row of gaps could look no different.
        self._keeps_gap_rows = are_all_features(self.columns, schema)
        mark = options.decimal or self.habits.decimal or ("." if self._separator == "," else None)
        self._number_types: tuple[pl.DataType, ...]
        self._number_types = (pl.Int64(), pl.Float64()) if mark == "." else (pl.Int64(),)  # The quickest first.
        self._numbers = self._plain_numbers(body[:_ROWS_TYPED], schema)

    def _plain_numbers(self, rows: list[Row], schema: Schema | None) -> dict[str, pl.DataType]:
        """Return a type for each column that polars can be trusted to parse, as long as it raises no error."""
        wanted = {loose(column.name) for column in schema.numeric if column.type == "number"} if schema else None
        rows = [row for row in rows if len(row) >= len(self.columns)]
        return {
            name: self._number_types[0 if _WHOLE_NUMBERS.fullmatch("".join(cells)) else -1]
            for name, cells in zip(self.columns, zip(*rows, strict=False), strict=False)
            if any(cells) and all(map(_PLAIN_NUMBER.fullmatch, cells)) and not self.options.gaps
            if wanted is None or loose(name) in wanted
        }

    def chunks(self) -> Iterator[Chunk]:
        first_row = 1
        for block, done, frame in self._parsed_ahead():
            is_last = done == 1
            if frame is None or _types_of_numbers(frame) != self._numbers:
                frame = self._type_numbers(self._parse_text(block, first_row, is_last))
            # Whole numbers parse faster as such, but a fraction further down must not change the chunks' types.
            frame = frame.cast({pl.Int64: self._number_types[-1]})
            if is_last and self.options.footer is None and frame.height > 1 and frame.dtypes[0] == pl.String:
                check_last_row(frame.to_series(0).tail(1000).str.strip_chars().fill_null("").to_list(), self.name)
            if frame.height or (is_last and first_row == 1):
                reread = functools.partial(self._reread, block, first_row, is_last, frame.height)
                yield Chunk(self, frame, first_row, done, reread, functools.partial(_is_tidy, block, self._separator))
            first_row += frame.height

    def read(self) -> Chunk:
        frames = [chunk.frame for chunk in self.chunks()]
        if frames[0].schema != frames[-1].schema:  # A column turned out not to be plain numbers.
            frames = [chunk.frame for chunk in self.chunks()]
        return Chunk(self, pl.concat(frames), reread=self._reread_all)

    def _parsed_ahead(self) -> Iterator[tuple[bytes, float, pl.DataFrame | None]]:
        """Yield each block with what polars makes of it. The next few are parsed meanwhile, so that no core idles."""
        skipped = self._skipped_bytes
        size = BLOCK_BYTES * min(1 + self._n_fields // 400, 8)  # Each column of each block has a fixed cost.
        waiting: deque[tuple[bytes, float, Future[pl.DataFrame | None]]] = deque()
        with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
            for block, done in self._file.blocks(size):
                block, skipped = block[skipped:], max(0, skipped - len(block))
                if done == 1 and self._n_fields > 1 and block.endswith((b"\n\n", b"\n\r\n")):
                    block = block.rstrip(b"\r\n")  # Blank lines would send the block down the slow path.
                waiting.append((block, done, pool.submit(self._parse_checked, block, self._numbers, done == 1)))
                while len(waiting) > (_BLOCKS_AHEAD if done < 1 else 0):
                    oldest, share, parsed = waiting.popleft()
                    yield oldest, share, parsed.result()

    def _type_numbers(self, text: pl.DataFrame) -> pl.DataFrame:
        """Type the columns of plain numbers. One that holds anything else has a wider type, or is text, from now on."""
        typed = {}
        for name, narrowest in self._numbers.items():
            for dtype in self._number_types[self._number_types.index(narrowest) :]:
                values = text[name].cast(dtype, strict=False)
                if values.count() == (text[name] != "").sum():
                    typed[name] = values
                    break
        self._numbers = {name: values.dtype for name, values in typed.items()}
        return text.with_columns(typed.values())

    def _reread_all(self, names: list[str]) -> pl.DataFrame:
        return pl.concat([pl.DataFrame(chunk.verbatim(names)) for chunk in self.chunks()])

    def _reread(self, block: bytes, first_row: int, is_last: bool, height: int, names: list[str]) -> pl.DataFrame:
        frame = self._parse_fast(block, {}, names)
        if frame is None or frame.height != height:
            frame = self._parse_text(block, first_row, is_last)
        return pl.DataFrame([frame.get_column(name) for name in names])

    def _parse_text(self, block: bytes, first_row: int, is_last: bool) -> pl.DataFrame:
        frame = self._parse_checked(block, {}, is_last)
        return self._parse_slowly(block, first_row, is_last) if frame is None else frame

    def _parse_fast(
        self, block: bytes, numbers: dict[str, pl.DataType], names: list[str] | None = None
    ) -> pl.DataFrame | None:
        fields = self.columns + [f"\n{number}" for number in range(len(self.columns), self._n_fields)]
        schema = {name: numbers.get(name, pl.String()) for name in fields}
        quote = '"' if b'"' in block else None
        scan = pl.scan_csv(
            block,
            has_header=False,
            separator=self._separator,
            quote_char=quote,
            schema=schema,
            empty_string_is_null=False,
        )
        try:
            frame = (scan if names is None else scan.select(pl.nth(list(map(fields.index, names))))).collect()
        except pl.exceptions.PolarsError:
            return None
        is_spaced = pl.any_horizontal(False, pl.col(pl.String).str.starts_with(" ").any())
        return None if quote and frame.select(is_spaced).item() else frame  # polars keeps such quotes.

    def _parse_checked(self, block: bytes, numbers: dict[str, pl.DataType], is_last: bool) -> pl.DataFrame | None:
        """Parse with polars, which pads short rows with gaps, and return None unless every row was whole."""
        frame = None if is_last and self.options.footer else self._parse_fast(block, numbers)
        if frame is None or self._n_fields == 1:
            return frame
        if _has_blanks(frame.to_series(-1)):
            quoted = pl.sum_horizontal(0, pl.col(pl.String).str.count_matches(self._separator, literal=True).sum())
            n_quoted = frame.select(quoted).item() if b'"' in block else 0
            if count_byte(block, self._separator) - n_quoted != frame.height * (self._n_fields - 1):
                return None
            if not self._keeps_gap_rows and _has_blanks(frame.to_series(0)):
                filled = [pl.col(pl.String).str.strip_chars() != "", pl.exclude(pl.String).is_not_null()]
                frame = frame.filter(pl.any_horizontal(filled))
        spare = frame.columns[len(self.columns) :]
        return None if any((frame[name].str.strip_chars() != "").any() for name in spare) else frame.drop(spare)

    def _parse_slowly(self, block: bytes, first_row: int, is_last: bool) -> pl.DataFrame:
        width = len(self.columns)
        rows: list[Row] = []
        try:
            for row, _ in _records(self._file.decode(block), self._separator, strict=True):
                if any(row) or width == 1 or (self._keeps_gap_rows and len(row) > 1):
                    rows.append(row or [""])
        except csv.Error as error:
            raise InputError(
                f"Row {first_row + len(rows)} of {self.name} has a quote out of place ({error}); "
                "close it, or double any quote inside a quoted field."
            ) from None
        if is_last:
            del rows[max(0, len(rows) - (self.options.footer or 0)) :]
        for number, row in enumerate(rows):
            if len(row) < width or any(row[width:]):
                is_footer = is_last and number > 0 and all(len(below) < width for below in rows[number:])
                raise InputError(
                    f"Row {first_row + number} of {self.name} has {len(row)} field{'s' * (len(row) > 1)} where the "
                    f"table has {width}; correct that row, or pass --read "
                    + (
                        f"footer={len(rows) - number} if the table ends above it."
                        if is_footer
                        else "separator=CHARACTER."
                    )
                )
        cells = list(zip(*rows, strict=False)) or [()] * width
        columns = (pl.Series(values, dtype=pl.String) for values in cells)
        return pl.DataFrame(dict(zip(self.columns, columns, strict=False)))


def _types_of_numbers(frame: pl.DataFrame) -> dict[str, pl.DataType]:
    return {name: dtype for name, dtype in frame.schema.items() if dtype != pl.String}


def _is_tidy(block: bytes, separator: str) -> bool:
    """Whether the bytes prove that every field is ASCII with no space around it. It is quicker than asking each."""
    if b'"' in block or not block.isascii():
        return False
    codes = np.frombuffer(block, np.uint8)
    is_blank = codes <= ord(" ")
    for end in {"\n", separator}:
        if end <= " ":
            is_blank &= codes != ord(end)
    blanks = np.flatnonzero(is_blank)
    before, after = codes.take(blanks - 1, mode="clip"), codes.take(blanks + 1, mode="clip")
    is_inside = (np.minimum(before, after) > ord(" ")) & (before != ord(separator)) & (after != ord(separator))
    return bool(np.all(is_inside | ((codes[blanks] == ord("\r")) & (after == ord("\n")))))


def _has_blanks(values: pl.Series) -> bool:
    return values.has_nulls() or (values.dtype == pl.String and (values <= " ").any())


def _records(text: str, separator: str, strict: bool = False) -> Iterator[tuple[Row, int]]:
    """Yield each row with its cells stripped, and where it ends in `text`. Unless `strict`, stop at any fault."""
    if strict and separator != " ":
        quoted_field = rf'(?<![^{re.escape(separator)}\r\n]) *+"(?:[^"]++|"")*+"'
        text = re.sub(f"({quoted_field}) *", r"\1", text) if '" ' in text else text
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    lines = io.StringIO(text, newline="")
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            yield [cell.strip() for cell in row], lines.tell()
    except csv.Error:
        if strict:
            raise


def _find_separator(head: str) -> str:
    """Return the separator that gives the most rows the same number of fields."""

    def n_regular_rows(separator: str) -> int:
        width, count = _usual_width([row for row, _ in _records(head, separator)] if separator in head else [])
        return count if width > 1 else 0

    counts = {separator: n_regular_rows(separator) for separator in SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else ","


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """Return the commonest number of fields, the larger on a tie, and how many rows have it."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))
