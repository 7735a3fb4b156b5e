"""How close reasons are to exact Shapley values, and what they cost.

Errors are over every column of 40 test rows, as a share of the standard deviation of the model's test scores.
Each model is a default one, fitted to the first columns of a real table. The reference enumerates every coalition, from
the definition. Rows with up to 10 untypical columns are enumerated by `explain` too; wider ones are sampled.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import suite

import growboost.train
from growboost.export import graph_bytes
from growboost.serve import Predictor
from growboost.tables import to_inputs

N_ROWS = 40
N_TRAINING_ROWS = 5000
CASES = (("california_houses", 8), ("year_msd_12f", 12), ("adult", 14), ("higgs_18k", 14))


def exact_values(predictor: Predictor, numeric: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """One row's Shapley values for the last score, (n_columns,)."""
    n, n_numeric = len(predictor.schema.columns), len(numeric)
    typical = np.array([column.typical for column in predictor.schema.columns], object)
    own = np.indices([2] * n, dtype=bool).reshape(n, -1).T
    scores = predictor.scores(
        np.where(own[:, :n_numeric], numeric, typical[:n_numeric].astype(float)),
        np.where(own[:, n_numeric:], categorical, typical[n_numeric:]),
    )[:, -1]
    weights = np.array([1 / (n * math.comb(n - 1, size)) for size in range(n)])
    sizes = own.sum(axis=1)
    return np.array([weights[sizes[~has]] @ (scores[has] - scores[~has]) for has in own.T])


def accuracy(table: suite.SuiteTable, n_columns: int, kind: str) -> list[Any]:
    train, x = table.part("train"), table.part("test").x
    estimator = getattr(growboost.train, kind + ("Regressor" if table.task == "regression" else "Classifier"))()
    estimator.fit(train.x[:N_TRAINING_ROWS, :n_columns], train.y[:N_TRAINING_ROWS])
    predictor = Predictor(graph_bytes(estimator.model_), threads=1)
    names = [column.name for column in predictor.schema.columns]
    numeric, categorical = to_inputs(x, predictor.schema)
    scores = predictor.scores(numeric, categorical)[:, -1]

    seconds = suite.median_seconds(lambda: predictor.explain(x[:N_ROWS], 3))
    reasons = predictor.explain(x[:N_ROWS], len(names))
    places = reasons.select(pl.selectors.starts_with("reason_")).to_numpy()
    ours = np.take_along_axis(reasons.select(r"^contribution_\d+$").to_numpy(), places.argsort(axis=1), axis=1)
    exact = np.array([exact_values(predictor, numeric[row], categorical[row]) for row in range(N_ROWS)])
    errors = np.abs(ours - exact[:, np.argsort(names)]) / scores.std()
    gap = (
        np.abs(reasons.select(pl.selectors.float()).sum_horizontal().to_numpy() - scores[:N_ROWS]).max() / scores.std()
    )
    return [table.name, kind, len(names), errors.mean(), errors.max(), gap, 1000 * seconds / N_ROWS]


def widths() -> Iterator[list[Any]]:
    """The time of one row, on untrained networks of the default size."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from factories import make_frame, make_model

    for n_columns in (30, 200, 2000):
        size = {"n_learners": 6, "d_hidden": 64, "n_knots": 49, "width": 4}
        model = make_model(n_numeric=n_columns, n_categorical=0, size=size)
        predictor, row = Predictor(graph_bytes(model), threads=1), make_frame(model.schema, 1)
        yield [n_columns, 1000 * suite.median_seconds(lambda: predictor.explain(row, 3))]  # noqa: B023


def main() -> None:
    tables = suite.load_tables(suite.parser(__doc__).parse_args().data)
    header = ["Table", "Model", "Columns", "Mean error", "Largest error", "Largest gap in the sum", "ms a row"]
    rows = (accuracy(tables[name], n_columns, kind) for name, n_columns in CASES for kind in ("GrowNet", "RGF"))
    suite.print_table(header, rows)
    suite.print_table(["Columns", "ms a row"], widths())


if __name__ == "__main__":
    main()
