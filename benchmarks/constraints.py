"""Monotone constraints and exposure on real tables, beside the tree libraries and a GLM.

monotone:  violations among a million pairs of rows scored by the exported graph, and the test error over the best of
           LightGBM and XGBoost under the same constraints
insurance: the test deviance over the best of LightGBM with an offset and a GLM, and the training total
cost:      training and scoring time with constraints over that without

Everything chooses on `valid` and is reported on `test`. The insurance tables are in the data folder's `wide`.
"""

import statistics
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

DIRECTIONS = {
    "bike_sharing": {"humidity": -1, "windspeed": -1},
    "california_houses": {"median_income": 1, "housing_median_age": 1},
    "credit_default": {"LIMIT_BAL": -1, "PAY_1": 1, "PAY_2": 1, "PAY_AMT1": -1, "PAY_AMT2": -1},
    "adult": {"education-num": 1, "capital-gain": 1, "hours-per-week": 1},
    "diamonds": {"carat": 1},
}
INSURANCE = {"aus_car_claims": ("numclaims", 1.0), "be_mtpl_amount": ("amount", 1.5)}  # The target and the power.
EXPOSURE = "exposure"
N_PAIRS, BLOCK_PAIRS = 1_000_000, 50_000
ROUNDING = 1e-5  # Of the target's spread plus the score.


def count_violations(predictor: Predictor, x: pl.DataFrame) -> int:
    """Each pair differs in one constrained column. A tenth of all numbers are gaps, and a tenth far out of range."""
    schema, rng, wrong = predictor.schema, np.random.default_rng(0), 0
    numeric, categorical = to_inputs(x, schema)
    directions = np.array([schema.monotone.get(column.name, 0) for column in schema.numeric])
    pairs, spread = np.arange(BLOCK_PAIRS), np.nanstd(numeric, axis=0)

    def numbers(rows: np.ndarray, gap_share: float) -> np.ndarray:
        chance, far = rng.random((BLOCK_PAIRS, len(spread))), spread * 10 * rng.standard_cauchy((BLOCK_PAIRS, 1))
        return np.where(chance < gap_share, np.nan, numeric[rows] + far * (chance > 0.9))

    for _ in range(N_PAIRS // BLOCK_PAIRS):
        rows, others = rng.integers(len(x), size=(2, BLOCK_PAIRS))
        first, moved = numbers(rows, 0.1), rng.choice(np.flatnonzero(directions), BLOCK_PAIRS)
        first[pairs, moved], second = numbers(rows, 0)[pairs, moved], first.copy()
        second[pairs, moved] = numbers(others, 0)[pairs, moved]
        before, after = (predictor.scores(own, categorical[rows]) for own in (first, second))
        change = (after - before)[:, schema.positive if schema.classes else 0]
        against = change * directions[moved] * np.sign(second - first)[pairs, moved]
        wrong += int(np.sum(against < -ROUNDING * (predictor.training.spread[0] + np.abs(before).max(axis=1))))
    return wrong


def monotone(table: suite.SuiteTable, kind: str) -> tuple[Any, ...]:
    directions, (train, valid, test) = DIRECTIONS[table.name], map(table.part, ("train", "valid", "test"))
    positive = {} if table.task == "regression" else {"pos_label": np.unique(train.y).tolist()[-1]}
    predictor = Predictor(graph_bytes(table.fit(kind, monotonic_cst=directions, **positive).model_))
    signs = tuple(directions.get(name, 0) for name in train.x.columns)
    peer_test, errors = suite.peer_frame(test.x, like=suite.peer_frame(train.x)), []
    for peer, own in (("lightgbm", {"monotone_constraints_method": "advanced"}), ("xgboost", {})):
        model, _ = suite.fit_peer(peer, table.task, train, valid, monotone_constraints=signs, n_jobs=1, **own)
        errors.append(table.error(test, table.scores(model, peer_test)))
    ours = table.error(test, table.scores(predictor, test.x))
    return (
        table.name,
        count_violations(predictor, test.x),
        f"{ours:.5g}",
        *(f"{e:.5g}" for e in errors),
        ours / min(errors),
    )


def deviance(part: suite.Part, totals: np.ndarray, power: float) -> float:
    """Of the rates, weighted by their exposures, by scikit-learn."""
    from sklearn.metrics import mean_tweedie_deviance

    size = part.x[EXPOSURE].to_numpy()
    return float(mean_tweedie_deviance(part.y / size, totals / size, sample_weight=size, power=power))


def lightgbm_totals(train: suite.Part, valid: suite.Part, test: suite.Part, power: float) -> np.ndarray:
    """With the log of the exposure as an offset, and the size of trees that does best on `valid`."""
    import lightgbm

    like, rate = suite.peer_frame(train.x.drop(EXPOSURE)), train.y.sum() / train.x[EXPOSURE].sum()

    def inputs(part: suite.Part) -> tuple[Any, np.ndarray]:
        return suite.peer_frame(part.x.drop(EXPOSURE), like), np.log(rate * part.x[EXPOSURE].to_numpy())

    def totals(model: Any, part: suite.Part) -> np.ndarray:
        x, offset = inputs(part)
        return np.exp(model.predict(x, raw_score=True) + offset)

    def fit(n_leaves: int) -> Any:
        (x, offset), (x_valid, offset_valid) = inputs(train), inputs(valid)
        loss = {"objective": "poisson"} if power == 1 else {"objective": "tweedie", "tweedie_variance_power": power}
        sampling = {"colsample_bytree": 0.8, "subsample": 0.8, "subsample_freq": 1, "min_child_samples": 100}
        model = lightgbm.LGBMRegressor(
            n_estimators=3000, learning_rate=0.03, num_leaves=n_leaves, n_jobs=1, verbose=-1, **loss | sampling
        )
        stop = [lightgbm.early_stopping(100, verbose=False)]
        return model.fit(
            x, train.y, init_score=offset, eval_set=[(x_valid, valid.y)], eval_init_score=[offset_valid], callbacks=stop
        )

    return totals(min(map(fit, (3, 8, 31)), key=lambda model: deviance(valid, totals(model, valid), power)), test)


def glm_totals(train: suite.Part, valid: suite.Part, test: suite.Part, power: float) -> np.ndarray:
    """Splines of the numbers and indicators of the categories, under the penalty that does best on `valid`."""
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import TweedieRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, SplineTransformer

    texts, size = train.x.select(pl.col(pl.String)).columns, train.x[EXPOSURE].to_numpy()
    rate = train.y.sum() / size.sum()

    def totals(model: Any, part: suite.Part) -> np.ndarray:
        return rate * model.predict(part.x.to_pandas()) * part.x[EXPOSURE].to_numpy()

    def fit(penalty: float) -> Any:
        columns = make_column_transformer(
            (SplineTransformer(), train.x.drop(EXPOSURE, *texts).columns),
            (OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=200), texts),
        )
        model = make_pipeline(
            columns, TweedieRegressor(power=power, alpha=penalty, link="log", solver="newton-cholesky")
        )
        return model.fit(train.x.to_pandas(), train.y / size / rate, tweedieregressor__sample_weight=size)

    models = map(fit, (1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3))
    return totals(min(models, key=lambda model: deviance(valid, totals(model, valid), power)), test)


