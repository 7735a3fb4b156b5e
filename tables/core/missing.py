"""What stands for a gap or a truth value. The words do so in any letter case."""

from collections.abc import Iterable

import polars as pl

from growboost.models.schema import numbers_among

LONGEST_VALUE = 400  # A longer text is no number or date, and would make their patterns slow.
_GAP_WORDS = ("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "\\n")
GAPS = frozenset(["", "?", ".", "-", "--", "0000-00-00", "\N{EN DASH}", "\N{EM DASH}", *_GAP_WORDS])
TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "t": 1.0, "f": 0.0, "y": 1.0, "n": 0.0}


def gap_words(own_gaps: Iterable[str]) -> frozenset[str]:
    return GAPS.union(word.lower() for word in own_gaps)


def without_gaps(text: pl.Series, own_gaps: Iterable[str] = ()) -> pl.Series:
    """Strip each text, and turn the words for a gap into null. Only for a column that is not one of categories."""
    text = text.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(list(gap_words(own_gaps))).fill_null(False), None)


def without_gap_numbers(values: pl.Series, own_gaps: Iterable[str]) -> pl.Series:
    """Turn the numbers that stand for a gap into null, however they were stored or spelled."""
    numbers = numbers_among(own_gaps)
    return values.set(values.cast(pl.Float64).is_in(numbers).fill_null(False), None) if numbers else values


def are_gaps_where_null(text: pl.Series, values: pl.Series, own_gaps: Iterable[str] = ()) -> bool:
    """Whether every text that gave none of the `values` is a word for a gap."""
    if values.null_count() == text.null_count():
        return True
    gaps = gap_words(own_gaps)
    return all((word or "").strip().lower() in gaps for word in text.filter(values.is_null()).unique())


def fill_gaps(values: pl.Series) -> pl.Series:
    """Turn null into a model's gap: the empty string in text, and NaN in doubles."""
    if not values.has_nulls():
        return values
    return values.fill_null("") if values.dtype == pl.String else pl.Series(values.name, values.to_numpy())


def are_truths(words: Iterable[str]) -> bool:
    """Whether these words, gaps aside, are a boolean column's. Single letters count only as a matching pair."""
    distinct = {word.lower() for word in words} - GAPS
    return bool(distinct) and (distinct <= {"true", "false", "yes", "no"} or distinct in ({"t", "f"}, {"y", "n"}))
