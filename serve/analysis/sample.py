"""Labelled rows in the form that the graph takes, and a seeded sample of them in bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from growboost.metrics.outcomes import Outcomes
from growboost.models import Schema
from growboost.serve.scoring.predictor import Predictor
from growboost.tables import Labels, check_exposure

MAX_SAMPLE_VALUES = 16_000_000


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Rows with a known target.

    position: (n_rows,) int64, each row's number in its table
    group:    (n_rows,) uint64, a hash of the row's query id, or of its position where there are no queries.
              So rows in order of `group` are in random order, with each query's rows together.
    entity:   (n_rows,) uint64, a hash of the row's entity, or None
    exposure: (n_rows,) float64, or None
    """

    numeric: np.ndarray
    categorical: np.ndarray
    y: np.ndarray
    weight: np.ndarray | None
    position: np.ndarray
    group: np.ndarray
    entity: np.ndarray | None = None
    exposure: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        numeric: np.ndarray,
        categorical: np.ndarray,
        truth: Labels,
        first_row: int,
        entity: np.ndarray | None = None,
    ) -> Self:
        position = first_row + np.flatnonzero(truth.known)
        group = (pl.Series(position) if truth.group is None else truth.group).hash(0).to_numpy()
        entity = None if entity is None else entity[truth.known]
        return cls(numeric[truth.known], categorical[truth.known], truth.y, truth.weight, position, group, entity)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if arrays[0] is None else np.concatenate(arrays) for arrays in fields))  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(None if array is None else array[rows] for array in vars(self).values()))  # type: ignore[arg-type]

    def with_exposure(self, schema: Schema, table: str) -> Self:
        if schema.exposure is None:
            return self
        exposure = self.numeric[:, schema.exposure_index].copy()
        check_exposure(exposure, schema.exposure, table, self.position, labelled=True)
        return replace(self, exposure=exposure)

    def outcomes(self, schema: Schema) -> Outcomes:
        return Outcomes.of(
            schema.task,
            self.y,
            weight=self.weight,
            group=self.group,
            entity=self.entity,
            exposure=self.exposure,
            power=schema.tweedie_power,
            quantiles=schema.quantiles,
            positive=schema.positive,
        )

    def without_features(self) -> Self:
        return replace(self, numeric=np.empty((len(self), 0)), categorical=np.empty((len(self), 0), object))

    def some(self, n_rows: int) -> Self:
        """At most `n_rows` of the rows, at random but always the same, whatever their queries."""
        return self[np.random.default_rng(0).permutation(len(self))[:n_rows]]

    def head(self, n_rows: int) -> Self:
        """At most `n_rows` of rows in order of `group`. No query is cut, unless the first is longer than that."""
        if len(self) <= n_rows:
            return self
        return self[: np.searchsorted(self.group, self.group[n_rows]) or n_rows]


class Sampler:
    """Keeps the rows of lowest `group`. A smaller sample is the head of a larger one, however the table is chunked."""

    def __init__(self, n_rows: int) -> None:
        self._size = n_rows + 1  # The extra row tells `head` whether the last query is whole.
        self._parts: list[LabelledRows] = []
        self._highest = np.iinfo(np.uint64).max

    def add(self, examples: LabelledRows) -> None:
        self._parts.append(examples[examples.group <= self._highest])
        if sum(map(len, self._parts)) > 2 * self._size:
            self._parts = [self.sample()]
            self._highest = self._parts[0].group[-1]

    def sample(self) -> LabelledRows:
        """The rows kept so far, in order of `group`."""
        joined = LabelledRows.join(self._parts)
        return joined[np.argsort(joined.group, kind="stable")[: self._size]]


def affordable_rows(predictor: Predictor, seconds: float) -> int:
    """About how many rows one core scores in this time. It follows from the model's size, so samples repeat exactly."""
    schema = predictor.schema
    nanoseconds = 200 + 10 * len(schema.numeric) + 60 * len(schema.categorical)
    for member in predictor.metadata["members"]:
        nanoseconds += 5 * member["channels"]
        if member["kind"] == "grownet":
            inputs_a_unit = member["channels"] + member["layers"] * member["units"] + len(schema.classes)
            nanoseconds += member["learners"] * member["units"] * inputs_a_unit / 25
        else:
            nanoseconds += 7 * member["trees"] * math.log2(1 + member["leaves"] / max(member["trees"], 1))
    return int(seconds * 1e9 / nanoseconds)


def storable_rows(predictor: Predictor) -> int:
    """How many rows a sample may hold."""
    return MAX_SAMPLE_VALUES // (len(predictor.schema.columns) + len(predictor.schema.classes))
