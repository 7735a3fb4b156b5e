"""Variants of a problem whose rows are ordered in time, for a model that will score rows later than all of them."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from growboost.train.core.problem import Problem, Rows
from growboost.train.data.splits.holdout import SHARE
from growboost.train.features.raw import usable_cycles

AnyRows = TypeVar("AnyRows", bound=Rows)


def without_raw_time(problem: Problem, time: str, keeps_inputs: bool = False) -> Problem:
    """A date keeps any calendar features, and otherwise the column goes. With nothing to remove, return `problem`.

    With `keeps_inputs`, a column that would go stays an input that is no feature.
    """
    schema = problem.schema
    column = next((column for column in schema.numeric if column.name == time), None)
    is_needed = len(schema.columns) == 1 or time in (schema.exposure, *schema.monotone)
    if column is not None and (usable_cycles(column) or (keeps_inputs and not is_needed)):
        # The calendar has no range to drift out of.
        numeric = tuple(replace(other, usual=None) if other is column else other for other in schema.numeric)
        return replace(problem, schema=replace(schema, numeric=numeric), calendar_only=frozenset([time]))
    if column is None or is_needed:
        return problem
    numeric = tuple(other for other in schema.numeric if other is not column)
    left_out = schema.left_out | {time: "a time that did not help on the latest rows"}
    return replace(problem, schema=replace(schema, numeric=numeric, left_out=left_out))


def recency_weights(position: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return weights, indexed by position, that halve with each holdout's worth of later rows."""
    n_later = len(times) - np.searchsorted(np.sort(times), times, "right")
    weights = np.zeros(position[-1] + 1, np.float32)
    weights[position] = 0.5 ** (n_later / (SHARE * len(times)))
    return weights


def favouring_recent(problem: Problem, recency: np.ndarray) -> Problem:
    mean = recency[problem.sample.position].mean(dtype=np.float64)

    def weighted(rows: AnyRows) -> AnyRows:
        factor = recency[rows.position].astype(np.float64) / mean
        return replace(rows, weight=factor if rows.weight is None else rows.weight * factor)

    return replace(problem, train=weighted(problem.train), sample=weighted(problem.sample))
