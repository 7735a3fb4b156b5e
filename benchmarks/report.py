"""The seconds that `growboost report` and `growboost evaluate` take on a million rows, from start to exit.

Each table is a real one, repeated. Only a model's size matters here, so each is fitted briefly on a few thousand
rows, with the default settings or 10,000 leaves. A bag repeats that one member.
"""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import polars as pl
import suite

import growboost.train
from growboost.export import export_onnx
from growboost.models import Model, save_model
from growboost.report.facts import model_facts
from growboost.report.model_charts import describe_size

TARGET_SECONDS = 30
TRAINING_ROWS = 3000
SHORT_FIT = {"grow_epochs": 0.1, "correct_epochs": 0.1}
CASES = {  # Table to its format, estimator and number of members.
    "nycflights13": ("csv", "GrowNetRegressor", 1),
    "adult": ("parquet", "RGFClassifier", 1),
    "letter": ("parquet", "GrowNetClassifier", 4),
    "mslr_web_10k_rows": ("parquet", "GrowNetRanker", 1),
}


def write_repeated(table: suite.SuiteTable, n_rows: int, path: Path) -> None:
    frame = table.frame("train")
    copies = [frame.lazy()] * (n_rows // len(frame) + 1)
    if table.group:
        copies = [copy.with_columns(pl.col(table.group).cast(str) + f"-{n}") for n, copy in enumerate(copies)]
    getattr(pl.concat(copies).head(n_rows), f"sink_{path.suffix[1:]}")(path)


def full_size_model(table: suite.SuiteTable, estimator: str, n_members: int) -> Model:
    frame = table.frame("train")
    frame = frame.head(TRAINING_ROWS) if table.group else frame.sample(TRAINING_ROWS, seed=0)
    x, groups = frame.drop(table.target, *filter(None, [table.group])), {}
    if table.group:
        groups = {"group": frame[table.group]}
    unfitted = getattr(growboost.train, estimator)()
    if estimator.startswith("GrowNet"):
        unfitted.set_params(**SHORT_FIT)
    else:
        unfitted.set_params(max_leaf=10_000, l2=0.1, n_forests=1)
    model: Model = unfitted.fit(x, frame[table.target], **groups).model_
    members = tuple(dataclasses.replace(member, weight=1 / n_members) for member in model.members * n_members)
    schema = dataclasses.replace(model.schema, targets=(table.target,), group=table.group)
    return dataclasses.replace(model, schema=schema, members=members)


def measure(table: suite.SuiteTable, n_rows: int, with_evaluate: bool, folder: Path) -> list[Any]:
    suffix, estimator, n_members = CASES[table.name]
    model, data, page = full_size_model(table, estimator, n_members), folder / f"rows.{suffix}", folder / "report.html"
    save_model(model, folder / "model.growboost")
    write_repeated(table, n_rows, data)
    report = suite.run_process([*suite.GROWBOOST, "report", folder / "model.growboost", data, "-o", page])
    row = [f"{table.name} ({suffix})", len(model.schema.columns), model_facts(model)["Task"]]
    row += [f"{n_members} x {describe_size(model.members[0])}", report.seconds, report.seconds / TARGET_SECONDS]
    row += [report.peak_bytes // 10**6, page.stat().st_size // 1000]
    if with_evaluate:
        export_onnx(model, folder / "model.onnx")
        row.append(suite.run_process([*suite.GROWBOOST, "evaluate", folder / "model.onnx", data]).seconds)
    return row


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--tables", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--evaluate", action="store_true", help="also time evaluate, which scores every row")
    options = parser.parse_args()
    tables = suite.load_tables(options.data)
    header = ["Table", "Columns", "Task", "Model", "Report (s)", f"Share of {TARGET_SECONDS} s"]
    header += ["Peak (MB)", "Page (kB)"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (measure(tables[name], options.rows, options.evaluate, Path(folder)) for name in options.tables)
        suite.print_table(header + ["Evaluate (s)"] * options.evaluate, rows)


if __name__ == "__main__":
    main()
