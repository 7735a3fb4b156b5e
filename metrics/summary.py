"""Every figure of one evaluation, each with its interval and the constant baseline's value, as JSON data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from growboost.metrics.averages import as_columns, average_defined, ratio
from growboost.metrics.bootstrap import CONFIDENCE, Bootstrap
from growboost.metrics.classification import brier_losses, class_indices, decide, judged_classes, log_losses
from growboost.metrics.constant import best_constant
from growboost.metrics.ranking import Queries
from growboost.metrics.regression import deviations, pinball_losses

NDCG_DEPTHS = (5, 10)
THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
FLAGGED_SHARES = (0.001, 0.01, 0.05, 0.2)

LIMITS = {  # The values that a metric can take, where they are not 0 to 1.
    **dict.fromkeys(("rmse", "mae", "pinball", "interval_width", "log_loss"), (0, math.inf)),
    "r2": (-math.inf, 1),
    "brier": (0, 2),
}

Draws = dict[str, np.ndarray]


@dataclass(frozen=True)
class _Measured:
    """Draws by metric name: for the whole, and for each part of a breakdown, such as each class."""

    metrics: Draws
    breakdown: dict[str, list[Draws]] = field(default_factory=dict)


def figures(
    task: str,
    y: np.ndarray,
    scores: np.ndarray,
    *,
    weight: np.ndarray | None = None,
    group: np.ndarray | None = None,
    baseline: Sequence[float] = (),
    quantiles: Sequence[float] = (),
    threshold: float | None = None,
) -> dict[str, Any]:
    """Judge the scores of one row or more. `baseline` is the constant scores, by default the best for these rows.

    metrics:    name to {value, low, high, baseline}, the task's main metric first
    targets, quantiles or classes: a list with the same for each, in the order of the scores' columns
    thresholds: for two classes, what each of a range of thresholds would flag
    """
    y, scores = as_columns(y), as_columns(scores)
    result: dict[str, Any] = {"task": task, "rows": len(y), "weighted": weight is not None, "confidence": CONFIDENCE}
    constant = baseline or best_constant(task, y, weight, scores.shape[1], quantiles)
    n_units = len(y)
    measure: Callable[[np.ndarray, Bootstrap], _Measured]
    if task == "ranking":
        queries = Queries(y, np.zeros(len(y)) if group is None else group, weight)
        result |= {"queries": queries.n_judged, "queries_left_out": queries.n_queries - queries.n_judged}
        measure, n_units, weight = partial(_measure_ranking, queries), queries.n_judged, queries.weight
    elif task == "regression":
        measure = partial(_measure_quantiles, quantiles, y) if quantiles else partial(_measure_targets, y)
    else:
        measure = partial(_measure_classes, threshold, class_indices(y))

    bootstrap = Bootstrap(n_units, weight)
    ours = measure(scores, bootstrap)
    theirs = measure(np.broadcast_to(constant, scores.shape), Bootstrap(n_units, weight, n_samples=0))
    summarise = partial(_summarise, bootstrap)
    result["metrics"] = summarise(ours.metrics, theirs.metrics)
    for name, parts in ours.breakdown.items():
        result[name] = list(map(summarise, parts, theirs.breakdown[name]))
    if task == "binary":
        result |= {"threshold": threshold, "thresholds": _threshold_table(y[:, 0], scores, weight, threshold)}
    return result


def _measure_values(y: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap) -> Draws:
    missed, deviation = y - predicted, deviations(y, bootstrap.weight)
    squared_error, second_moment = bootstrap.mean(missed**2), bootstrap.mean(deviation**2)
    variance = second_moment - bootstrap.mean(deviation) ** 2
    variance[variance <= 1e-12 * second_moment] = 0  # Rounding is all that a sample of equal values has.
    return {
        "rmse": np.sqrt(squared_error),
        "mae": bootstrap.mean(np.abs(missed)),
        "r2": 1 - ratio(squared_error, variance),
    }


def _measure_targets(y: np.ndarray, scores: np.ndarray, bootstrap: Bootstrap) -> _Measured:
    targets = [_measure_values(actual, predicted, bootstrap) for actual, predicted in zip(y.T, scores.T, strict=True)]
    return _Measured(_mean_of(targets, *targets[0]), {"targets": targets} if len(targets) > 1 else {})


def _measure_quantiles(levels: Sequence[float], y: np.ndarray, scores: np.ndarray, bootstrap: Bootstrap) -> _Measured:
    parts = [
        {"coverage": bootstrap.mean(below), "pinball": bootstrap.mean(losses)}
        for below, losses in zip((y <= scores).T, pinball_losses(y, scores, levels).T, strict=True)
    ]
    metrics, actual = _mean_of(parts, "pinball"), y[:, 0]
    if len(levels) > 1:
        metrics["interval_coverage"] = bootstrap.mean((scores[:, 0] <= actual) & (actual <= scores[:, -1]))
        metrics["interval_width"] = bootstrap.mean(scores[:, -1] - scores[:, 0])
    if 0.5 in levels:
        metrics |= _measure_values(actual, scores[:, levels.index(0.5)], bootstrap)
    return _Measured(metrics, {"quantiles": parts})


def _measure_classes(
    threshold: float | None, actual: np.ndarray, scores: np.ndarray, bootstrap: Bootstrap
) -> _Measured:
    n_classes, decided = scores.shape[1], decide(scores, threshold)
    actual_rates, decided_rates = bootstrap.shares(actual, n_classes), bootstrap.shares(decided, n_classes)
    hit_rates = bootstrap.shares(np.where(decided == actual, actual, n_classes), n_classes + 1)[:-1]
    precisions, recalls = ratio(hit_rates, decided_rates), ratio(hit_rates, actual_rates)
    classes = []
    for index in judged_classes(n_classes):
        auc, pr_auc = bootstrap.areas(actual == index, scores[:, index])
        classes.append(
            {
                "auc": auc,
                "pr_auc": pr_auc,
                "precision": precisions[index],
                "recall": recalls[index],
                "predicted_rate": bootstrap.mean(scores[:, index]),
                "actual_rate": actual_rates[index],
            }
        )
    metrics = {"log_loss": bootstrap.mean(log_losses(actual, scores)), "accuracy": bootstrap.mean(decided == actual)}
    brier = {"brier": bootstrap.mean(brier_losses(actual, scores))}
    if n_classes == 2:
        return _Measured(metrics | brier | classes[0])
    # A class that occurs and is never predicted counts as 0, or leaving it out would raise the mean.
    precision = average_defined(np.where(actual_rates > 0, np.nan_to_num(precisions), np.nan))
    means = _mean_of(classes, "auc", "pr_auc") | {"precision": precision} | _mean_of(classes, "recall")
    return _Measured(metrics | brier | means, {"classes": classes})


def _measure_ranking(queries: Queries, scores: np.ndarray, bootstrap: Bootstrap) -> _Measured:
    by_depth = queries.ndcg(scores, max(NDCG_DEPTHS))
    return _Measured({f"ndcg@{k}": bootstrap.mean(by_depth[:, :k][:, -1]) for k in reversed(NDCG_DEPTHS)})


def _mean_of(parts: list[Draws], *names: str) -> Draws:
    return {name: average_defined(np.array([part[name] for part in parts])) for name in names}


def _summarise(bootstrap: Bootstrap, ours: Draws, theirs: Draws) -> dict[str, dict[str, float | None]]:
    summary = {}
    for name, draws in ours.items():
        value, low, high = np.clip([draws[0], *bootstrap.interval(draws)], *LIMITS.get(name, (0, 1)))
        summary[name] = json_numbers(value=value, low=low, high=high, baseline=theirs[name][0])
    return summary


def _threshold_table(
    y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None, chosen: float | None
) -> list[dict[str, float | None]]:
    """Round thresholds, the model's own, and, where either class is rare, some beyond the round ones."""
    shares = np.array(FLAGGED_SHARES)
    highest, lowest = np.quantile(scores[:, 1], [1 - shares, shares])
    beyond = {float(f"{value:.1g}") for value in highest if 0 < value < THRESHOLDS[0]}
    beyond |= {round(1 - float(f"{1 - value:.1g}"), 12) for value in lowest if THRESHOLDS[-1] < value < 1}
    weights = np.ones(len(y)) if weight is None else weight
    positives = weights * y
    table = []
    for threshold in sorted({*THRESHOLDS, *beyond, chosen or 0.5}):
        flagged = decide(scores, threshold).astype(np.float64)
        flagged_weight, found = weights @ flagged, positives @ flagged
        table.append(
            json_numbers(
                threshold=threshold,
                flagged=ratio(flagged_weight, weights.sum()),
                precision=ratio(found, flagged_weight),
                recall=ratio(found, positives.sum()),
                f1=ratio(2 * found, flagged_weight + positives.sum()),
            )
        )
    return table


def json_numbers(**values: Any) -> dict[str, float | None]:
    """Plain floats, with None for what JSON cannot hold."""
    return {name: float(value) if math.isfinite(value) else None for name, value in values.items()}
