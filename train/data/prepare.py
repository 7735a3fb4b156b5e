"""From a table and the roles of its columns to the problem that a trainer is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from growboost.metrics import best_constant
from growboost.models import InputError, Schema, Training
from growboost.models.wording import listed
from growboost.tables import conform, doubts, fingerprint
from growboost.tables.readers.libsvm import SparseTable
from growboost.train.core.folds import can_split
from growboost.train.core.problem import Problem, Rows, Sample
from growboost.train.core.run import Listener, Run
from growboost.train.core.settings import Settings
from growboost.train.data.columns.leakage import leaking_columns
from growboost.train.data.dataset import Dataset, read_dataset, read_validation
from growboost.train.data.overlap import period_overlaps, table_overlaps
from growboost.train.data.overview import describe_left_out, overview
from growboost.train.data.sources.reading import Source
from growboost.train.data.sources.streaming import in_memory_if_small
from growboost.train.data.splits.holdout import are_latest, latest_holdout, random_holdout
from growboost.train.data.splits.recency import recency_weights, without_raw_time
from growboost.train.data.splits.repeats import RepeatingId
from growboost.train.data.targets.constraints import check_amounts, with_power
from growboost.train.data.targets.labels import Roles, check_no_wild_target
from growboost.train.features.exposure import exposures
from growboost.train.runtime.processes import Processes


@dataclass(frozen=True, eq=False)
class Timeline:
    """For a problem that holds out its latest rows by `column`. `whole` is the same problem with those rows too.

    baseline:             the best constant of `whole`
    timeless_fingerprint: the table's, as read by a model that does without the raw time
    valid_times:          the column's value in each held-out row
    keeps_inputs:         whether the column must stay an input even so
    """

    column: str
    whole: Problem
    recency: np.ndarray
    baseline: tuple[float, ...]
    timeless_fingerprint: str
    valid_times: np.ndarray
    keeps_inputs: bool


@dataclass(frozen=True, eq=False)
class Prepared:
    """`whole` has every labelled row of the training table and holds none out.

    identity:     JSON data that differs for any other rows, or the same rows in another order
    in_sample:    whether the validation rows are the training rows
    repeating_id: a column of `whole.sample` whose values a random split puts on both sides
    """

    problem: Problem
    whole: Problem
    timeline: Timeline | None
    training: Training
    identity: list[str]
    n_table_rows: int
    in_sample: bool = False
    repeating_id: RepeatingId | None = None


def prepare(
    source: Source,
    open_valid: Callable[[Schema], Source] | None,
    roles: Roles,
    settings: Settings,
    run: Run,
    processes: Processes,
) -> Prepared:
    """`open_valid` is given the schema, since that decides how a validation file is read."""
    check_reach(roles, settings, processes)
    if open_valid is not None and roles.time not in ("auto", "none"):
        raise InputError("--time chooses the validation rows, and so does --valid; give one of them.")
    splits = open_valid is None and settings.needs_validation()
    if roles.task is None and roles.group is None and (settings.implies_regression() or roles.exposure is not None):
        roles = replace(roles, task="regression")
    with source.unchanged():
        data = read_dataset(source, roles, settings.output_quantiles(), run, splits)
        data = replace(data, schema=with_power(data.schema, settings, data.rows))
        check_amounts(data.schema, settings, data.rows, data.name)
    if not roles.keep_outliers:
        check_no_wild_target(data.rows, data.schema, data.name)
    schema, identity = data.schema, [data.identity()]
    _warn_of_columns(source, data, roles, run.listener)

    time, valid, in_sample = None, None, False
    if open_valid is not None:
        held_out = np.zeros(len(data.rows), bool)
        valid_source = open_valid(schema)
        with valid_source.unchanged():
            other = read_validation(valid_source, schema, run)
            check_amounts(schema, settings, other.rows, other.name)
        if not roles.keep_outliers:
            check_no_wild_target(other.rows, schema, other.name)
        # These words travel with the model, and the folders above the file are no reader's business.
        valid, split = other.rows, f"the {len(other.rows):,} rows of {Path(other.name).name}"
        identity.append(other.identity())
        if in_sample := other.fingerprint == data.fingerprint:
            split += ", which are the training rows"
        else:
            for warning in table_overlaps(data, other):
                run.listener.warn(warning)
    else:
        held_out, time, split = _hold_out(data, roles, settings, np.random.default_rng(run.seed))
        if time is not None and data.times is not None:
            for warning in period_overlaps(held_out, data.times, time):
                run.listener.warn(warning)
        if held_out.any():
            valid = data.rows.take(np.flatnonzero(held_out))
    train = data.rows.take(np.flatnonzero(~held_out))

    training = Training(
        n_rows=len(data.rows if time else train),
        baseline=_baseline(schema, train),
        spread=(1.0,) if schema.classes else tuple(data.rows.y.std(axis=0).tolist()),
        fingerprint=data.fingerprint,
        split=split,
        time=time or roles.time,
        latest=float(data.times.max()) if time and data.times is not None else None,
        read={name: value for name, value in vars(source.table.options).items() if value not in (None, ())},
        keep_outliers=roles.keep_outliers,
    )
    is_sample_held_out = held_out[np.searchsorted(data.rows.position, data.sample.position)]
    sample = train if isinstance(train, Sample) else data.sample.take(np.flatnonzero(~is_sample_held_out))
    problem = Problem(schema, processes.share(train), valid and in_memory_if_small(valid, schema), sample)
    whole = Problem(schema, processes.share(data.rows) if held_out.any() else problem.train, None, data.sample)
    timeline = None if time is None else _timeline(source, data, time, whole, held_out, roles.earlier is not None)
    run.listener.note(overview(schema, training, data.reason, timeline is not None))
    is_random = time is None and processes.size == 1
    repeating_id = data.repeating_id if is_random else None
    return Prepared(problem, whole, timeline, training, [*identity, split], data.n_table_rows, in_sample, repeating_id)


def check_reach(roles: Roles, settings: Settings, processes: Processes) -> None:
    wishes = {
        "ranking": roles.group is not None or roles.task == "ranking",
        "several targets": len(roles.targets) > 1,
        "torchrun": processes.size > 1,
    }
    for wish, asked in wishes.items():
        if asked:
            settings.require(wish)


def _warn_of_columns(source: Source, data: Dataset, roles: Roles, listener: Listener) -> None:
    dropped = list(map(roles.speller(source.table), roles.drop))
    if unasked := {name: cause for name, cause in data.schema.left_out.items() if name not in dropped}:
        listener.left_out(f"These columns were left out: {describe_left_out(unasked)}.")
    if names := [column.name for column in data.schema.categorical if column.rare_rate > 0.5]:
        listener.warn(
            f"Most rows of {listed(names)} hold a text too rare to store in a model, so it is read as an unseen one; "
            "merge rare values to learn from them."
        )
    for doubt in doubts(data.schema):
        listener.warn(doubt)
    for name in leaking_columns(data.schema, data.sample, data.time):
        listener.warn(
            f"Column {name!r} alone predicts the target almost perfectly, which usually means a leak; "
            "drop it unless it is known when you predict."
        )
    if isinstance(source.table, SparseTable) and "qid" in source.table.columns and not roles.group:
        listener.warn(f"{data.name} gives each row's query, which is not used; to rank, pass --group qid.")


def _baseline(schema: Schema, rows: Rows) -> tuple[float, ...]:
    return best_constant(
        schema.task, rows.y, rows.weight, len(schema.classes), schema.quantiles, exposures(rows, schema)
    )


def _timeline(
    source: Source, data: Dataset, time: str, whole: Problem, held_out: np.ndarray, keeps_inputs: bool
) -> Timeline:
    assert data.times is not None
    timeless, identifier = without_raw_time(whole, time, keeps_inputs).schema.columns, data.fingerprint
    if len(timeless) < len(data.schema.columns):
        with source.unchanged():
            identifier = fingerprint(conform(chunk, timeless) for chunk in source.table.chunks())
    recency = recency_weights(data.rows.position, data.times)
    return Timeline(
        time, whole, recency, _baseline(data.schema, data.rows), identifier, data.times[held_out], keeps_inputs
    )


def _hold_out(
    data: Dataset, roles: Roles, settings: Settings, rng: np.random.Generator
) -> tuple[np.ndarray, str | None, str]:
    """Return the mask of validation rows, the time column if it chose them, and the choice in words."""
    rows, stratified = data.rows, bool(data.schema.classes)
    if data.times is not None:
        held_out = latest_holdout(rows, data.times)
        # Latest rows of one target value would favour whichever fit leans that way. Unasked, that is no test.
        sides = (~held_out, held_out) if roles.time == "auto" else (~held_out,)
        is_late = roles.time != "auto" or data.schema.entity is None or are_latest(held_out, data.times)
        if held_out.any() and is_late and all(np.ptp(rows.y[side], axis=0).all() for side in sides):
            return held_out, data.time, _describe_latest(data, int(held_out.sum()))
        if roles.time != "auto":
            raise InputError(
                f"Holding out the latest rows by {data.time!r} leaves too few rows, times or target values "
                "on one side; use --time none."
            )
    if not settings.needs_validation():
        return np.zeros(len(rows), bool), None, "none, since nothing is chosen on validation rows"
    if settings.cross_validates(len(rows), data.schema) and can_split(rows):
        return np.zeros(len(rows), bool), None, describe_folds(data.schema, rows, len(rows))
    held_out = random_holdout(rows, stratified, rng)
    if not held_out.any() or not np.ptp(rows.y[~held_out], axis=0).all():
        lack = "is too small to spare any rows" if data.schema.entity is None else "has too few entities to spare any"
        return np.zeros(len(rows), bool), None, f"none, since the table {lack}"
    if rows.group is not None:
        return held_out, None, f"{len(np.unique(rows.group[held_out])):,} random queries, {held_out.sum():,} rows"
    by_class = ", stratified by class" if stratified else ""
    return held_out, None, f"{held_out.sum():,} random rows{by_class}{_together(data.schema, rows)}"


def describe_folds(schema: Schema, rows: Rows, n_judged: int) -> str:
    """The words for figures that come from the folds of `n_judged` of these rows."""
    some = "all" if n_judged == len(rows) else f"{n_judged:,} of the"
    return f"out-of-fold on {some} {len(rows):,} rows{_together(schema, rows)}"


def _describe_latest(data: Dataset, n_rows: int) -> str:
    if data.schema.entity is None:
        return f"the latest {n_rows:,} rows by {data.time!r}{_together(data.schema, data.rows)}"
    return f"the {n_rows:,} rows whose {data.schema.entity!r} is newest by its first {data.time!r}"


def _together(schema: Schema, rows: Rows) -> str:
    """What a split keeps together, in words that follow its own."""
    if names := [name for name in (schema.group, schema.entity) if name is not None]:
        return f", with the rows of each {' and each '.join(map(repr, names))} kept together"
    return "" if rows.unit is None else ", with copies of a row kept together"
