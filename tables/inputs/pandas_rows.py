"""A few rows of a pandas frame as Python values.

Every public way to one row of mixed types takes 80 us or more, longer than scoring it, so this reads the frame's
blocks of like columns directly. They are private, so it does that only in the releases where it has been tested.
"""

import sys
from typing import Any

import numpy as np

from growboost.tables.core.cache import once_each

_TESTED_RELEASES = ("2.2.", "2.3.", "3.0.", "3.1.")


def pandas_names(frame: Any) -> tuple[Any, ...]:
    return tuple(_listed(frame.columns.values) if _is_tested() else frame.columns)


def pandas_rows(frame: Any, positions: list[int]) -> list[tuple[Any, ...]]:
    """Return the rows of the columns at these positions. A time with no zone is in UTC."""
    if not _is_tested():
        return list(map(tuple, frame.to_numpy(object)[:, positions].tolist()))
    manager = frame._mgr
    blocks = [_columns(block.values) for block in manager.blocks]
    block_of, place_in_block = manager.blknos.tolist(), manager.blklocs.tolist()
    return list(zip(*[blocks[block_of[position]][place_in_block[position]] for position in positions], strict=True))


def _is_tested() -> bool:
    return sys.modules["pandas"].__version__.startswith(_TESTED_RELEASES)


def _columns(values: Any) -> list[list[Any]]:
    if type(values) is np.ndarray:
        return values.tolist()
    if hasattr(values, "_pa_array"):
        return [values._pa_array.to_pylist()]
    if hasattr(values, "_codes"):
        levels = _levels(values.dtype.categories)
        return [[levels[code] for code in values._codes.tolist()]]
    if values.ndim == 2 and values.dtype.kind in "Mm":
        return values._ndarray.astype(f"{values.dtype.kind}8[us]").tolist()
    return [_listed(column) for column in values] if values.ndim == 2 else [_listed(values)]


@once_each
def _levels(categories: Any) -> list[Any]:
    return [*categories.tolist(), None]  # A gap's code is -1.


def _listed(values: Any) -> list[Any]:
    if type(values) is np.ndarray:
        return values.tolist()
    if hasattr(values, "_pa_array"):
        return values._pa_array.to_pylist()
    return values.to_numpy(object, na_value=None).tolist()
