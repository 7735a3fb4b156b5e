"""From a prepared table to a model: fit, choose about time, measure, and add the probe rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from growboost.metrics import figures
from growboost.models import Member, Model
from growboost.tables import conform, fingerprint
from growboost.train.dataset import DATE_TYPES
from growboost.train.parameters import settings_as_json
from growboost.train.prepare import Prepared
from growboost.train.probe import make_probe
from growboost.train.problem import Problem
from growboost.train.run import Listener, Run
from growboost.train.scoring import score
from growboost.train.settings import Fit, Settings


@dataclass(frozen=True, eq=False)
class _Trial:
    """One fit, with its figures on the validation rows if there are any."""

    problem: Problem
    fit: Fit
    figures: dict[str, Any]


def fit_model(prepared: Prepared, settings: Settings, run: Run) -> Model:
    def attempt(problem: Problem, run: Run) -> _Trial:
        fit = settings.fit_members(problem, run)
        return _Trial(problem, fit, _validate(fit.members, problem, prepared.training.baseline))

    trial = attempt(prepared.problem, run)
    if timeless := _without_raw_time(prepared.problem, prepared.time):
        run.listener.note(f"Training again without the raw time {prepared.time!r}, to see whether it helps.")
        trial = _better(trial, attempt(timeless, run.part("timeless")), run.listener)

    schema, members = trial.problem.schema, trial.fit.members
    if prepared.whole is not None:
        run.listener.note("Training once more with the held-out rows too, since they are the most recent.")
        whole = replace(prepared.whole, schema=schema, calendar_only=trial.problem.calendar_only)
        members = _with_histories(trial.fit.chosen.fit_members(whole, run.part("whole")).members, members)
    training = replace(prepared.training, settings=settings_as_json(settings), validation=trial.figures)
    if len(schema.columns) < len(prepared.problem.schema.columns):
        frames = (conform(chunk, schema.columns) for chunk in prepared.table.chunks())
        training = replace(training, fingerprint=fingerprint(frames))
    return Model(schema, members, make_probe(schema, members), training)


def _validate(members: tuple[Member, ...], problem: Problem, baseline: tuple[float, ...]) -> dict[str, Any]:
    schema, rows = problem.schema, problem.valid
    if rows is None:
        return {}
    scores = np.concatenate([score(members, schema, features) for features in rows.chunks()])
    return figures(
        schema.task, rows.y, scores, weight=rows.weight, group=rows.group, baseline=baseline, quantiles=schema.quantiles
    )


def _better(timed: _Trial, timeless: _Trial, listener: Listener) -> _Trial:
    """Raw time has to earn its place, because every row that the model will score lies beyond its range."""
    metric = next(iter(timed.figures["metrics"]))
    with_time, without = (trial.figures["metrics"][metric]["value"] or 0.0 for trial in (timed, timeless))
    helps = with_time > without if timed.problem.schema.task == "ranking" else with_time < without
    listener.note(
        f"The raw time is {'kept' if helps else 'left out'}: on the latest rows, {metric} is "
        f"{with_time:.4g} with it and {without:.4g} without."
    )
    return timed if helps else timeless


def _without_raw_time(problem: Problem, time: str | None) -> Problem | None:
    """A date keeps its calendar features, and a plain number goes. None if there is no such problem to try."""
    schema = problem.schema
    column = next((column for column in schema.numeric if column.name == time), None)
    if column is None:
        return None
    if column.type in DATE_TYPES:
        # The calendar has no range to drift out of.
        numeric = tuple(replace(other, usual=None) if other is column else other for other in schema.numeric)
        return replace(problem, schema=replace(schema, numeric=numeric), calendar_only=frozenset([column.name]))
    if len(schema.columns) == 1:
        return None
    numeric = tuple(other for other in schema.numeric if other is not column)
    left_out = schema.left_out | {column.name: "a time that did not help on the latest rows"}
    return replace(problem, schema=replace(schema, numeric=numeric, left_out=left_out))


def _with_histories(members: tuple[Member, ...], chosen_on: tuple[Member, ...]) -> tuple[Member, ...]:
    """Keep the validation curves that the choices were made on; the last fit has none of its own."""
    if [member.history.unit for member in members] != [member.history.unit for member in chosen_on]:
        return members
    return tuple(replace(new, history=old.history) for new, old in zip(members, chosen_on, strict=True))
