"""How `growboost train` scales: with size and shape, under a cap on memory, and over two processes. Linux only.

The made-up tables are Parquet parts of float32. But for `default`, they are fitted on one short, fixed schedule, so
that only their size differs. The cap is RLIMIT_DATA, which counts all of the process's memory but files that it maps.
The check under a cap takes about five minutes and 4 GB of temporary disk.
"""

import os
import resource
import socket
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import suite

from growboost.export import graph_bytes
from growboost.models import load_model
from growboost.serve import Predictor

SHORT = ("n_stages=2", "grow_epochs=0.25", "correct_epochs=0.5", "average_epochs=0.1", "batch_size=1024")
PART_VALUES = 5_000_000
MB = 1e6


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int
    predictor: Predictor


def train(data: Path, target: str, *options: str, cap: int | None = None, launcher: Sequence[str] = ()) -> Measured:
    output = data.with_name("model.growboost")
    command = [*launcher, *suite.GROWBOOST, "train", data, "--target", target, "-o", output, "--device=cpu", *options]
    limit = None if cap is None else lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    run = suite.run_process(command, preexec_fn=limit)
    return Measured(run.seconds, run.peak_bytes, Predictor(graph_bytes(load_model(output))))


def made_up(n_rows: int, n_columns: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    x = rng.random((n_columns, n_rows), np.float32) * 4 - 2
    y = np.sin(2 * x[0]) + np.abs(x[1:10]).sum(axis=0) + rng.standard_normal(n_rows, np.float32)
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(x)} | {"y": y})


def write_parts(folder: Path, n_rows: int, n_columns: int) -> Path:
    folder = folder / f"{n_rows}x{n_columns}"
    folder.mkdir()
    step = PART_VALUES // n_columns
    for start in range(0, n_rows, step):
        part = made_up(min(step, n_rows - start), n_columns, seed=1 + start)
        part.write_parquet(folder / f"{start:010}.parquet", compression="uncompressed")
    return folder


def train_briefly(data: Path, *options: str, cap: int | None = None) -> Measured:
    return train(data, "y", "--model=grownet", *options, *(f"--set={setting}" for setting in SHORT), cap=cap)


def growth(folder: Path) -> None:
    tiny = write_parts(folder, 100, 28)
    train_briefly(tiny)  # Compiles, on a new machine.
    start_up, rows, base = train_briefly(tiny), [], None
    for n_rows, n_columns in ((200_000, 28), (2_000_000, 28), (200_000, 280)):
        run, size = train_briefly(write_parts(folder, n_rows, n_columns)), 4 * n_rows * n_columns
        seconds, memory = run.seconds - start_up.seconds, run.peak_bytes - start_up.peak_bytes
        base = base or seconds
        rows.append([f"{n_rows:,} x {n_columns}", seconds, seconds / base, size / MB, memory / MB, memory / size])
    print(f"\nBeyond start-up, which takes {start_up.seconds:.1f} s and {start_up.peak_bytes / MB:.0f} MB:")
    suite.print_table(["Table", "Seconds", "Time ratio", "MB as float32", "Peak MB", "Memory ratio"], rows)


