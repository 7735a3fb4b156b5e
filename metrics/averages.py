"""Weighted averages, and the shapes that they take."""

import numpy as np


def as_columns(values: np.ndarray) -> np.ndarray:
    """(n_rows,) or (n_rows, n_columns) to (n_rows, n_columns) float64."""
    values = np.asarray(values, dtype=np.float64)
    return values[:, None] if values.ndim == 1 else values


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """The quotient, or NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def average(values: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """The weighted mean along the first axis; NaN when the rows weigh nothing."""
    if weight is None:
        return ratio(values.sum(axis=0), len(values))
    return ratio(weight @ values, weight.sum())


def average_defined(values: np.ndarray) -> np.ndarray:
    """The mean along the first axis of the values that are not NaN."""
    return ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """The positions at which any of the `keys` differs from the position before, 0 included."""
    changed = np.zeros(len(keys[0]), dtype=bool)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changed)
