"""How the loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from growboost.train.runtime.compiling import compile_once

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}  # Wrappers take time to compile.

inner: Callable[[Callable[..., Any]], Any] = numba.njit(**_INNER)
threaded: Callable[[Callable[..., Any]], Any] = numba.njit(parallel=True, **_INNER)


def entry(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the code on disk."""
    return compile_once(function, nogil=True, **_OPTIONS)


def _add_sums(_: Any, sums: Any, index: Any, gradient: Any, hessian: Any, count: Any) -> Any:
    """`sums[index, :3] += gradient, hessian, count` as one vector instruction. `sums` is (n, 4) float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), 4)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]])
        addend = ir.Constant(vector, [0.0] * 4)
        for lane, value in enumerate(arguments[2:]):
            addend = builder.insert_element(addend, value, ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(place, align=8), addend), place, align=8)

    return numba.void(sums, numba.int64, numba.float64, numba.float64, numba.float64), generate


def _read_field(_: Any, word: Any, shift: Any, mask: Any) -> Any:
    """`word >> shift & mask` in 32 bits. numba would widen them to 64, and fit half as many in an instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.and_(builder.lshr(arguments[0], arguments[1]), arguments[2])

    return numba.uint32(numba.uint32, numba.uint32, numba.uint32), generate


add_sums: Any = intrinsic(_add_sums)
read_field: Any = intrinsic(_read_field)