def insurance(folder: Path, name: str, kind: str) -> tuple[Any, ...]:
    target, power = INSURANCE[name]
    table = suite.SuiteTable(name, "regression", target, None, 0, {}, folder / "wide" / f"{name}.parquet")
    train, valid, test = map(table.part, ("train", "valid", "test"))
    model = getattr(growboost.train, kind + "Regressor")()
    model.fit(train.x, train.y, X_val=valid.x, y_val=valid.y, exposure=EXPOSURE)
    assert model.model_.schema.tweedie_power == power
    ours = deviance(test, model.predict(test.x), power)
    peers = [deviance(test, totals(train, valid, test, power), power) for totals in (lightgbm_totals, glm_totals)]
    total = model.predict(train.x).sum() / train.y.sum()
    return name, *(f"{value:.5g}" for value in (ours, *peers)), f"{ours / min(peers):.4f}", f"{total:.4f}"


def cost(table: suite.SuiteTable, kind: str) -> tuple[Any, ...]:
    x, seconds = table.part("test").x, []
    for directions in (None, DIRECTIONS[table.name]):
        model, training = min(
            (suite.timed(lambda own=directions: table.fit(kind, monotonic_cst=own)) for _ in range(2)),
            key=lambda pair: pair[1],
        )
        predictor = Predictor(graph_bytes(model.model_), threads=1)
        seconds.append((training, suite.median_seconds(lambda own=predictor: own.predict(x))))
    return table.name, seconds[0][0], seconds[1][0], *np.divide(seconds[1], seconds[0]).tolist()


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=["monotone", "insurance", "cost"])
    parser.add_argument("--tables", nargs="+", choices=DIRECTIONS, default=list(DIRECTIONS))
    parser.add_argument("--kind", choices=["GrowBoost", "GrowNet", "RGF", "Blend"], default="GrowBoost")
    arguments = parser.parse_args()
    parts, kind = arguments.parts or ["monotone", "insurance", "cost"], arguments.kind
    tables = [table for name, table in suite.load_tables(arguments.data).items() if name in arguments.tables]

    def with_mean() -> Iterator[tuple[Any, ...]]:
        ratios = []
        for table in tables:
            yield (row := monotone(table, kind))
            ratios.append(row[-1])
        yield "Geometric mean", "", "", "", "", statistics.geometric_mean(ratios)

    if "monotone" in parts:
        suite.print_table(["Table", "Violations", kind, "LightGBM", "XGBoost", "Over the best"], with_mean())
    if "insurance" in parts:
        header = ["Table", kind, "LightGBM", "GLM", "Over the best", "Predicted over actual training total"]
        suite.print_table(header, (insurance(arguments.data, name, kind) for name in INSURANCE))
    if "cost" in parts:
        header = ["Table", "Free fit, s", "Constrained fit, s", "Training time ratio", "Scoring time ratio"]
        suite.print_table(header, (cost(table, kind) for table in tables))


if __name__ == "__main__":
    main()
