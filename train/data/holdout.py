"""Which rows are held out. Each function returns a mask over the rows, true for a validation row."""

import numpy as np

from growboost.train.core.problem import Rows

SHARE = 0.15
MAX_ROWS = 50_000
FEWEST_ROWS = 20
FEWEST_QUERIES = 3


def random_holdout(rows: Rows, stratified: bool, rng: np.random.Generator) -> np.ndarray:
    """Hold out whole queries, or the same share of each class, or any rows. A tiny table holds out none."""
    share = _share(rows)
    if rows.group is not None:
        # Queries with nothing to order say nothing about a ranker, so they are a stratum of their own.
        lowest, highest = query_range(rows.y[:, 0], rows.group)
        return _draw(lowest < highest, share, rng, at_least=1)[rows.group]
    return _draw(rows.y[:, 0] if stratified else np.zeros(len(rows), bool), share, rng, at_least=0)


def latest_holdout(rows: Rows, times: np.ndarray) -> np.ndarray:
    """Hold out the latest rows. Rows of one moment stay together, and so do those of one query."""
    share = _share(rows)
    if not share:
        return np.zeros(len(rows), bool)
    if rows.group is not None:
        times = query_range(times, rows.group)[1][rows.group]
    cut = np.quantile(times, 1 - share, method="higher")
    return times >= cut if cut > times.min() else times > cut


def query_range(values: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest value of each query, by its code."""
    lowest, highest = np.full(group.max() + 1, np.inf), np.full(group.max() + 1, -np.inf)
    np.minimum.at(lowest, group, values)
    np.maximum.at(highest, group, values)
    return lowest, highest


def _share(rows: Rows) -> float:
    if len(rows) < FEWEST_ROWS or (rows.group is not None and rows.group.max() + 1 < FEWEST_QUERIES):
        return 0.0
    return min(SHARE, MAX_ROWS / len(rows))


def _draw(strata: np.ndarray, share: float, rng: np.random.Generator, at_least: int) -> np.ndarray:
    """Draw `share` of each stratum, never its last member."""
    shuffled = rng.permutation(len(strata))
    shuffled = shuffled[np.argsort(strata[shuffled], kind="stable")]
    drawn = np.zeros(len(strata), bool)
    for members in np.split(shuffled, np.flatnonzero(np.diff(strata[shuffled])) + 1) if share else ():
        drawn[members[: min(max(round(share * len(members)), at_least), len(members) - 1)]] = True
    return drawn
