"""Train on the first 80% of a table in time order and test on the rest, beside default CatBoost.

Both get the same rows and columns. CatBoost stops on the same latest rows that growboost holds out.
bank_marketing has no date, so its row number is its time. The flights take most of the run.
"""

import statistics
from collections.abc import Iterator

import numpy as np
import polars as pl
import suite

import growboost.train
from growboost.train.data.splits.holdout import SHARE

TIME_COLUMNS = {"bike_sharing": "date", "bank_marketing": "row", "nycflights13": "time_hour"}
TRAINING_SHARE = 0.8


def part(table: suite.SuiteTable, frame: pl.DataFrame) -> suite.Part:
    return suite.Part(frame.drop(table.target), frame[table.target].to_numpy(), None)


def compare(table: suite.SuiteTable, kind: str, n_seeds: int) -> tuple[str, str, float, float, float]:
    time = TIME_COLUMNS[table.name]
    frame = pl.read_parquet(table.path).drop("split")
    frame = frame.sort(time, maintain_order=True) if time in frame.columns else frame.with_row_index(time)
    n_past = int(TRAINING_SHARE * len(frame))
    n_fitted = int((1 - SHARE) * n_past)
    past, future = part(table, frame[:n_past]), part(table, frame[n_past:])
    fitted, held_out = part(table, frame[:n_fitted]), part(table, frame[n_fitted:n_past])
    peer_future = suite.peer_frame(future.x, like=suite.peer_frame(fitted.x))

    estimator = getattr(growboost.train, kind + ("Regressor" if table.task == "regression" else "Classifier"))
    ours, theirs, n_kept = [], [], 0
    for seed in range(n_seeds):
        model = estimator(random_state=seed).fit(past.x, past.y, time=time)
        ours.append(table.error(future, table.scores(model, future.x)))
        schema, numbers = model.model_.schema, model.model_.members[0].encoder.numbers
        raw = {number.column for number in numbers if not number.cycle}
        n_kept += any(column.name == time and index in raw for index, column in enumerate(schema.numeric))
        peer, _ = suite.fit_peer("catboost", table.task, fitted, held_out, random_seed=seed)
        theirs.append(table.error(future, table.scores(peer, peer_future)))
    error, peer_error = float(np.mean(ours)), float(np.mean(theirs))
    return table.name, f"{n_kept} of {n_seeds}", error, peer_error, error / peer_error


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=TIME_COLUMNS, default=list(TIME_COLUMNS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--kind", choices=["GrowBoost", "GrowNet", "RGF", "Blend"], default="GrowBoost")
    arguments = parser.parse_args()
    tables = suite.load_tables(arguments.data)

    def rows() -> Iterator[tuple]:
        ratios = []
        for name in arguments.tables:
            yield (row := compare(tables[name], arguments.kind, arguments.seeds))
            ratios.append(row[-1])
        yield "Geometric mean", "", "", "", statistics.geometric_mean(ratios)

    suite.print_table(["Table", "Raw time kept", arguments.kind, "CatBoost", "Ratio"], rows())


if __name__ == "__main__":
    main()
