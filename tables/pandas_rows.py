"""A few rows of a pandas frame as Python values.

Every public way to one row of mixed types takes 80 us or more, longer than scoring it, so this reads the frame's
blocks of like columns directly. pandas has laid them out this way since its release 1.3.
"""

from typing import Any

import numpy as np

from growboost.tables.categories import once_each


def pandas_names(frame: Any) -> tuple[Any, ...]:
    return tuple(_listed(frame.columns.values))


def pandas_rows(frame: Any, positions: list[int]) -> list[tuple[Any, ...]]:
    """Return the rows of the columns at these positions. Times come back in UTC, with no zone."""
    manager = frame._mgr
    blocks = [_columns(block.values) for block in manager.blocks]
    block_of, place_in_block = manager.blknos.tolist(), manager.blklocs.tolist()
    return list(zip(*[blocks[block_of[position]][place_in_block[position]] for position in positions], strict=True))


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
