"""The other ways in which a training table spells its categories, so that the graph knows that table's own text."""

import dataclasses
from collections.abc import Iterable, Sequence

import polars as pl

from growboost.models import Column
from growboost.tables.core.table import Chunk
from growboost.tables.parsing.categories import levels_of, spell


def with_spellings(column: Column, counts: Iterable[tuple[object, int]]) -> Column:
    """Add the spellings among these counted values. One that a single row holds would give that row away."""
    shared = {spell(value) for value, count in counts if count > 1} - {""}
    if not shared:
        return column
    known = levels_of(column)
    found = {(text, known(text)) for text in shared.difference(known.exact)}
    return dataclasses.replace(column, spellings=tuple(sorted(found.union(column.spellings))))


class SpellingCounts:
    """Counts them over all of a table, for the categories that its sample lacked."""

    def __init__(self, columns: Sequence[Column]) -> None:
        empty = pl.DataFrame(schema={"text": pl.String, "count": pl.UInt32})
        self._counts = {column.name: empty for column in columns if column.type == "category"}

    def add(self, chunk: Chunk, features: pl.DataFrame) -> None:
        """`features` are the chunk's rows, conformed."""
        for (name, earlier), stored in zip(self._counts.items(), chunk.table.match(self._counts), strict=True):
            text = chunk.frame.get_column(stored)
            if text.dtype == pl.String and (is_other := text != features.get_column(name)).any():
                both = pl.concat([earlier, text.filter(is_other).alias("text").value_counts()])
                self._counts[name] = both.group_by("text").sum()

    def complete(self, column: Column) -> Column:
        return with_spellings(column, self._counts[column.name].rows()) if column.name in self._counts else column
