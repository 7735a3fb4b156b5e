"""CSV and its relatives as a table. The columns that begin as plain numbers are typed as each block is parsed."""

import functools
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from growboost.models import Schema
from growboost.tables.core.missing import GAPS
from growboost.tables.core.names import are_all_features, check_width, loose
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Chunk, Table
from growboost.tables.readers.csv_blocks import BlockParser, NumberTypes
from growboost.tables.readers.csv_rows import SEPARATORS, find_separator, split_rows, usual_width
from growboost.tables.readers.header import Row, check_last_row, find_habits, find_layout
from growboost.tables.readers.text import BLOCK_BYTES, TextFile

# A long run of digits after a 0 may be a phone number, which shows only as text.
_PLAIN_NUMBER = re.compile(r"(?!0[0-9]{9})-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_NOT_WHOLE = re.compile(r"[.eE]")
_ROWS_TYPED = 100
_BLOCKS_AHEAD = 2


class DelimitedTable(Table):
    is_text = True

    def __init__(self, file: TextFile, head: str, options: ReadOptions, schema: Schema | None) -> None:
        self._file = file
        if '"' not in (first_line := head.partition("\n")[0]):  # Splitting a huge line would take gigabytes.
            check_width(1 + max(map(first_line.count, options.separator or SEPARATORS)), str(file.path))
        stated = re.match(r'"?sep=(.)"?\s*\n', head)  # Excel's own way to name the separator.
        separator = options.separator or (stated[1] if stated else find_separator(head))
        records = list(split_rows(head, separator))
        rows = [[] if stated and number == 0 else row for number, (row, _) in enumerate(records)]
        layout = find_layout(rows, options, schema, str(file.path))
        super().__init__(str(file.path), layout.names, [file.path], options)
        body = rows[layout.start :]
        self.dialect = find_habits(body, separator)
        self._skipped_bytes = len(head[: records[layout.start - 1][1]].encode()) if layout.start else 0
        stated_mark = schema.decimal if schema else None
        mark = options.decimal or self.dialect.decimal or stated_mark or ("." if separator == "," else None)
        self._number_types: tuple[pl.DataType, ...]
        self._number_types = (pl.Int64(), pl.Float64()) if mark == "." else (pl.Int64(),)  # The quickest first.
        self._numbers, gap_word = self._plain_numbers(body[:_ROWS_TYPED], schema)
        n_fields, keeps_gap_rows = max(len(self.columns), usual_width(body)[0]), are_all_features(self.columns, schema)
        footer = options.footer or 0
        self._parser = BlockParser(file, separator, self.columns, n_fields, footer, keeps_gap_rows, gap_word)

    def _plain_numbers(self, rows: list[Row], schema: Schema | None) -> tuple[NumberTypes, str]:
        """Return a type for each column that polars may parse, as long as it raises no error, and their gap word."""
        wanted = {loose(column.name) for column in schema.numeric if column.type == "number"} if schema else None
        rows = [] if self.options.gaps else [row for row in rows if len(row) >= len(self.columns)]
        types, gap_words = {}, set()
        for name, cells in zip(self.columns, zip(*rows, strict=False), strict=False):
            numbers = set(filter(_PLAIN_NUMBER.fullmatch, cells))
            words = set(cells) - numbers
            if numbers and GAPS.issuperset(map(str.lower, words)) and (wanted is None or loose(name) in wanted):
                types[name] = self._number_types[-1 if _NOT_WHOLE.search("".join(numbers)) else 0]
                gap_words |= words
        return types, max(gap_words, default="")

    def chunks(self) -> Iterator[Chunk]:
        first_row = 1
        for block, done, frame in self._parsed_ahead():
            is_last = done == 1
            if frame is None:
                frame = self._type_numbers(self._parser.parse_text(block, first_row, is_last))
            if is_last and self.options.footer is None and frame.height > 1 and frame.dtypes[0] == pl.String:
                check_last_row(frame.to_series(0).tail(1000).str.strip_chars().fill_null("").to_list(), self.name)
            if frame.height or (is_last and first_row == 1):
                reread = functools.partial(self._parser.reread, block, first_row, is_last, frame.height)
                yield Chunk(self, frame, first_row, done, reread)
            first_row += frame.height

    def read(self) -> Chunk:
        frames = [chunk.frame for chunk in self.chunks()]
        if frames[0].schema != frames[-1].schema:  # A column turned out not to be plain numbers.
            frames = [chunk.frame for chunk in self.chunks()]
        return Chunk(self, pl.concat(frames), reread=self._reread_all)

    def _parsed_ahead(self) -> Iterator[tuple[bytes, float, pl.DataFrame | None]]:
        """Yield each block with what polars makes of it. The next few are parsed meanwhile, so that no core idles."""
        skipped = self._skipped_bytes
        waiting: deque[tuple[bytes, float, NumberTypes, Future[pl.DataFrame | None]]] = deque()
        with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
            for block, done in self._file.blocks(BLOCK_BYTES * self.chunk_scale):
                block, skipped = block[skipped:], max(0, skipped - len(block))
                if done == 1 and self._parser.n_fields > 1 and block.endswith((b"\n\n", b"\n\r\n")):
                    block = block.rstrip(b"\r\n")  # Blank lines would send the block down the slow path.
                waiting.append((block, done, self._numbers, pool.submit(self._parse, block, self._numbers, done == 1)))
                while len(waiting) > (_BLOCKS_AHEAD if done < 1 else 0):
                    oldest, share, numbers, parsed = waiting.popleft()
                    is_stale = numbers.keys() != self._numbers.keys()  # A column has turned to text since.
                    yield oldest, share, None if is_stale else parsed.result()

    def _parse(self, block: bytes, numbers: NumberTypes, is_last: bool) -> pl.DataFrame | None:
        frame = self._parser.parse_quickly(block, numbers, is_last)
        return None if frame is None else self._widen(frame)

    def _widen(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Whole numbers parse faster as such, but a fraction further down must not change the chunks' types."""
        return frame.cast({pl.Int64: self._number_types[-1]})

    def _type_numbers(self, text: pl.DataFrame) -> pl.DataFrame:
        """Type the columns of plain numbers. One that holds anything else has a wider type, or is text, from now on."""
        typed = {}
        for name, narrowest in self._numbers.items():
            for dtype in self._number_types[self._number_types.index(narrowest) :]:
                values = text[name].cast(dtype, strict=False)
                if values.count() == ((text[name] != "") & (text[name] != self._parser.gap_word)).sum():
                    typed[name] = values
                    break
        self._numbers = {name: values.dtype for name, values in typed.items()}
        return self._widen(text.with_columns(typed.values()))

    def _reread_all(self, names: list[str]) -> pl.DataFrame:
        return pl.concat([pl.DataFrame(chunk.verbatim(names)) for chunk in self.chunks()])
