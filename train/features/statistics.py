"""Counts and mean targets of categories, and of the pairs of them that tell more than their parts."""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from growboost.models import Schema, Statistic
from growboost.models.derived import coded_levels
from growboost.train.core.problem import Sample
from growboost.train.features.raw import category_codes

FEWEST_LEVELS = 24  # With fewer, an embedding or a tree learns each level well enough.
FEWEST_KEY_ROWS = 2  # A key of one row would tell that row's values and its target.
N_FOLDS, N_SEEN = 8, 6
PRIOR_ROWS = 3.0  # A key's mean is pulled towards the overall mean, as by this many rows.
MAX_SIGNALS = 4
MAX_PAIRED_COLUMNS = 10
MAX_PAIR_CHANNELS = 32
MAX_CHOICE_ROWS = 50_000
TABLE_SLOTS_A_ROW = 64  # Up to this size, a table with a slot for every possible key is quicker than a search.
LEAST_GAIN = 12.0  # As a chi-squared statistic. By chance, one useless candidate in thousands gains this much.


def statistic_values(statistics: Sequence[Statistic], schema: Schema, features: pl.DataFrame) -> list[np.ndarray]:
    """Return each statistic's (n_rows, width) values."""
    keys = _Keys(schema, features)

    def look_up(statistic: Statistic) -> np.ndarray:
        return statistic.values.take(_slots(statistic.keys, keys(statistic.columns)), axis=0)

    return [look_up(statistic) for statistic in statistics]


