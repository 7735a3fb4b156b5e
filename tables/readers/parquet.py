"""One Parquet file."""

import functools
import importlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from growboost.models import InputError
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Chunk, Table
from growboost.tables.readers.extensions import without_extensions
from growboost.tables.readers.frames import FrameTable

# A slice decodes the whole of each page that it touches, so a short one costs as much as a long one.
_ROWS_A_READ = 65_536
_VALUES_A_READ = 24_000_000


def open_parquet(path: Path, options: ReadOptions) -> Table:
    """polars cannot open a file in which any column has a type newer than itself. pyarrow reads that one whole."""
    try:
        return ParquetTable(path, options)
    except InputError:
        with suppress(ImportError, OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return _WholeParquetTable(
                without_extensions(pl.read_parquet(path, use_pyarrow=True)), str(path), [path], options
            )
        raise


class _WholeParquetTable(FrameTable):
    def unnamed_index(self) -> set[str]:
        parquet = importlib.import_module("pyarrow.parquet")
        return _unnamed_index((parquet.read_metadata(self.files[0]).metadata or {}).get(b"pandas", "{}"))


class ParquetTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        scan = functools.partial(pl.scan_parquet, path.absolute(), glob=False, hive_partitioning=False)
        with _reading(path):
            self._scan = scan()
            schema = self._scan.collect_schema()
            # Spark and Hive write times as INT96, which in nanoseconds would end in the year 2262.
            wide = {name: pl.Datetime("us") for name, dtype in schema.items() if dtype == pl.Datetime("ns", None)}
            if wide and "ARROW:schema" not in pl.read_parquet_metadata(path):
                casts = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
                self._scan = scan(schema={**schema, **wide}, cast_options=casts)
        super().__init__(str(path), schema.names(), [path], options)

    def unnamed_index(self) -> set[str]:
        with _reading(self.files[0]):
            return _unnamed_index(pl.read_parquet_metadata(self.files[0]).get("pandas", "{}"))

    def chunks(self) -> Iterator[Chunk]:
        n_rows = min(_ROWS_A_READ, _VALUES_A_READ // max(len(self.columns), 1))
        step = max(1, n_rows // self.rows_a_chunk) * self.rows_a_chunk
        with _reading(self.files[0]):
            height = self._scan.select(pl.len()).collect().item()
            for start in range(0, max(height, 1), step):
                yield from self._cut(without_extensions(self._scan.slice(start, step).collect()), start, height)

    def read(self) -> Chunk:
        with _reading(self.files[0]):
            return Chunk(self, without_extensions(self._scan.collect()))


def _unnamed_index(pandas_metadata: str | bytes) -> set[str]:
    with suppress(ValueError, KeyError, TypeError):  # Without pandas' description, every column is an ordinary one.
        described = json.loads(pandas_metadata)
        unnamed = (column["field_name"] for column in described["columns"] if column["name"] is None)
        return {name for name in unnamed if name in described["index_columns"]}
    return set()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot read {path} as Parquet ({reason}); write or copy it again, or install pyarrow."
        ) from error
