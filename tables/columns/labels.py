"""Targets, weights and query ids."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from growboost.models import Column, Schema
from growboost.models.wording import listed
from growboost.tables.columns.conform import TEXT_TYPES, blaming, doubles, flat, look_like_gaps, unread
from growboost.tables.core.missing import GAPS, without_gap_numbers, without_gaps
from growboost.tables.core.table import BadValue, Chunk
from growboost.tables.parsing.categories import Levels, count_levels, spell
from growboost.tables.parsing.numerals import looks_like_number, read_numbers


@dataclass(frozen=True, eq=False)
class Labels:
    """What really happened in those rows of a chunk that have a target.

    y:      (n_known, n_targets) float64; for a classifier, one column of indices into the schema's classes
    weight: (n_known,) float64, or None
    group:  (n_known,) query ids as text, or None
    known:  (n_rows,) bool, the rows that the others describe
    """

    y: np.ndarray
    weight: np.ndarray | None
    group: pl.Series | None
    known: np.ndarray


def read_labels(chunk: Chunk, name: str) -> pl.Series:
    """Return a target or group column as numbers, booleans or text, with null for a gap.

    Typed data keeps its types. A text file's labels stay text unless numbers or booleans would spell them again.
    """
    labels, gaps = _read_labels(chunk, name), chunk.table.options.gaps
    if labels.dtype.is_numeric():
        return without_gap_numbers(labels, gaps)
    if gaps and labels.dtype == pl.String:
        return labels.set(labels.str.strip_chars().str.to_lowercase().is_in([word.lower() for word in gaps]), None)
    return labels


def _read_labels(chunk: Chunk, name: str) -> pl.Series:
    values = chunk.frame.get_column(chunk.table.find(name))
    if values.dtype.is_float() and (not chunk.table.is_text or (values != values.floor()).any()):
        return values.cast(pl.Float64).fill_nan(None)
    values = flat(chunk, chunk.verbatim([values.name])[values.name])
    if values.dtype.is_integer() or values.dtype == pl.Boolean:
        return values
    if values.dtype.is_numeric() or values.dtype == pl.Duration:
        return doubles(chunk, values, Column(name, "number")).fill_nan(None).alias(values.name)
    if values.dtype not in TEXT_TYPES:
        return Levels(()).respell(values).replace("", None)
    if not chunk.table.is_text:
        return values.cast(pl.String).replace("", None)
    with blaming(chunk, values):
        return _type_labels(chunk, values).alias(values.name)


def _type_labels(chunk: Chunk, text: pl.Series) -> pl.Series:
    own_gaps = chunk.table.options.gaps
    glance = [cell for cell in text.drop_nulls().head(300).str.strip_chars() if cell.lower() not in GAPS]
    if 2 * sum(map(looks_like_number, glance)) >= len(glance) and not text.str.contains(r"^\s*0[0-9]+\s*$").any():
        filled = without_gaps(text, own_gaps)
        whole = filled.cast(pl.Int64, strict=False)
        if whole.null_count() == filled.null_count():
            return whole
        numbers, _ = read_numbers(text, chunk.table)
        wrong = unread(text, numbers, chunk.table)
        if wrong is None and not filled.str.contains(r"^[0-9]{19,}$").any():
            return numbers.fill_nan(None)
        if wrong is not None and look_like_gaps(text, numbers, wrong):
            raise BadValue(wrong, "which is not a number as the rest are", option="--read gaps=WORD for a gap")
    levels = count_levels(text.drop_nulls().alias("value").value_counts().rows(), own_gaps)
    labels = Levels(levels).respell(text, own_gaps).replace("", None)
    return labels == "true" if levels.keys() <= {"true", "false"} else labels


def read_truth(chunk: Chunk, schema: Schema) -> Labels:
    """Read the schema's targets, weights and groups. A row with any target missing is not known."""
    names = chunk.table.match(schema.targets)
    if schema.classes:
        y = _class_indices(chunk, names[0], schema)[:, None]
    else:
        y = np.column_stack([_finite_numbers(chunk, name, schema) for name in names])
    known = ~np.isnan(y).any(axis=1)
    weight = group = None
    if schema.weight is not None:
        name = chunk.table.find(schema.weight)
        weight = _finite_numbers(chunk, name, schema)
        _refuse(chunk, name, known & ~(weight >= 0), "but a weight must be a number of 0 or more")
        weight = weight[known]
    if schema.group is not None:
        name = chunk.table.find(schema.group)
        group = Levels((), schema.gaps).respell(flat(chunk, chunk.verbatim([name])[name]), chunk.table.options.gaps)
        _refuse(chunk, name, known & (group == "").to_numpy(), "but every row needs its query's id")
        group = group.filter(known)
    return Labels(y[known], weight, group, known)


def _class_indices(chunk: Chunk, name: str, schema: Schema) -> np.ndarray:
    indices = {spell(label): float(index) for index, label in enumerate(schema.classes)}
    values = flat(chunk, chunk.verbatim([name])[name])
    if values.dtype == pl.String and all(
        not isinstance(label, str | bool) and abs(label) < 2**53 for label in schema.classes
    ):
        values = doubles(chunk, values, Column(name, "number", usual=(0, 1), gaps=schema.gaps))
    texts, codes = Levels(indices, schema.gaps).encode(values, chunk.table.options.gaps)
    y = np.array([indices.get(text, -1.0 if text else np.nan) for text in texts])[codes.to_numpy()]
    _refuse(chunk, name, y < 0, f"which is not one of the model's classes ({listed(schema.classes)})")
    return y


def _finite_numbers(chunk: Chunk, name: str, schema: Schema) -> np.ndarray:
    column = Column(name, "number", gaps=schema.gaps, decimal=schema.decimal)
    values = doubles(chunk, chunk.frame.get_column(name), column).to_numpy()
    _refuse(chunk, name, np.isinf(values), "which is not a finite number")
    return values


def _refuse(chunk: Chunk, name: str, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        raise chunk.refusal(
            chunk.verbatim([name])[name], BadValue(pl.Series(wrong), cause, "correct or remove that row")
        )
