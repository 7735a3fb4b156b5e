"""How the CPU's loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from torch import Tensor

from growboost.train.runtime.compiling import compile_once

# torch's idle OpenMP threads spin. Sharing its pool puts them to work, where a second pool would compete with them.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": {"contract", "nsz"}}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}

inner: Callable[[Callable[..., Any]], Any] = numba.njit(**_INNER)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function` of arrays, and return it as a function of tensors."""
    compiled = compile_once(function, parallel=True, **_OPTIONS)

    def call(*arguments: Any) -> None:
        compiled(*[value.numpy() if isinstance(value, Tensor) else value for value in arguments])

    return call
