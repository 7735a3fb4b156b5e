"""Scoring speed on one thread beside CatBoost, LightGBM and XGBoost, and the costs of the `predict` command.

`peers` fits all four on each table, which takes some minutes unless --cache holds them from an earlier run. We get
the raw table. The peers get pandas frames whose categories are already coded, and their quickest calls. A ratio is
the peer's time over ours, so above 1 we are faster.
"""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from suite import (
    HEADLINE_TABLES,
    PEERS,
    SuiteTable,
    fit_peer,
    load_tables,
    median_seconds,
    parser,
    peer_frame,
    print_table,
    timed,
)

from growboost.export import graph_bytes
from growboost.serve import Predictor
from growboost.serve.scoring.drift import DriftCounter
from growboost.tables import to_inputs

N_ROWS = 100_000
SLOW_SECONDS = 3.0  # A peer that needs longer for all the rows is timed on a tenth of them, and scaled.
COMMAND_TABLE = "diamonds"
PREDICT = [sys.executable, "-m", "growboost.cli", "predict"]
# A child inherits its parent's peak, so a small process stands between.
PEAK = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"


def cached(path: Path, make: Callable[[], bytes]) -> Path:
    if not path.exists():
        path.write_bytes(make())
    return path


def our_model(table: SuiteTable, cache: Path) -> Path:
    return cached(cache / f"{table.name}.onnx", lambda: graph_bytes(table.fit().model_))


def peer_scorer(peer: str, table: SuiteTable, cache: Path) -> Callable[[Any], Any]:
    def fit() -> bytes:
        return pickle.dumps(fit_peer(peer, table.task, table.part("train"), table.part("valid"))[0])

    model = pickle.loads(cached(cache / f"{table.name}.{peer}.pickle", fit).read_bytes())
    if peer == "catboost":
        return partial(model.predict if table.task == "regression" else model.predict_proba, thread_count=1)
    if peer == "lightgbm":
        return partial(model.booster_.predict, num_threads=1)
    booster = model.get_booster()[: model.best_iteration + 1]
    booster.set_param("nthread", 1)
    return booster.inplace_predict


def many_rows(table: SuiteTable) -> pl.DataFrame:
    return table.part("test").x.sample(N_ROWS, with_replacement=True, seed=0)


