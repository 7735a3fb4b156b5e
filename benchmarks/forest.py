"""The forest beside rgf_python and FastRGF, and its graph beside the trainer.

golden FILE  raw scores against a file of the reference program's own
reference    50,000 x 30 and 2,000 leaves, beside rgf_python (which takes about two minutes)
fastrgf      10,000 leaves, beside FastRGF on the same threads
rows         ten times the rows: time and peak memory
wide         many columns, categories and classes
accuracy     the defaults against the reference's errors on the real tables
graph        the graph against the trainer, on test rows and beside each threshold
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import suite
from scipy.special import logit

from growboost.export import graph_bytes
from growboost.serve import Predictor
from growboost.tables import to_inputs
from growboost.train import RGFClassifier, RGFRegressor
from growboost.train.ensemble.scoring import score
from growboost.train.forest.threads import count_threads

EXACT = {"l2": 0.1, "max_leaf": 2_000, "opt_interval": 100}


def friedman(n_rows: int, n_columns: int = 30, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first problem: five columns matter, and the noise alone gives an error of 1."""
    from sklearn.datasets import make_friedman1

    return make_friedman1(n_rows, n_columns, noise=1.0, random_state=seed)


def race(contestants: dict[str, Any]) -> None:
    """Fit each to 50,000 x 30, and compare it with the first."""
    (x, y), (x_test, y_test) = friedman(50_000), friedman(20_000, seed=1)
    results = {}
    for name, model in contestants.items():
        seconds = suite.timed(lambda model=model: model.fit(x, y))[1]
        results[name] = seconds, float(np.sqrt(np.mean((model.predict(x_test) - y_test) ** 2)))
    peer_seconds, peer_error = next(iter(results.values()))
    suite.print_table(
        ["Model", "Seconds", "Times as fast", "Test RMSE", "Error ratio"],
        [(name, time, peer_seconds / time, error, error / peer_error) for name, (time, error) in results.items()],
    )


def reference(_: argparse.Namespace) -> None:
    from rgf.sklearn import RGFRegressor as Reference

    race({"rgf_python": Reference(**EXACT, test_interval=EXACT["max_leaf"]), "growboost": RGFRegressor(**EXACT)})


def fastrgf(_: argparse.Namespace) -> None:
    from rgf.sklearn import FastRGFRegressor

    peer = FastRGFRegressor(n_estimators=200, max_leaf=50, max_bin=255, n_jobs=count_threads(-1))
    race(
        {
            "FastRGF, 200 trees of 50 leaves": peer,
            "max_leaf=10000 (two values of l2 tried)": RGFRegressor(max_leaf=10_000),
            "max_leaf=10000, l2=0.1, search='anchored'": RGFRegressor(max_leaf=10_000, l2=0.1, search="anchored"),
            "max_leaf=10000, l2=0.1 (greedy)": RGFRegressor(max_leaf=10_000, l2=0.1),
        }
    )


def golden(arguments: argparse.Namespace) -> None:
    content = json.loads(arguments.file.read_text())

    def difference(case: dict[str, Any]) -> float:
        data = {name: np.array(values) for name, values in content["datasets"][case["dataset"]].items()}
        model = (RGFRegressor if case["kind"] == "raw" else RGFClassifier)(**case["params"], calc_prob="softmax")
        model.fit(data["X_train"], data[case["target"]], data["sample_weight"] if case["weighted"] else None)
        if case["kind"] == "raw":
            return np.abs(model.predict(data["X_test"]) - case["raw"]).max()
        # Probabilities give back the raw scores: the first class's log-odds, or each score less the first.
        shares, raw = model.predict_proba(data["X_test"]).T, np.array(case["raw_per_forest"])
        return np.abs(logit(shares[0]) - raw if len(raw) == 1 else np.log(shares / shares[0]) - (raw - raw[0])).max()

    suite.print_table(["Case", "Largest difference"], ((case["name"], difference(case)) for case in content["cases"]))


def rows(_: argparse.Namespace) -> None:
    """Through the command line, less what it takes on a tiny table."""
    with tempfile.TemporaryDirectory() as folder:
        table, runs = Path(folder, "table.parquet"), []
        command = [*suite.GROWBOOST, "train", table, "--target", "y", "--model", "rgf", "-o", Path(folder, "model")]
        command += [text for name, value in EXACT.items() for text in ("--set", f"{name}={value}")]
        for n_rows in (50, 50_000, 500_000):
            x, y = friedman(n_rows)
            pl.DataFrame(x, orient="row").with_columns(y=y).write_parquet(table)
            finished = suite.run_process(command)
            runs.append(np.array([finished.seconds, finished.peak_bytes / 1e6]))
    small, large = runs[1] - runs[0], runs[2] - runs[0]
    suite.print_table(
        ["Beyond start-up", "50,000 rows", "500,000 rows", "Ratio"],
        zip(["Seconds", "Peak MB"], small, large, large / small, strict=True),
    )


