"""The kernels in numba. No result depends on the number of threads."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange
from torch import Tensor

from growboost.models import LEAKY_SLOPE
from growboost.train.grownet.kernels import BETA1, BETA2, BLOCK, EPSILON
from growboost.train.grownet.kernels.simd import LANES, add_product

# torch's idle OpenMP threads spin. Sharing its pool puts them to work, where a second pool would compete with them.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

TILE = 32  # Rows that go through the chain together.
CHANNELS = 16  # Channels whose gradients one thread adds up together: a cache line.
ZERO, ONE, SLOPE = np.float32(0), np.float32(1), np.float32(LEAKY_SLOPE)
TINY = np.float32(1e-18)  # Values that decay below this become zero, before they become slow subnormal numbers.


def serves(d_hidden: int, n_layers: int, n_rows: int) -> bool:
    return d_hidden % LANES == 0 and n_rows % 4 == 0


def _kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function` of arrays, and return it as a function of tensors."""
    compiled = numba.njit(cache=True, parallel=True, error_model="numpy", fastmath={"contract", "nsz"})(function)

    def call(*arguments: Any) -> None:
        compiled(*[value.numpy() if isinstance(value, Tensor) else value for value in arguments])

    return call


@_kernel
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


@_kernel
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


@_kernel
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


@numba.njit(cache=True)
def _flush(value: np.float32) -> np.float32:
    return ZERO if abs(value) < TINY else value


@_kernel
def chain_forward(
    shares: np.ndarray,
    previous: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    mask: np.ndarray,
    inputs: np.ndarray,
    hidden: np.ndarray,
    dropped: np.ndarray,
    carry: float,
) -> None:
    n_layers, n_bags, n_learners, n_rows, _ = inputs.shape
    n_tiles = (n_rows + TILE - 1) // TILE
    for job in prange(n_bags * n_tiles):
        bag, tile = divmod(np.intp(job), n_tiles)
        rows = slice(tile * TILE, (tile + 1) * TILE)
        last = previous[bag, rows]
        for k in range(n_learners):
            _scale(inputs[0, bag, k, rows], last, np.float32(carry))
            last = hidden[bag, k, rows]
            for layer in range(n_layers):
                out = last if layer == n_layers - 1 else inputs[layer + 1, bag, k, rows]
                _start(out, biases[layer, bag, k], shares[bag, rows], k, layer == 0)
                add_product(out, inputs[layer, bag, k, rows], weights[layer, bag, k])
                _activate(out, ZERO if layer == n_layers - 1 else SLOPE)
            _multiply(dropped[bag, k, rows], last, mask[bag, k, rows])


@_kernel
def chain_backward(
    d_dropped: np.ndarray,
    weights: np.ndarray,
    mask: np.ndarray,
    inputs: np.ndarray,
    hidden: np.ndarray,
    deltas: np.ndarray,
    d_shares: np.ndarray,
) -> None:
    n_layers, n_bags, n_learners, n_rows, width = inputs.shape
    n_tiles = (n_rows + TILE - 1) // TILE
    transposed = np.empty(weights.shape, np.float32)
    for matrix in prange(n_layers * n_bags * n_learners):
        _transpose(transposed.reshape(-1, width, width)[matrix], weights.reshape(-1, width, width)[matrix])
    for job in prange(n_bags * n_tiles):
        bag, tile = divmod(np.intp(job), n_tiles)
        rows = slice(tile * TILE, (tile + 1) * TILE)
        for k in range(n_learners - 1, -1, -1):
            delta = deltas[n_layers - 1, bag, k, rows]
            _multiply(delta, d_dropped[bag, k, rows], mask[bag, k, rows])
            if k + 1 < n_learners:
                add_product(delta, deltas[0, bag, k + 1, rows], transposed[0, bag, k + 1])
            _activate_backward(delta, hidden[bag, k, rows], ZERO)
            for layer in range(n_layers - 1, 0, -1):
                above, delta = delta, deltas[layer - 1, bag, k, rows]
                _clear(delta)
                add_product(delta, above, transposed[layer, bag, k])
                _activate_backward(delta, inputs[layer, bag, k, rows], SLOPE)
            _place(d_shares[bag, rows], k, delta)


# The loops below take contiguous (rows, width) tiles. As functions of their own they compile quickly, and vectorise.


@numba.njit(cache=True)
def _start(out: np.ndarray, bias: np.ndarray, shares: np.ndarray, k: int, first_layer: bool) -> None:
    width = out.shape[1]
    for row in range(len(out)):
        for unit in range(width):
            out[row, unit] = bias[unit] + shares[row, np.uintp(k * width + unit)] if first_layer else bias[unit]


@numba.njit(cache=True)
def _place(d_shares: np.ndarray, k: int, delta: np.ndarray) -> None:
    width = delta.shape[1]
    for row in range(len(delta)):
        for unit in range(width):
            d_shares[row, np.uintp(k * width + unit)] = delta[row, unit]


@numba.njit(cache=True)
def _transpose(out: np.ndarray, matrix: np.ndarray) -> None:
    for row in range(len(out)):
        for column in range(len(out)):
            out[row, column] = matrix[column, row]


@numba.njit(cache=True)
def _clear(out: np.ndarray) -> None:
    for i in range(out.size):
        out.flat[i] = 0


@numba.njit(cache=True)
def _scale(out: np.ndarray, values: np.ndarray, factor: np.float32) -> None:
    for i in range(out.size):
        out.flat[i] = values.flat[i] * factor


@numba.njit(cache=True)
def _multiply(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for i in range(out.size):
        out.flat[i] = left.flat[i] * right.flat[i]


@numba.njit(cache=True)
def _activate(out: np.ndarray, slope: np.float32) -> None:
    for i in range(out.size):
        out.flat[i] *= ONE if out.flat[i] > 0 else slope


@numba.njit(cache=True)
def _activate_backward(delta: np.ndarray, output: np.ndarray, slope: np.float32) -> None:
    for i in range(delta.size):
        delta.flat[i] *= ONE if output.flat[i] > 0 else slope
