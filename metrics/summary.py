"""Every figure of one evaluation, each with its interval and the constant baseline's value, as JSON data."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from growboost.metrics.amounts import needs_floor
from growboost.metrics.averages import as_columns, ratio
from growboost.metrics.bootstrap import CONFIDENCE, Bootstrap, Draws
from growboost.metrics.catalog import METRICS
from growboost.metrics.constant import best_constant
from growboost.metrics.outcomes import Measured, Outcomes

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
FLAGGED_SHARES = (0.001, 0.01, 0.05, 0.2)

Figure = dict[str, float | None]


def figures(
    task: str,
    y: np.ndarray,
    scores: np.ndarray,
    *,
    weight: np.ndarray | None = None,
    group: np.ndarray | None = None,
    entity: np.ndarray | None = None,
    exposure: np.ndarray | None = None,
    baseline: Sequence[float] = (),
    quantiles: Sequence[float] = (),
    threshold: float | None = None,
    positive: int = 1,
    power: float | None = None,
    brief: bool = False,
) -> dict[str, Any]:
    """Judge the scores of one row or more. `Outcomes` describes the keywords that are not described here.

    baseline: the constant scores, for one unit of any exposure; by default the best for these rows
    brief:    leave out `gains` and `lift`, and the metrics of amounts unless the model states a `power`

    The result has:
    metrics:    name to {value, low, high, baseline}, the task's main metric first
    targets, quantiles or classes: a list with the same for each, in the order of the scores' columns
    gains or lift: for two classes or for amounts, a list with figures for each band of scores, the highest first
    thresholds: for two classes, what each of a range of thresholds would flag
    """
    outcomes = Outcomes.of(
        task,
        y,
        weight=weight,
        group=group,
        entity=entity,
        exposure=exposure,
        quantiles=quantiles,
        positive=positive,
        power=power,
    )
    if brief and power is None:
        outcomes = replace(outcomes, power=None)
    return summarise(outcomes, as_columns(scores), baseline, threshold, by_band=not brief)


def summarise(
    outcomes: Outcomes, scores: np.ndarray, baseline: Sequence[float], threshold: float | None, *, by_band: bool = True
) -> dict[str, Any]:
    """`figures`, for outcomes that are at hand."""
    result: dict[str, Any] = {"task": outcomes.task, "rows": len(scores), "weighted": outcomes.weight is not None}
    result["confidence"] = CONFIDENCE
    if outcomes.task == "ranking":
        queries = outcomes.queries
        result |= {"queries": queries.n_judged, "queries_left_out": queries.n_queries - queries.n_judged}
    if outcomes.entity is not None:
        result["entities"] = outcomes.bootstrap.n_units
    if outcomes.power is not None:
        result |= {"power": outcomes.power, "by_exposure": outcomes.exposure is not None}
        result["floored_rows"] = int(needs_floor(outcomes.y, scores).sum())

    ours = outcomes.measure(scores, threshold, by_band=by_band)
    theirs = _measure_constant(outcomes, baseline, scores.shape, threshold)
    beside_baseline = partial(_beside_baseline, outcomes.bootstrap)
    result["metrics"] = beside_baseline(ours.metrics, theirs.metrics)
    for name, parts in ours.breakdown.items():
        if name in theirs.breakdown:
            result[name] = list(map(beside_baseline, parts, theirs.breakdown[name]))
        else:
            result[name] = [_band(outcomes.bootstrap, part) for part in parts]
    if outcomes.task == "binary":
        result |= {"threshold": threshold, "thresholds": _threshold_table(outcomes, scores, threshold)}
    return result


def metrics_of(
    outcomes: Outcomes, scores: np.ndarray, baseline: Sequence[float], threshold: float | None
) -> dict[str, Figure]:
    """The `metrics` of `summarise` alone."""
    theirs = _measure_constant(outcomes, baseline, scores.shape, threshold)
    return _beside_baseline(outcomes.bootstrap, outcomes.measure(scores, threshold).metrics, theirs.metrics)


def json_numbers(**values: Any) -> Figure:
    """Plain floats, with None for what JSON cannot hold."""
    return {name: float(value) if math.isfinite(value) else None for name, value in values.items()}


def with_interval(bootstrap: Bootstrap, draws: np.ndarray, limits: tuple[float, float]) -> Figure:
    value, low, high = np.clip([draws[0], *bootstrap.interval(draws)], *limits)
    return json_numbers(value=value, low=low, high=high)


def _measure_constant(
    outcomes: Outcomes, baseline: Sequence[float], shape: tuple[int, ...], threshold: float | None
) -> Measured:
    y, weight, exposure = outcomes.y, outcomes.weight, outcomes.exposure
    constant = baseline or best_constant(outcomes.task, y, weight, shape[1], outcomes.quantiles, exposure)
    scores = np.broadcast_to(constant, shape) if exposure is None else np.outer(exposure, constant)
    return replace(outcomes, entity=None, n_samples=0).measure(scores, threshold)


def _beside_baseline(bootstrap: Bootstrap, ours: Draws, theirs: Draws) -> dict[str, Figure]:
    return {
        name: with_interval(bootstrap, draws, METRICS[name].limits) | json_numbers(baseline=theirs[name][0])
        for name, draws in ours.items()
    }


def _band(bootstrap: Bootstrap, part: Draws) -> dict[str, Any]:
    """Where nothing happened, every sample gives 0. That is no sign of certainty, so the figure gets no interval."""
    band: dict[str, Any] = json_numbers(depth=part["depth"][0])
    for name in filter(METRICS.__contains__, part):
        band[name] = with_interval(bootstrap, part[name], METRICS[name].limits)
        if band[name]["high"] == 0:
            band[name] |= {"low": None, "high": None}
    return band


def _threshold_table(outcomes: Outcomes, scores: np.ndarray, chosen: float | None) -> list[Figure]:
    """Round thresholds, the model's own, and, where either class is rare, some beyond the round ones."""
    shares, probability = np.array(FLAGGED_SHARES), scores[:, outcomes.positive]
    highest, lowest = np.quantile(probability, [1 - shares, shares])
    beyond = {float(f"{value:.1g}") for value in highest if 0 < value < THRESHOLDS[0]}
    beyond |= {round(1 - float(f"{1 - value:.1g}"), 12) for value in lowest if THRESHOLDS[-1] < value < 1}
    weights = outcomes.bootstrap.weight
    positives = weights * (outcomes.y[:, 0] == outcomes.positive)
    table = []
    for threshold in sorted({*THRESHOLDS, *beyond, chosen or 0.5}):
        flagged = (probability >= threshold).astype(np.float64)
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
