"""A short name for a table's contents, the same whatever its format, its chunks or the order of its rows."""

import hashlib
from collections.abc import Iterable

import numpy as np
import polars as pl


def fingerprint(frames: Iterable[pl.DataFrame]) -> str:
    """`frames` are conformed features. The hash is our own, since that of polars changes between its releases."""
    n_rows = total = 0
    for frame in frames:
        n_rows += frame.height
        total += int(row_hashes(frame).sum())
    return f"{n_rows}-{total % 2**64:016x}"


def row_hashes(frame: pl.DataFrame) -> np.ndarray:
    rows = np.zeros(frame.height, np.uint64)
    for name in sorted(frame.columns):
        rows = _mix(rows + _bits(frame.get_column(name)))
    return rows


def find_rows(hashes: np.ndarray, identifier: str) -> range | None:
    """Return the first run of adjacent rows, counted from 0, whose fingerprint is `identifier`."""
    count, total = identifier.split("-")
    n_rows, sums = int(count), np.concatenate([np.zeros(1, np.uint64), hashes.cumsum()])
    starts = np.flatnonzero(sums[n_rows:] - sums[:-n_rows] == np.uint64(int(total, 16))).tolist()
    return range(starts[0], starts[0] + n_rows) if starts else None


def _bits(values: pl.Series) -> np.ndarray:
    if values.dtype != pl.String:
        numbers = values.cast(pl.Float64).to_numpy() + 0.0  # Adding zero turns -0.0 into 0.0.
        numbers[np.isnan(numbers)] = np.nan
        return numbers.view(np.uint64)
    distinct = values.unique()
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in distinct.to_list())
    return values.replace_strict(distinct, np.frombuffer(digests, "<u8"), return_dtype=pl.UInt64).to_numpy()


def _mix(state: np.ndarray) -> np.ndarray:
    """One step of SplitMix64, in place."""
    state += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    state ^= state >> np.uint64(31)
    return state
