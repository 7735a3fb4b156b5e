"""Reading a clean CSV beside polars alone, converting rows to a graph's inputs, and memory while streaming.

python benchmarks/reading.py [--only speed|inputs|memory]
"""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import suite

from growboost.models import Schema
from growboost.tables import as_table, conform, infer_columns, open_table, to_inputs

N_ROWS = 1_000_000
TABLES = (*suite.HEADLINE_TABLES, "nycflights13")

STREAM = """
import re, sys
from growboost.models import Column, Schema
from growboost.tables import open_table, table_writer, to_inputs
schema = Schema("regression", ("y",), (Column("x", "number"), Column("day", "date")), (Column("city", "category"),))
with table_writer(sys.argv[2]) as writer:
    for chunk in open_table(sys.argv[1], schema=schema).chunks():
        numeric, _ = to_inputs(chunk, schema)
        writer.write(chunk.keep(["id"]).with_columns(prediction=numeric[:, 0]))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def read_whole(path: Path) -> pl.DataFrame:
    table = open_table(path)
    chunk = table.read()
    numeric, categorical, _ = infer_columns(chunk, table.columns)
    return conform(chunk, numeric + categorical)


def read_in_chunks(path: Path, schema: Schema) -> None:
    for chunk in open_table(path, schema=schema).chunks():
        conform(chunk, schema.columns)


def schema_of(frame: pl.DataFrame) -> Schema:
    numeric, categorical, _ = infer_columns(as_table(frame).read(), frame.columns)
    return Schema("regression", ("y",), numeric, categorical)


def speed_rows(tables: dict[str, suite.SuiteTable], folder: Path) -> Iterator[list[Any]]:
    for name in ("california_houses", "adult", "higgs_18k", "nycflights13"):
        frame, path = tables[name].frame("train"), folder / "table.csv"
        frame.sample(N_ROWS, with_replacement=True, shuffle=True, seed=0).write_csv(path)
        has_dates = any(dtype.is_temporal() for dtype in frame.dtypes)
        jobs = (
            functools.partial(pl.read_csv, path, try_parse_dates=has_dates),
            functools.partial(read_whole, path),
            functools.partial(read_in_chunks, path, schema_of(frame)),
        )
        alone, training, scoring = (suite.median_seconds(job, budget=1) for job in jobs)
        yield [name, alone, training / alone, scoring / alone]


def input_rows(tables: dict[str, suite.SuiteTable]) -> Iterator[list[Any]]:
    for name in TABLES:
        frame = tables[name].part("train").x.sample(100_000, with_replacement=True, seed=0)
        schema, text = schema_of(frame), frame.to_pandas()
        categories = text.astype(dict.fromkeys(frame.select(pl.col(pl.String)).columns, "category"))

        def seconds(data: Any, schema: Schema = schema) -> float:
            return suite.median_seconds(lambda: to_inputs(data, schema), budget=0.05)

        ones = (frame.row(0, named=True), frame.head(1), text.head(1), categories.head(1))
        yield [
            name,
            *(1e6 * seconds(one) for one in ones),
            *(1e3 * seconds(many) for many in (frame, text, categories)),
        ]


def memory_rows(folder: Path) -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    part = pl.LazyFrame(
        {
            "id": np.arange(N_ROWS),
            "x": rng.normal(size=N_ROWS).round(4),
            "day": pl.Series(rng.integers(15_000, 20_000, N_ROWS)).cast(pl.Date),
            "city": pl.Series([f"city {number}" for number in range(50)]).gather(rng.integers(0, 50, N_ROWS)),
        }
    )
    for kind in ("csv", "parquet"):
        peaks = []
        for n_parts in (1, 10):
            getattr(pl.concat([part] * n_parts), f"sink_{kind}")(folder / f"in.{kind}")
            command = [sys.executable, "-c", STREAM, folder / f"in.{kind}", folder / f"out.{kind}"]
            peaks.append(int(subprocess.run(command, check=True, capture_output=True).stdout) / 1024)
        yield [kind, *peaks, peaks[1] / peaks[0]]


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--only", choices=["speed", "inputs", "memory"])
    arguments = parser.parse_args()
    tables = suite.load_tables(arguments.data)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "speed"):
            header = ["1M-row CSV of", "polars alone (s)", "read, infer, conform / polars", "stream, conform / polars"]
            suite.print_table(header, speed_rows(tables, Path(folder)))
        if arguments.only in (None, "inputs"):
            forms = ["polars", "pandas text", "pandas categories"]
            header = [*(f"1 row, {form} (us)" for form in ["dict", *forms]), *(f"100k, {form} (ms)" for form in forms)]
            suite.print_table(["to_inputs on", *header], input_rows(tables))
        if arguments.only in (None, "memory"):
            header = ["Read, convert and write", "1M rows (MB)", "10M rows (MB)", "ratio"]
            suite.print_table(header, memory_rows(Path(folder)))


if __name__ == "__main__":
    main()
