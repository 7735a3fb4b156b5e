"""Scoring speed on one thread beside CatBoost, LightGBM and XGBoost, and the costs of the `predict` command.

`peers` fits the default model, the forest and the three on each table, which takes some minutes unless --cache holds
them from an earlier run. We get the raw table, and once with its strings as pandas categories. The peers get
pandas frames whose categories are already coded, and their quickest calls. `reasons` sets `explain` beside CatBoost's
SHAP values. A ratio is the peer's time over ours, so above 1 we are faster.
"""

import itertools
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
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
from growboost.models import load_model
from growboost.models.file import model_to_bytes
from growboost.serve import Predictor
from growboost.serve.scoring.drift import DriftCounter
from growboost.tables import to_inputs

N_ROWS = 100_000
MODELS = {"GrowBoost": "default", "RGF": "forest"}
SLOW_SECONDS = 0.4  # Whatever needs longer for all the rows is timed on a tenth of them, and scaled.
EXPLAINED_ROWS = (1, 1000)
COMMAND_TABLE = "diamonds"
PREDICT = [sys.executable, "-m", "growboost.cli", "predict"]
# A child inherits its parent's peak, so a small process stands between.
PEAK = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"


def cached(path: Path, make: Callable[[], bytes]) -> Path:
    if not path.exists():
        path.write_bytes(make())
    return path


def our_model(table: SuiteTable, cache: Path, kind: str = "GrowBoost") -> bytes:
    """The cache holds the fit and not its graph, so that a change to the exporter shows."""
    path = cached(cache / f"{table.name}.{kind}.growboost", lambda: model_to_bytes(table.fit(kind).model_))
    return graph_bytes(load_model(path))


def peer_model(peer: str, table: SuiteTable, cache: Path) -> Any:
    def fit() -> bytes:
        return pickle.dumps(fit_peer(peer, table.task, table.part("train"), table.part("valid"))[0])

    return pickle.loads(cached(cache / f"{table.name}.{peer}.pickle", fit).read_bytes())