def wide(_: argparse.Namespace) -> None:
    random = np.random.default_rng(0)

    def columns(n_columns: int) -> tuple[Any, ...]:
        return RGFRegressor(preset="fast"), *friedman(10_000, n_columns)

    def categories(n_levels: int) -> tuple[Any, ...]:
        (x, y), codes = friedman(300_000, 5), random.integers(n_levels, size=300_000)
        frame = pl.DataFrame(x, orient="row").with_columns(shop=np.char.add("shop ", codes.astype(str)))
        return RGFRegressor(preset="fast"), frame, y + random.normal(size=n_levels)[codes]

    def classes(n_classes: int) -> tuple[Any, ...]:
        y = random.integers(n_classes, size=10_000)
        return RGFClassifier(preset="fast"), random.normal(size=(n_classes, 10))[y] + random.random((len(y), 10)), y

    def results() -> Iterator[tuple[Any, ...]]:
        for case, size in ((columns, 2_000), (categories, 100_000), (classes, 500)):
            cases = (case(size // 10), case(size))
            small, large = (suite.timed(lambda own=own: own[0].fit(*own[1:]))[1] for own in cases)
            yield f"{size:,} {case.__name__}", small, large, large / small

    suite.print_table(["`preset='fast'` on", "Seconds for a tenth", "Seconds", "Ratio"], results())


def chosen_tables(arguments: argparse.Namespace) -> list[suite.SuiteTable]:
    tables = suite.accuracy_suite(arguments.data)
    return [table for table in tables if not arguments.tables or table.name in arguments.tables]


def accuracy(arguments: argparse.Namespace) -> None:
    ratios = []

    def result(table: suite.SuiteTable) -> tuple[Any, ...]:
        test = table.part("test")
        error = table.error(test, table.scores(table.fit("RGF"), test.x))
        ratios.append(error / table.peer_errors["reference_rgf"])
        return table.name, ratios[-1], error / table.peer_errors["lightgbm"]

    tables = [table for table in chosen_tables(arguments) if "reference_rgf" in table.peer_errors]
    suite.print_table(["Table", "Error over rgf_python's", "Over LightGBM's"], map(result, tables))
    print(f"\nScore {suite.suite_score(ratios):.3f}.")


def graph(arguments: argparse.Namespace) -> None:
    def result(table: suite.SuiteTable) -> tuple[Any, ...]:
        model = table.fit("RGF", max_leaf=1_000, preset="fast").model_
        schema, (member,) = model.schema, model.members
        numeric, categorical = to_inputs(table.part("test").x, schema)
        # After the test rows come copies of them with one number moved onto a threshold, or just beside it.
        columns = {index: own.column for index, own in enumerate(member.encoder.numbers) if own.cycle is None}
        splits = sorted(set(zip(member.body.feature.tolist(), member.body.threshold.tolist(), strict=True)))
        moves = [
            (columns[feature], np.nextafter(threshold, towards))
            for feature, threshold in splits
            for towards in (-np.inf, threshold, np.inf)
            if feature in columns
        ]
        n_test, copies = len(numeric), np.arange(len(numeric) + len(moves)) % len(numeric)
        numeric, categorical = numeric[copies], categorical[copies]
        for row, (column, value) in enumerate(moves, start=n_test):
            numeric[row, column] = value
        values = [*numeric.T, *categorical.T.tolist()]
        expected = score(model, schema, pl.DataFrame(values, schema=[own.name for own in schema.columns], orient="col"))
        actual = Predictor(graph_bytes(model)).scores(numeric, categorical)
        n_labels = int((actual.argmax(axis=1) != expected.argmax(axis=1)).sum())
        return table.name, n_test, len(moves), n_labels, (np.abs(actual - expected) / model.training.spread).max()

    header = ["Table", "Test rows", "Threshold rows", "Labels that differ", "Largest difference over spread"]
    suite.print_table(header, map(result, chosen_tables(arguments)))


def main() -> None:
    checks = {check.__name__: check for check in (golden, reference, fastrgf, rows, wide, accuracy, graph)}
    parser = suite.parser(__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("file", nargs="?", type=Path, help="the golden values")
    parser.add_argument("--tables", nargs="+", help="only these real tables")
    arguments = parser.parse_args()
    if arguments.check == "golden" and arguments.file is None:
        sys.exit("golden needs the path of the golden values.")
    x, y = friedman(100)
    RGFRegressor(**EXACT).fit(x, y)  # Compile, or load, before anything is timed.
    checks[arguments.check](arguments)


if __name__ == "__main__":
    main()
