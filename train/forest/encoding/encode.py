"""A problem's features as a forest's channels, in bins."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from growboost.models import Category, Encoder, Schema
from growboost.train.core.problem import Problem, Rows
from growboost.train.features.raw import category_codes, list_numbers, number_values
from growboost.train.forest.encoding.bins import Bins, allocate_bytes, arrange, choose_bins
from growboost.train.forest.encoding.categories import CategoryCoder, teaches_unseen
from growboost.train.forest.kernels.layout import MAX_BINS, Binned

_BIN_SAMPLE = 200_000
_COARSE_CELLS = 16_384  # Coarse bins keep a histogram to about this many cells,
_FEWEST_BINS = 31  # unless that would leave a feature fewer bins than this.


@dataclass(frozen=True, eq=False)
class Encoded:
    """`valid` is (n_channels, n_valid) uint8. `unseen` marks, by category, the codes that training cannot learn."""

    encoder: Encoder
    train: Binned
    valid: np.ndarray | None
    unseen: dict[int, np.ndarray]


def channels(encoder: Encoder, schema: Schema, features: pl.DataFrame) -> Iterator[np.ndarray]:
    """Yield each channel's (n_rows,) values."""
    for number in encoder.numbers:
        yield number_values(number, schema, features)
    for category in encoder.categories:
        codes = category_codes(features[schema.categorical[category.column].name], category.levels)
        yield from (column[codes] for column in category.values.T)


def encode(problem: Problem, seed: int, coarse: bool) -> Encoded:
    """If `coarse`, the features of a wide table get fewer bins."""
    schema, train, valid = problem.schema, problem.train, problem.valid
    max_bins = min(max(_COARSE_CELLS // len(schema.columns), _FEWEST_BINS), MAX_BINS) if coarse else MAX_BINS
    numbers = Encoder(tuple(list_numbers(problem)), ())
    bins = _number_bins(numbers, problem, max_bins)
    categories, tables, unseen = [], [], {}
    coder, every = CategoryCoder(problem, seed), slice(None, None, 1 + len(train) // _BIN_SAMPLE)
    for index, (levels, codes) in enumerate(_read_codes(problem)):
        counts = np.bincount(codes, minlength=1 + len(levels))
        own = list(coder.channels(codes, counts))
        if not teaches_unseen(counts):
            unseen[index] = np.append(True, counts[1:] == 0)
        categories.append(Category(index, levels, np.column_stack([channel.by_code for channel in own])))
        for channel in own:
            sample = channel.for_training[codes[every], coder.folds[every]]
            bins.append(choose_bins(np.append(sample, 0.0), max_bins))
            tables.append((codes, bins[-1](channel.for_training.ravel()).reshape(channel.for_training.shape)))

    columns = _bin_rows(numbers, schema, train, bins)
    for column, (codes, table) in zip(columns[len(numbers.numbers) :], tables, strict=True):
        column[:] = table[codes, coder.folds]
    encoder = Encoder(numbers.numbers, tuple(categories))
    binned = arrange(columns, bins, [schema.raw_direction(schema.numeric[number.column]) for number in numbers.numbers])
    return Encoded(encoder, binned, _bin_rows(encoder, schema, valid, bins) if valid else None, unseen)


def _bin_rows(encoder: Encoder, schema: Schema, rows: Rows, bins: list[Bins]) -> np.ndarray:
    """Return (len(bins), n_rows) uint8, filled as far as `encoder` has channels."""
    columns, start = allocate_bytes((len(bins), len(rows))), 0
    for chunk in rows.chunks():
        for index, values in enumerate(channels(encoder, schema, chunk)):
            columns[index, start : start + len(chunk)] = bins[index](values)
        start += len(chunk)
    return columns


def _number_bins(numbers: Encoder, problem: Problem, max_bins: int) -> list[Bins]:
    """Choose bins on the sample. Where it shows few values, look through all rows for the rest, to be exact."""
    bins = [choose_bins(values, max_bins) for values in channels(numbers, problem.schema, problem.sample.features)]
    few = {index for index, own in enumerate(bins) if np.array_equal(own.low, own.high)}
    for chunk in problem.train.chunks() if few and len(problem.sample) < len(problem.train) else ():
        for index, values in enumerate(channels(numbers, problem.schema, chunk)):
            if index in few:
                distinct = np.union1d(bins[index].low, values[~np.isnan(values)])
                if len(distinct) <= max_bins:
                    bins[index] = choose_bins(distinct)
                else:
                    few.remove(index)
    return bins


def _read_codes(problem: Problem) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """Yield each category column's levels, a gap among them, and its training rows' codes."""
    levels = {column.name: tuple(dict.fromkeys((*column.levels, ""))) for column in problem.schema.categorical}
    parts: dict[str, list[np.ndarray]] = {name: [] for name in levels}
    for chunk in problem.train.chunks() if levels else ():
        for name, own in levels.items():
            parts[name].append(category_codes(chunk[name], own).astype(np.min_scalar_type(len(own))))
    for name, own in levels.items():
        yield own, np.concatenate(parts.pop(name))
