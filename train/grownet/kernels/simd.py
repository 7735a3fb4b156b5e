"""A small matrix product for numba that keeps its sums in vector registers.

The chain's products are too small for a BLAS call to pay, and numba's own loops keep their sums in memory. LLVM lowers
the 16-float vectors below to whatever the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_intrinsic: Any = intrinsic  # Its own annotations miscount the arguments of a call.
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _Vector(types.Type):
    pass


_vector = _Vector("float32x16")
register_model(_Vector)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _FLOATS))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `matrix[row, column]`, the first three arguments, with no check or wrap-around of the indices."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])


@_intrinsic
def _load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return _vector(matrix, types.intp, types.intp), generate


@_intrinsic
def _store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[3], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return types.void(matrix, types.intp, types.intp, _vector), generate


@_intrinsic
def _scale_add(_: Any, matrix: Any, row: Any, column: Any, vector: Any, total: Any) -> Any:
    """`matrix[row, column] * vector + total`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = builder.load(_address(context, builder, signature, arguments))
        first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        return builder.fadd(builder.fmul(repeated, arguments[3], flags=["contract"]), arguments[4], flags=["contract"])

    return _vector(matrix, types.intp, types.intp, _vector, _vector), generate


@njit(cache=True)
def add_product(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """`out += a @ b`, all contiguous float32. `out` has a multiple of 4 rows and of `LANES` columns."""
    for row in range(0, out.shape[0], 4):
        for column in range(0, out.shape[1], LANES):
            sum0, sum1 = _load(out, row, column), _load(out, row + 1, column)
            sum2, sum3 = _load(out, row + 2, column), _load(out, row + 3, column)
            for inner in range(b.shape[0]):
                vector = _load(b, inner, column)
                sum0 = _scale_add(a, row, inner, vector, sum0)
                sum1 = _scale_add(a, row + 1, inner, vector, sum1)
                sum2 = _scale_add(a, row + 2, inner, vector, sum2)
                sum3 = _scale_add(a, row + 3, inner, vector, sum3)
            _store(out, row, column, sum0)
            _store(out, row + 1, column, sum1)
            _store(out, row + 2, column, sum2)
            _store(out, row + 3, column, sum3)
