"""Keeping out of a model the texts that would give a row away."""

import re
import unicodedata
from dataclasses import replace

import polars as pl

from growboost.models import Column, Schema
from growboost.models.text import FEWEST_HOLDERS
from growboost.tables.parsing.contacts import EMAIL, PHONE
from growboost.train.core.problem import Rows

FEWEST_FOR_CODE = 2
FEWEST_FOR_SENTENCE = FEWEST_HOLDERS
_CONTACT = re.compile(rf"(?<![^\s@<]){EMAIL}|{PHONE}|://|www\.")

# For each column and text: the rows that hold it, and the holders, among whom copies or one entity's rows count once.
Tallies = dict[str, dict[str, tuple[int, int]]]


def tally_texts(rows: Rows, names: list[str]) -> Tallies:
    """Holders are counted only as far as any text needs."""
    found: dict[str, list[pl.DataFrame]] = {name: [] for name in names}
    holders, start = rows.position if rows.unit is None else rows.unit, 0
    for frame in rows.chunks() if names else ():
        holder = holders[start : (start := start + len(frame))]
        for name, parts in found.items():
            by_text = pl.DataFrame({"text": frame[name], "holder": holder}).group_by("text")
            parts.append(by_text.agg(pl.len().cast(pl.Int64), pl.col("holder").unique().head(FEWEST_FOR_SENTENCE)))

    def total(parts: list[pl.DataFrame]) -> dict[str, tuple[int, int]]:
        totals = pl.concat(parts).group_by("text").agg(pl.col("len").sum(), pl.col("holder").explode().n_unique())
        return {text: (n_rows, n_holders) for text, n_rows, n_holders in totals.iter_rows()}

    return {name: total(parts) for name, parts in found.items()}


def doubtful_columns(schema: Schema, tallies: Tallies) -> list[str]:
    """Return the columns with a level that `tallies` do not show to be safe."""
    categories = [column for column in schema.categorical if not column.has_words]  # A text's levels are the sample's.
    return [column.name for column in categories if _safe_levels(column, tallies) != column.levels]


def without_private_texts(schema: Schema, tallies: Tallies, n_rows: int) -> Schema:
    """Return the schema with only those levels that enough of the `n_rows` training rows hold."""

    def pruned(column: Column) -> Column:
        levels, tally = _safe_levels(column, tallies), tallies[column.name]
        if levels == column.levels:
            return column
        n_rare = sum(tally[text][0] for text in tally.keys() - {"", *levels})
        typical = column.typical if column.typical in ("", *levels) else next(iter(levels), "")
        rare_rate = column.rare_rate if column.has_words else n_rare / n_rows
        return replace(column, levels=levels, typical=typical, rare_rate=rare_rate)

    return replace(schema, categorical=tuple(map(pruned, schema.categorical)))


def is_sentence(text: str) -> bool:
    """Whether a text may be something that a person wrote, and not a code or a short name."""
    words = text.split()
    is_prose = len(words) >= 3 and (text[-1] in ".!?" or any(word.isalpha() and word.islower() for word in words))
    n_caseless = 0 if text.isascii() else sum(unicodedata.category(letter) == "Lo" for letter in text)
    return is_prose or len(words) >= 5 or len(text) > 40 or n_caseless >= 8  # Chinese and Thai have no spaces.


def _safe_levels(column: Column, tallies: Tallies) -> tuple[str, ...]:
    tally = tallies[column.name]

    def is_safe(level: str) -> bool:
        n_holders = tally.get(level, (0, 0))[1]
        if not (column.has_words or is_sentence(level)):
            return n_holders >= FEWEST_FOR_CODE
        return n_holders >= FEWEST_FOR_SENTENCE and not (" " in level and _CONTACT.search(level))

    return tuple(filter(is_safe, column.levels))