def batch_seconds(score: Callable[[Any], Any], rows: Any) -> float:
    tenth = timed(lambda: score(rows[: N_ROWS // 10]))[1]
    return 10 * tenth if 10 * tenth > SLOW_SECONDS else min(timed(lambda: score(rows))[1] for _ in range(3))


def time_table(table: SuiteTable, cache: Path) -> dict[str, list[float]]:
    """For each case, our seconds and then each peer's."""
    ours = partial(table.scores, Predictor(our_model(table, cache), threads=1, device="cpu"))
    peers = [peer_scorer(peer, table, cache) for peer in PEERS]
    rows = many_rows(table)
    coded = peer_frame(rows, like=peer_frame(table.part("train").x))

    def one_row(score: Callable[[Any], Any], row: Any) -> float:
        return median_seconds(lambda: score(row), 0.1)

    peers_one = [one_row(score, coded[:1]) for score in peers]
    peers_many = [batch_seconds(score, coded) for score in peers]
    times = {
        "One row, pandas frame": [one_row(ours, rows[:1].to_pandas()), *peers_one],
        "One row, polars frame": [one_row(ours, rows[:1]), *peers_one],
        "One row, dict": [one_row(ours, rows.row(0, named=True)), *peers_one],
        "100,000 rows, pandas frame": [batch_seconds(ours, rows.to_pandas()), *peers_many],
        "100,000 rows, polars frame": [batch_seconds(ours, rows), *peers_many],
    }
    if all(dtype.is_numeric() for dtype in rows.dtypes):
        array = rows.cast(pl.Float64).to_numpy(order="c", writable=True)
        times["One row, NumPy for all"] = [one_row(score, array[:1]) for score in (ours, *peers)]
        times["100,000 rows, NumPy for all"] = [batch_seconds(score, array) for score in (ours, *peers)]
    return times


def peers(tables: list[SuiteTable], cache: Path) -> None:
    times = {table.name: time_table(table, cache) for table in tables}
    lines = []
    for case in dict.fromkeys(case for cases in times.values() for case in cases):
        seconds = {name: cases[case] for name, cases in times.items() if case in cases}
        seconds["**geometric mean**"] = list(map(statistics.geometric_mean, zip(*seconds.values(), strict=True)))
        for name, (ours, *theirs) in seconds.items():
            own = f"{ours * 1e6:,.0f} us" if case.startswith("One") else f"{ours * 1e3:,.0f} ms"
            lines.append((case, name, own, *(peer / ours for peer in theirs)))
    print_table(["Case", "Table", "growboost", *(f"{peer} / growboost" for peer in PEERS)], lines)


def drift(tables: list[SuiteTable], cache: Path) -> None:
    def measure(table: SuiteTable) -> tuple:
        predictor, rows = Predictor(our_model(table, cache), threads=1, device="cpu"), many_rows(table)
        scoring = batch_seconds(partial(table.scores, predictor), rows)
        counting = median_seconds(
            partial(DriftCounter(predictor.schema).update, *to_inputs(rows, predictor.schema)), 0.1
        )
        return table.name, scoring * 1e3, counting * 1e3, f"{counting / scoring:.1%}"

    print_table(["Table", "Scoring 100,000 rows, ms", "Counting their drift, ms", "Added"], map(measure, tables))


def start(table: SuiteTable, cache: Path, folder: Path) -> None:
    many_rows(table).head(10).write_csv(folder / "ten.csv")
    commands = [
        [*PREDICT, our_model(table, cache), folder / "ten.csv", "-o", folder / "out.csv"],
        [sys.executable, "-c", "import onnxruntime, polars"],
    ]
    # An installed package has its bytecode, so the first run of each command writes that and is not counted.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, check=True, capture_output=True, env=environment)
    runs = [[timed(partial(run, command))[1] for command in commands] for _ in range(11)]
    ours, imports = np.median(runs[1:], axis=0).tolist()
    header = ["predict on 10 rows, ms", "Importing onnxruntime and polars, ms", "Ratio"]
    print_table(header, [(ours * 1e3, imports * 1e3, ours / imports)])


def memory(table: SuiteTable, cache: Path, folder: Path) -> None:
    block = many_rows(table).lazy()

    def measure(suffix: str) -> tuple:
        source, output, peaks = folder / f"rows.{suffix}", folder / f"out.{suffix}", []
        for n_rows in (1_000_000, 10_000_000):
            getattr(pl.concat([block] * (n_rows // N_ROWS)), f"sink_{suffix}")(source)
            command = [sys.executable, "-c", PEAK, *PREDICT, our_model(table, cache), source, "-o", output]
            process, seconds = timed(partial(subprocess.run, command, check=True, capture_output=True))
            peaks.append(int(process.stdout) / 1024)
        return suffix, *peaks, peaks[1] / peaks[0], f"{n_rows / seconds:,.0f}"

    header = ["Format", "Peak MB, 1M rows", "Peak MB, 10M rows", "Ratio", "Rows a second"]
    print_table(header, map(measure, ["csv", "parquet"]))


def main() -> None:
    parts = ["peers", "drift", "start", "memory"]
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--tables", nargs="+", default=HEADLINE_TABLES)
    arguments.add_argument("--cache", type=Path, help="a folder of your own that keeps fitted models between runs")
    options = arguments.parse_args()
    suite = load_tables(options.data)
    with tempfile.TemporaryDirectory() as scratch:
        cache = options.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        for part in (peers, drift):
            if part.__name__ in options.only:
                part([suite[name] for name in options.tables], cache)
        for part in (start, memory):
            if part.__name__ in options.only:
                part(suite[COMMAND_TABLE], cache, Path(scratch))


if __name__ == "__main__":
    main()
