"""How much worse a model does on ids that it has never seen, where a random split tested it only on known ones."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np

from growboost.metrics import figures
from growboost.metrics.catalog import label_of
from growboost.metrics.display import format_metric
from growboost.models import Training
from growboost.train.core.folds import can_split, draw_share, joined
from growboost.train.core.problem import Problem, Sample
from growboost.train.core.run import Listener, Run
from growboost.train.core.settings import Settings
from growboost.train.data.prepare import Prepared
from growboost.train.data.splits.holdout import random_holdout
from growboost.train.ensemble.scoring import score_rows
from growboost.train.pipeline.kinds import fit_members

MAX_ROWS = 30_000
NEW_SHARE = 0.3
# A gain is the share of a constant's error that the model removes. New ids score very differently if they lose at
# least the first of these, and either the second as a share of the gain or the third as a share of the error.
LOST_GAIN, LOST_SHARE, ADDED_ERROR = 0.03, 0.4, 0.5


def with_new_ids(training: Training, prepared: Prepared, settings: Settings, run: Run) -> Training:
    """If an id repeats, test one more fit of `settings` on known and on new ids, and record both if they differ."""
    repeating = prepared.repeating_id
    if repeating is None or not training.validation:
        return training
    parts = _split(prepared.whole, repeating.codes, np.random.default_rng(run.seed))
    if parts is None:
        return training
    column, (train, known, new), schema = repeating.column, parts, prepared.whole.schema
    run.listener.note(f"The values of {column!r} repeat, so a smaller fit measures the error on new ones.")
    quiet = replace(run.part("new-ids"), listener=Listener())
    members = fit_members(settings, Problem(schema, train, known, train), quiet).members

    def measure(rows: Sample) -> dict[str, Any]:
        scores, quantiles = score_rows(members, schema, rows, settings.forest_jobs()), schema.quantiles
        found = figures(
            schema.task, rows.y, scores, weight=rows.weight, baseline=training.baseline, quantiles=quantiles, brief=True
        )
        return dict(found["metrics"])

    shipped, on_known, on_new = training.validation["metrics"], measure(known), measure(new)
    metric = next(iter(on_new))
    new_error = _relative(on_new[metric])
    if not _is_far_worse(new_error, (_relative(on_known[metric]) + _relative(shipped[metric])) / 2):
        return training
    value = new_error * shipped[metric]["baseline"]
    if schema.task == "binary" and shipped["auc"]["value"] is not None:
        metric, value = "auc", on_new["auc"]["value"]
    return _reported(training, column, metric, value, run.listener)


def _reported(training: Training, column: str, metric: str, value: float, listener: Listener) -> Training:
    known_value = training.validation["metrics"][metric]["value"]
    label, known, new = label_of(metric), format_metric(metric, known_value), format_metric(metric, value)
    listener.warn(
        f"{label} is {known} for values of {column!r} that training has seen, but about {new} for new ones; "
        f"if you will score new ones, train with --entity {shlex.quote(column)} (groups= in Python)."
    )
    new_ids = {"column": column, "metric": metric, "value": value, "known_value": known_value}
    split = f"{training.split}; the figures are for known values of {column!r}, and new ones give {label} about {new}"
    return replace(training, split=split, validation=training.validation | {"new_ids": new_ids})


def _split(whole: Problem, ids: np.ndarray, rng: np.random.Generator) -> tuple[Sample, Sample, Sample] | None:
    """Return rows to train on, other rows of their ids, and the rows of other ids; None if any would be too few."""
    sample, stratified = whole.sample, bool(whole.schema.classes)
    kept = np.flatnonzero((rng.random(ids.max() + 1) * len(ids) < MAX_ROWS)[ids])
    rows, ids = sample.take(kept), ids[kept]
    if not can_split(rows):
        return None
    by_id = replace(rows, unit=ids if rows.unit is None else joined(ids, rows.unit))
    is_new = draw_share(by_id, NEW_SHARE, stratified, rng)
    rest = rows.take(np.flatnonzero(~is_new))
    is_known = random_holdout(rest, stratified, rng)
    parts = rest.take(np.flatnonzero(~is_known)), rest.take(np.flatnonzero(is_known)), rows.take(np.flatnonzero(is_new))
    return parts if all(len(part) and np.ptp(part.y, axis=0).all() for part in parts) else None


def _relative(figure: dict[str, float]) -> float:
    """An error over a constant's on the same rows, since a few ids may be hard for any model."""
    return figure["value"] / figure["baseline"] if figure["baseline"] else 1.0


def _is_far_worse(new_error: float, known_error: float) -> bool:
    lost = new_error - known_error
    return lost > LOST_GAIN and (lost > LOST_SHARE * (1 - known_error) or lost > ADDED_ERROR * known_error)
