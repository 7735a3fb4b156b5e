"""Free text and lists of strings, as the strings that a graph takes. Unlike a category, a text is never respelled."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from growboost.models import Column, Schema
from growboost.models.text import ITEM_SEPARATOR, MAX_CHARACTERS, PADDING
from growboost.tables.core.table import BadValue, refusal
from growboost.tables.parsing.categories import Levels

PRINTED_LIST = re.compile(r"""^\[\s*["']""")
_TOO_LONG = f"which begins a text of over {MAX_CHARACTERS:,} characters", "shorten it"
_STRING_TYPES = (pl.String, pl.Categorical, pl.Enum)


def is_string_list(values: pl.Series) -> bool:
    return isinstance(values.dtype, pl.List | pl.Array) and values.dtype.inner in (*_STRING_TYPES, pl.Null)


def read_texts(values: pl.Series, column: Column, own_gaps: Sequence[str] = ()) -> pl.Series:
    """Return trimmed strings, with "" for a gap or an empty list. A string may stand for a list, one item a line."""
    if column.type == "list" and is_string_list(values):
        texts = values.cast(pl.List(pl.String)).list.join(ITEM_SEPARATOR)
    elif values.dtype.is_nested():
        if values.null_count() < len(values):
            raise BadValue(values.is_not_null(), "which is not a list of strings")
        texts = pl.Series(values.name, [None] * len(values), pl.String)
    else:
        texts = values.cast(pl.String) if values.dtype in _STRING_TYPES else Levels(()).respell(values)
        if column.type == "list" and (is_printed := texts.str.contains(PRINTED_LIST.pattern)).any():
            raise BadValue(is_printed, "which is a list written out as text", "use Parquet or JSON, which keep lists")
    texts = texts.fill_null("").str.strip_chars(PADDING)
    if (texts.str.len_bytes() > MAX_CHARACTERS).any() and (is_long := texts.str.len_chars() > MAX_CHARACTERS).any():
        raise BadValue(is_long, *_TOO_LONG)
    if gaps := [word.lower() for word in (*column.gaps, *own_gaps)]:
        texts = texts.set(texts.str.to_lowercase().is_in(gaps), "")
    return texts


def check_lengths(categorical: np.ndarray, schema: Schema, source: str) -> None:
    """Refuse a text that is too long, among (n_rows, n_categorical) strings that go to the graph as they are."""
    for index, column in enumerate(schema.categorical):
        for row, text in enumerate(categorical[:, index] if column.has_words else (), 1):
            if len(text) > MAX_CHARACTERS:
                raise refusal(source, column.name, row, text, "; ".join(_TOO_LONG))
