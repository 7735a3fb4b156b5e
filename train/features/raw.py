"""The raw features that both kinds of body start from: numbers, calendar cycles and category codes."""

import numpy as np
import polars as pl

from growboost.models import Column, Number, Schema
from growboost.models.encoder import DAY_OF_WEEK, DAY_OF_YEAR, TIME_OF_DAY
from growboost.train.core.problem import Problem

CYCLES = {"day": TIME_OF_DAY, "week": DAY_OF_WEEK, "year": DAY_OF_YEAR}
_CYCLES_OF_TYPE = {"date": ("week", "year"), "datetime": ("day", "week", "year")}


def usable_cycles(column: Column) -> list[str]:
    """Return the names of the calendar cycles that are features of this column."""
    return [name for name in _CYCLES_OF_TYPE.get(column.type, ()) if name not in column.unused_cycles]


def list_numbers(problem: Problem) -> list[Number]:
    """Return each numeric column, and after a date its calendar cycles, all without curves."""
    numbers = []
    for index, column in enumerate(problem.schema.numeric):
        if column.name not in problem.calendar_only:
            numbers.append(Number(index))
        numbers += [Number(index, CYCLES[name]) for name in usable_cycles(column)]
    return numbers


def number_values(number: Number, schema: Schema, features: pl.DataFrame) -> np.ndarray:
    """Return the (n_rows,) doubles that enter `number`'s curve."""
    values = features[schema.numeric[number.column].name].to_numpy().astype(np.float64, copy=False)
    return values if number.cycle is None else number.cycle(values)


def category_codes(texts: pl.Series, levels: tuple[str, ...]) -> np.ndarray:
    """Return each text's row in a `Category`'s table: 0 if it is not a level."""
    codes = texts.cast(pl.Enum(levels), strict=False).to_physical().to_numpy()
    return np.fmax(codes + 1.0, 0).astype(np.int32)  # Null has become NaN.
