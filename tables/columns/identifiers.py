"""Whether whole numbers are amounts or identifiers. The digits seldom tell, so the target is asked too.

Rows with nearly the same amount have much the same target. Rows with neighbouring identifiers do not, however much
the rows of one identifier have in common.
"""

import functools
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from growboost.tables.columns.conform import is_flat

MIN_ROWS_FOR_IDS = 10
_MIN_ROWS_FOR_COUNTERS = 100  # With fewer, an amount too may seem to tell nothing.
MIN_CODES = 66  # With fewer distinct numbers, each can have a bin or a knot to itself.
_MOST_CLASSES = 8
_MOST_WEIGHT = 20  # No one number outweighs this many rows.
_SIGNIFICANT = 3.5  # Standard errors.
_LONG = 10_000
_ID_NAME = re.compile(r"(?i:(?:.*[ _.-])?id|unnamed[_: ]+\d+|__index_level_\d+__)|.*[a-z]I[dD]")


class Identifiers:
    """Judges columns of `frame`, whose rows have this `target`, if it is known. Each column has NaN for a gap.

    `amounts` names the columns that are known to be no identifiers.
    """

    def __init__(self, frame: pl.DataFrame, target: pl.Series | None, amounts: Collection[str] = ()) -> None:
        self._frame, self._target, self.amounts = frame, target, amounts

    def number_rows(self, name: str, values: np.ndarray) -> bool:
        """Whether distinct whole numbers only tell the rows apart.

        They do if they say nothing of the target, and run nearly in sequence or are called an id. Such a name also
        settles numbers that merely count up the rows of a sorted table.
        """
        if len(values) < MIN_ROWS_FOR_IDS:
            return False
        if _ID_NAME.fullmatch(name):
            return self._target is None or bool(np.all(np.diff(values) > 0)) or not self._follows(values)
        is_run = len(values) >= _MIN_ROWS_FOR_COUNTERS and np.ptp(values) < 2 * len(values)
        return self._target is not None and bool(is_run) and not self._follows(values)

    def are_codes(self, name: str, values: np.ndarray) -> bool:
        """Whether whole numbers repeat, each with a target of its own that its neighbours do not share."""
        if self._target is None:
            return False
        rows = np.isfinite(values) & self._is_labelled
        if not _are_codes(values[rows], self._y[rows]):
            return False
        # Copies of a row agree on any number that it holds. Rows are copies if the other columns show it.
        flat = [column for column in self._frame if is_flat(column) and column.name != name]
        others = pl.DataFrame([*flat, self._target.alias(name)]).hash_rows()
        is_first = pl.DataFrame({"others": others, "own": values}).hash_rows().is_first_distinct().to_numpy()
        if is_first.all() or others.n_unique() < 0.8 * is_first.sum():
            return True
        return _are_codes(values[rows & is_first], self._y[rows & is_first])

    def _follows(self, values: np.ndarray) -> bool:
        """Whether the target rises, falls or wanders with distinct numbers."""
        rows = np.flatnonzero(np.isfinite(values) & self._is_labelled)
        if len(rows) < MIN_ROWS_FOR_IDS:
            return False
        y, rank = _standardised(self._y[rows[np.argsort(values[rows])]]), np.linspace(-1, 1, len(rows)) * 3**0.5
        correlations = [np.linalg.norm(rank @ y) / len(y), *((y[lag:] * y[:-lag]).sum() / len(y) for lag in (1, 2))]
        return bool(np.abs(correlations).max() * len(y) ** 0.5 > _SIGNIFICANT)

    @functools.cached_property
    def _is_labelled(self) -> np.ndarray:
        assert self._target is not None
        return self._target.is_not_null().to_numpy()

    @functools.cached_property
    def _y(self) -> np.ndarray:
        """(n_rows, width): whether each row is of each common class, or else the rank of its target."""
        target = self._target
        assert target is not None
        if target.dtype.is_numeric() and target.n_unique() > _MOST_CLASSES:
            return target.rank().fill_null(0).to_numpy()[:, None]
        counts = target.alias("label").drop_nulls().value_counts().sort("count", "label", descending=True)
        classes = counts["label"].head(_MOST_CLASSES)
        return np.array([target.eq_missing(label) for label in classes], float).reshape(-1, len(target)).T


def _are_codes(values: np.ndarray, y: np.ndarray) -> bool:
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) < MIN_CODES or not could_be_codes(distinct, counts):
        return False
    y = _standardised(y)
    sums = np.column_stack([np.bincount(codes, column) for column in y.T])
    n_pairs, weights = np.maximum(counts * (counts - 1), 1), np.minimum(counts - 1, _MOST_WEIGHT)
    # The covariance of the targets of two rows that have the same number, and its error if there were none.
    same = np.average(((sums**2).sum(axis=1) - np.bincount(codes, (y**2).sum(axis=1))) / n_pairs, weights=weights)
    error = np.sqrt((2 * weights**2 / n_pairs).sum()) / weights.sum()
    means = sums / counts[:, None]

    def shared(lag: int) -> float:
        """How much of that covariance is left between numbers that are `lag` places apart."""
        pairs = np.minimum(np.minimum(counts[lag:], counts[:-lag]), _MOST_WEIGHT)
        return float(np.average((means[lag:] * means[:-lag]).sum(axis=1), weights=pairs) / same)

    # Short numbers, such as ages, are far more often amounts, and take more evidence.
    if not same > _SIGNIFICANT * error * (1 if np.median(distinct) >= _LONG else 2):
        return False
    chance, step = len(distinct) ** -0.5, max(1, len(distinct) // 200)
    has_pattern = max(map(shared, range(1, 8))) > 0.4 + chance
    has_trend = np.mean([shared(step * lag) for lag in range(1, 9)]) > 0.1 + chance / 2
    # Short numbers whose targets rise or fall along them are amounts, however jagged the rise.
    place = _standardised(np.arange(len(distinct))[:, None])[:, 0]
    has_slope = np.median(distinct) < _LONG and np.linalg.norm(place @ _standardised(means)) * chance > _SIGNIFICANT
    return not (has_pattern or has_trend or has_slope)


def could_be_codes(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Codes repeat, and are long or evenly spread. Amounts are often round, mostly zero, or crowded at the low end."""
    low, middle = np.quantile(distinct, [0.05, 0.5])
    do_repeat = 4 * np.sum(counts == 1) <= counts.sum() and counts.max() < 0.8 * counts.sum()
    return bool(do_repeat and low >= 0 and np.mean(distinct % 5 == 0) < 0.5 and (middle >= _LONG or are_even(distinct)))


def are_even(distinct: np.ndarray) -> bool:
    """Whether distinct numbers are spread evenly over their range, as those that a counter hands out are."""
    spread = np.quantile(distinct, np.linspace(0.05, 0.95, 5))
    return bool(np.abs(spread - np.linspace(spread[0], spread[-1], 5)).max() < 0.15 * (spread[-1] - spread[0]))


def _standardised(y: np.ndarray) -> np.ndarray:
    """Centre (n_rows, width) values, and scale them so that the variances add up to 1."""
    y = y - y.mean(axis=0)
    return np.asarray(y / (np.sqrt(y.var(axis=0).sum()) or 1.0))
