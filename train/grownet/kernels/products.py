"""Matrix products that skip the zeros of their left factor.

After a ReLU about four values in five are zero, and so are their gradients. One word's bits list the others among 64,
and each adds a multiple of a row of the right factor to sums that stay in registers. With no zeros to skip, this is
still about as quick as BLAS.

All matrices are contiguous float32, with a multiple of `LANES` columns.
"""

from typing import Any

import numpy as np

from growboost.train.grownet.kernels import LANES, simd
from growboost.train.grownet.kernels.compiler import inner

BITS = 64
_ONE = np.uint64(1)


@inner
def add_product(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """`out += a[:, : len(b)] @ b`."""
    words = simd.words_on_stack(BITS)
    for column in range(0, len(b), BITS):
        for row in range(0, len(a), BITS):
            _list_nonzeros(words, a, row, column, len(b))
            _add_listed(out[row : row + BITS], words, a[row:, column:], b[column:])


@inner
def add_transposed_product(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """`out += a[:, : len(out)].T @ b[: len(a)]`."""
    words = simd.words_on_stack(BITS)
    for row in range(0, len(a), BITS):
        for column in range(0, len(out), BITS):
            _list_nonzeros(words, a, row, column, len(out))
            _transpose_bits(words)
            _add_listed(out[column : column + BITS], words, a[row:, column:].T, b[row:])


@inner
def transpose(out: np.ndarray, matrix: np.ndarray) -> None:
    """`out[:, : len(matrix)] = matrix.T`."""
    n_whole = len(matrix) // 4 * 4
    for first in range(0, len(out), LANES):
        for column in range(0, n_whole, 4):
            for row in range(first, first + LANES, 4):
                simd.transpose_square(out, row, column, matrix)
    for column in range(n_whole, len(matrix)):
        for row in range(len(out)):
            out[row, column] = matrix[column, row]


@inner
def _list_nonzeros(words: Any, a: np.ndarray, row: int, column: int, end: int) -> None:
    """Set bit j of word i where `a[:, :end][row + i, column + j]` is there and is not zero."""
    n_rows, n_columns = min(BITS, len(a) - row), min(BITS, end - column)
    there = ~np.uint64(0) >> np.uint64(BITS - n_columns)
    for i in range(n_rows):
        word = np.uint64(0)
        for j in range(0, BITS, LANES):
            if j < n_columns:
                word |= simd.nonzero_bits(simd.load(a, row + i, column + j, 1)[0]) << np.uint64(j)
        words[i] = word & there
    for i in range(n_rows, BITS):
        words[i] = 0


@inner
def _transpose_bits(words: Any) -> None:
    """Swap the off-diagonal halves of the 64 x 64 bits, then those of each quarter, and so on."""
    low = np.uint64(2**32 - 1)
    for step in range(6):
        size = 32 >> step
        for first in range(0, BITS, 2 * size):
            for i in range(first, first + size):
                changed = ((words[i] >> np.uint64(size)) ^ words[i + size]) & low
                words[i] ^= changed << np.uint64(size)
                words[i + size] ^= changed
        low ^= low << np.uint64(size // 2)


def _adder(n_pieces: int) -> Any:
    """Return what adds the listed values' share of `a @ b` to so many columns of `out`."""

    @inner
    def add(out: np.ndarray, words: Any, a: np.ndarray, b: np.ndarray, column: int) -> None:
        for i in range(len(out)):
            word = words[i]
            if word:
                total = simd.load(out, i, column, n_pieces)
                while word:
                    j = simd.lowest_bit(word)
                    total = simd.scale_add(a[np.uintp(i), np.uintp(j)], simd.load(b, j, column, n_pieces), total)
                    word &= word - _ONE
                simd.store(out, i, column, total)

    return add


_add_16, _add_32, _add_48, _add_64 = map(_adder, (1, 2, 3, 4))


@inner
def _add_listed(out: np.ndarray, words: Any, a: np.ndarray, b: np.ndarray) -> None:
    for column in range(0, out.shape[1], 64):
        left = out.shape[1] - column
        if left >= 64:
            _add_64(out, words, a, b, column)
        elif left == 48:
            _add_48(out, words, a, b, column)
        elif left == 32:
            _add_32(out, words, a, b, column)
        else:
            _add_16(out, words, a, b, column)
