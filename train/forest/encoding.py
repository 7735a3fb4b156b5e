"""A forest's channels: numbers and calendar cycles as they are, categories as indicators and target statistics."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from growboost.models import Category, Encoder, Schema
from growboost.train.features import category_codes, list_numbers, number_values
from growboost.train.forest.bins import MAX_BINS, Bins, arrange, bin_columns, choose_bins
from growboost.train.forest.kernels.layout import Binned
from growboost.train.problem import Problem, Rows

_MAX_INDICATORS = 32
_MAX_STATISTICS = 12  # With more classes, a statistic is the share of a random half of them.
_N_FOLDS = 8
_PRIOR_ROWS = 10.0  # A level's mean is pulled towards the overall mean, as by this many rows.
_ROWS_A_LEVEL = 200  # With fewer rows than this for each level, a row's own target would show in its level's mean.
_BIN_SAMPLE = 200_000


@dataclass(frozen=True, eq=False)
class Encoded:
    """A problem's features as bins. `valid` is (n_features, n_valid) uint8."""

    encoder: Encoder
    train: Binned
    valid: np.ndarray | None


def channels(encoder: Encoder, schema: Schema, features: pl.DataFrame) -> Iterator[np.ndarray]:
    """Yield each channel's (n_rows,) values."""
    for number in encoder.numbers:
        yield number_values(number, schema, features)
    for category in encoder.categories:
        codes = category_codes(features[schema.categorical[category.column].name], category.levels)
        yield from (column[codes] for column in category.values.T)


def encode(problem: Problem, seed: int) -> Encoded:
    schema, train, valid = problem.schema, problem.train, problem.valid
    numbers = Encoder(tuple(list_numbers(problem)), ())
    bins = _number_bins(numbers, problem)
    parts = [_bin_rows(numbers, schema, train, bins)] if bins else []
    random = np.random.default_rng(seed)
    folds = random.integers(_N_FOLDS, size=len(train)) if schema.categorical else np.zeros(0, np.int64)
    class_codes = _class_codes(len(schema.classes), random)
    categories = []
    for index, column in enumerate(schema.categorical):
        levels = tuple(dict.fromkeys((*column.levels, "")))
        codes = np.concatenate([category_codes(chunk[column.name], levels) for chunk in train.chunks()])
        table = []
        for by_level, by_row in _category_channels(codes, 1 + len(levels), train, class_codes, folds):
            table.append(by_level)
            bins.append(choose_bins(by_row[:: 1 + len(by_row) // _BIN_SAMPLE].astype(np.float64)))
            parts.append(bins[-1](by_row).astype(np.uint8)[None])
        categories.append(Category(index, levels, np.column_stack(table)))
    encoder = Encoder(numbers.numbers, tuple(categories))
    columns = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return Encoded(encoder, arrange(columns, bins), _bin_rows(encoder, schema, valid, bins) if valid else None)


def _bin_rows(encoder: Encoder, schema: Schema, rows: Rows, bins: list[Bins]) -> np.ndarray:
    return bin_columns((channels(encoder, schema, chunk) for chunk in rows.chunks()), bins, len(rows))


def _number_bins(numbers: Encoder, problem: Problem) -> list[Bins]:
    """Choose bins on the sample. Where it shows few values, look through all rows for the rest, to be exact."""
    schema = problem.schema
    sample = pl.concat(problem.sample.chunks())
    bins = [choose_bins(values) for values in channels(numbers, schema, sample)]
    if len(problem.sample) < len(problem.train):
        for chunk in problem.train.chunks():
            for index, values in enumerate(channels(numbers, schema, chunk)):
                if bins[index].low is bins[index].high:
                    distinct = np.union1d(bins[index].low, values[~np.isnan(values)])
                    if len(distinct) <= MAX_BINS:
                        bins[index] = choose_bins(distinct)
    return bins


def _class_codes(n_classes: int, random: np.random.Generator) -> np.ndarray | None:
    """(n_statistics, n_classes): the number that each statistic averages for each class. None if it is y itself."""
    if n_classes <= 2:
        return None
    return np.eye(n_classes) if n_classes <= _MAX_STATISTICS else random.random((_MAX_STATISTICS, n_classes)).round()


def _category_channels(
    codes: np.ndarray, n_codes: int, train: Rows, class_codes: np.ndarray | None, folds: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each channel's float32 values: for each code, and for each training row."""
    counts = np.bincount(codes, minlength=n_codes)
    n_seen = np.count_nonzero(counts)
    commonest = np.argsort(-counts, kind="stable")[: min(n_seen, _MAX_INDICATORS)]
    if n_seen > _MAX_INDICATORS:
        commonest = commonest[counts[commonest] >= _ROWS_A_LEVEL]
    for code in commonest[-1:] if n_seen == 2 else commonest:
        indicator = (np.arange(n_codes) == code).astype(np.float32)
        yield indicator, indicator[codes]
    if n_seen <= 3:
        return
    if n_seen > _MAX_INDICATORS:
        yield counts.astype(np.float32), counts.astype(np.float32)[codes]

    y = train.y[:, 0]
    weight = np.ones(len(y)) if train.weight is None else train.weight / train.weight.mean()
    targets: Iterable[np.ndarray] = [y] if class_codes is None else (own[y.astype(np.int64)] for own in class_codes)
    cells = codes * np.int64(_N_FOLDS) + folds
    masses = np.bincount(cells, weight, n_codes * _N_FOLDS).reshape(n_codes, _N_FOLDS)
    for target in targets:
        centred = weight * (target - np.average(target, weights=weight))
        sums = np.bincount(cells, centred, n_codes * _N_FOLDS).reshape(n_codes, _N_FOLDS) / (centred.std() or 1.0)
        mass, total = masses.sum(axis=1) + _PRIOR_ROWS, sums.sum(axis=1)
        means = (total / mass).astype(np.float32)
        if len(y) >= _ROWS_A_LEVEL * n_seen and n_seen <= MAX_BINS:
            yield means, means[codes]
        else:
            out_of_fold = (total[:, None] - sums) / (mass[:, None] - masses)
            yield means, out_of_fold.astype(np.float32).ravel()[cells]
