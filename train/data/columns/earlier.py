"""An earlier model's inputs, kept under their names, types and order whatever the new rows hold."""

from dataclasses import replace

import polars as pl

from growboost.models import Column, Schema
from growboost.models.wording import listed
from growboost.tables import Chunk, as_table, conform, infer_columns
from growboost.tables.columns.spellings import SpellingCounts
from growboost.train.core.run import Listener
from growboost.train.data.targets.labels import Roles
from growboost.train.features.raw import CYCLES

NOT_READ = "not in the earlier model"


def added_names(roles: Roles) -> list[str]:
    """Return the columns that the roles make inputs, or inputs of another type, and that are still to be described."""
    named = [*roles.categorical, *dict(roles.monotone), *filter(None, [roles.exposure])]
    kept = {column.name for column in roles.kept_inputs}
    return [name for name in dict.fromkeys(named) if name not in kept and name not in roles.drop]


def with_kept_inputs(schema: Schema, chunk: Chunk, roles: Roles, listener: Listener) -> Schema:
    """Add the kept inputs, as this chunk describes them, and leave out every column that has no role."""
    assert roles.earlier is not None
    kept = _described(chunk, roles.kept_inputs, listener)
    columns = [*kept, *schema.columns]
    used = {*roles.label_names, *roles.text, *(column.name for column in columns)}
    unused = [name for name in map(roles.speller(chunk.table), chunk.table.columns) if name not in used]
    left_out = {name: cause for name, cause in roles.earlier.left_out.items() if name not in used}
    return replace(
        schema,
        numeric=tuple(column for column in columns if not column.is_string),
        categorical=tuple(column for column in columns if column.is_string),
        left_out=dict.fromkeys(unused, NOT_READ) | left_out | schema.left_out,
    )


def in_earlier_order(schema: Schema, earlier: Schema) -> Schema:
    """A category that is now a text, or the reverse, keeps its place. New inputs come last."""
    places = {column.name: place for place, column in enumerate(earlier.categorical)}
    ordered = sorted(schema.categorical, key=lambda column: places.get(column.name, len(places)))
    return replace(schema, categorical=tuple(ordered))


def _described(chunk: Chunk, columns: tuple[Column, ...], listener: Listener) -> list[Column]:
    """Values are read as the earlier model would score them, so what is inferred from those cannot change a type."""
    options = chunk.table.options
    columns = tuple(replace(column, gaps=options.gaps, decimal=options.decimal) for column in columns)
    features, spellings = conform(chunk, columns), SpellingCounts(columns)
    spellings.add(chunk, features)
    codes = [column.name for column in columns if column.type == "category"]
    numbers = [column.name for column in columns if not column.is_string]
    numeric, categorical, _ = infer_columns(
        as_table(features).read(), [*numbers, *codes], categorical=codes, amounts=numbers
    )
    found = {column.name: column for column in (*numeric, *categorical)}
    if flat := [values.name for values in features.iter_columns() if values.n_unique() == 1]:
        listener.warn(
            f"In {len(chunk):,} rows of {chunk.table.name}, these inputs are constant or empty: {listed(flat)}. "
            "They stay inputs, but teach the model nothing."
        )
    return [
        spellings.complete(_updated(column, found.get(column.name), features.get_column(column.name)))
        for column in columns
    ]


def _updated(column: Column, found: Column | None, values: pl.Series) -> Column:
    """Keep how the column is read, and replace what its rows held. Inference has `found` nothing if they never vary."""
    if column.has_words:
        blank = Column(column.name, column.type, gaps=column.gaps, decimal=column.decimal)
        return replace(blank, typical="", gap_rate=float((values == "").sum() / len(values)))
    if column.type == "category":
        only = Column(column.name, "category", gap_rate=float(not values[0]), typical=values[0])
        found = found or replace(only, levels=tuple(filter(None, values[:1])), loose=column.loose)
        column = replace(column, levels=found.levels, loose=found.loose, rare_rate=0.0)
    elif found is None:
        return replace(column, gap_rate=1.0, usual=None, levels=(), unused_cycles=tuple(CYCLES))
    else:
        column = replace(column, levels=found.levels, usual=found.usual, extremes=found.extremes, unused_cycles=())
    return replace(column, gap_rate=found.gap_rate, typical=found.typical)