def default(folder: Path, n_rows: int) -> None:
    """The default model at its own schedule, start-up included, on a tenth of `n_rows` and on all."""
    train_briefly(write_parts(folder, 100, 30))  # Compiles, on a new machine.
    runs = {count: train(write_parts(folder, count, 30), "y") for count in (n_rows // 10, n_rows)}
    tenth = runs[n_rows // 10].seconds
    rows = ([f"{count:,} x 30", run.seconds, run.seconds / tenth, run.peak_bytes / MB] for count, run in runs.items())
    suite.print_table(["Table", "Seconds", "Time ratio", "Peak MB"], rows)


def shapes(folder: Path) -> None:
    """Tables that are large in one way, each beside the same table with a tenth as much of it."""

    def columns(count: int) -> pl.DataFrame:
        return made_up(20_000, count, seed=1)

    def categories(count: int) -> pl.DataFrame:
        codes = np.random.default_rng(0).integers(count, size=1_000_000)
        return made_up(len(codes), 10, seed=1).with_columns(shop=pl.format("shop {}", pl.Series(codes)))

    def classes(count: int) -> pl.DataFrame:
        table = made_up(200_000, 28, seed=1)
        return table.with_columns(y=pl.format("class {}", pl.col("y").rank("ordinal") * count // (len(table) + 1)))

    def queries(size: int) -> pl.DataFrame:
        grades = (pl.col("y") - 8).clip(0, 4).round()
        return made_up(200_000, 28, seed=1).with_columns(y=grades, query=pl.int_range(pl.len()) // size)

    def measure(table: pl.DataFrame, *options: str) -> Measured:
        table.write_parquet(folder / "table.parquet")
        return train_briefly(folder / "table.parquet", *options)

    def row(name: str, make: Callable[[int], pl.DataFrame], count: int, *options: str) -> list:
        tenth, whole = (measure(make(size), *options) for size in (count // 10, count))
        seconds, memory = whole.seconds - start_up.seconds, whole.peak_bytes - start_up.peak_bytes
        return [name.format(f"{count:,}"), seconds, seconds / (tenth.seconds - start_up.seconds), memory / MB]

    start_up = [measure(made_up(100, 28, seed=1)) for _ in range(2)][-1]  # The first compiles, on a new machine.
    cases = [
        ("20,000 rows of {} columns", columns, 2_000),
        ("A million rows with {} categories", categories, 100_000),
        ("200,000 rows of {} classes", classes, 500),
        ("200,000 rows in queries of {}", queries, 1_000, "--group=query"),
        ("200,000 rows in queries of {}, lambdarank", queries, 1_000, "--group=query", "--loss=lambdarank"),
    ]
    print("\nBeyond start-up:")
    suite.print_table(["Table", "Seconds", "Over a tenth as many", "Peak MB"], (row(*case) for case in cases))


def capped(folder: Path, cap: int) -> None:
    # polars' allocator would keep freed address space, which RLIMIT_DATA counts and a container's limit does not.
    os.environ["_RJEM_MALLOC_CONF"] = "retain:false"
    n_columns = 200
    n_rows = -(-2 * cap // (4 * n_columns))
    data, test = write_parts(folder, n_rows, n_columns), made_up(50_000, n_columns, seed=0)
    runs = {"None": train_briefly(data), f"{cap / MB:,.0f} MB": train_briefly(data, cap=cap)}
    errors = [
        float(np.sqrt(np.mean((run.predictor.predict(test) - test["y"].to_numpy()) ** 2))) for run in runs.values()
    ]
    print(f"\n{n_rows:,} x {n_columns}, {4 * n_rows * n_columns / MB:,.0f} MB as float32:")
    rows = ([name, runs[name].seconds, error, error / errors[0]] for name, error in zip(runs, errors, strict=True))
    suite.print_table(["Cap on memory", "Seconds", "Test RMSE", "Ratio"], rows)


def two_processes(folder: Path, table: suite.SuiteTable, n_seeds: int) -> None:
    for split in ("train", "valid"):
        table.frame(split).write_parquet(folder / split)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    test, errors = table.part("test"), {1: [], 2: []}
    for seed in range(n_seeds):
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = ["--master-addr=127.0.0.1", f"--master-port={server.getsockname()[1]}"]
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address, "--no-python"]
        for count, launcher in ((1, []), (2, torchrun)):
            options = ["--model=grownet", f"--valid={folder}/valid", f"--seed={seed}"]
            run = train(folder / "train", table.target, *options, launcher=launcher)
            errors[count].append(table.error(test, table.scores(run.predictor, test.x)))
    one, two = (float(np.mean(found)) for found in errors.values())
    print(f"\nGrowNet's test error, over {n_seeds} seed(s):")
    suite.print_table(["Table", "One process", "Two processes", "Ratio"], [[table.name, one, two, two / one]])


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--only", choices=["growth", "default", "shapes", "cap", "processes"])
    parser.add_argument("--cap", type=int, default=1000, help="in MB, the process's own start-up included")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the larger table of `default`")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    checks = {
        "growth": growth,
        "default": lambda folder: default(folder, arguments.rows),
        "shapes": shapes,
        "cap": lambda folder: capped(folder, int(arguments.cap * MB)),
        "processes": lambda folder: two_processes(
            folder, suite.load_tables(arguments.data)["california_houses"], arguments.seeds
        ),
    }
    for name in [arguments.only] if arguments.only else checks:
        with tempfile.TemporaryDirectory() as folder:
            checks[name](Path(folder))


if __name__ == "__main__":
    main()
