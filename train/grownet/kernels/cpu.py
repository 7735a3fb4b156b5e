"""The kernels in numba. No result depends on the number of threads."""

import numpy as np
from numba import prange

from growboost.train.grownet.kernels import BETA1, BETA2, BLOCK, EPSILON
from growboost.train.grownet.kernels.compiler import inner, kernel

HAS_CHAIN, HAS_PASSES = False, True
CHANNELS = 16  # Channels whose gradients one thread adds up together: a cache line.
ZERO, ONE = np.float32(0), np.float32(1)
TINY = np.float32(1e-18)  # Values that decay below this become zero, before they become slow subnormal numbers.


@kernel
def look_up(table: np.ndarray, positions: np.ndarray, source: np.ndarray, base: np.ndarray, x: np.ndarray) -> None:
    n_bags, n_rows, n_channels = x.shape
    for job in prange(n_bags * n_rows):
        bag, row = divmod(np.intp(job), n_rows)
        for channel in range(n_channels):
            position = positions[bag, row, np.uint32(source[channel])]
            slot = np.int32(position)
            fraction = position - np.float32(slot)
            lower = table[np.uint32(base[bag, channel] + slot)]
            upper = table[np.uint32(base[bag, channel] + slot + (fraction > 0))]
            x[bag, row, channel] = lower + fraction * (upper - lower)


@kernel
def look_up_backward(
    d_table: np.ndarray, positions: np.ndarray, source: np.ndarray, base: np.ndarray, d_x: np.ndarray
) -> None:
    n_bags, n_rows, n_channels = d_x.shape
    n_groups = (n_channels + CHANNELS - 1) // CHANNELS
    for slot in range(len(d_table)):
        d_table[slot] = 0
    for job in prange(n_bags * n_groups):
        bag, group = divmod(np.intp(job), n_groups)
        for row in range(n_rows):
            for channel in range(np.uintp(group * CHANNELS), np.uintp(min(n_channels, (group + 1) * CHANNELS))):
                if base[bag, channel] < len(d_table):
                    position = positions[bag, row, np.uint32(source[channel])]
                    lower = np.int32(position)
                    fraction = position - np.float32(lower)
                    share = fraction * d_x[bag, row, channel]
                    d_table[np.uint32(base[bag, channel] + lower)] += d_x[bag, row, channel] - share
                    d_table[np.uint32(base[bag, channel] + lower + (fraction > 0))] += share


@kernel
def update(
    values: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    average: np.ndarray,
    blocks: np.ndarray,
    rate: np.ndarray,
    averaging: float,
) -> None:
    for block in prange(len(blocks)):
        step, kept = rate[0] * blocks[block, 0], ONE - rate[0] * blocks[block, 1]
        for offset in range(BLOCK):
            i = np.uintp(block * BLOCK + offset)
            first = _flush(mean[i] + np.float32(1 - BETA1) * (gradient[i] - mean[i]))
            second = square[i] + np.float32(1 - BETA2) * (gradient[i] * gradient[i] + TINY * TINY - square[i])
            value = _flush(values[i] * kept - step * first / (np.sqrt(second) + np.float32(EPSILON)))
            mean[i], square[i], values[i] = first, second, value
            average[i] = _flush(average[i] + np.float32(averaging) * (value - average[i]))


@inner
def _flush(value: np.float32) -> np.float32:
    return ZERO if abs(value) < TINY else value
