"""What every trainer is given: a schema and rows that already conform to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np
import polars as pl

from growboost.models import Schema

CHUNK_ROWS = 32_768
CHUNK_VALUES = 4_000_000


class FeatureSource(Protocol):
    """Features that are not held as one frame."""

    def read(self, position: np.ndarray) -> Iterator[pl.DataFrame]:
        """Yield the rows at these ascending positions."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows. Trainers read the features through `chunks` alone, so that they need not be in memory.

    features: the schema's columns: numbers with NaN for a gap, or String with "" for a gap; see `narrowed`
    y:        (n_rows, n_targets) float64, finite; for a classifier, one column of indices into the schema's classes
    weight:   (n_rows,) float64, none negative, or None
    group:    (n_rows,) int64 query codes, or None; a query's rows need not be adjacent
    position: (n_rows,) int64, ascending, each row's number in the user's table, counted from 1
    unit:     (n_rows,) int64 codes of rows that no split may part, such as copies or one person's rows; or None
    """

    features: pl.DataFrame | FeatureSource
    y: np.ndarray
    weight: np.ndarray | None
    group: np.ndarray | None
    position: np.ndarray
    unit: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def chunks(self) -> Iterator[pl.DataFrame]:
        """Yield the features in row order, a bounded number of values at a time."""
        frames = [self.features] if isinstance(self.features, pl.DataFrame) else self.features.read(self.position)
        for frame in frames:
            yield from frame.iter_slices(chunk_rows(frame.width))

    def take(self, indices: np.ndarray) -> Self:
        """Return the rows at these ascending indices."""
        if len(indices) == len(self):
            return self
        return replace(
            self,
            features=self.features[indices] if isinstance(self.features, pl.DataFrame) else self.features,
            y=self.y[indices],
            weight=None if self.weight is None else self.weight[indices],
            group=None if self.group is None else self.group[indices],
            position=self.position[indices],
            unit=None if self.unit is None else self.unit[indices],
        )


@dataclass(frozen=True, eq=False)
class Sample(Rows):
    """Rows whose features are in memory."""

    features: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Problem:
    """One fit's data.

    train:  under torchrun, this process's share
    valid:  None when nothing is to be chosen, or the table is too small to spare any rows
    sample: a bounded random sample of all training rows, the same in every process, on which encoders are fitted
    calendar_only: columns whose own value must not be a feature; a date among them keeps its calendar
    derived_from:  for each numeric column that was derived from others, the first of those
    is_trial:      whether the fit only serves to choose or to measure something, and will not be shipped
    """

    schema: Schema
    train: Rows
    valid: Rows | None
    sample: Sample
    calendar_only: frozenset[str] = frozenset()
    derived_from: dict[str, str] = field(default_factory=dict)
    is_trial: bool = False

    def split(self, is_train: np.ndarray, is_valid: np.ndarray) -> "Problem":
        """Return the problem that trains and validates on these masks over the training rows."""
        train, valid = self.train.take(np.flatnonzero(is_train)), self.train.take(np.flatnonzero(is_valid))
        if isinstance(train, Sample):
            return replace(self, train=train, valid=valid, sample=train)
        sample = self.sample.take(np.flatnonzero(np.isin(self.sample.position, train.position)))
        return replace(self, train=train, valid=valid, sample=sample)


def chunk_rows(n_columns: int) -> int:
    return max(1, min(CHUNK_ROWS, CHUNK_VALUES // max(1, n_columns)))


def narrowed(features: pl.DataFrame) -> pl.DataFrame:
    """Return conformed features with each column of doubles in the narrowest type that loses nothing."""
    return pl.DataFrame([_narrowed(column) for column in features.iter_columns()] or None, height=len(features))


def _narrowed(column: pl.Series) -> pl.Series:
    if column.dtype != pl.Float64:
        return column
    doubles = column.to_numpy()
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.int16, np.float32):
            narrow = doubles.astype(dtype)
            if np.all((narrow == doubles) | np.isnan(narrow)):
                return pl.Series(column.name, narrow)
    return column
