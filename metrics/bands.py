"""Rows in bands of falling score: the gains table of two classes, and the lift by decile of amounts."""

from collections.abc import Sequence

import numpy as np

from growboost.metrics.averages import ratio
from growboost.metrics.bootstrap import Bootstrap, Draws
from growboost.metrics.classification import Sweep

DECILES = tuple(np.arange(1, 10) / 10)
TOP_SHARES = (0.01, 0.05)  # Where positives are rarer than the last of these, the first decile is cut here too.
MIN_BAND_ROWS = 10  # So that a band's figures are never those of one row.


def gains(sweep: Sweep, actual: np.ndarray, probability: np.ndarray, bootstrap: Bootstrap) -> list[Draws]:
    """actual: (n_rows,) bool, whether the row is a positive"""
    sizes = sweep.tally.positives + sweep.tally.negatives
    is_rare = sweep.tally.positives.sum() < TOP_SHARES[-1] * sizes.sum()
    band = _bands(sweep, sizes, (*TOP_SHARES, *DECILES) if is_rare else DECILES)
    return _measure(band, actual, probability, np.ones(len(band)), bootstrap, "rate")


def lift(
    sweep: Sweep, actual: np.ndarray, predicted: np.ndarray, exposure: np.ndarray, bootstrap: Bootstrap
) -> list[Draws]:
    """The `sweep` tallies amounts against exposure. Each band holds about a tenth of the exposure."""
    return _measure(_bands(sweep, sweep.tally.negatives, DECILES), actual, predicted, exposure, bootstrap, "mean")


def _bands(sweep: Sweep, sizes: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """(n_rows,): each row's band. Equal scores share the band in which their middle lies, and small bands merge."""
    n_rows, middles = len(sweep.order), sizes.cumsum() - sizes / 2
    cuts = [0]
    for cut in np.append(sweep.starts, n_rows)[np.searchsorted(middles, np.multiply(shares, sizes.sum()))]:
        if cuts[-1] + MIN_BAND_ROWS <= cut <= n_rows - MIN_BAND_ROWS:
            cuts.append(cut)
    return sweep.stretches(np.array(cuts))


def _measure(
    band: np.ndarray, actual: np.ndarray, predicted: np.ndarray, size: np.ndarray, bootstrap: Bootstrap, unit: str
) -> list[Draws]:
    n_bands = band.max() + 1
    found, expected, sizes = (bootstrap.totals(band, n_bands, values) for values in (actual, predicted, size))
    rates = ratio(found, sizes)
    columns = {
        "depth": ratio(sizes.cumsum(axis=0), sizes.sum(axis=0)),
        f"predicted_{unit}": ratio(expected, sizes),
        f"actual_{unit}": rates,
        "actual_over_expected": ratio(found, np.maximum(expected, 0)),
        "lift": ratio(rates, ratio(found.sum(axis=0), sizes.sum(axis=0))),
        "found": ratio(found.cumsum(axis=0), found.sum(axis=0)),
    }
    return [{name: draws[index] for name, draws in columns.items()} for index in range(n_bands)]
