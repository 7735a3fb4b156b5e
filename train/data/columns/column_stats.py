"""What a sample of a large table can miss: rare categories, rare gaps and the ends of a long tail."""

from dataclasses import replace

import numpy as np
import polars as pl

from growboost.models import Column, Schema
from growboost.tables.columns.infer import check_categories
from growboost.tables.columns.spellings import SpellingCounts
from growboost.tables.parsing.categories import count_levels


class ColumnStats:
    """Counts every row of the table called `source`, so that nothing that training saw is later taken for drift."""

    def __init__(self, schema: Schema, source: str) -> None:
        self._schema, self._source, self._n_rows = schema, source, 0
        self._gaps = dict.fromkeys((column.name for column in schema.columns), 0)
        self._extremes = {column.name: (np.inf, -np.inf) for column in schema.numeric}
        self._infinities: dict[str, set[float]] = {column.name: set() for column in schema.numeric}
        categories = [column for column in schema.categorical if not column.has_words]
        self._counts = {column.name: pl.DataFrame() for column in categories}
        self.spellings = SpellingCounts(categories)

    def add(self, features: pl.DataFrame) -> None:
        self._n_rows += len(features)
        for name, (least, greatest) in self._extremes.items():
            values = features[name].to_numpy()
            if not (is_finite := np.isfinite(values)).all():
                self._gaps[name] += int(np.count_nonzero(np.isnan(values)))
                self._infinities[name].update(values[np.isinf(values)].tolist())
                values = values[is_finite]
            self._extremes[name] = float(values.min(initial=least)), float(values.max(initial=greatest))
        for column in self._schema.categorical:
            self._gaps[column.name] += int((features[column.name] == "").sum())
        for name, earlier in self._counts.items():
            both = pl.concat([earlier, features[name].alias("text").value_counts()], how="diagonal")
            self._counts[name] = both.group_by("text").sum()
            check_categories(name, len(self._counts[name]), self._source)

    def level_counts(self, name: str) -> dict[str, int]:
        """The rows of each category of this column, commonest first."""
        return count_levels(self._counts[name].rows())

    def completed(self) -> Schema:
        def complete(column: Column) -> Column:
            column = replace(column, gap_rate=self._gaps[column.name] / self._n_rows)
            if column.has_words:
                return column
            if column.type == "category":
                return self.spellings.complete(replace(column, levels=tuple(self.level_counts(column.name))))
            levels = tuple(map(str, sorted(self._infinities[column.name])))
            least, greatest = self._extremes[column.name]
            return replace(column, extremes=(least, greatest) if least <= greatest else column.extremes, levels=levels)

        numeric, categorical = (tuple(map(complete, part)) for part in (self._schema.numeric, self._schema.categorical))
        return replace(self._schema, numeric=numeric, categorical=categorical)
