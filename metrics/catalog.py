"""Each metric's label and direction, and each task's main metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """How one figure is named, ranked and shown.

    higher_is_better: None for a figure that describes and does not rank, such as the actual rate
    shown_as:         a number in its own units, a percentage, a score with four decimals, or a ratio with three
    limits:           the values that it can take
    """

    label: str
    higher_is_better: bool | None
    shown_as: Literal["number", "share", "score", "ratio"] = "number"
    limits: tuple[float, float] = (0, math.inf)


METRICS = {
    "rmse": Metric("RMSE", False),
    "scaled_rmse": Metric("Scaled RMSE", False),
    "mae": Metric("MAE", False),
    "r2": Metric("R2", True, "score", (-math.inf, 1)),
    "deviance": Metric("Deviance", False),
    "actual_over_expected": Metric("Actual / expected", None, "ratio"),
    "pinball": Metric("Pinball loss", False),
    "coverage": Metric("Rows at or below", None, "share", (0, 1)),
    "interval_coverage": Metric("Interval coverage", None, "share", (0, 1)),
    "interval_width": Metric("Interval width", None),
    "log_loss": Metric("Log loss", False),
    "accuracy": Metric("Accuracy", True, "share", (0, 1)),
    "brier": Metric("Brier score", False, "number", (0, 2)),
    "auc": Metric("AUC", True, "score", (0, 1)),
    "gini": Metric("Gini", True, "score", (-1, 1)),
    "ks": Metric("KS", True, "score", (0, 1)),
    "pr_auc": Metric("PR-AUC", True, "score", (0, 1)),
    "precision": Metric("Precision", True, "share", (0, 1)),
    "recall": Metric("Recall", True, "share", (0, 1)),
    "predicted_rate": Metric("Predicted rate", None, "share", (0, 1)),
    "actual_rate": Metric("Actual rate", None, "share", (0, 1)),
    "predicted_mean": Metric("Mean predicted", None, "number", (-math.inf, math.inf)),
    "actual_mean": Metric("Mean actual", None),
    "lift": Metric("Lift", None, "ratio"),
    "found": Metric("Found so far", True, "share", (0, 1)),
    "ndcg@5": Metric("NDCG@5", True, "score", (0, 1)),
    "ndcg@10": Metric("NDCG@10", True, "score", (0, 1)),
}
MAIN_DEPTH = 10  # Of the NDCG that rankers are judged by.


def main_metric(task: str, quantiles: Sequence[float] = (), power: float | None = None) -> str:
    """The name of the metric that models are compared by. `power` is the Tweedie power, if the model states one."""
    if task == "ranking":
        return f"ndcg@{MAIN_DEPTH}"
    if task != "regression":
        return "log_loss"
    if quantiles:
        return "pinball"
    return "rmse" if power is None else "deviance"


def error_name(name: str) -> str:
    """What a metric is called once `as_error` has turned it."""
    return f"1 - {METRICS[name].label}" if METRICS[name].higher_is_better else name


def as_error(name: str, value: float) -> float:
    """A metric's value, turned so that lower is better."""
    return 1 - value if METRICS[name].higher_is_better else value


def label_of(name: str) -> str:
    """A metric's label. Any other name, such as that of a training loss, is its own."""
    return METRICS[name].label if name in METRICS else name
