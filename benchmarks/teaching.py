"""The default model on real tables, beside the peers' recorded errors. Name one or more checks.

wide     the plain tables of `wide/`, whose training and validation rows are one table, against default CatBoost
suite    the first suite against default CatBoost
best     `preset="best"` with 90 s against AutoGluon; run it on one core, as that was: `taskset -c 0 python ...`
control  the student against one MLP of the same scoring cost, taught on the same rows
rare     five seeds on a class with under 2% of the rows
"""

import json
import statistics
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl
import suite
from suite import SuiteTable, print_table, suite_score

from growboost.export.network import _live_units
from growboost.models import Network
from growboost.train import GrowBoostClassifier, GrowBoostRegressor
from growboost.train.teaching import student

HELD_BACK = ("blood_transfusion", "abalone", "marketing_campaign", "hr_job_change", "hotel_bookings")
BEST_SECONDS = 90
MLP_LAYERS = 3


def plain_tables(folder: Path) -> list[SuiteTable]:
    entries = json.loads((folder / "wide" / "manifest.json").read_text())
    plain = {entry["name"] for entry in entries if not (entry["text_columns"] or entry["exposure"] or entry["entity"])}
    return [table for name, table in suite.load_tables(folder / "wide").items() if name in plain]


def fit_whole(table: SuiteTable, **parameters: Any) -> Any:
    """Text columns are named as categories, as the peers had them."""
    frame = pl.concat([table.frame("train"), table.frame("valid")])
    x = frame.drop(table.target)
    estimator = (GrowBoostRegressor if table.task == "regression" else GrowBoostClassifier)(**parameters)
    return estimator.fit(x, frame[table.target], categorical=x.select(pl.col(pl.String)).columns)


def held_out_error(table: SuiteTable, estimator: Any) -> float:
    test = table.part("test")
    return table.error(test, table.scores(estimator, test.x))


def against_catboost(tables: list[SuiteTable], n_seeds: int, whole: bool) -> None:
    ratios, honesty = {}, []

    def rows() -> Iterator[list]:
        for table in tables:
            errors, reported, start = [], [], time.perf_counter()
            seeds = range(n_seeds if table.rows < 100_000 else 1)
            for seed in seeds:
                fit = fit_whole(table, random_state=seed) if whole else table.fit("GrowBoost", random_state=seed)
                errors.append(held_out_error(table, fit))
                reported.append(next(iter(fit.model_.training.validation["metrics"].values()))["value"])
            ratios[table.name] = statistics.fmean(errors) / table.peer_errors["catboost"]
            honesty.append(statistics.fmean(reported) / statistics.fmean(errors))
            name = table.name + " (held back)" * (table.name in HELD_BACK)
            yield [name, ratios[table.name], honesty[-1], (time.perf_counter() - start) / len(seeds)]

    print_table(["Table", "Error over CatBoost's", "Reported over test error", "Seconds"], rows())
    print(f"\nScore {suite_score(ratios.values()):.3f}; worst {max(ratios.values()):.3f}.")
    if held_back := [ratio for name, ratio in ratios.items() if name in HELD_BACK]:
        print(f"On the {len(held_back)} that were held back, {suite_score(held_back):.3f}.")
    print(f"The reported figure is {statistics.geometric_mean(honesty):.3f} of the test error.")


def against_autogluon(tables: list[SuiteTable]) -> None:
    rows = []
    for table in (table for table in tables if "autogluon" in table.peer_errors):
        fit, seconds = suite.timed(lambda own=table: fit_whole(own, preset="best", time_limit=BEST_SECONDS))
        rows.append(
            [table.name, seconds, len(fit.model_.members), held_out_error(table, fit) / table.peer_errors["autogluon"]]
        )
    print_table(["Table", "Seconds", "Members", "Error over AutoGluon's"], rows)
    print(f"\nScore {suite_score(row[-1] for row in rows):.3f}.")


def multiply_adds(network: Network) -> int:
    """Of one row in the exported graph, which leaves out the units that nothing reads."""
    units = _live_units(network.weights, network.heads).sum(axis=2)
    layers = units.ravel()
    return int(len(network.input_weights) * units[:, 0].sum() + layers[:-1] @ layers[1:])


def against_one_network(tables: list[SuiteTable]) -> None:
    def row(table: SuiteTable) -> list:
        with mock.patch.object(student, "fit_part", wraps=student.fit_part) as spy:
            fit = fit_whole(table)
        (ours,), error, (settings, problem, run) = fit.model_.members, held_out_error(table, fit), spy.call_args.args
        cost, n_channels = multiply_adds(ours.body), len(ours.body.input_weights)
        width = min(range(16, 512, 16), key=lambda width: abs(width * (n_channels + (MLP_LAYERS - 1) * width) - cost))
        settings = replace(settings, max_learners=1, n_layers=MLP_LAYERS, d_hidden=width)
        (mlp,) = student.fit_part(settings, problem, run).members
        fit.model_ = replace(
            fit.model_, members=(replace(mlp, encoder=replace(mlp.encoder, derived=ours.encoder.derived)),)
        )
        return [table.name, multiply_adds(mlp.body) / cost, error / held_out_error(table, fit)]

    rows = list(map(row, tables))
    print_table(["Table", "MLP's multiply-adds over the student's", "Student's error over MLP's"], rows)
    print(f"\nScore {suite_score(row[-1] for row in rows):.3f}.")


def rare_class(folder: Path) -> None:
    table = suite.load_tables(folder)["covertype"]
    train, test = table.frame("train").sample(21_000, seed=0), table.part("test")
    label = np.unique(test.y)[4]
    fits = (
        GrowBoostClassifier(random_state=seed).fit(train.drop(table.target), train[table.target] == label)
        for seed in range(5)
    )
    errors = [table.error(replace(test, y=test.y == label), fit.predict_proba(test.x)) for fit in fits]
    print(f"\nLog losses {np.round(errors, 4)}; the worst is {max(errors) / min(errors):.3f} of the best.")


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("checks", nargs="+", choices=["wide", "suite", "best", "control", "rare"])
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", category=UserWarning)
    wide, first = (
        [table for table in tables if table.name in (arguments.tables or [table.name])]
        for tables in (plain_tables(arguments.data), suite.accuracy_suite(arguments.data))
    )
    checks = {
        "wide": lambda: against_catboost(wide, arguments.seeds, whole=True),
        "suite": lambda: against_catboost(first, arguments.seeds, whole=False),
        "best": lambda: against_autogluon(wide),
        "control": lambda: against_one_network(wide),
        "rare": lambda: rare_class(arguments.data),
    }
    for check in arguments.checks:
        checks[check]()


if __name__ == "__main__":
    main()
