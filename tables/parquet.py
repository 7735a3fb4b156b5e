"""One Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from growboost.models import InputError
from growboost.tables.options import ReadOptions
from growboost.tables.table import Chunk, Table


class ParquetTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        with _reading(path):
            self._scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
            super().__init__(str(path), self._scan.collect_schema().names(), [path], options)

    def chunks(self) -> Iterator[Chunk]:
        with _reading(self.files[0]):
            height, step = self._scan.select(pl.len()).collect().item(), self.rows_a_chunk
            for start in range(0, max(height, 1), step):
                frame = self._scan.slice(start, step).collect()
                yield Chunk(self, frame, start + 1, min(1.0, (start + step) / max(height, 1)))

    def read(self) -> Chunk:
        with _reading(self.files[0]):
            return Chunk(self, self._scan.collect())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {path} as Parquet ({reason}); write or copy it again.") from error
