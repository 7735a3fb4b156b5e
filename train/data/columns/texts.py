"""Which columns are read word by word: those that the user named, and those whose words lower the validated error."""

from dataclasses import replace

import polars as pl

from growboost.models import Column, InputError, Schema
from growboost.models.schema import ColumnType, LeftOut
from growboost.models.text import FEWEST_HOLDERS, WORD, has_any
from growboost.tables import Chunk
from growboost.tables.columns.conform import TEXT_TYPES
from growboost.tables.parsing.texts import is_string_list
from growboost.train.core.problem import Sample
from growboost.train.data.targets.labels import Roles
from growboost.train.features.statistics import FEWEST_LEVELS
from growboost.train.features.text.screening import Reading, Screen
from growboost.train.features.text.vocabulary import CONTACT

_GLANCE_ROWS, _GLANCE_CHARACTERS = 300, 200


def text_candidates(schema: Schema, chunk: Chunk, roles: Roles) -> list[Column]:
    """Return the columns that may be texts or lists, with nothing known of them but their types."""
    categories = {column.name for column in schema.categorical if len(column.levels) >= FEWEST_LEVELS}
    options, named = chunk.table.options, dict(zip(chunk.table.match(roles.text), roles.text, strict=True))
    candidates = [column for column in schema.categorical if column.has_words]  # An earlier model's.
    for name in chunk.table.columns:
        values, cause = chunk.frame.get_column(name), schema.left_out.get(name)
        if roles.earlier:
            is_candidate = name in named
        elif name in categories or cause == LeftOut.ID_LIKE:
            is_candidate = name not in roles.categorical and values.dtype in TEXT_TYPES and _are_phrases(values)
        else:
            is_candidate = name in roles.text or (cause == LeftOut.NESTED and is_string_list(values))
        if is_candidate:
            kind: ColumnType = "list" if is_string_list(values) else "text"
            candidates.append(Column(named.get(name, name), kind, gaps=options.gaps, decimal=options.decimal))
    return candidates


def with_texts(schema: Schema, candidates: list[Column], sample: Sample, named: tuple[str, ...]) -> Schema:
    """Return the schema with the candidates that are `named` or help. `sample` has them all, conformed."""
    screen, texts, left_out = Screen(schema, sample, candidates), {}, dict(schema.left_out)
    for column in candidates:
        reading, values = screen.read(column), sample.features[column.name]
        if reading is None and column.name in named:
            raise InputError(
                f"No word of column {column.name!r} is in {FEWEST_HOLDERS} rows or more, so none can be learned; "
                "train on more rows, or do not name it as text."
            )
        if reading and (column.name in named or column in schema.categorical or screen.helps(reading)):
            texts[column.name] = _described(column, values, reading)
            left_out.pop(column.name, None)
        elif reading and column.name in left_out and (column.type == "list" or _are_sentences(values)):
            left_out[column.name] = LeftOut.UNHELPFUL.value
    categorical = {column.name: column for column in schema.categorical} | texts
    return replace(schema, categorical=tuple(categorical.values()), left_out=left_out)


def _described(column: Column, texts: pl.Series, reading: Reading) -> Column:
    """The whole texts that many rows hold are its levels. A list has none, since its items may come in any order."""
    filled = texts.filter(texts != "").alias("text")
    counts = filled.value_counts().filter(pl.col("count") >= FEWEST_HOLDERS)
    counts = counts.filter(~pl.col("text").str.contains(CONTACT)).sort("count", "text", descending=[True, False])
    levels = () if column.type == "list" else tuple(counts["text"])
    n_gaps, common, known = len(texts) - len(filled), frozenset(reading.common), frozenset(levels)
    n_strange = sum(text not in known and not has_any(text, column.type, common) for text in filled)
    return replace(
        column,
        gap_rate=n_gaps / len(texts),
        typical=levels[0] if levels and counts["count"][0] >= n_gaps else "",
        levels=levels,
        spellings=tuple((word, "") for word in column.gaps),
        rare_rate=n_strange / len(texts),
        common=reading.common,
        telling=reading.telling,
    )


def _are_phrases(values: pl.Series) -> bool:
    """Whether a good part of the distinct values have several words, not all of them numbers."""
    cells = _glance(values)
    return 4 * ((cells.str.count_matches(WORD) > 1) & cells.str.contains(r"\pL")).sum() > len(cells)


def _are_sentences(values: pl.Series) -> bool:
    cells = _glance(values)
    return 2 * (cells.str.count_matches(r"\s") > 1).sum() > len(cells)


def _glance(values: pl.Series) -> pl.Series:
    filled = values.drop_nulls().cast(pl.String)
    filled = filled.filter(filled != "")
    return filled.gather_every(1 + len(filled) // _GLANCE_ROWS).str.head(_GLANCE_CHARACTERS).unique()
