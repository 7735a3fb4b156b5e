"""Which rows are held out. Each function returns a mask over the rows, true for a validation row."""

import numpy as np

from growboost.train.core.folds import blocks, can_split, draw_share, value_range
from growboost.train.core.problem import Rows

SHARE = 0.15
MAX_ROWS = 50_000


def random_holdout(rows: Rows, stratified: bool, rng: np.random.Generator) -> np.ndarray:
    """Hold out whole queries and units, and the same share of each class. A tiny table holds out none."""
    return draw_share(rows, _share(rows), stratified, rng) if can_split(rows) else np.zeros(len(rows), bool)


def latest_holdout(rows: Rows, times: np.ndarray) -> np.ndarray:
    """Hold out the latest rows. Rows of one moment stay together, and a query or a unit goes by its first row."""
    if not can_split(rows):
        return np.zeros(len(rows), bool)
    block = blocks(rows)
    times = value_range(times, block)[0][block]
    cut = np.quantile(times, 1 - _share(rows), method="higher")
    return times >= cut if cut > times.min() else times > cut


def are_latest(held_out: np.ndarray, times: np.ndarray) -> bool:
    """Whether these rows are enough, and mostly late. Where entities last, those that began last are neither."""
    enough = held_out.sum() >= min(SHARE * len(times), MAX_ROWS) / 2
    return bool(enough and np.median(times[held_out]) >= np.quantile(times, 1 - 2 * SHARE))


def _share(rows: Rows) -> float:
    return min(SHARE, MAX_ROWS / len(rows))
