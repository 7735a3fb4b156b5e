"""One timed job of `features.py`, in a process of its own: `speed_jobs.py FOLDER JOB ARGUMENT...`.

It prints its seconds and, for a fit, its test error. FOLDER holds the tables, and the models that earlier jobs saved.
"""

import json
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import suite

TASKS = ("regression", "binary", "multiclass", "ranking")
LIGHTGBM_DEFAULTS = {"n_estimators": 100, "learning_rate": 0.1, "num_leaves": 31, "reg_lambda": 0}
LIGHTGBM_DEFAULTS |= {"colsample_bytree": 1, "subsample": 1}


def made_up(task: str, n_rows: int, n_numbers: int) -> pl.DataFrame:
    """A table in the suite's form, with steps, products, categories and gaps. Its target is `y`."""
    rng = np.random.default_rng(n_rows)
    x, shop, kind = rng.normal(size=(n_numbers, n_rows)), rng.zipf(1.3, n_rows) % 200, rng.integers(0, 5, n_rows)
    signal = np.sin(2 * x[0]) + x[1] * x[2] + (x[3] > 0.5) * x[4] + np.abs(x[5:10]).sum(0) / 2 + (kind == 2) * x[0]
    signal += rng.normal(size=200)[shop] / 2 + rng.normal(size=n_rows) / 2
    x[5, rng.random(n_rows) < 0.1] = np.nan
    query = np.arange(n_rows) // 25
    table = pl.DataFrame({f"x{index}": column.round(4) for index, column in enumerate(x)}, nan_to_null=True)
    table = table.with_columns(shop=pl.format("shop {}", pl.Series(shop)), kind=pl.format("kind {}", pl.Series(kind)))
    table = table.with_columns(split=np.array(["valid", "test", *["train"] * 8])[query % 10])
    cuts = {"binary": [0.7], "multiclass": [0.2, 0.4, 0.6, 0.8], "ranking": [0.6, 0.85, 0.95]}
    y = np.digitize(signal, np.quantile(signal, cuts[task])) if task in cuts else signal
    return table.with_columns(y=y, **{"query": query} if task == "ranking" else {})


def write_tables(folder: Path, n_rows: int, n_numbers: int) -> None:
    for task in TASKS:
        made_up(task, n_rows, n_numbers).write_parquet(folder / task)
        for split in ("train", "valid"):
            open_table(folder, task).frame(split).write_csv(folder / f"{task}-{split}.csv")


def open_table(folder: Path, task: str) -> suite.SuiteTable:
    return suite.SuiteTable(task, task, "y", "query" if task == "ranking" else None, 0, {}, folder / task)


def read(folder: Path, who: str) -> dict[str, float]:
    from reading import read_whole

    job = pl.read_csv if who == "polars" else read_whole
    return {"seconds": suite.median_seconds(lambda: job(folder / "regression-train.csv"))}


def encode(folder: Path, who: str) -> dict[str, float]:
    """From typed columns to what training reads: our knots and positions, or LightGBM's bins."""
    train = open_table(folder, "regression").part("train")
    if who == "lightgbm":
        import lightgbm

        x = suite.peer_frame(train.x)
        return {"seconds": suite.median_seconds(lambda: lightgbm.Dataset(x, params={"verbose": -1}).construct())}
    import torch
    from reading import schema_of

    from growboost.tables import as_table, conform
    from growboost.train.core.problem import Problem, Rows
    from growboost.train.grownet.config.recipe import Recipe
    from growboost.train.grownet.encoding.encoded import encode
    from growboost.train.grownet.kernels import plain
    from growboost.train.grownet.network.embedding import Embedding
    from growboost.train.losses.regression import SquaredError

    schema = schema_of(train.x)
    rows = Rows(
        conform(as_table(train.x).read(), schema.columns), train.y[:, None], None, None, np.arange(len(train.y))
    )

    def job() -> None:
        embedding = Embedding(Problem(schema, rows, None, rows), Recipe(), plain, torch.device("cpu"))
        encode(rows, embedding.blank, schema, SquaredError(), 1.0)

    return {"seconds": suite.median_seconds(job)}


def fit(folder: Path, who: str, task: str, effort: str = "default") -> dict[str, float]:
    """Imports are not timed, so a first fit of a few rows pays for them. `after` is the time since the fit ended."""
    table = open_table(folder, task)
    train, valid, test = map(table.part, ("train", "valid", "test"))
    if who in suite.PEERS:
        __import__(who)
        model, seconds = suite.fit_peer(who, task, train, valid, **LIGHTGBM_DEFAULTS if effort == "fast" else {})
    else:
        import growboost.train

        getattr(growboost.train, f"{who}Regressor")(preset="fast").fit(train.x[:50], np.arange(50.0))
        model, seconds = suite.timed(lambda: table.fit(who, preset=effort))

    def keep_and_score() -> float:
        if effort == "default":
            (folder / f"{who}-{task}.pickle").write_bytes(pickle.dumps(model))
        x = suite.peer_frame(test.x, like=suite.peer_frame(train.x)) if who in suite.PEERS else test.x
        return table.error(test, table.scores(model, x))

    error, after = suite.timed(keep_and_score)
    return {"seconds": seconds, "error": error, "after": after}


def export(folder: Path, who: str) -> dict[str, float]:
    """A peer saves its own format, which is less work: none of them exports text categories to ONNX."""
    model = _fitted(folder, who)
    if who in suite.PEERS:
        save = getattr(model, "booster_", model).save_model
        return {"seconds": suite.median_seconds(lambda: save(str(folder / "peer.ubj")))}
    from growboost.export import export_onnx

    return {"seconds": suite.median_seconds(lambda: export_onnx(model, folder / f"{who}.onnx"))}


def score(folder: Path, who: str, rows: str) -> dict[str, float]:
    x = open_table(folder, "regression").part("train").x
    if who in suite.PEERS:
        model, frame = _fitted(folder, who), suite.peer_frame(x)
    else:
        from growboost.serve import Predictor

        model, frame = Predictor(folder / f"{who}.onnx", device="cpu"), x.to_pandas()
    frame = frame.head(1) if rows == "one" else frame
    return {"seconds": suite.median_seconds(lambda: model.predict(frame))}


def _fitted(folder: Path, who: str) -> Any:
    return pickle.loads((folder / f"{who}-regression.pickle").read_bytes())


if __name__ == "__main__":
    folder, name, *arguments = sys.argv[1:]
    jobs = {job.__name__: job for job in (read, encode, fit, export, score)}
    print(json.dumps(jobs[name](Path(folder), *arguments)))
