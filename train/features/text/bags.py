"""A text's channels: what its terms say of the targets, alone and beside the other columns, and what it is about."""

import numpy as np
import polars as pl

from growboost.models import Bag, Schema
from growboost.train.core.problem import Sample
from growboost.train.features.text.design import Design, some_rows
from growboost.train.features.text.linear import cross_fit, principal_directions
from growboost.train.features.text.vocabulary import count_terms

N_DIRECTIONS = 12
MAX_PARTIAL_SIGNALS = 4
MAX_FITTED_ROWS, MAX_FITTED_BYTES = 250_000, 40_000_000
FILE_BYTES = 5_000_000  # For the terms of all columns.
BYTES_A_TERM = 30  # Its spellings or its key, apart from its values.
CHUNK_BYTES = 8_000_000
LARGEST_VALUE = 2**14 - 1


def bag_values(bag: Bag, texts: pl.Series) -> np.ndarray:
    """Return the (n_rows, width) float32 channels, to the bit as the graph computes them."""
    chunk = texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64) // CHUNK_BYTES
    parts = pl.DataFrame({"text": texts, "chunk": chunk}).partition_by("chunk")
    table = bag.values.astype(np.float64)
    sums = np.vstack([table[:0], *(count_terms(bag.vocabulary, part["text"]) @ table for part in parts)])
    return (sums / np.sqrt(1 + sums[:, -1:])).astype(np.float32)


def fit_bags(schema: Schema, sample: Sample, folds: np.ndarray) -> list[tuple[Bag, np.ndarray]]:
    """Return a bag for each text and list that has any terms, with the sample's values from the other `folds`."""
    columns = [column for column in schema.categorical if column.has_words]
    if not columns:
        return []
    rows = some_rows(sample, columns, MAX_FITTED_ROWS, MAX_FITTED_BYTES)
    design, fitted = Design(schema, sample.take(rows), folds[rows]), []
    n_signals = design.y.shape[1]
    with_partial = n_signals <= MAX_PARTIAL_SIGNALS and len(schema.columns) > len(columns)
    most_terms = FILE_BYTES // len(columns) // (BYTES_A_TERM + 2 * (n_signals * (1 + with_partial) + N_DIRECTIONS + 1))
    for column in columns:
        if (terms := design.terms(column, most_terms)) is None:
            continue
        matrices = [terms.x, design.beside_others(terms)] if with_partial else [terms.x]
        fits = [cross_fit(x, design.y, design.folds, terms.penalty, len(terms.vocabulary)) for x in matrices]
        table = np.hstack([*(coefficients for coefficients, _ in fits), principal_directions(terms.x, N_DIRECTIONS)])
        table *= np.sqrt(terms.squares)[:, None]
        units = LARGEST_VALUE / np.abs(table).max(axis=0).clip(min=1e-12)
        table = np.column_stack([np.rint(table * units), terms.squares]).astype(np.int16)
        bag = Bag((schema.categorical.index(column),), terms.vocabulary, table)

        values, out_of_fold = bag_values(bag, sample.features[column.name]), np.hstack([own for _, own in fits])
        values[rows, : out_of_fold.shape[1]] = out_of_fold / terms.scales * units[: out_of_fold.shape[1]]
        fitted.append((bag, values))
    return fitted
