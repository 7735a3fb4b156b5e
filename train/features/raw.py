"""The raw features that both kinds of body start from: numbers, calendar cycles and category codes."""

import numpy as np
import polars as pl

from growboost.models import Cycle, Number, Schema
from growboost.models.encoder import DAY_OF_WEEK, DAY_OF_YEAR, TIME_OF_DAY
from growboost.train.core.problem import Problem

_CYCLES: dict[str, tuple[Cycle, ...]] = {
    "date": (DAY_OF_WEEK, DAY_OF_YEAR),
    "datetime": (TIME_OF_DAY, DAY_OF_WEEK, DAY_OF_YEAR),
}


def list_numbers(problem: Problem) -> list[Number]:
    """Return each numeric column, and after a date its calendar cycles, all without curves."""
    numbers = []
    for index, column in enumerate(problem.schema.numeric):
        if column.name not in problem.calendar_only:
            numbers.append(Number(index))
        numbers += [Number(index, cycle) for cycle in _CYCLES.get(column.type, ())]
    return numbers


def number_values(number: Number, schema: Schema, features: pl.DataFrame) -> np.ndarray:
    """Return the (n_rows,) doubles that enter `number`'s curve."""
    values = features[schema.numeric[number.column].name].to_numpy().astype(np.float64, copy=False)
    return values if number.cycle is None else number.cycle(values)


def category_codes(texts: pl.Series, levels: tuple[str, ...]) -> np.ndarray:
    """Return each text's row in a `Category`'s table: 0 if it is not a level."""
    codes = texts.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int32)
    return (codes + 1).fill_null(0).to_numpy()
