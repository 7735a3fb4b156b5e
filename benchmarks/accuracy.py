"""Test errors on real tables, through the public interface, beside the peers. Name one or more checks.

    suite      one plain GrowNet against default CatBoost
    control    the same against one MLP with as many weights, the same recipe and as many steps
    blend      `--model blend --preset best` against the best of CatBoost, LightGBM and XGBoost
    ranking    NDCG@10 of each ranking loss beside the peers'
    quantiles  the 0.1 and 0.9 quantiles beside LightGBM's
    commands   train, export and predict as commands, and whether the trainer and the file agree

Tables of under 100,000 rows get three seeds, and larger ones one.
"""

import ast
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import polars as pl
import suite
from sklearn.metrics import mean_pinball_loss
from suite import PEERS, SuiteTable, print_table, suite_score

from growboost.models import load_model
from growboost.tables import as_table, conform, to_inputs
from growboost.train.ensemble.scoring import score
from growboost.train.grownet.config.settings import GrowNetSettings

RANKING_LOSSES = ("i_divergence", "squared_error", "pairwise", "lambdarank", "softmax")  # The default first.
CONTROL = {"n_layers": 2}  # What tuning on the validation rows chose for the MLP.


@dataclass
class Study:
    folder: Path
    names: list[str]
    n_seeds: int
    parameters: dict[str, Any]
    _results: dict[str, tuple[float, float, Any]] = field(default_factory=dict)

    def tables(self, candidates: Any) -> list[SuiteTable]:
        return [table for table in candidates if not self.names or table.name in self.names]

    def named(self, names: tuple[str, ...]) -> list[SuiteTable]:
        return self.tables(map(suite.load_tables(self.folder).get, names))

    def measure(self, table: SuiteTable, kind: str = "GrowNet", **parameters: Any) -> tuple[float, float, Any]:
        """Return the mean test error, the mean CPU seconds of a fit, and the last model."""
        key = repr((table.name, kind, parameters))
        if key not in self._results:
            test, errors, times = table.part("test"), [], []
            for seed in range(self.n_seeds if table.rows < 100_000 else 1):
                start = time.process_time()
                estimator = table.fit(kind, **self.parameters | parameters, random_state=seed)
                times.append(time.process_time() - start)
                errors.append(table.error(test, table.scores(estimator, test.x)))
            self._results[key] = statistics.fmean(errors), statistics.fmean(times), estimator.model_
        return self._results[key]


def report_ratios(header: list[str], rows: Iterator[list]) -> None:
    """Print rows whose last cell is a ratio of errors, then the ratios' score."""
    ratios: list[float] = []
    print_table(header, (ratios.append(row[-1]) or row for row in rows))
    wins = sum(ratio < 1 for ratio in ratios)
    print(f"\nScore {suite_score(ratios):.3f}; worst {max(ratios):.3f}; lower on {wins} of {len(ratios)}.")


def against_catboost(study: Study) -> None:
    def row(table: SuiteTable) -> list:
        error, peer = study.measure(table)[0], table.peer_errors["catboost"]
        return [table.name, f"{error:.5g}", f"{peer:.5g}", error / peer]

    report_ratios(["Table", "GrowNet", "CatBoost", "Ratio"], map(row, study.tables(suite.accuracy_suite(study.folder))))


def against_one_network(study: Study) -> None:
    def row(table: SuiteTable) -> list:
        error, seconds, model = study.measure(table)
        recipe = GrowNetSettings(**study.parameters).recipe(model.training.n_rows, model.schema, table.part("train").x)
        n_outer = len(model.members[0].body.input_weights) + len(model.members[0].body.constant)

        def n_weights(n_learners: int, n_layers: int, width: int) -> int:
            return n_learners * width * (n_outer + n_layers * width) - width**2

        ours = n_weights(min(recipe.n_stages, recipe.max_learners or recipe.n_stages), recipe.n_layers, recipe.d_hidden)
        width = min(range(16, 2048, 16), key=lambda width: abs(n_weights(1, CONTROL["n_layers"], width) - ours))
        control, control_seconds, _ = study.measure(table, max_learners=1, d_hidden=width, **CONTROL)
        return [table.name, width, seconds / control_seconds, control / table.peer_errors["catboost"], error / control]

    header = ["Table", "MLP's width", "CPU time over MLP's", "MLP over CatBoost", "GrowNet over MLP"]
    report_ratios(header, map(row, study.tables(suite.accuracy_suite(study.folder))))


