"""Writing a table a chunk at a time, as CSV that is safe to open in a spreadsheet, or as Parquet."""

import gzip
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from growboost.models import InputError, atomic_output
from growboost.models.output import PARQUET_ENDINGS
from growboost.tables.parsing.categories import spell

_FORMULA = r"^\s*[=+@-]"
_SIGNED_NUMBER = r"^[+-][.,]?[0-9]+(?:[.,][0-9]+)*(?:[eE][+-]?[0-9]+)?$"


@dataclass(frozen=True)
class TableWriter:
    """`write` takes each frame in turn. They all have the same columns."""

    write: Callable[[pl.DataFrame], None]


@contextmanager
def table_writer(path: str | Path | None) -> Iterator[TableWriter]:
    """Write Parquet if the name says so and otherwise CSV, whole or not at all. With no path, CSV goes to stdout."""
    if path is None:
        sys.stdout.flush()
        yield _csv_writer(_to_stdout)
        return
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".json", ".jsonl", ".ndjson"):
        raise InputError(f"Cannot write {path}, since results are CSV or Parquet; end the name in .csv or .parquet.")
    with atomic_output(path) as scratch:
        if suffix in PARQUET_ENDINGS:
            with _parquet_writer(scratch) as writer:
                yield writer
        else:
            with gzip.open(scratch, "wb", compresslevel=1) if suffix == ".gz" else scratch.open("wb") as file:
                yield _csv_writer(file.write, "\t" if suffix == ".tsv" else ",")


def _to_stdout(data: bytes) -> None:
    """Write past the buffer, so that a full disk is known at once and not as Python exits."""
    stream, rest = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(data)
    try:
        while rest:
            rest = rest[stream.write(rest) or 0 :]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write to stdout ({error.strerror}); fix that, or name a file with -o.") from error


def _csv_writer(send: Callable[[bytes], object], separator: str = ",") -> TableWriter:
    has_header = False

    def write(frame: pl.DataFrame) -> None:
        nonlocal has_header
        if not has_header:
            names = _as_text(pl.Series(frame.columns, dtype=pl.String))
            send(names.to_frame().transpose().write_csv(include_header=False, separator=separator).encode())
            has_header = True
        safe = pl.DataFrame([_csv_column(values) for values in frame])
        # Most readers skip a blank line, and would lose count of the rows.
        gap = "" if safe.width > 1 else "NaN" if frame.dtypes[0].is_float() else '""'
        send(safe.write_csv(include_header=False, separator=separator, null_value=gap).encode())

    return TableWriter(write)


def _csv_column(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration, pl.Object):
        values = pl.Series(values.name, [spell(value) or None for value in values.to_list()], pl.String)
    return _as_text(values.cast(pl.String)) if values.dtype in (pl.String, pl.Categorical, pl.Enum) else values


def _as_text(text: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would take for a formula."""
    risky = text.str.contains(_FORMULA)
    if not risky.any():
        return text
    risky = (risky & ~text.str.contains(_SIGNED_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(text.name)


@contextmanager
def _parquet_writer(path: Path) -> Iterator[TableWriter]:
    """polars cannot append to Parquet, so the frames wait on disk and are streamed into one file at the end."""
    with tempfile.TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        parts: list[Path] = []

        def write(frame: pl.DataFrame) -> None:
            parts.append(Path(folder, str(len(parts))))
            frame.write_ipc(parts[-1], compression="lz4")

        yield TableWriter(write)
        scans = [pl.scan_ipc(part, glob=False) for part in parts] or [pl.LazyFrame()]
        try:
            pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(path)
        except pl.exceptions.ComputeError as error:
            _, is_from_disk, cause = str(error).partition("underlying IO error: ")
            if is_from_disk:
                raise OSError(cause) from error
            raise
