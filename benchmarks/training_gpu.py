"""Training on a GPU: two real tables beside XGBoost, where its GPU build is installed, and the paper's large shape.

Times are for a second fit in the process, so compiled kernels are at hand, and they include reading the table.
"""

import importlib.util
from collections.abc import Iterator
from functools import partial

import numpy as np
import suite
import torch
from sklearn.metrics import roc_auc_score
from suite import SuiteTable

from growboost.train import GrowNetClassifier

PAPER_SHAPE = {"n_stages": 30, "max_learners": None, "patience": None, "d_hidden": 16, "n_layers": 2}
PAPER_SHAPE |= {"grow_epochs": 1, "correct_epochs": 1, "device": "cuda"}


def xgboost(table: SuiteTable, depth: int) -> tuple[float, float]:
    def fit() -> object:
        parts = map(table.part, ("train", "valid"))
        return suite.fit_peer("xgboost", table.task, *parts, max_depth=depth, device="cuda")[0]

    (model, seconds), test = suite.timed(fit), table.part("test")
    x = suite.peer_frame(test.x, like=suite.peer_frame(table.part("train").x))
    return table.error(test, table.scores(model, x)), seconds


def real_rows(table: SuiteTable) -> Iterator[list]:
    has_peer = importlib.util.find_spec("xgboost") is not None
    peer = min((*xgboost(table, depth), depth) for depth in (7, 14)) if has_peer else None
    for preset in ("fast", "default", "best"):
        table.fit(device="cuda", preset=preset, last_stage=2)
        (model, seconds), test = suite.timed(partial(table.fit, device="cuda", preset=preset)), table.part("test")
        error = table.error(test, table.scores(model, test.x))
        beside = [peer[2], error / peer[0], seconds / peer[1]] if peer else ["no XGBoost", "", ""]
        yield [table.name, preset, f"{error:.4g}", seconds, *beside]


def large_row(n_rows: int) -> list:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n_rows + 20_000, 28), np.float32)
    y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3:10].sum(1) / 3 + rng.standard_normal(len(x)) > 0
    GrowNetClassifier(**PAPER_SHAPE, last_stage=2).fit(x[:200_000], y[:200_000])
    model, seconds = suite.timed(lambda: GrowNetClassifier(**PAPER_SHAPE).fit(x[:n_rows], y[:n_rows]))
    return [f"{n_rows:,}", seconds, float(roc_auc_score(y[n_rows:], model.predict_proba(x[n_rows:])[:, 1]))]


def main() -> None:
    tables = suite.load_tables(suite.parser(__doc__).parse_args().data)
    print(torch.cuda.get_device_name())
    header = ["Table", "Preset", "Test error", "Seconds", "XGBoost's best depth", "Error over its", "Time over its"]
    suite.print_table(header, (row for name in ("covertype", "nycflights13") for row in real_rows(tables[name])))
    header = ["Rows of 28 numbers, 30 learners of 16 units", "Seconds", "Test AUC"]
    suite.print_table(header, map(large_row, (1_000_000, 10_000_000)))


if __name__ == "__main__":
    main()
