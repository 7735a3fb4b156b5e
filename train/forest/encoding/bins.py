"""Encoded rows as one byte a value."""

from dataclasses import dataclass

import numpy as np

from growboost.train.forest.kernels.layout import MAX_BINS, Binned
from growboost.train.forest.kernels.routing import find_bins
from growboost.train.runtime.memory import allocate

_SPARSE_SHARE = 0.2  # A feature is sparse if no more of its rows than this lie outside its commonest bin.
_BLOCK_VALUES = 1_000_000
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True, eq=False)
class Bins:
    """The least and greatest value in each of a feature's bins, ascending. The bin of gaps is not listed."""

    low: np.ndarray
    high: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return each value's bin, as uint8."""
        middles = self.high[:-1] / 2 + self.low[1:] / 2
        edges = np.full(MAX_BINS, np.inf)
        edges[: len(middles)] = np.where(middles < self.low[1:], middles, self.high[:-1])  # Adjacent doubles have none.
        bins = np.empty(len(values), np.uint8)
        find_bins(np.require(values, np.float64, ["C", "W"]), edges, bins)
        return bins


def choose_bins(values: np.ndarray, max_bins: int = MAX_BINS) -> Bins:
    """Give each distinct value its own bin if they fit, and otherwise make bins of about equal counts."""
    distinct, counts = np.unique(np.clip(values[~np.isnan(values)], -_LARGEST, _LARGEST), return_counts=True)
    if len(distinct) <= max_bins:
        distinct = distinct if len(distinct) else np.zeros(1)
        return Bins(distinct, distinct)
    # A very common value would use up the quantiles of many bins, so count it as one full bin and no more.
    for _ in range(8):
        counts = np.minimum(counts, counts.sum() / max_bins)
    numbers = ((np.cumsum(counts) - counts / 2) * (max_bins / counts.sum())).astype(np.int64)
    firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
    return Bins(distinct[firsts], distinct[np.append(firsts[1:], len(distinct)) - 1])


def allocate_bytes(shape: tuple[int, int]) -> np.ndarray:
    return np.asarray(allocate(shape, np.uint8))


def arrange(columns: np.ndarray, bins: list[Bins], directions: list[int]) -> Binned:
    """Lay the training rows' `columns` out for building histograms. Those past the end of `directions` are free."""
    n_features, n_rows = columns.shape
    offsets = np.cumsum([0, *(1 + len(own.low) for own in bins)], dtype=np.int64)
    counts = [np.bincount(column) for column in columns]
    commonest = np.array([count.argmax() for count in counts], np.uint8)
    n_others = np.array([n_rows - count.max() for count in counts])
    is_sparse = n_others <= _SPARSE_SHARE * n_rows
    dense_features, sparse_features = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)

    dense = allocate_bytes((n_rows, len(dense_features)))
    starts = np.zeros(n_rows + 1, np.int64)
    cells = np.asarray(allocate((int(n_others[is_sparse].sum()),), np.uint32))
    step = max(1, _BLOCK_VALUES // n_features)
    for first in range(0, n_rows, step):
        last = min(first + step, n_rows)
        dense[first:last] = columns[dense_features, first:last].T
        if not len(cells):  # Zeros that are never written to take no memory.
            continue
        block = columns[sparse_features, first:last].T
        listed = block != commonest[is_sparse]
        starts[first + 1 : last + 1] = starts[first] + np.cumsum(listed.sum(axis=1))
        rows, features = np.nonzero(listed)
        cells[starts[first] : starts[last]] = offsets[sparse_features[features]] + block[rows, features]

    return Binned(
        columns=columns,
        offsets=offsets,
        low=np.concatenate([np.append(np.nan, own.low) for own in bins]),
        high=np.concatenate([np.append(np.nan, own.high) for own in bins]),
        dense=dense,
        dense_offsets=offsets[dense_features].astype(np.uint32),
        sparse_starts=starts,
        sparse_cells=cells,
        unlisted=np.where(is_sparse, offsets[:-1] + commonest, -1),
        directions=np.pad(np.array(directions, np.int8), (0, n_features - len(directions))),
    )