def peer_scorer(peer: str, table: SuiteTable, cache: Path) -> Callable[[Any], Any]:
    model = peer_model(peer, table, cache)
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
    tenth = min(timed(lambda: score(rows[: N_ROWS // 10]))[1] for _ in range(2))
    return 10 * tenth if 10 * tenth > SLOW_SECONDS else min(timed(lambda: score(rows))[1] for _ in range(3))


def row_seconds(score: Callable[[Any], Any], row: Any) -> float:
    return median_seconds(lambda: score(row), 0.05)


def time_table(table: SuiteTable, cache: Path) -> Iterator[tuple[str, str, list[float]]]:
    """Yield each case and model of ours, with our seconds and then each peer's."""
    ours = {
        name: partial(table.scores, Predictor(our_model(table, cache, kind), threads=1, device="cpu"))
        for kind, name in MODELS.items()
    }
    peers = [peer_scorer(peer, table, cache) for peer in PEERS]
    rows = many_rows(table)
    frame, coded = rows.to_pandas(), peer_frame(rows, like=peer_frame(table.part("train").x))
    categories = frame.astype(dict.fromkeys(coded.select_dtypes("category"), "category"))
    batches = {"pandas frame": frame, "pandas categories": categories, "polars frame": rows}
    singles = {"pandas frame": frame[:1].copy(), "polars frame": rows[:1], "dict": rows.row(0, named=True)}
    groups = [("100,000 rows", batch_seconds, coded, batches), ("One row", row_seconds, coded[:1].copy(), singles)]
    if all(dtype.is_numeric() for dtype in rows.dtypes):
        row = rows[:1].cast(pl.Float64).to_numpy(order="c", writable=True)
        groups.append(("One row", row_seconds, row, {"NumPy for all": row}))
    for size, measure, peers_data, forms in groups:
        theirs = [measure(score, peers_data) for score in peers]
        for (form, data), (name, score) in itertools.product(forms.items(), ours.items()):
            yield f"{size}, {form}", name, [measure(score, data), *theirs]


def peers(tables: list[SuiteTable], cache: Path) -> None:
    times: dict[str, dict[str, dict[str, list[float]]]] = {name: {} for name in MODELS.values()}
    for table in tables:
        for case, model, seconds in time_table(table, cache):
            times[model].setdefault(case, {})[table.name] = seconds
    lines = []
    for model, cases in times.items():
        for case, by_table in cases.items():
            means = list(map(statistics.geometric_mean, zip(*by_table.values(), strict=True)))
            for name, (ours, *theirs) in (by_table | {"**geometric mean**": means}).items():
                own = f"{ours * 1e6:,.0f} µs" if case.startswith("One") else f"{ours * 1e3:,.0f} ms"
                lines.append((model, case, name, own, *(peer / ours for peer in theirs)))
    print_table(["Model", "Case", "Table", "growboost", *(f"{peer} / growboost" for peer in PEERS)], lines)


def reasons(tables: list[SuiteTable], cache: Path) -> None:
    """CatBoost explains its trees against their training rows, and we a model against a typical row."""
    import catboost

    def measure(table: SuiteTable) -> Iterator[tuple]:
        model, rows = peer_model("catboost", table, cache), many_rows(table)
        ours = [Predictor(our_model(table, cache, kind), threads=1, device="cpu") for kind in MODELS]
        coded = peer_frame(rows[: max(EXPLAINED_ROWS)], like=peer_frame(table.part("train").x))

        def shap_values(frame: Any) -> Any:
            pool = catboost.Pool(frame, cat_features=list(frame.select_dtypes("category")))
            return model.get_feature_importance(pool, type="ShapValues", thread_count=1)

        for n_rows in EXPLAINED_ROWS:
            theirs = min(timed(partial(shap_values, coded[:n_rows]))[1] for _ in range(2)) / n_rows
            some = rows[: min(n_rows, 50)]  # Each of our rows is scored apart, so more would cost the same each.
            own = [median_seconds(partial(predictor.explain, some), 0.05) / len(some) for predictor in ours]
            yield table.name, f"{n_rows:,}", *(cell for seconds in own for cell in (1e3 * seconds, theirs / seconds))

    header = [cell for name in MODELS.values() for cell in (f"{name}, ms a row", f"catboost / {name}")]
    print_table(["Reasons on", "Rows", *header], itertools.chain.from_iterable(map(measure, tables)))


def drift(tables: list[SuiteTable], cache: Path) -> None:
    def measure(table: SuiteTable) -> tuple:
        predictor, rows = Predictor(our_model(table, cache), threads=1, device="cpu"), many_rows(table)
        scoring = batch_seconds(partial(table.scores, predictor), rows)
        counting = median_seconds(
            partial(DriftCounter(predictor.schema).update, *to_inputs(rows, predictor.schema)), 0.1
        )
        return table.name, scoring * 1e3, counting * 1e3, f"{counting / scoring:.1%}"

    print_table(["Table", "Scoring 100,000 rows, ms", "Counting their drift, ms", "Added"], map(measure, tables))


def start(table: SuiteTable, model: Path, folder: Path) -> None:
    many_rows(table).head(10).write_csv(folder / "ten.csv")
    commands = [
        [*PREDICT, model, folder / "ten.csv", "-o", folder / "out.csv"],
        [sys.executable, "-c", "import onnxruntime, polars"],
    ]
    # An installed package has its bytecode, so the first run of each command writes that and is not counted.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, check=True, capture_output=True, env=environment)
    runs = [[timed(partial(run, command))[1] for command in commands] for _ in range(11)]
    ours, imports = np.median(runs[1:], axis=0).tolist()
    header = ["predict on 10 rows, ms", "Importing onnxruntime and polars, ms", "Ratio"]
    print_table(header, [(ours * 1e3, imports * 1e3, ours / imports)])


def memory(table: SuiteTable, model: Path, folder: Path) -> None:
    block = many_rows(table).lazy()

    def measure(suffix: str) -> tuple:
        source, output, peaks = folder / f"rows.{suffix}", folder / f"out.{suffix}", []
        for n_rows in (1_000_000, 10_000_000):
            getattr(pl.concat([block] * (n_rows // N_ROWS)), f"sink_{suffix}")(source)
            command = [sys.executable, "-c", PEAK, *PREDICT, model, source, "-o", output]
            process, seconds = timed(partial(subprocess.run, command, check=True, capture_output=True))
            peaks.append(int(process.stdout) / 1024)
        return suffix, *peaks, peaks[1] / peaks[0], f"{n_rows / seconds:,.0f}"

    header = ["Format", "Peak MB, 1M rows", "Peak MB, 10M rows", "Ratio", "Rows a second"]
    print_table(header, map(measure, ["csv", "parquet"]))


def main() -> None:
    parts = ["peers", "reasons", "drift", "start", "memory"]
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--tables", nargs="+", default=HEADLINE_TABLES)
    arguments.add_argument("--cache", type=Path, help="a folder of your own that keeps fitted models between runs")
    options = arguments.parse_args()
    folders = [manifest.parent for manifest in options.data.glob("**/manifest.json")]
    suite = {name: table for folder in folders for name, table in load_tables(folder).items()}
    with tempfile.TemporaryDirectory() as scratch:
        cache = options.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        for part in (peers, reasons, drift):
            if part.__name__ in options.only:
                part([suite[name] for name in options.tables], cache)
        for part in (start, memory):
            if part.__name__ in options.only:
                model = cached(Path(scratch, "model.onnx"), partial(our_model, suite[COMMAND_TABLE], cache))
                part(suite[COMMAND_TABLE], model, Path(scratch))


if __name__ == "__main__":
    main()
