"""Histograms: the sums of gradient, hessian and count in each cell, (n_cells, 4)."""

import numba
import numpy as np

from growboost.train.forest.kernels.compiler import add_sums, inner, threaded
from growboost.train.forest.kernels.layout import COUNT, GRADIENT, HESSIAN, Binned

_BLOCK_CELLS = 4_096  # Features are summed a block at a time, so that its cells stay in a core's cache.
_THREADED_VALUES = 1_000_000  # Below this many values, moving cells between cores costs more than threads save.


@inner
def build(binned: Binned, slopes: np.ndarray, rows: np.ndarray, histogram: np.ndarray, use_threads: bool) -> None:
    """Sum the `slopes` of `rows`. Each cell adds its rows in order, so threads do not change the result."""
    n_dense = binned.dense.shape[1]
    n_blocks = max(1, min(n_dense, -(-len(histogram) // _BLOCK_CELLS)))
    if use_threads and n_dense > 1 and len(rows) * n_dense >= _THREADED_VALUES:
        _add_blocks_at_once(binned.dense, binned.dense_offsets, slopes, rows, histogram, max(n_blocks, 2))
    else:
        for block in range(n_blocks):
            _add_block(binned.dense, binned.dense_offsets, slopes, rows, histogram, block, n_blocks)
    if n_dense < len(binned.unlisted):
        _add_sparse(binned, slopes, rows, histogram)


@inner
def _add_block(
    dense: np.ndarray,
    offsets: np.ndarray,
    slopes: np.ndarray,
    rows: np.ndarray,
    histogram: np.ndarray,
    block: int,
    n_blocks: int,
) -> None:
    first, last = np.uint64(block * len(offsets) // n_blocks), np.uint64((block + 1) * len(offsets) // n_blocks)
    # The thread that fills these cells clears them, so that they are in its own core's cache.
    start, stop = offsets[first] if block else 0, offsets[last] if block + 1 < n_blocks else len(histogram)
    flat = histogram[start:stop].reshape(-1)
    for index in range(len(flat)):
        flat[index] = 0.0
    for index in range(len(rows)):
        row = rows[index]
        gradient, hessian, count = slopes[row, GRADIENT], slopes[row, HESSIAN], slopes[row, COUNT]
        for feature in range(first, last):
            add_sums(histogram, np.int64(offsets[feature]) + dense[row, feature], gradient, hessian, count)


@threaded
def _add_blocks_at_once(
    dense: np.ndarray, offsets: np.ndarray, slopes: np.ndarray, rows: np.ndarray, histogram: np.ndarray, n_blocks: int
) -> None:
    for block in numba.prange(n_blocks):
        _add_block(dense, offsets, slopes, rows, histogram, np.int64(block), n_blocks)


@inner
def _add_sparse(binned: Binned, slopes: np.ndarray, rows: np.ndarray, histogram: np.ndarray) -> None:
    starts, cells = binned.sparse_starts, binned.sparse_cells
    all_gradient = all_hessian = all_count = 0.0
    for index in range(len(rows)):
        row = rows[index]
        gradient, hessian, count = slopes[row, GRADIENT], slopes[row, HESSIAN], slopes[row, COUNT]
        all_gradient, all_hessian, all_count = all_gradient + gradient, all_hessian + hessian, all_count + count
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            add_sums(histogram, np.int64(cells[entry]), gradient, hessian, count)
    for feature in range(len(binned.unlisted)):
        if binned.unlisted[feature] >= 0:
            gradient, hessian, count = total(histogram, binned.offsets[feature], binned.offsets[feature + 1])
            rest = all_gradient - gradient, all_hessian - hessian, all_count - count
            add_sums(histogram, binned.unlisted[feature], rest[0], rest[1], rest[2])


@inner
def total(histogram: np.ndarray, first: int, last: int) -> tuple[float, float, float]:
    gradient = hessian = count = 0.0
    for cell in range(first, last):
        gradient += histogram[cell, GRADIENT]
        hessian += histogram[cell, HESSIAN]
        count += histogram[cell, COUNT]
    return gradient, hessian, count


@inner
def combine(result: np.ndarray, first: np.ndarray, sign: float, second: np.ndarray) -> None:
    """`result = first + sign * second`"""
    for cell in range(len(result)):
        for lane in range(COUNT + 1):
            result[cell, lane] = first[cell, lane] + sign * second[cell, lane]


@inner
def step(histogram: np.ndarray, size: float) -> None:
    """Take a step along a quadratic loss."""
    for cell in range(len(histogram)):
        histogram[cell, GRADIENT] -= size * histogram[cell, HESSIAN]


@inner
def subtract_and_step(
    parent: np.ndarray, small: np.ndarray, everything: np.ndarray, large_step: float, small_step: float
) -> None:
    """Turn `parent` into its larger child's histogram, and take both children's steps along a quadratic loss."""
    for cell in range(len(parent)):
        gradient, hessian, count = small[cell, GRADIENT], small[cell, HESSIAN], small[cell, COUNT]
        small_fall, large_fall = small_step * hessian, large_step * (parent[cell, HESSIAN] - hessian)
        add_sums(parent, cell, -gradient - large_fall, -hessian, -count)
        small[cell, GRADIENT] = gradient - small_fall
        everything[cell, GRADIENT] -= small_fall + large_fall
