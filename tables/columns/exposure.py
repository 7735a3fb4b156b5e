"""The one rule for an exposure, in training and on every scoring path."""

import numpy as np

from growboost.tables.core.table import refusal


def check_exposure(
    values: np.ndarray, column: str, table: str, position: np.ndarray | int = 1, *, labelled: bool = False
) -> None:
    """Refuse a gap, a negative number or an infinity, and in `labelled` rows, which need a rate, zero too.

    position: each row's number in its table, or that of the first of consecutive rows
    """
    is_sound = (values > 0 if labelled else values >= 0) & (values < np.inf)
    if not is_sound.all():
        index = int(is_sound.argmin())
        row = position[index] if isinstance(position, np.ndarray) else position + index
        value, needed = None if np.isnan(values[index]) else values[index], "above 0" if labelled else "of 0 or more"
        raise refusal(
            table, column, row, value, f"but an exposure must be a number {needed}; correct or remove that row"
        )
