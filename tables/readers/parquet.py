"""One Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from growboost.models import InputError
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Chunk, Table

# A slice decodes the whole of each page that it touches, so a short one costs as much as a long one.
_ROWS_A_READ = 65_536
_VALUES_A_READ = 24_000_000


class ParquetTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        with _reading(path):
            self._scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
            super().__init__(str(path), self._scan.collect_schema().names(), [path], options)

    def chunks(self) -> Iterator[Chunk]:
        n_rows = min(_ROWS_A_READ, _VALUES_A_READ // max(len(self.columns), 1))
        step = max(1, n_rows // self.rows_a_chunk) * self.rows_a_chunk
        with _reading(self.files[0]):
            height = self._scan.select(pl.len()).collect().item()
            for start in range(0, max(height, 1), step):
                yield from self._cut(self._scan.slice(start, step).collect(), start, height)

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
