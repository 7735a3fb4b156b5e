"""Metrics of counts and amounts, which are never negative. Predictions are totals for each row's exposure."""

import numpy as np

from growboost.metrics.averages import as_columns, average

POISSON, TWEEDIE, GAMMA = 1.0, 1.5, 2.0
FLOOR = 1e-3  # The share of the mean that stands in for a prediction of nothing, whose deviance would be infinite.


def deviance(
    y: np.ndarray,
    scores: np.ndarray,
    weight: np.ndarray | None = None,
    power: float = POISSON,
    exposure: np.ndarray | None = None,
) -> float:
    """The mean Tweedie deviance of the rates for one unit of exposure, which weighs each row."""
    size = np.ones(len(y)) if exposure is None else exposure
    losses = deviances(as_columns(y)[:, 0], as_columns(scores)[:, 0], size, power)
    return float(average(losses, weight) / average(size, weight))


def deviances(y: np.ndarray, predicted: np.ndarray, exposure: np.ndarray, power: float) -> np.ndarray:
    """(n_rows,): each rate's deviance times its exposure. NaN for an amount of 0 under the gamma."""
    mean = np.where(needs_floor(y, predicted), FLOOR * y.sum() / exposure.sum(), np.maximum(predicted, 0) / exposure)
    y = y / exposure
    with np.errstate(divide="ignore", invalid="ignore"):
        over = np.where(y == 0, 0, y / mean)
        if power == POISSON:
            halves = y * np.log(np.where(y == 0, 1, over)) - y + mean
        elif power == GAMMA:
            halves = over - np.log(over) - 1
        else:
            scaled = mean ** (2 - power) * (1 / (2 - power) - over / (1 - power))
            halves = y ** (2 - power) / ((1 - power) * (2 - power)) + scaled
    return np.where(np.isfinite(halves), 2 * exposure * np.maximum(halves, 0), np.nan)


def needs_floor(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (predicted <= 0) & (y > 0)


def implied_power(y: np.ndarray) -> float | None:
    """The power for a model that states none: Poisson for counts, Tweedie for other amounts, and None for the rest."""
    if y.min() < 0 or y.max() == 0:
        return None
    return POISSON if np.all(y == np.floor(y)) else TWEEDIE
