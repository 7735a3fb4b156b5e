"""Numbers that an encoder derives from columns of text, and then treats as it does the numeric columns."""

from dataclasses import dataclass

import numpy as np

from growboost.models.schema import Column


@dataclass(frozen=True, eq=False)
class Statistic:
    """What training saw of one category, or of a pair of them: how often it occurred, and with what targets.

    A text's code is its place among its column's `coded_levels`, counted from 1, or 0 if it is not among them. The key
    of one column is its code, and that of a pair is `code_a * (1 + len(coded_levels(b))) + code_b`.

    columns: one or two positions in `categorical`
    keys:    (n_keys,) int64, ascending
    values:  (1 + n_keys, width) float32; row 0 serves every other key
    """

    columns: tuple[int, ...]
    keys: np.ndarray
    values: np.ndarray

    @property
    def width(self) -> int:
        return self.values.shape[1]


Derived = Statistic  # Each kind has `columns` and a `width`.


def coded_levels(column: Column) -> tuple[str, ...]:
    """The column's levels, and a gap."""
    return tuple(dict.fromkeys((*column.levels, "")))