def blend_against_the_best_peer(study: Study) -> None:
    def row(table: SuiteTable) -> list:
        best = min(PEERS, key=table.peer_errors.get)
        error, _, model = study.measure(table, "Blend", preset="best")
        forest = sum(member.weight for member in model.members if member.history.unit == "leaves")
        return [table.name, best, float(forest), error / table.peer_errors[best]]

    header = ["Table", "Best peer", "Forest's weight", "Blend over best peer"]
    report_ratios(header, map(row, study.tables(suite.accuracy_suite(study.folder))))


def ranking(study: Study) -> None:
    tables = study.tables(table for table in suite.load_tables(study.folder).values() if table.task == "ranking")

    def row(name: str) -> list:
        errors = [table.peer_errors[name] if name in PEERS else study.measure(table, loss=name)[0] for table in tables]
        return [name, *(f"{1 - error:.4f}" for error in [*errors, statistics.fmean(errors)])]

    print_table(["NDCG@10", *(table.name for table in tables), "Mean"], map(row, (*RANKING_LOSSES, *PEERS)))


def quantiles(study: Study) -> None:
    levels = (0.1, 0.9)

    def figures(y: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[float]:
        losses = [mean_pinball_loss(y, side, alpha=level) for side, level in zip((low, high), levels, strict=True)]
        return [np.mean((low <= y) & (y <= high)), np.sum(low > high), np.mean(losses)]

    def row(table: SuiteTable) -> list:
        train, valid, test = map(table.part, ("train", "valid", "test"))
        fits = (table.fit(**study.parameters, quantiles=levels, random_state=seed) for seed in range(study.n_seeds))
        inside, crossed, loss = np.mean([figures(test.y, *fit.predict(test.x).T) for fit in fits], axis=0)
        x = suite.peer_frame(test.x, like=suite.peer_frame(train.x))
        peers = (suite.fit_peer("lightgbm", table.task, train, valid, objective="quantile", alpha=a) for a in levels)
        peer_inside, peer_crossed, peer_loss = figures(test.y, *(peer.predict(x) for peer, _ in peers))
        return [table.name, f"{inside:.1%}", f"{peer_inside:.1%}", int(crossed), peer_crossed, loss / peer_loss]

    header = ["Table", "Inside", "LightGBM's", "Crossed", "LightGBM's", "Pinball loss over LightGBM's"]
    print_table(header, map(row, study.named(("california_houses", "diamonds"))))


def commands(study: Study) -> None:
    def row(table: SuiteTable) -> list:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for split in ("train", "valid", "test"):
                table.frame(split).write_csv(folder / f"{split}.csv")
            for command in (
                f"train train.csv --valid valid.csv --target {table.target} -o model.growboost",
                "export model.growboost -o model.onnx",
                "predict model.onnx test.csv -o scores.csv",
            ):
                subprocess.run(["growboost", *command.split()], cwd=folder, check=True, capture_output=True)
            model, written = load_model(folder / "model.growboost"), pl.read_csv(folder / "scores.csv")
            session, test = onnxruntime.InferenceSession(folder / "model.onnx"), pl.read_csv(folder / "test.csv")

        schema = model.schema
        trainer = score(model, schema, conform(as_table(test).read(), schema.columns))
        inputs = dict(zip(("numeric", "categorical"), to_inputs(test, schema), strict=True))
        outputs = session.run(None, {tensor.name: inputs[tensor.name] for tensor in session.get_inputs()})
        scores = (written.drop("prediction") if schema.classes else written).to_numpy()
        difference = max(np.abs(other - trainer).max() for other in (outputs[-1], scores)) / model.training.spread[0]
        same = "-"
        if schema.classes:
            labels = np.array(schema.classes)[trainer.argmax(1)].tolist()
            same = "yes" if labels == outputs[0][:, 0].tolist() == written["prediction"].to_list() else "NO"
        error = table.error(table.part("test"), scores if schema.classes else scores[:, 0])
        return [table.name, same, float(difference), error / table.peer_errors["catboost"]]

    header = ["Table", "Same labels", "Largest difference, in spreads", "Error over CatBoost's"]
    report_ratios(header, map(row, study.named(suite.HEADLINE_TABLES)))


CHECKS: dict[str, Callable[[Study], None]] = {
    "suite": against_catboost,
    "control": against_one_network,
    "blend": blend_against_the_best_peer,
    "ranking": ranking,
    "quantiles": quantiles,
    "commands": commands,
}


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--tables", nargs="+", default=[], help="only these tables")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", default="{}", help="estimator parameters, as a Python dict")
    arguments = parser.parse_args()
    study = Study(arguments.data, arguments.tables, arguments.seeds, ast.literal_eval(arguments.set))
    for check in arguments.checks:
        CHECKS[check](study)


if __name__ == "__main__":
    main()
