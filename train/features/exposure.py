"""Exposure: the trainers fit rates, each weighted by its exposure, and scoring multiplies them back."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from growboost.models import Schema
from growboost.train.core.problem import Problem, Rows

SomeRows = TypeVar("SomeRows", bound=Rows)


def exposures(rows: Rows, schema: Schema) -> np.ndarray | None:
    """Return (n_rows,) float64, or None if the schema has no exposure."""
    if schema.exposure is None:
        return None
    return np.concatenate([chunk[schema.exposure].to_numpy() for chunk in rows.chunks()], dtype=np.float64)


def as_rates(problem: Problem) -> Problem:
    """Return the problem of the targets for one unit of exposure. The column keeps its place, and nothing reads it."""
    schema = problem.schema
    if schema.exposure is None:
        return problem
    return replace(
        problem,
        schema=replace(schema, exposure=None),
        train=_rates(problem.train, schema),
        valid=problem.valid and _rates(problem.valid, schema),
        sample=_rates(problem.sample, schema),
        calendar_only=problem.calendar_only | {schema.exposure},
    )


def _rates(rows: SomeRows, schema: Schema) -> SomeRows:
    size = exposures(rows, schema)
    assert size is not None
    return replace(rows, y=rows.y / size[:, None], weight=size if rows.weight is None else size * rows.weight)
