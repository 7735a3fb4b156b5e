"""Errors of predicted values. With several targets, each is the mean of the targets' own."""

from collections.abc import Sequence

import numpy as np

from growboost.metrics.averages import as_columns, average, average_defined, ratio


def rmse(y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None) -> float:
    return float(np.sqrt(average(residuals(y, scores) ** 2, weight)).mean())


def mae(y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None) -> float:
    return float(average(np.abs(residuals(y, scores)), weight).mean())


def r2(y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None) -> float:
    """The share of the variance that the scores explain. A constant target has none."""
    variance = average(deviations(as_columns(y), weight) ** 2, weight)
    return float(average_defined(1 - ratio(average(residuals(y, scores) ** 2, weight), variance)))


def pinball(
    y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None, levels: Sequence[float] = (0.5,)
) -> float:
    """The quantile loss, averaged over the `levels`, of which `scores` has one column each."""
    return float(average(pinball_losses(y, scores, levels), weight).mean())


def pinball_losses(y: np.ndarray, scores: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """(n_rows, n_levels)"""
    missed = residuals(y, scores)
    return missed * (np.asarray(levels) - (missed < 0))


def residuals(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return as_columns(y) - as_columns(scores)


def deviations(y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """`y` less its mean. Starting from the first row makes this exactly 0 for a constant."""
    shifted = y - y[:1]
    return shifted - average(shifted, weight)
