"""What the benchmarks share: the real tables, the peers fitted to them, timing and Markdown tables.

The tables are not part of the project. A data folder holds `manifest.json` (each table's name, task, target, group
and rows), `peers.json` (the peers' test errors) and one Parquet file a table, with a `split` column.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

PEERS = ("catboost", "lightgbm", "xgboost")
HEADLINE_TABLES = ("california_houses", "diamonds", "adult", "higgs_18k", "letter")
SMOKE_TABLES = ("ct_slice_head",)
GROWBOOST = (sys.executable, "-m", "growboost.cli")


@dataclass(frozen=True)
class Part:
    x: pl.DataFrame
    y: np.ndarray
    group: np.ndarray | None


@dataclass(frozen=True)
class SuiteTable:
    name: str
    task: str
    target: str
    group: str | None
    rows: int
    peer_errors: dict[str, float]
    path: Path

    def frame(self, split: str) -> pl.DataFrame:
        """The `train`, `valid` or `test` rows, with their target and group."""
        return pl.read_parquet(self.path).filter(pl.col("split") == split).drop("split")

    def part(self, split: str) -> Part:
        frame = self.frame(split)
        group = frame[self.group].to_numpy() if self.group else None
        return Part(frame.drop(self.target, *filter(None, [self.group])), frame[self.target].to_numpy(), group)

    def error(self, part: Part, scores: np.ndarray) -> float:
        """RMSE, log loss or 1 - NDCG@10, by scikit-learn. Probabilities are in the order of the sorted labels."""
        from sklearn import metrics

        if self.task == "regression":
            return float(metrics.root_mean_squared_error(part.y, scores))
        if self.task != "ranking":
            return float(metrics.log_loss(part.y, scores / scores.sum(axis=1, keepdims=True, dtype=np.float64)))
        queries = [part.group == query for query in np.unique(part.group[part.y > 0])]
        return 1 - statistics.fmean(metrics.ndcg_score([2.0 ** part.y[q] - 1], [scores[q]], k=10) for q in queries)

    def scores(self, model: Any, x: Any) -> np.ndarray:
        """What `error` takes, from any fitted estimator or `Predictor`."""
        return model.predict_proba(x) if self.task in ("binary", "multiclass") else model.predict(x)

    def fit(self, kind: str = "GrowNet", **parameters: Any) -> Any:
        """Fit our `GrowNet`, `RGF` or `Blend` estimator on `train`, choosing on `valid`."""
        import growboost.train

        train, valid = self.part("train"), self.part("valid")
        groups = {"group": train.group, "group_val": valid.group} if self.group else {}
        estimator = getattr(growboost.train, kind + _role(self.task))(**parameters)
        return estimator.fit(train.x, train.y, X_val=valid.x, y_val=valid.y, **groups)


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder of real tables")
    return result


def load_tables(folder: Path) -> dict[str, SuiteTable]:
    """Every table by name, smallest first."""
    errors = json.loads((folder / "peers.json").read_text())
    entries = sorted(json.loads((folder / "manifest.json").read_text()), key=lambda entry: entry["rows"])
    return {
        entry["name"]: SuiteTable(
            *(entry[key] for key in ("name", "task", "target", "group", "rows")),
            peer_errors=errors[entry["name"]],
            path=folder / f"{entry['name']}.parquet",
        )
        for entry in entries
    }


def accuracy_suite(folder: Path) -> list[SuiteTable]:
    tables = load_tables(folder).values()
    return [table for table in tables if table.task != "ranking" and table.name not in SMOKE_TABLES]


def suite_score(ratios: Iterable[float]) -> float:
    """The geometric mean of error ratios, each clipped so that no one table decides it."""
    return statistics.geometric_mean(min(max(ratio, 0.8), 1.25) for ratio in ratios)


def peer_frame(x: pl.DataFrame, like: Any = None) -> Any:
    """A pandas frame as the peers want it: times as days, and text as categories, with the levels of `like`."""
    frame = x.with_columns(
        pl.selectors.by_dtype(pl.Date, pl.Datetime).dt.epoch("s") / 86_400,
        pl.col(pl.Boolean).cast(pl.Float32),
        pl.col(pl.String).fill_null("NA"),
    ).to_pandas()
    for name in x.select(pl.col(pl.String)).columns:
        frame[name] = frame[name].astype("category")
        if like is not None:
            levels = like[name].cat.categories
            frame[name] = frame[name].cat.set_categories(levels).fillna(levels[0])
    return frame


def fit_peer(peer: str, task: str, train: Part, valid: Part, **parameters: Any) -> tuple[Any, float]:
    """Return the fitted peer and the seconds its fit took. It scores `peer_frame(x, like=peer_frame(train.x))`.

    CatBoost runs at its defaults; the others stop early, with settings that suit most tables.
    """
    x = peer_frame(train.x)
    x_valid = peer_frame(valid.x, like=x)
    y, y_valid = train.y, valid.y
    if task in ("binary", "multiclass"):
        y, y_valid = (np.searchsorted(np.unique(train.y), labels) for labels in (y, y_valid))
    rate, n_trees = (0.1, 1000) if len(x) > 200_000 else (0.05, 3000)
    shared = {"n_estimators": n_trees, "learning_rate": rate, "colsample_bytree": 0.8, "subsample": 0.8}
    arguments: dict[str, Any] = {"eval_set": [(x_valid, y_valid)]}
    if peer == "catboost":
        import catboost

        model = getattr(catboost, "CatBoost" + _role(task))(verbose=0, allow_writing_files=False, **parameters)
        text = list(x.select_dtypes("category"))
        arguments = {"eval_set": catboost.Pool(x_valid, y_valid, text, group_id=valid.group)}
        x, y = catboost.Pool(x, y, text, group_id=train.group), None
    elif peer == "lightgbm":
        import lightgbm

        own = {"num_leaves": 63, "reg_lambda": 1, "subsample_freq": 1, "verbose": -1}
        model = getattr(lightgbm, "LGBM" + _role(task))(**shared | own | parameters)
        arguments["callbacks"] = [lightgbm.early_stopping(100, verbose=False)]
    else:
        import xgboost

        own = {"max_depth": 7, "early_stopping_rounds": 100, "enable_categorical": True}
        model = getattr(xgboost, "XGB" + _role(task))(**shared | own | parameters)
        arguments["verbose"] = False
    if task == "ranking" and peer != "catboost":
        arguments |= {"group": _run_lengths(train.group), "eval_group": [_run_lengths(valid.group)]}
    return timed(lambda: model.fit(x, y, **arguments))


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    """Run `job` once; return its result and its seconds."""
    start = time.perf_counter()
    result = job()
    return result, time.perf_counter() - start


def median_seconds(job: Callable[[], Any], budget: float = 0.5) -> float:
    """The median time of `job` after one warm-up call, over about `budget` seconds and at least three calls."""
    job()
    times: list[float] = []
    spent = 0.0
    while len(times) < 3 or spent < budget:
        times.append(timed(job)[1])
        spent += times[-1]
    return statistics.median(times)


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_bytes: int
    output: str


def run_process(command: Sequence[str | Path], timeout: float | None = None, **options: Any) -> Finished | None:
    """Run a command on Linux, which must succeed. Return None if it was stopped at `timeout` seconds."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=out, stderr=errors, **options) as process:
            # Read from /proc while it runs: the peak that wait4 reports starts from this process's own.
            while process.poll() is None:
                status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
                peak = int(status[0]) * 1024 if status else peak
                if timeout and time.perf_counter() - start > timeout:
                    process.kill()
                    return None
                time.sleep(0.01)
        seconds = time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return Finished(seconds, peak, out.read())


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print Markdown, row by row as `rows` yields them, with floats at three or four significant digits."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if value == 0 or not 1e-3 <= abs(value) < math.inf:
        return f"{value:.2g}"
    return f"{value:,.{max(0, 3 - max(0, math.floor(math.log10(abs(value) * 5))))}f}"


def _role(task: str) -> str:
    return {"regression": "Regressor", "ranking": "Ranker"}.get(task, "Classifier")


def _run_lengths(group: np.ndarray) -> np.ndarray:
    return pl.Series(group).rle().struct.field("len").to_numpy()
