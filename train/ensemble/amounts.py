"""The last touches to a model of amounts: no prediction below zero, and a log link's total matched."""

from dataclasses import replace

import numpy as np

from growboost.models import Member
from growboost.train.core.problem import Problem
from growboost.train.core.settings import Settings
from growboost.train.ensemble.scoring import score_rows
from growboost.train.runtime.processes import JOINED


def settle_amounts(members: tuple[Member, ...], problem: Problem, settings: Settings) -> tuple[Member, ...]:
    """Return the members with both touches. What a user's own loss predicts is unknown, so it gets neither."""
    if problem.schema.task != "regression" or any(map(callable, settings.losses())):
        return members
    return _with_totals(_with_floors(members, problem), problem, settings.forest_jobs())


def _with_floors(members: tuple[Member, ...], problem: Problem) -> tuple[Member, ...]:
    lowest = np.min([rows.y.min(axis=0) for rows in (problem.train, problem.valid, problem.sample) if rows], axis=0)
    non_negative = tuple((lowest >= 0).tolist()) if lowest.max() >= 0 else ()
    return tuple(
        member if member.link.name == "exp" else replace(member, link=replace(member.link, non_negative=non_negative))
        for member in members
    )


def _with_totals(members: tuple[Member, ...], problem: Problem, n_jobs: int | None) -> tuple[Member, ...]:
    """Dropout, penalties and early stopping all bias the total under a log link. One factor restores it."""
    logged, rows = tuple(member for member in members if member.link.name == "exp"), problem.train
    if not logged:
        return members
    predicted = score_rows(logged, problem.schema, rows, n_jobs) / sum(member.weight for member in logged)
    actual, expected = (_total(values, rows.weight) for values in (rows.y, predicted))
    factor = np.divide(actual, expected, np.ones_like(actual), where=(actual > 0) & (expected > 0))
    return tuple(
        replace(member, link=replace(member.link, scale=tuple((factor * member.link.scale).tolist())))
        if member in logged
        else member
        for member in members
    )


def _total(values: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """Each column's weighted sum; under torchrun, the processes' mean of that."""
    sums: np.ndarray = values.sum(axis=0) if weight is None else weight @ values
    if JOINED.get().size == 1:
        return sums
    from growboost.train.grownet.backend import distributed

    return np.array([distributed.mean(own) for own in sums.tolist()])
