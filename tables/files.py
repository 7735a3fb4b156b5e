"""Opening a path as a table. The contents decide the format, not the name."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from growboost.models import InputError, Schema
from growboost.tables.delimited import DelimitedTable
from growboost.tables.options import ReadOptions
from growboost.tables.table import Chunk, Table
from growboost.tables.text import TextFile


def open_table(path: str | Path, options: ReadOptions | None = None, *, schema: Schema | None = None) -> Table:
    options = options or ReadOptions()
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file at {path}; check the path.")
    with path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return ParquetTable(path, options)
    text = TextFile(path, options.encoding)
    return DelimitedTable(text, text.head(), options, schema)


class ParquetTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._scan = pl.scan_parquet(path, glob=False)
        super().__init__(str(path), self._scan.collect_schema().names(), [path], options)

    def chunks(self) -> Iterator[Chunk]:
        height, step = self._scan.select(pl.len()).collect().item(), self.rows_a_chunk
        for start in range(0, max(height, 1), step):
            yield Chunk(
                self, self._scan.slice(start, step).collect(), start + 1, min(1.0, (start + step) / max(height, 1))
            )
