"""Derived numbers as further numeric columns, so that the trainers need know nothing of them.

They are fitted to the sample's targets. A row of the sample therefore trains on values from which its own target was
withheld, and every other row gets those that scoring will give it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from growboost.models import Bag, Column, Derived, Member, Schema, Statistic
from growboost.train.core.problem import FeatureSource, Problem, Rows
from growboost.train.features.statistics import statistic_values
from growboost.train.features.text.bags import bag_values

Fitted = tuple[Derived, np.ndarray]  # With the sample's out-of-fold values, (n_rows, width) float32.


def widen_schema(schema: Schema, derived: Sequence[Derived]) -> Schema:
    """The new columns' names start with a character that no table's names keep."""
    columns = (Column(f"\0{index}", "number") for index in range(sum(own.width for own in derived)))
    return replace(schema, numeric=(*schema.numeric, *columns))


def widen_features(features: pl.DataFrame, schema: Schema, derived: Sequence[Derived]) -> pl.DataFrame:
    """Return conformed features with the columns that `widen_schema` adds."""
    return _joined(features, schema, derived, _values(features, schema, derived)) if derived else features


def widen_problem(problem: Problem, fitted: Sequence[Fitted]) -> Problem:
    if not fitted:
        return problem
    schema, derived = problem.schema, [own for own, _ in fitted]
    out_of_fold = np.hstack([values for _, values in fitted])
    sample = replace(problem.sample, features=_joined(problem.sample.features, schema, derived, out_of_fold))
    train, valid = problem.train, problem.valid
    if len(train) == len(sample) and np.array_equal(train.position, sample.position):
        train = sample
    else:
        train = replace(train, features=_Widened(train, schema, derived, sample.position, out_of_fold))
    if valid is not None and isinstance(valid.features, pl.DataFrame):
        valid = replace(valid, features=widen_features(valid.features, schema, derived))
    elif valid is not None:
        valid = replace(valid, features=_Widened(valid, schema, derived, sample.position[:0], out_of_fold[:0]))
    wide = widen_schema(schema, derived)
    sources = [schema.categorical[own.columns[0]].name for own in derived for _ in range(own.width)]
    derived_from = dict(zip((column.name for column in wide.numeric[len(schema.numeric) :]), sources, strict=True))
    return replace(problem, schema=wide, train=train, valid=valid, sample=sample, derived_from=derived_from)


def attach(members: Sequence[Member], fitted: Sequence[Fitted]) -> tuple[Member, ...]:
    """Return members of a widened problem as members of the original one."""
    derived = tuple(own for own, _ in fitted)
    return tuple(replace(member, encoder=replace(member.encoder, derived=derived)) for member in members)


@dataclass(frozen=True, eq=False)
class _Widened(FeatureSource):
    """The features of `rows`, widened as they are read. Those at the positions `sampled` get `out_of_fold`."""

    rows: Rows
    schema: Schema
    derived: Sequence[Derived]
    sampled: np.ndarray
    out_of_fold: np.ndarray

    def read(self, position: np.ndarray) -> Iterator[pl.DataFrame]:
        start = 0
        for features in self.rows.take(np.searchsorted(self.rows.position, position)).chunks():
            own, start = position[start : start + len(features)], start + len(features)
            values = _values(features, self.schema, self.derived)
            near = slice(*self.sampled.searchsorted(own[[0, -1]] + [0, 1]))
            place = own.searchsorted(self.sampled[near])
            is_here = own[place] == self.sampled[near]
            values[place[is_here]] = self.out_of_fold[near][is_here]
            yield _joined(features, self.schema, self.derived, values)


def _values(features: pl.DataFrame, schema: Schema, derived: Sequence[Derived]) -> np.ndarray:
    statistics = iter(statistic_values([own for own in derived if isinstance(own, Statistic)], schema, features))
    return np.hstack(
        [
            bag_values(own, features[schema.categorical[own.columns[0]].name])
            if isinstance(own, Bag)
            else next(statistics)
            for own in derived
        ]
    )


def _joined(features: pl.DataFrame, schema: Schema, derived: Sequence[Derived], values: np.ndarray) -> pl.DataFrame:
    columns = widen_schema(schema, derived).numeric[len(schema.numeric) :]
    return features.hstack([pl.Series(column.name, own) for column, own in zip(columns, values.T, strict=True)])
