"""Vectors of floats for numba, whose own loops keep their sums in memory and not in registers.

A vector is one or more pieces of `LANES` floats, which LLVM lowers to whatever the processor has. Nothing here checks
an index.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from growboost.train.grownet.kernels import LANES

_intrinsic: Any = intrinsic(prefer_literal=True)
_PIECE, _LINE, _WORD = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.FloatType(), 4), ir.IntType(64)


class _Piece(types.Type):
    pass


_piece = _Piece(f"float32x{LANES}")
register_model(_Piece)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _PIECE))


def _address(context: Any, builder: Any, kind: Any, matrix: Any, place: Sequence[Any], vector: Any) -> Any:
    """Where a `vector` lies that starts at the row and column `place`."""
    first = cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, matrix), place)
    return builder.bitcast(first, vector.as_pointer())


@_intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any, n_pieces: Any) -> Any:
    """`matrix[row, column : column + n_pieces * LANES]`. `n_pieces` is a constant."""
    vector = types.UniTuple(_piece, n_pieces.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, matrix, arguments[0], arguments[1:3], _PIECE)
        pieces = [builder.load(builder.gep(first, [_WORD(index)]), align=4) for index in range(len(vector))]
        return cgutils.pack_array(builder, pieces)

    return vector(matrix, types.intp, types.intp, n_pieces), generate


@_intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, matrix, arguments[0], arguments[1:3], _PIECE)
        for index, piece in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            builder.store(piece, builder.gep(first, [_WORD(index)]), align=4)

    return types.void(matrix, types.intp, types.intp, vector), generate


@_intrinsic
def scale_add(_: Any, factor: Any, vector: Any, total: Any) -> Any:
    """`factor * vector + total`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_PIECE(ir.Undefined), arguments[0], _WORD(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        pieces, totals = (cgutils.unpack_tuple(builder, argument) for argument in arguments[1:])
        products = [builder.fmul(repeated, piece, flags=["contract"]) for piece in pieces]
        sums = [builder.fadd(*pair, flags=["contract"]) for pair in zip(products, totals, strict=True)]
        return cgutils.pack_array(builder, sums)

    return vector(types.float32, vector, vector), generate


@_intrinsic
def nonzero_bits(_: Any, piece: Any) -> Any:
    """A word whose bit i says that lane i is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered("!=", arguments[0], _PIECE(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _WORD)

    return types.uint64(_piece), generate


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest set bit of a word that has one."""
    return types.intp(types.uint64), lambda _, builder, __, arguments: builder.cttz(arguments[0], cgutils.true_bit)


@_intrinsic
def words_on_stack(_: Any, count: Any) -> Any:
    """A pointer to a constant `count` of uninitialised words, which last until the caller returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, _WORD, size=count.literal_value)

    return types.CPointer(types.uint64)(count), generate


@_intrinsic
def transpose_square(_: Any, out: Any, row: Any, column: Any, matrix: Any) -> Any:
    """Copy the 4 x 4 values that start at `matrix[column, row]` to `out[row, column]`, transposed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, top, left, source = arguments
        below = [[builder.add(first, _WORD(offset)) for offset in range(4)] for first in (left, top)]
        addresses = [_address(context, builder, matrix, source, [line, top], _LINE) for line in below[0]]
        lines = [builder.load(address, align=4) for address in addresses]
        halves = [ir.VectorType(ir.IntType(32), 4)(order) for order in ([0, 4, 1, 5], [2, 6, 3, 7])]
        for _ in range(2):  # Interleaving twice transposes.
            lines = [builder.shuffle_vector(lines[i], lines[i + 2], half) for i in (0, 1) for half in halves]
        for line, values in zip(below[1], lines, strict=True):
            builder.store(values, _address(context, builder, out, target, [line, left], _LINE), align=4)

    return types.void(out, types.intp, types.intp, matrix), generate
