"""How long training takes: beside CatBoost, beside an earlier release, at start-up, and the first time on a machine.

large:     the default `train` and the fast preset's `fit`, beside default CatBoost's fit, from 20,000 rows
small:     the default `train` under 5,000 rows, beside --baseline's
start:     `train` of one stage on 60 rows, which is all start-up, beside --baseline's and beside importing torch
compiling: what the first `train` of each kind of model takes beyond the second
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import speed_jobs
import suite
from suite import GROWBOOST, SuiteTable

from growboost.export import graph_bytes
from growboost.models import load_model
from growboost.serve import Predictor

LARGE_ROWS, SMALL_ROWS = 20_000, 5_000
TRAIN = (*GROWBOOST, "train", "--device=cpu", "-o", "model")
ONE_STAGE = ("--model=grownet", "--set=n_stages=1")
N_STARTS = 5


def train_command(table: SuiteTable, **environment: str) -> tuple[float, float]:
    """Return the whole command's seconds and its model's test error."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for split in ("train", "valid"):
            table.frame(split).write_parquet(folder / f"{split}.parquet")
        command = [*TRAIN, "train.parquet", "--valid=valid.parquet", f"--target={table.target}", f"--task={table.task}"]
        seconds = suite.run_process(command, cwd=folder, env=os.environ | environment).seconds
        predictor = Predictor(graph_bytes(load_model(folder / "model")), device="cpu")
    test = table.part("test")
    return seconds, table.error(test, table.scores(predictor, test.x))


def train_tiny(*options: str, **environment: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        speed_jobs.made_up("regression", 60, 10).drop("split").write_csv(Path(folder, "tiny.csv"))
        command = [*TRAIN, "tiny.csv", "--target=y", *options]
        return suite.run_process(command, cwd=folder, env=os.environ | environment).seconds


def print_with_means(header: Sequence[str], rows: list[list], errors: Sequence[int]) -> None:
    """The columns numbered in `errors` are averaged as the suite's scores are."""
    columns = list(enumerate(zip(*rows, strict=True)))[1:]
    means = [(suite.suite_score if index in errors else statistics.geometric_mean)(own) for index, own in columns]
    suite.print_table(header, [*rows, ["**Geometric mean**", *means]])


def large(tables: list[SuiteTable]) -> None:
    def row(table: SuiteTable) -> list:
        train, valid, test = map(table.part, ("train", "valid", "test"))
        peer, peer_seconds = suite.fit_peer("catboost", table.task, train, valid)
        peer_error = table.error(test, table.scores(peer, suite.peer_frame(test.x, like=suite.peer_frame(train.x))))
        seconds, error = train_command(table)
        fast, fast_seconds = suite.timed(lambda: table.fit("GrowBoost", preset="fast", device="cpu", random_state=0))
        fast_error = table.error(test, table.scores(fast, test.x))
        ratios = [seconds / peer_seconds, error / peer_error, peer_seconds / fast_seconds, fast_error / peer_error]
        return [table.name, peer_seconds, *ratios]

    train_tiny("--set=n_folds=2")  # Compiles, on a new machine.
    tables[0].fit("GrowNet", n_stages=1, device="cpu")  # A fit's time leaves imports out.
    header = ["Table", "CatBoost's fit, s", "Default `train`: time", "error", "Fast `fit`: times as fast", "error"]
    print_with_means(header, list(map(row, tables)), errors=(3, 5))


def small(tables: list[SuiteTable], baseline: dict[str, str]) -> None:
    def row(table: SuiteTable) -> list:
        seconds, error = train_command(table)
        if not baseline:
            return [table.name, seconds]
        earlier_seconds, earlier_error = train_command(table, **baseline)
        return [table.name, seconds, earlier_seconds, seconds / earlier_seconds, error / earlier_error]

    train_tiny("--set=n_folds=2")
    train_tiny(*ONE_STAGE, **baseline)
    header = ["Table", "Default `train`, s", *["The baseline's, s", "Time ratio", "Error ratio"] * bool(baseline)]
    print_with_means(header, list(map(row, tables)), errors=(4,))


def start(baseline: dict[str, str]) -> None:
    jobs = {
        "`train`": lambda: train_tiny(*ONE_STAGE),
        "Importing torch alone": lambda: suite.run_process([sys.executable, "-c", "import torch"]).seconds,
    }
    if baseline:
        jobs["The baseline's `train`"] = lambda: train_tiny(*ONE_STAGE, **baseline)
    runs = [[job() for job in jobs.values()] for _ in range(1 + N_STARTS)]
    seconds = list(map(statistics.median, zip(*runs[1:], strict=True)))  # The first may compile.
    rows = ([name, own, seconds[0] / own] for name, own in zip(jobs, seconds, strict=True))
    suite.print_table(["Process", "Seconds", "`train` over it"], rows)


def compiling() -> None:
    def row(model: str, *options: str) -> list:
        with tempfile.TemporaryDirectory() as cache:
            first, second = (train_tiny(f"--model={model}", *options, NUMBA_CACHE_DIR=cache) for _ in range(2))
        return [f"`--model {model}`", first, second, first - second]

    rows = (row(*case) for case in (("auto", "--set=n_folds=2"), ("grownet",), ("rgf",)))
    suite.print_table(["`train` on 60 rows", "First, s", "Second, s", "Compiling, s"], rows)


def main() -> None:
    parts = ["large", "small", "start", "compiling"]
    parser = suite.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--baseline", type=Path, help="a folder that holds an earlier release's package, `growboost`")
    arguments = parser.parse_args()
    baseline = {"PYTHONPATH": str(arguments.baseline.resolve())} if arguments.baseline else {}

    def tables(fewest_rows: int, most_rows: float) -> list[SuiteTable]:
        folders = [folder for folder in (arguments.data, arguments.data / "wide") if folder.exists()]
        found = [table for folder in folders for table in suite.accuracy_suite(folder)]
        found = [table for table in found if table.name in (arguments.tables or [table.name])]
        found = [table for table in found if fewest_rows <= table.rows < most_rows]
        return found or sys.exit(f"No table that was asked for has from {fewest_rows} to {most_rows} rows.")

    jobs = {
        "large": lambda: large(tables(LARGE_ROWS, float("inf"))),
        "small": lambda: small(tables(0, SMALL_ROWS), baseline),
        "start": lambda: start(baseline),
        "compiling": compiling,
    }
    for name in arguments.only:
        jobs[name]()


if __name__ == "__main__":
    main()
