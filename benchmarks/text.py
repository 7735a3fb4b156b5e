"""Tables with text: error, training time, scoring speed and file size, beside CatBoost with `text_features`.

The folder's manifest names each table's `text_columns`, which only CatBoost is told, and its `peers.json` holds that
CatBoost's test error. Our time is the whole `growboost train`, start-up included; the peer's is its fit alone.
Scoring is on one thread. The single row has a text of about 60 words, and CatBoost gets it as a list, its quickest way.
"""

import json
import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from suite import (
    GROWBOOST,
    SuiteTable,
    load_tables,
    median_seconds,
    parser,
    peer_frame,
    print_table,
    run_process,
    timed,
)

from growboost.serve import Predictor

ROW_WORDS = 60
HEADER = (
    "Table",
    "Read as text",
    "Test error",
    "Over CatBoost's",
    "`train`, s",
    "MB",
    "One row, µs",
    "Batch, µs a row",
)
PEER_HEADER = ("CatBoost's fit, s", "`train` over that", "One row, times as fast", "Batch, times as fast")


def train(table: SuiteTable, options: list[str], folder: Path) -> tuple[Path, float]:
    """Return the graph, and the seconds that training took."""
    data, valid, model, graph = (folder / name for name in ("t.parquet", "v.parquet", "m.growboost", "m.onnx"))
    table.frame("train").write_parquet(data)
    table.frame("valid").write_parquet(valid)
    done = run_process([*GROWBOOST, "train", data, "--valid", valid, "--target", table.target, "-o", model, *options])
    run_process([*GROWBOOST, "export", model, "-o", graph])
    return graph, done.seconds


def fit_catboost(table: SuiteTable, texts: list[str], iterations: int) -> tuple[Any, float]:
    import catboost

    def pool(split: str) -> catboost.Pool:
        part = table.part(split)
        categories = [name for name in part.x.select(pl.col(pl.String)).columns if name not in texts]
        return catboost.Pool(catboost_frame(part.x, texts), part.y, categories, text_features=texts)

    kind = catboost.CatBoostRegressor if table.task == "regression" else catboost.CatBoostClassifier
    model = kind(iterations=iterations, verbose=0, allow_writing_files=False)
    return timed(partial(model.fit, pool("train"), eval_set=pool("valid")))


def catboost_frame(x: pl.DataFrame, texts: list[str]) -> Any:
    return peer_frame(x).astype(dict.fromkeys(texts, str))


def long_row(x: pl.DataFrame, texts: list[str]) -> pl.DataFrame:
    """The first row, with its longest text column filled up from the rows after it."""
    name = max(texts, key=lambda name: x[name].str.len_chars().mean())
    return x.head(1).with_columns(
        pl.lit(" ".join(" ".join(x[name].drop_nulls()[:100]).split()[:ROW_WORDS])).alias(name)
    )


def measure(table: SuiteTable, texts: list[str], options: list[str], iterations: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        graph, seconds = train(table, options, Path(folder))
        predictor, n_bytes = Predictor(graph, threads=1, device="cpu"), graph.stat().st_size
    test, score = table.part("test"), partial(table.scores, predictor)
    error, row = table.error(test, score(test.x)), long_row(test.x, texts)
    one, batch = (median_seconds(partial(score, rows)) for rows in (row.row(0, named=True), test.x))
    found = ", ".join(column.name for column in predictor.schema.categorical if column.has_words)
    cells = [table.name, found, error, error / table.peer_errors["catboost_text"], seconds, n_bytes / 1e6]
    cells += [one * 1e6, batch * 1e6 / len(test.x)]
    if iterations:
        model, peer_seconds = fit_catboost(table, texts, iterations)
        peer = partial(model.predict if table.task == "regression" else model.predict_proba, thread_count=1)
        peer_one = median_seconds(partial(peer, catboost_frame(row, texts).iloc[0].tolist()))
        peer_batch = median_seconds(partial(peer, catboost_frame(test.x, texts)))
        cells += [peer_seconds, seconds / peer_seconds, peer_one / one, peer_batch / batch]
    return cells


def main() -> None:
    options = parser(__doc__)
    options.set_defaults(data=options.get_default("data") / "wide")
    options.add_argument("tables", nargs="*", help="by default, every table that has text")
    options.add_argument("--model", default="auto")
    options.add_argument(
        "--iterations", type=int, default=1000, help="CatBoost's; its default takes minutes, and 0 leaves it out"
    )
    arguments = options.parse_args()
    tables = load_tables(arguments.data)
    texts = {own["name"]: own["text_columns"] for own in json.loads((arguments.data / "manifest.json").read_text())}
    names = arguments.tables or [name for name in tables if texts[name]]
    rows = [measure(tables[name], texts[name], ["--model", arguments.model], arguments.iterations) for name in names]
    print_table(HEADER + PEER_HEADER * bool(arguments.iterations), rows)
    print(f"\nGeometric mean of the error over CatBoost's: {statistics.geometric_mean(row[3] for row in rows):.3f}")


if __name__ == "__main__":
    main()
