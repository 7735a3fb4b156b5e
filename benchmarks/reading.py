"""Reading clean files beside polars alone, converting rows to a graph's inputs, and memory while streaming.

python benchmarks/reading.py [--only csv|speed|shapes|inputs|memory]
"""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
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


def beside(read_alone: Callable[[Path], pl.DataFrame], path: Path, schema: Schema) -> list[float]:
    """Return the seconds that polars takes alone, then our two ways of reading as multiples of that."""
    jobs = (lambda: read_alone(path), lambda: read_whole(path), lambda: read_in_chunks(path, schema))
    alone, training, scoring = (suite.median_seconds(job, budget=1) for job in jobs)
    return [alone, training / alone, scoring / alone]


def csv_rows(tables: Iterable[suite.SuiteTable], folder: Path) -> Iterator[list[Any]]:
    """Our reading also decides each column's type, checks every value, and gathers a model's ranges and categories."""
    for table in tables:
        frame, path = table.frame("train"), folder / "table.csv"
        frame.write_csv(path)
        has_dates = any(dtype.is_temporal() for dtype in frame.dtypes)
        jobs = (functools.partial(pl.read_csv, try_parse_dates=has_dates), read_whole)
        alone, ours = (suite.median_seconds(functools.partial(job, path), budget=0.3) for job in jobs)
        yield [table.name, path.stat().st_size / 1e6, 1e3 * alone, 1e3 * ours, alone / ours]


def speed_rows(tables: dict[str, suite.SuiteTable], folder: Path) -> Iterator[list[Any]]:
    for name in ("california_houses", "adult", "higgs_18k", "nycflights13"):
        frame, path = tables[name].frame("train"), folder / "table.csv"
        frame.sample(N_ROWS, with_replacement=True, shuffle=True, seed=0).write_csv(path)
        has_dates = any(dtype.is_temporal() for dtype in frame.dtypes)
        yield [name, *beside(functools.partial(pl.read_csv, try_parse_dates=has_dates), path, schema_of(frame))]


def shape_rows(folder: Path) -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)

    def made_up(n_rows: int, n_numbers: int, n_texts: int, n_levels: int) -> pl.DataFrame:
        levels = pl.Series([f"item {number}" for number in range(n_levels)])
        numbers = {f"x{index}": rng.normal(size=n_rows).round(2) for index in range(n_numbers)}
        texts = {f"text{index}": levels.gather(rng.integers(0, n_levels, n_rows)) for index in range(n_texts)}
        return pl.DataFrame(numbers | texts)

    shapes = {
        "4,000 rows of 12 columns": (4_000, 10, 2, 50),
        "20,000 rows of 2,000 columns": (20_000, 1_800, 200, 20),
        "1M rows with 100,000 categories": (N_ROWS, 2, 1, 100_000),
    }
    for name, shape in shapes.items():
        frame = made_up(*shape)
        schema = schema_of(frame)
        for kind in ("csv", "parquet"):
            getattr(frame, f"write_{kind}")(folder / kind)
            yield [f"{name}, {kind}", *beside(getattr(pl, f"read_{kind}"), folder / kind, schema)]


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
    parser.add_argument("--only", choices=["csv", "speed", "shapes", "inputs", "memory"])
    parser.add_argument("--tables", nargs="+", default=TABLES, help="the tables of `csv`")
    arguments = parser.parse_args()
    tables = suite.load_tables(arguments.data)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "csv"):
            rows = csv_rows([tables[name] for name in arguments.tables], Path(folder))
            suite.print_table(["CSV of", "MB", "polars, ms", "Ours, ms", "Share of polars' speed"], rows)
        header = ["polars alone (s)", "read, infer, conform / polars", "stream, conform / polars"]
        if arguments.only in (None, "speed"):
            suite.print_table(["1M-row CSV of", *header], speed_rows(tables, Path(folder)))
        if arguments.only in (None, "shapes"):
            suite.print_table(["A made-up table of", *header], shape_rows(Path(folder)))
        if arguments.only in (None, "inputs"):
            forms = ["polars", "pandas text", "pandas categories"]
            header = [*(f"1 row, {form} (us)" for form in ["dict", *forms]), *(f"100k, {form} (ms)" for form in forms)]
            suite.print_table(["to_inputs on", *header], input_rows(tables))
        if arguments.only in (None, "memory"):
            header = ["Read, convert and write", "1M rows (MB)", "10M rows (MB)", "ratio"]
            suite.print_table(header, memory_rows(Path(folder)))


if __name__ == "__main__":
    main()
