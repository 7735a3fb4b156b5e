"""A whole `growboost train`, start-up included, beside default CatBoost's fit, on tables of 20,000 rows or more.

Ours are means over three seeds on tables of under 100,000 rows, and one seed on larger ones.
"""

import statistics
import tempfile
from pathlib import Path

import suite
from suite import GROWBOOST, SuiteTable

from growboost.export import graph_bytes
from growboost.models import load_model
from growboost.serve import Predictor


def train_command(table: SuiteTable, *options: str) -> tuple[float, float]:
    """Return the command's seconds and its model's test error."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for split in ("train", "valid"):
            table.frame(split).write_parquet(folder / f"{split}.parquet")
        command = ["train", "train.parquet", "--valid=valid.parquet", f"--target={table.target}", "-o", "model"]
        seconds = suite.run_process([*GROWBOOST, *command, *options], cwd=folder).seconds
        predictor = Predictor(graph_bytes(load_model(folder / "model")), device="cpu")
    test = table.part("test")
    return seconds, table.error(test, table.scores(predictor, test.x))


def row(table: SuiteTable) -> list:
    train, valid, test = map(table.part, ("train", "valid", "test"))
    peer, peer_seconds = suite.fit_peer("catboost", table.task, train, valid)
    peer_error = table.error(test, table.scores(peer, suite.peer_frame(test.x, like=suite.peer_frame(train.x))))
    cells = [table.name, peer_seconds]
    for preset in ("default", "fast"):
        seeds = range(3 if table.rows < 100_000 else 1)
        runs = [train_command(table, "--device=cpu", f"--preset={preset}", f"--seed={seed}") for seed in seeds]
        seconds, error = map(statistics.fmean, zip(*runs, strict=True))
        cells += [seconds / peer_seconds, error / peer_error]
    return cells


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--tables", nargs="+", help="only these tables")
    arguments = parser.parse_args()
    tables = [table for table in suite.accuracy_suite(arguments.data) if table.rows >= 20_000]
    tables = [table for table in tables if table.name in (arguments.tables or [table.name])]
    train_command(tables[0], "--device=cpu", "--set=n_stages=1")  # Compiles, on a new machine.
    rows: list[list] = []
    header = ["Table", "CatBoost, s", "Default: time", "Default: error", "Fast: time", "Fast: error"]
    suite.print_table(header, (rows.append(row(table)) or rows[-1] for table in tables))
    reached = sum(time < 1 and error <= 1 for *_, time, error in rows)
    print(f"\nTimes and errors are over CatBoost's. Default time: {statistics.geometric_mean(r[2] for r in rows):.2f}.")
    print(f"`--preset fast` reaches CatBoost's error in less than its time on {reached} of {len(rows)}.")


if __name__ == "__main__":
    main()
