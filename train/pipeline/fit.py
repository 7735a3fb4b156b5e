"""From a prepared table to a model: fit, choose how to treat time, measure, and add the probe rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from growboost.metrics.catalog import label_of
from growboost.metrics.summary import summarise
from growboost.models import Member, Model
from growboost.train.core.problem import Problem, Rows
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit, Settings
from growboost.train.data.prepare import Prepared, Timeline, describe_folds
from growboost.train.data.splits.recency import favouring_recent, without_raw_time
from growboost.train.ensemble.amounts import settle_amounts
from growboost.train.ensemble.scoring import outcomes_of, score_rows
from growboost.train.features.exposure import as_rates
from growboost.train.pipeline.kinds import fit_members
from growboost.train.pipeline.new_ids import with_new_ids
from growboost.train.pipeline.parameters import settings_as_json
from growboost.train.pipeline.probe import make_probe
from growboost.train.teaching.settings import AutoSettings

# Errors this close are a tie, which goes to the fit that should age better: the rows to be scored lie beyond the range
# of the raw time, and further from the old rows than the held-out ones do.
TIE = 0.01
NEW_IDS_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class _Trial:
    """One fit, with its figures and its error on the validation rows if there are any."""

    problem: Problem
    fit: Fit
    figures: dict[str, Any]
    rows: Rows | None = None
    scores: np.ndarray | None = None
    metric: str = ""
    error: float = math.nan

    def beats(self, other: "_Trial") -> bool:
        return self.error < other.error - TIE * abs(other.error)  # A user's own loss may be negative.


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, with the fit that made it, the problem that was fitted, and the rows and scores behind its figures."""

    model: Model
    fit: Fit
    problem: Problem
    valid_rows: Rows | None
    valid_scores: np.ndarray | None


def fit_model(prepared: Prepared, settings: Settings, run: Run) -> Trained:
    training, run = prepared.training, _with_time_to_finish(run, settings)
    if timeline := prepared.timeline:
        trial = _fit_for_the_future(prepared.problem, timeline, settings, run, training.baseline)
        training = replace(training, baseline=timeline.baseline)
        if timeline.column in trial.problem.schema.left_out:
            training = replace(training, fingerprint=timeline.timeless_fingerprint)
    else:
        own = run.within(1 - NEW_IDS_SHARE) if prepared.repeating_id else run
        trial = _attempt(prepared.problem, settings, own, training.baseline)
        if prepared.problem.valid is None and trial.rows is not None:
            split = describe_folds(trial.problem.schema, trial.problem.train, len(trial.rows))
            training = replace(training, split=split)
    schema, members = trial.problem.schema, trial.fit.members
    if not timeline and len(prepared.whole.train) > len(prepared.problem.train):
        members = settle_amounts(members, as_rates(prepared.whole), settings)  # The total includes the held-out rows.
    training = replace(training, settings=settings_as_json(settings), validation=trial.figures)
    quick = replace(settings.grownet(), preset="fast") if isinstance(settings, AutoSettings) else settings
    training = with_new_ids(training, prepared, quick, run)
    return Trained(
        Model(schema, members, make_probe(schema, members), training),
        trial.fit,
        trial.problem,
        trial.rows,
        trial.scores,
    )


def _with_time_to_finish(run: Run, settings: Settings) -> Run:
    """The passes over the rows that follow a fit take about as long as reading them took."""
    if settings.time_limit is None:
        return run
    left = max(run.seconds_left(), 0.0)
    return replace(run, deadline=run.deadline - np.clip(settings.time_limit - left, 0.03 * left, 0.25 * left))


def _attempt(problem: Problem, settings: Settings, run: Run, baseline: tuple[float, ...]) -> _Trial:
    fit, schema = fit_members(settings, problem, run), problem.schema
    if problem.valid is not None:
        rows, scores = problem.valid, score_rows(fit.members, schema, problem.valid, settings.forest_jobs())
    elif fit.expected is not None:
        held_out = np.flatnonzero(~np.isnan(fit.expected[:, 0]))
        rows, scores = problem.train.take(held_out), fit.expected[held_out]
    else:
        return _Trial(problem, fit, {})
    measured = summarise(outcomes_of(rows, schema), scores, baseline, None, by_band=False)
    return _Trial(problem, fit, measured, rows, scores, *settings.validation_error(fit, measured))


def _fit_for_the_future(
    problem: Problem, timeline: Timeline, settings: Settings, run: Run, baseline: tuple[float, ...]
) -> _Trial:
    """Let the latest rows choose between raw time, no time, and more weight on recent rows; then train on them too."""
    say = run.listener.note
    plain = timed = _attempt(replace(problem, is_trial=True), settings, run.within(1 / 6), baseline)
    problem = without_raw_time(timed.problem, timeline.column, timeline.keeps_inputs)
    if problem is not timed.problem:
        say(f"Training again without the raw time {timeline.column!r}, to see whether it helps.")
        plain = _attempt(problem, settings, run.part("timeless").within(1 / 5), baseline)

    best, recent, metric = plain, None, label_of(plain.metric)
    if problem.schema.tweedie_power is None:  # Under a log link, such weights would miss the table's total.
        say("Training with more weight on recent rows, to see whether that helps.")
        weighted = favouring_recent(problem, timeline.recency)
        recent = _attempt(weighted, plain.fit.chosen, run.part("recent").within(1 / 4), baseline)
        best = plain if plain.beats(recent) else recent
        say(f"On the latest rows, the {metric} is {recent.error:.4g} with those weights and {plain.error:.4g} without.")
    if timed is not plain:
        helps = timed.beats(best)
        say(
            f"The raw time is {'kept' if helps else 'left out'}: on the latest rows, the {metric} is "
            f"{timed.error:.4g} with it and {best.error:.4g} without. It stays only if it gains over {TIE:.0%}."
        )
        best = timed if helps else best

    say(f"Training on all rows, the latest too{', with more weight on recent ones' if best is recent else ''}.")
    whole = replace(timeline.whole, schema=best.problem.schema, calendar_only=best.problem.calendar_only)
    whole = favouring_recent(whole, timeline.recency) if best is recent else whole
    final = fit_members(best.fit.chosen, whole, run.part("whole"))
    return replace(best, problem=whole, fit=replace(final, members=_with_histories(final.members, best.fit.members)))


def _with_histories(members: tuple[Member, ...], chosen_on: tuple[Member, ...]) -> tuple[Member, ...]:
    """Keep the validation curves that the choices were made on; the last fit has none of its own."""
    if [member.history.unit for member in members] != [member.history.unit for member in chosen_on]:
        return members
    return tuple(replace(new, history=old.history) for new, old in zip(members, chosen_on, strict=True))
