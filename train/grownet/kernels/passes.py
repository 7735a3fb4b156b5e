"""The learners' forward and backward pass on the CPU, in products that skip zeros.

Threads share out the rows, and for the weights' gradients the learners, so no sum depends on their number.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from growboost.models import LEAKY_SLOPE
from growboost.train.grownet.kernels.compiler import inner, kernel
from growboost.train.grownet.kernels.products import BITS, add_product, add_transposed_product, transpose

ZERO, ONE, SLOPE = np.float32(0), np.float32(1), np.float32(LEAKY_SLOPE)


class Parameters(NamedTuple):
    """Shaped as in `Weights`. Their gradients take this form too, and so do their transposes, called `turned`."""

    input_weights: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    heads: np.ndarray


class Batch(NamedTuple):
    """`x`, `previous` and `mask` are as in `Learners.forward`.

    hidden: (n_layers, n_bags, n_learners, n_rows, d_hidden), each layer's output
    deltas: the same shape, the gradient at each layer's linear part
    raw:    (n_bags, n_rows, n_raw and padding): the scores on the way forward, their gradient on the way back
    """

    x: np.ndarray
    previous: np.ndarray
    mask: np.ndarray
    hidden: np.ndarray
    deltas: np.ndarray
    raw: np.ndarray
    stacking: bool
    n_tiles: int


@kernel
def forward(batch: Batch, values: Parameters, turned: Parameters) -> None:
    """Fill `turned`, `batch.hidden` and `batch.raw`."""
    _, n_bags, n_learners, _, width = batch.hidden.shape
    for job in prange(n_bags * n_learners):
        _turn(values, turned, np.intp(job) // n_learners, np.intp(job) % n_learners)
    for job in prange(n_bags * batch.n_tiles):
        _forward_tile(batch, values, turned, np.intp(job), np.empty((BITS, width), np.float32))


@kernel
def backward(batch: Batch, values: Parameters, turned: Parameters, gradient: Parameters, d_x: np.ndarray) -> None:
    """Fill `gradient`, and `d_x` unless it is empty."""
    _, n_bags, n_learners, _, width = batch.hidden.shape
    for job in prange(n_bags * batch.n_tiles):
        _backward_tile(batch, values, turned, np.intp(job), d_x)
    for job in prange(n_bags * n_learners):
        bag, k = divmod(np.intp(job), n_learners)
        _add_up_gradient(batch, gradient, bag, k, np.empty((BITS, width), np.float32))


@inner
def _turn(values: Parameters, turned: Parameters, bag: int, k: int) -> None:
    transpose(turned.input_weights[bag, k], values.input_weights[bag, k])
    transpose(turned.heads[bag, k], values.heads[bag, k])
    for layer in range(len(values.weights)):
        transpose(turned.weights[layer, bag, k], values.weights[layer, bag, k])


@inner
def _tile(batch: Batch, job: int) -> tuple[int, slice]:
    """Return the job's bag, and its at most `BITS` rows."""
    (bag, tile), n_rows = divmod(job, batch.n_tiles), batch.x.shape[1]
    return bag, slice(tile * n_rows // batch.n_tiles, (tile + 1) * n_rows // batch.n_tiles)


@inner
def _forward_tile(batch: Batch, values: Parameters, turned: Parameters, job: int, spare: np.ndarray) -> None:
    (bag, rows), (n_layers, _, n_learners, _, _) = _tile(batch, job), batch.hidden.shape
    raw, last = batch.raw[bag, rows], batch.previous[bag, rows]
    dropped = spare[: len(raw)]
    _clear(raw)
    for k in range(n_learners):
        for layer in range(n_layers):
            out = batch.hidden[layer, bag, k, rows]
            _repeat(out, values.biases[layer, bag, k])
            if layer == 0:
                add_product(out, batch.x[bag, rows], turned.input_weights[bag, k])
            if layer > 0 or batch.stacking:
                add_product(out, last, values.weights[layer, bag, k])
            _activate(out, ZERO if layer == n_layers - 1 else SLOPE)
            last = out
        _copy_kept(dropped, last, batch.mask[bag, k, rows])
        add_product(raw, dropped, turned.heads[bag, k])


@inner
def _backward_tile(batch: Batch, values: Parameters, turned: Parameters, job: int, d_x: np.ndarray) -> None:
    (bag, rows), (n_layers, _, n_learners, _, _) = _tile(batch, job), batch.hidden.shape
    if len(d_x):
        _clear(d_x[bag, rows])
    for k in range(n_learners - 1, -1, -1):
        for layer in range(n_layers - 1, -1, -1):
            delta = batch.deltas[layer, bag, k, rows]
            _clear(delta)
            if layer < n_layers - 1:
                add_product(delta, batch.deltas[layer + 1, bag, k, rows], turned.weights[layer + 1, bag, k])
            else:
                add_product(delta, batch.raw[bag, rows], values.heads[bag, k])
                _drop(delta, batch.mask[bag, k, rows])
                if batch.stacking and k + 1 < n_learners:
                    add_product(delta, batch.deltas[0, bag, k + 1, rows], turned.weights[0, bag, k + 1])
            _activate_backward(delta, batch.hidden[layer, bag, k, rows], ZERO if layer == n_layers - 1 else SLOPE)
        if len(d_x):
            add_product(d_x[bag, rows], batch.deltas[0, bag, k, rows], values.input_weights[bag, k])


@inner
def _add_up_gradient(batch: Batch, gradient: Parameters, bag: int, k: int, spare: np.ndarray) -> None:
    hidden, deltas = batch.hidden, batch.deltas
    stacked_on = hidden[-1, bag, k - 1] if k else batch.previous[bag]
    _clear(gradient.input_weights[bag, k])
    _clear(gradient.heads[bag, k])
    for layer in range(len(hidden)):
        _clear(gradient.weights[layer, bag, k])
        _clear(gradient.biases[layer, bag, k : k + 1])
    for first in range(0, len(stacked_on), BITS):
        rows = slice(first, first + BITS)
        for layer in range(len(hidden)):
            delta = deltas[layer, bag, k, rows]
            _add_rows(gradient.biases[layer, bag, k], delta)
            if layer > 0 or batch.stacking:
                read = hidden[layer - 1, bag, k] if layer else stacked_on
                add_transposed_product(gradient.weights[layer, bag, k], read[rows], delta)
        add_transposed_product(gradient.input_weights[bag, k], deltas[0, bag, k, rows], batch.x[bag, rows])
        _copy_kept(spare, hidden[-1, bag, k, rows], batch.mask[bag, k, rows])
        add_transposed_product(gradient.heads[bag, k], batch.raw[bag, rows], spare)


# The loops below take contiguous (rows, width) tiles. As functions of their own they compile quickly, and vectorise.


@inner
def _clear(out: np.ndarray) -> None:
    for i in range(out.size):
        out.flat[i] = 0


@inner
def _repeat(out: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(out)):
        for column in range(len(values)):
            out[row, column] = values[column]


@inner
def _add_rows(out: np.ndarray, matrix: np.ndarray) -> None:
    for row in range(len(matrix)):
        for column in range(len(out)):
            out[column] += matrix[row, column]


@inner
def _copy_kept(out: np.ndarray, values: np.ndarray, mask: np.ndarray) -> None:
    for i in range(values.size):
        out.flat[i] = values.flat[i] * np.float32(mask.flat[i])


@inner
def _drop(out: np.ndarray, mask: np.ndarray) -> None:
    for i in range(out.size):
        out.flat[i] *= np.float32(mask.flat[i])


@inner
def _activate(out: np.ndarray, slope: np.float32) -> None:
    for i in range(out.size):
        out.flat[i] *= ONE if out.flat[i] > 0 else slope


@inner
def _activate_backward(delta: np.ndarray, output: np.ndarray, slope: np.float32) -> None:
    for i in range(delta.size):
        delta.flat[i] *= ONE if output.flat[i] > 0 else slope