def fit_statistics(schema: Schema, sample: Sample, folds: np.ndarray) -> list[tuple[Statistic, np.ndarray]]:
    """Return the statistics that help, each with the sample's values from the other `folds`."""
    sizes = [len(column.levels) for column in schema.categorical]
    if max(sizes, default=0) < FEWEST_LEVELS:
        return []
    keys, signals = _Keys(schema, sample.features), target_signals(schema, sample)
    weight = np.ones(len(sample)) if sample.weight is None else sample.weight / sample.weight.mean()
    step = -(-len(sample) // MAX_CHOICE_ROWS)

    def fit(columns: tuple[int, ...], rows: slice = slice(None)) -> tuple[Statistic, np.ndarray]:
        return _fit(columns, keys(columns)[rows], signals[rows], weight[rows], folds[rows])

    rows = slice(None, None, step)
    singles: dict[tuple[int, ...], np.ndarray] = {
        (index,): fit((index,), rows)[1] for index, size in enumerate(sizes) if size
    }
    gains = {columns: _gain(_centred(values), signals[rows]) for columns, values in singles.items()}
    chosen = [columns for columns in singles if sizes[columns[0]] >= FEWEST_LEVELS and gains[columns] > LEAST_GAIN]
    paired = sorted(singles, key=lambda columns: (sizes[columns[0]] < FEWEST_LEVELS, -gains[columns]))
    pairs: dict[tuple[int, ...], np.ndarray] = {
        (a, b): fit((a, b), rows)[1]
        for (a,), (b,) in itertools.combinations(paired[:MAX_PAIRED_COLUMNS], 2)
        if max(sizes[a], sizes[b]) >= FEWEST_LEVELS
    }
    known = np.hstack([singles[columns] for columns in paired[: 4 * MAX_PAIRED_COLUMNS]])
    chosen += _forward_selection(pairs, known, signals[rows])
    return [fitted for fitted in map(fit, chosen) if len(fitted[0].keys)]


def target_signals(schema: Schema, sample: Sample) -> np.ndarray:
    """Return the targets as at most `MAX_SIGNALS` standardised columns. Of many classes, the commonest stand."""
    y = sample.y
    if schema.classes:
        commonest = np.argsort(-np.bincount(y[:, 0].astype(np.int64)), kind="stable")
        y = (y == commonest[: 1 if len(commonest) == 2 else MAX_SIGNALS]).astype(np.float64)
    else:
        y = y[:, :MAX_SIGNALS].clip(*np.quantile(y[:, :MAX_SIGNALS], [0.001, 0.999], axis=0))
        y = y / np.maximum(np.abs(y).max(axis=0), np.finfo(np.float64).tiny)
    y = y - np.average(y, axis=0, weights=sample.weight)
    return y / np.where(y.any(axis=0), y.std(axis=0), 1)


def _slots(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return each key's place among the ascending `known` ones, counted from 1, or else 0."""
    if known[-1] < TABLE_SLOTS_A_ROW * len(keys):
        table = np.zeros(known[-1] + 2, np.int32)
        table[known] = np.arange(1, len(known) + 1)
        return table.take(keys, mode="clip")
    place = np.searchsorted(known, keys).clip(max=len(known) - 1)
    return np.where(known[place] == keys, place + 1, 0)


class _Keys:
    """Each row's key for some columns, as `Statistic` defines it."""

    def __init__(self, schema: Schema, features: pl.DataFrame) -> None:
        @cache
        def codes(index: int) -> tuple[np.ndarray, int]:
            column = schema.categorical[index]
            levels = coded_levels(column)
            return category_codes(features[column.name], levels).astype(np.int64), 1 + len(levels)

        self._codes = codes

    def __call__(self, columns: tuple[int, ...]) -> np.ndarray:
        """A row with a text that is no level gets 0, which is never kept."""
        first, _ = self._codes(columns[0])
        if len(columns) == 1:
            return first
        second, n_codes = self._codes(columns[1])
        return np.where((first > 0) & (second > 0), first * n_codes + second, 0)


def _fit(
    columns: tuple[int, ...], keys: np.ndarray, signals: np.ndarray, weight: np.ndarray, folds: np.ndarray
) -> tuple[Statistic, np.ndarray]:
    """A row's means come from the `N_SEEN` folds that follow its own, and its count from all rows.

    With all other folds, a key's few values would add up to its total, and a forest would learn to read each fold's
    targets from what is missing.
    """
    distinct, key, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_kept = (counts >= FEWEST_KEY_ROWS) & (distinct > 0)
    trust = is_kept * counts / (counts + PRIOR_ROWS)
    cell = folds % N_FOLDS * len(distinct) + key
    ahead = (np.arange(N_FOLDS) - np.arange(N_FOLDS)[:, None]) % N_FOLDS
    seen = np.vstack([(ahead > 0) & (ahead <= N_SEEN), np.ones(N_FOLDS)])  # By each fold, and last by scoring.

    def totals(amounts: np.ndarray) -> np.ndarray:
        return seen @ np.bincount(cell, amounts, N_FOLDS * len(distinct)).reshape(N_FOLDS, -1)

    values = np.empty((len(seen), len(distinct), 1 + signals.shape[1]), np.float32)
    values[..., 0], mass = is_kept * np.log1p(counts), np.maximum(totals(weight), np.finfo(np.float64).tiny)
    for channel, signal in enumerate(signals.T, 1):
        values[..., channel] = trust * totals(weight * signal) / mass
    out_of_fold = values.reshape(-1, values.shape[2]).take(cell, axis=0)
    return Statistic(columns, distinct[is_kept], np.pad(values[-1, is_kept], ((1, 0), (0, 0)))), out_of_fold


def _forward_selection(
    candidates: dict[tuple[int, ...], np.ndarray], known: np.ndarray, signals: np.ndarray
) -> list[tuple[int, ...]]:
    """Keep taking the candidate that adds most to a linear model of the signals, which starts with `known`."""
    rest = {columns: _centred(values) for columns, values in candidates.items()}
    chosen: list[tuple[int, ...]] = []
    taken = _centred(known)
    while rest and (len(chosen) + 1) * (1 + signals.shape[1]) <= MAX_PAIR_CHANNELS:
        basis = _basis(taken)
        signals = signals - basis @ (basis.T @ signals)
        rest = {columns: values - basis @ (basis.T @ values) for columns, values in rest.items()}
        gains = {columns: _gain(values, signals) for columns, values in rest.items()}
        best = max(gains, key=gains.__getitem__)
        if gains[best] <= LEAST_GAIN:
            break
        chosen.append(best)
        taken = rest.pop(best)
    return chosen


def _gain(values: np.ndarray, signals: np.ndarray) -> float:
    """How much more of the centred `signals` a linear model of the centred `values` explains than chance would."""
    basis = _basis(values)
    explained = np.square(basis.T @ signals).sum(axis=0) / np.maximum(signals.var(axis=0), 1e-12)
    return float((explained - basis.shape[1]).sum() / np.sqrt(signals.shape[1]))


def _basis(values: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span those of `values`."""
    powers, directions = np.linalg.eigh(values.T @ values)
    is_spanned = powers > 1e-8 * len(values)
    return values @ (directions[:, is_spanned] / np.sqrt(powers[is_spanned]))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0, dtype=np.float64)
