"""What happened in some rows, and the draws of every metric for any scores of those rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from growboost.metrics import bands
from growboost.metrics.amounts import POISSON, deviance, deviances, implied_power
from growboost.metrics.averages import as_columns, average, average_defined, ratio
from growboost.metrics.bootstrap import N_SAMPLES, Bootstrap, Draws
from growboost.metrics.catalog import MAIN_DEPTH, as_error, main_metric
from growboost.metrics.classification import Sweep, Tally, brier_losses, class_indices, decide, log_loss, log_losses
from growboost.metrics.ranking import Queries
from growboost.metrics.regression import deviations, pinball, pinball_losses, rmse

NDCG_DEPTHS = (MAIN_DEPTH, 5)
_BY_ROW = ("y", "weight", "group", "entity", "exposure")


@dataclass(frozen=True)
class Measured:
    """Draws by metric name: for the whole, and for each part of a breakdown, such as each class."""

    metrics: Draws
    breakdown: dict[str, list[Draws]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Rows with known targets. All scores are measured on the same samples of them, so differences are paired.

    y:        (n_rows, n_targets) float64
    group:    (n_rows,) query ids
    entity:   (n_rows,) ids; rows with the same one are resampled together
    exposure: (n_rows,), above 0; each prediction is a total for its row's exposure
    positive: with two classes, the index of the one that the figures are about
    main:     the metric that comes first
    power:    that of the deviance; None where the target is no amount
    """

    task: str
    y: np.ndarray
    weight: np.ndarray | None
    group: np.ndarray | None
    entity: np.ndarray | None
    exposure: np.ndarray | None
    quantiles: Sequence[float]
    positive: int
    main: str
    power: float | None
    n_samples: int = N_SAMPLES

    @classmethod
    def of(
        cls,
        task: str,
        y: np.ndarray,
        *,
        weight: np.ndarray | None = None,
        group: np.ndarray | None = None,
        entity: np.ndarray | None = None,
        exposure: np.ndarray | None = None,
        quantiles: Sequence[float] = (),
        positive: int = 1,
        power: float | None = None,
    ) -> Self:
        """`power` is the one that the model states. Without it, the target's values say whether they are amounts."""
        y = as_columns(y)
        may_be_amount = task == "regression" and y.shape[1] == 1 and not quantiles and y.min() >= 0
        main = main_metric(task, quantiles, power if may_be_amount else None)
        power = (power or implied_power(y)) if may_be_amount else None
        return cls(task, y, weight, group, entity, exposure, quantiles, positive, main, power)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: values[rows] for name in _BY_ROW if (values := getattr(self, name)) is not None})

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.y, np.zeros(len(self.y)) if self.group is None else self.group, self.weight)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        if self.task != "ranking":
            return Bootstrap(len(self.y), self.weight, self.n_samples, self.entity)
        entity = None if self.entity is None else self.entity[self.queries.first_rows]
        return Bootstrap(self.queries.n_judged, self.queries.weight, self.n_samples, entity)

    def measure(self, scores: np.ndarray, threshold: float | None = None, *, by_band: bool = False) -> Measured:
        """scores: (n_rows, n_scores). `by_band` adds the gains of two classes, or the lift of amounts."""
        if self.task == "ranking":
            return self._measure_ranking(scores)
        if self.task == "binary":
            return self._measure_two_classes(scores, threshold, by_band)
        if self.task == "multiclass":
            return self._measure_classes(scores)
        if self.quantiles:
            return self._measure_quantiles(scores)
        return self._measure_targets(scores) if self.power is None else self._measure_amounts(scores[:, 0], by_band)

    def error(self, scores: np.ndarray) -> float:
        """The main metric alone and with no samples, turned so that lower is better."""
        y, weight = self.y, self.weight
        measures: dict[str, Callable[[], Any]] = {
            f"ndcg@{MAIN_DEPTH}": lambda: average(self.queries.ndcg(scores, MAIN_DEPTH)[:, -1], self.queries.weight),
            "log_loss": lambda: log_loss(y, scores, weight),
            "pinball": lambda: pinball(y, scores, weight, self.quantiles),
            "deviance": lambda: deviance(y, scores, weight, self.power or POISSON, self.exposure),
            "rmse": lambda: rmse(y, scores, weight),
        }
        return as_error(self.main, float(measures[self.main]()))

    def measure_order(self, score: np.ndarray) -> Draws:
        """The metrics of two classes that need no probability: only a (n_rows,) score that rises with it."""
        return self._order_metrics(Sweep.of(self.y[:, 0] == self.positive, score, self.weight))

    def _order_metrics(self, sweep: Sweep) -> Draws:
        curve = self.bootstrap.curve(sweep)
        auc = curve.draws(Tally.auc)
        return {
            "auc": auc,
            "gini": 2 * auc - 1,
            "ks": curve.draws(Tally.ks),
            "pr_auc": curve.draws(Tally.pr_auc),
        }

    def _measure_values(self, y: np.ndarray, predicted: np.ndarray) -> Draws:
        bootstrap = self.bootstrap
        missed, deviation = y - predicted, deviations(y, bootstrap.weight)
        squared_error, second_moment = bootstrap.mean(missed**2), bootstrap.mean(deviation**2)
        variance = second_moment - bootstrap.mean(deviation) ** 2
        variance[variance <= 1e-12 * second_moment] = 0  # Rounding is all that a sample of equal values has.
        return {
            "rmse": np.sqrt(squared_error),
            "mae": bootstrap.mean(np.abs(missed)),
            "r2": 1 - ratio(squared_error, variance),
        }

    def _measure_targets(self, scores: np.ndarray) -> Measured:
        targets = list(map(self._measure_values, self.y.T, scores.T))
        return Measured(_mean_of(targets, *targets[0]), {"targets": targets} if len(targets) > 1 else {})

    def _measure_amounts(self, predicted: np.ndarray, by_band: bool) -> Measured:
        assert self.power is not None
        y, bootstrap = self.y[:, 0], self.bootstrap
        exposure = np.ones(len(y)) if self.exposure is None else self.exposure
        # Rates are rounded as the graph's are, so that equal ones stay tied once they are divided by their exposures.
        rate = predicted if self.exposure is None else (predicted / exposure).astype(np.float32)
        sweep = Sweep.of_amounts(y, exposure, rate, self.weight)
        metrics = self._measure_values(y, predicted) | {
            "deviance": ratio(bootstrap.sum(deviances(y, predicted, exposure, self.power)), bootstrap.sum(exposure)),
            "gini": 2 * bootstrap.curve(sweep).draws(Tally.auc) - 1,
            "actual_over_expected": ratio(bootstrap.sum(y), np.maximum(bootstrap.sum(predicted), 0)),
        }
        breakdown = {"lift": bands.lift(sweep, y, predicted, exposure, bootstrap)} if by_band else {}
        return Measured({self.main: metrics[self.main]} | metrics, breakdown)

    def _measure_quantiles(self, scores: np.ndarray) -> Measured:
        y, levels, bootstrap = self.y, self.quantiles, self.bootstrap
        parts = [
            {"coverage": bootstrap.mean(below), "pinball": bootstrap.mean(losses)}
            for below, losses in zip((y <= scores).T, pinball_losses(y, scores, levels).T, strict=True)
        ]
        metrics, actual = _mean_of(parts, "pinball"), y[:, 0]
        if len(levels) > 1:
            metrics["interval_coverage"] = bootstrap.mean((scores[:, 0] <= actual) & (actual <= scores[:, -1]))
            metrics["interval_width"] = bootstrap.mean(scores[:, -1] - scores[:, 0])
        if 0.5 in levels:
            metrics |= self._measure_values(actual, scores[:, levels.index(0.5)])
        return Measured(metrics, {"quantiles": parts})

    def _measure_two_classes(self, scores: np.ndarray, threshold: float | None, by_band: bool) -> Measured:
        is_positive, probability = self.y[:, 0] == self.positive, scores[:, self.positive]
        sweep = Sweep.of(is_positive, probability, self.weight)
        metrics, rates = self._measure_decisions(scores, decide(scores, threshold, self.positive))
        metrics |= self._order_metrics(sweep) | rates[self.positive]
        breakdown = {"gains": bands.gains(sweep, is_positive, probability, self.bootstrap)} if by_band else {}
        return Measured(metrics, breakdown)

    def _measure_classes(self, scores: np.ndarray) -> Measured:
        metrics, rates = self._measure_decisions(scores, decide(scores))
        classes = []
        for index, own in enumerate(rates):
            curve = self.bootstrap.curve(Sweep.of(self.y[:, 0] == index, scores[:, index], self.weight))
            areas = {"auc": curve.draws(Tally.auc), "pr_auc": curve.draws(Tally.pr_auc)}
            classes.append(areas | own)
        # A class that occurs and is never predicted counts as 0, or leaving it out would raise the mean.
        precisions = [np.where(own["actual_rate"] > 0, np.nan_to_num(own["precision"]), np.nan) for own in rates]
        metrics |= _mean_of(classes, "auc", "pr_auc") | {"precision": average_defined(np.array(precisions))}
        return Measured(metrics | _mean_of(classes, "recall"), {"classes": classes})

    def _measure_decisions(self, scores: np.ndarray, decided: np.ndarray) -> tuple[Draws, list[Draws]]:
        """The metrics of all classes together, and each class's rates."""
        actual, n_classes, bootstrap = class_indices(self.y), scores.shape[1], self.bootstrap
        actual_rates, decided_rates = bootstrap.shares(actual, n_classes), bootstrap.shares(decided, n_classes)
        hit_rates = bootstrap.shares(np.where(decided == actual, actual, n_classes), n_classes + 1)[:-1]
        rates = [
            {
                "precision": ratio(hit_rates[index], decided_rates[index]),
                "recall": ratio(hit_rates[index], actual_rates[index]),
                "predicted_rate": bootstrap.mean(scores[:, index]),
                "actual_rate": actual_rates[index],
            }
            for index in range(n_classes)
        ]
        metrics = {
            "log_loss": bootstrap.mean(log_losses(actual, scores)),
            "accuracy": bootstrap.mean(decided == actual),
            "brier": bootstrap.mean(brier_losses(actual, scores)),
        }
        return metrics, rates

    def _measure_ranking(self, scores: np.ndarray) -> Measured:
        by_depth = self.queries.ndcg(scores, max(NDCG_DEPTHS))
        return Measured({f"ndcg@{k}": self.bootstrap.mean(by_depth[:, :k][:, -1]) for k in NDCG_DEPTHS})


def _mean_of(parts: list[Draws], *names: str) -> Draws:
    return {name: average_defined(np.array([part[name] for part in parts])) for name in names}
