"""Rows in groups of similar score, so that a chart shows averages and never one row."""

import numpy as np

MIN_GROUP_ROWS = 20


def group_means(key: np.ndarray, values: np.ndarray, weight: np.ndarray | None, max_groups: int = 15) -> np.ndarray:
    """Cut the rows into about equal groups by `key`, and return (1 + n_values, n_groups): the key's and values' means.

    key:    (n_rows,); equal keys share a group
    values: (n_rows,) or (n_rows, n_values)
    """
    n_groups = min(max(len(key) // MIN_GROUP_ROWS, 1), max_groups)
    group = np.searchsorted(np.quantile(key, np.arange(1, n_groups) / n_groups), key)
    weight = np.ones(len(key)) if weight is None else weight
    totals = np.bincount(group, weight)
    shown = (totals > 0) & (np.bincount(group) >= MIN_GROUP_ROWS // 4)
    sums = np.array([np.bincount(group, column * weight) for column in np.column_stack([key, values]).T])
    return sums[:, shown] / totals[shown]
