"""Columns that hold only known words, exactly as they are known: one lookup reads them, with no parsing."""

import numpy as np
import polars as pl

from growboost.models import Column
from growboost.tables.columns.conform import TEXT_TYPES, doubles
from growboost.tables.core.missing import TRUTHS
from growboost.tables.core.table import Chunk

_TRUTHS = {spell(word): truth for word, truth in TRUTHS.items() for spell in (str.lower, str.upper, str.title)}
_TRUTH_VALUES = np.array([*_TRUTHS.values(), np.nan])


def as_numbers(chunk: Chunk, values: pl.Series, column: Column) -> np.ndarray:
    """As `doubles`, but truth words in their usual spellings are only looked up."""
    has_own_words = column.gaps or column.spellings or chunk.table.options.gaps
    if column.type == "boolean" and not has_own_words and values.dtype in TEXT_TYPES:
        places = places_among(values, pl.Enum([*_TRUTHS, ""]))
        if places is not None:
            return _TRUTH_VALUES.take(places)
    return doubles(chunk, values, column).to_numpy()


def places_among(values: pl.Series, words: pl.Enum) -> np.ndarray | None:
    """Return each string's place among `words`, where a null counts as "", or None if any value is not there."""
    if isinstance(values.dtype, pl.Enum):
        known = places_among(pl.concat([values.dtype.categories, pl.Series([""])]), words)
        return None if known is None else known.take(_filled(values.to_physical(), len(known) - 1))
    if values.dtype != pl.String:
        return None
    places = values.cast(words, strict=False).to_physical()
    return None if places.null_count() > values.null_count() else _filled(places, words.categories.index_of(""))


def _filled(places: pl.Series, gap: int | None) -> np.ndarray:
    return (places.fill_null(gap) if places.has_nulls() else places).to_numpy()
