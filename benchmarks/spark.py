"""`growboost.serve.spark.score` on a local Spark, beside `growboost predict`, in rows a second on each core.

Both use every core, read the same Parquet files and write Parquet. Spark is timed warm, as a cluster runs, and so the
command's start is subtracted too. Without --model, the model has the default GrowNet's shape and random
weights. The last row is Spark's own share: the same rows go to Python, and only their ids come back.
Run it with the Python that `make hosts` installs: .venv-platforms/bin/python benchmarks/spark.py
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from pyspark.sql import SparkSession
from suite import GROWBOOST, parser, print_table, run_process, timed

from growboost.export import export_onnx
from growboost.models import load_model
from growboost.models.container import usable_cores
from growboost.serve.spark import score

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from factories import make_frame, make_model

SIZE = {"n_learners": 8, "d_hidden": 64, "n_knots": 50, "width": 4}
COLUMNS = {"n_numeric": 10, "n_dates": 1, "n_categorical": 4, "n_levels": 50}
ROWS_A_FILE = 250_000


def cpu_seconds() -> float:
    """Those of this process and all that it has started, which includes the JVM and its Python workers."""
    ours = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (ours, *ours.children(recursive=True)))


def cost(job: Callable[[], object]) -> np.ndarray:
    """Return the job's seconds and its CPU seconds."""
    before = cpu_seconds()
    return np.array([timed(job)[1], cpu_seconds() - before])


def main(work: Path) -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=10_000_000)
    arguments.add_argument("--model", type=Path, help="a .growboost file, for which rows are made up")
    asked = arguments.parse_args()
    n_rows, n_cores = asked.rows, usable_cores()
    model = load_model(asked.model) if asked.model else make_model("binary", size=SIZE, **COLUMNS)
    graph, table, one_row = work / "model.onnx", work / "rows", work / "row.parquet"
    export_onnx(model, graph)
    table.mkdir()
    for start in range(0, n_rows, ROWS_A_FILE):
        rows = make_frame(model.schema, min(ROWS_A_FILE, n_rows - start), seed=start)
        rows.with_columns(id=start + pl.int_range(len(rows))).write_parquet(table / f"part-{start:012}.parquet")
    pl.read_parquet(table, n_rows=1).write_parquet(one_row)

    def by_command(path: Path) -> None:
        run_process([*GROWBOOST, "predict", graph, path, "--keep", "id", "-o", work / "predict.parquet"])

    def by_spark(path: Path) -> None:
        score(spark.read.parquet(str(path)), graph, keep=["id"]).write.parquet(str(work / "spark"), mode="overwrite")

    def without_scores() -> None:
        ids = spark.read.parquet(str(table)).mapInArrow(lambda rows: (part.select(["id"]) for part in rows), "id long")
        ids.write.parquet(str(work / "ids"))

    start_up = cost(lambda: by_command(one_row))
    costs = {"growboost predict": cost(lambda: by_command(table)) - start_up}
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    options = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    with SparkSession.builder.master(f"local[{n_cores}]").config(map=options).getOrCreate() as spark:
        costs["Spark, first run"] = cost(lambda: by_spark(table))
        costs["Spark"] = cost(lambda: by_spark(table))
        costs["Spark, scoring nothing"] = cost(without_scores)

    ours, expected = pl.read_parquet(work / "spark" / "*.parquet").sort("id"), pl.read_parquet(work / "predict.parquet")
    np.testing.assert_allclose(ours[:, -1], expected[:, -1], rtol=1e-5, atol=1e-6)
    print(f"{n_rows:,} rows of {len(model.schema.columns)} columns, on {n_cores} cores")
    print_table(
        ["Scored by", "Seconds", "CPU seconds", "Rows a second on each core", "Over predict's", "By CPU time"],
        (
            (name, *spent, n_rows / spent[0] / n_cores, *(costs["growboost predict"] / spent))
            for name, spent in costs.items()
        ),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
