"""The rows on which a new model can be compared with an earlier one: those that neither trained on.

The new model's are those behind its validation figures. The earlier one's file holds no rows, but it does hold their
number, the sum of their hashes, and how late they reach. That finds its table inside another, or the rows after it.
"""

from dataclasses import dataclass

import numpy as np

from growboost.metrics.outcomes import Outcomes
from growboost.models import InputError
from growboost.tables import Table, conform
from growboost.tables.columns.conform import DATE_TYPES
from growboost.tables.columns.fingerprint import find_rows, row_hashes
from growboost.train.data.prepare import Prepared
from growboost.train.ensemble.scoring import outcomes_of
from growboost.train.pipeline.fit import Trained
from growboost.train.pipeline.like import Earlier

# A few rows beyond a date that is not the table's time, such as a birth, are its odd rows and not its new ones.
LEAST_LATER_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Contest:
    """Rows of `table`, by their ascending numbers, with the new model's scores. `basis` says why they are fair."""

    table: Table
    position: np.ndarray
    outcomes: Outcomes
    scores: np.ndarray
    basis: str


def find_contest(earlier: Earlier, trained: Trained, prepared: Prepared, table: Table) -> Contest:
    """Return the rows to compare on, or raise the reason why there are none. `table` holds the validation rows."""
    rows, scores = trained.valid_rows, trained.valid_scores
    if rows is None or scores is None or prepared.in_sample:
        raise InputError("No rows were held out from the new model.")
    hashes, later = _recognise(earlier, table)
    is_fair, basis = _unseen_by(earlier, prepared, table, rows.position, hashes, later)
    if not is_fair.any() or (rows.group is not None and rows.y[is_fair].max() <= 0):
        raise InputError(f"{basis} That leaves none that was held out and can be judged.")
    calibrated = earlier.calibrated_on and find_rows(hashes, earlier.calibrated_on)
    if calibrated and (n_seen := np.isin(rows.position[is_fair] - 1, calibrated).sum()):
        basis += f" {earlier.path.name} was calibrated on {n_seen:,} of these rows, which flatters it a little."
    if prepared.timeline:
        basis += " The new scores are those of the fit that stopped short of the latest rows."
    outcomes = outcomes_of(rows, trained.model.schema)
    return Contest(table, rows.position[is_fair], outcomes[is_fair], scores[is_fair], basis)


def _recognise(earlier: Earlier, table: Table) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return each row's hash as the earlier model reads it, and for each date the mask of rows past its last."""
    columns = earlier.schema.columns
    ends = {column.name: column.extremes[1] for column in columns if column.extremes and column.type in DATE_TYPES}
    hashes, later = [], []
    for chunk in table.chunks():
        features = conform(chunk, columns)
        hashes.append(row_hashes(features))
        later.append(np.array([features[date].to_numpy() > end for date, end in ends.items()], bool))
    return np.concatenate(hashes), dict(zip(ends, np.hstack(later), strict=True)) if ends else {}


def _unseen_by(
    earlier: Earlier,
    prepared: Prepared,
    table: Table,
    position: np.ndarray,
    hashes: np.ndarray,
    later: dict[str, np.ndarray],
) -> tuple[np.ndarray, str]:
    """Return the mask of those rows that the earlier model did not train on, and how that is known."""
    name = earlier.path.name
    if known := find_rows(hashes, earlier.training.fingerprint):
        place = f"{name} was trained on rows {known.start + 1:,} to {known.stop:,} of {table.name}"
        return (position <= known.start) | (position > known.stop), f"{place}, so only other rows count."
    is_later = {date: mask[position - 1] for date, mask in later.items()}
    if (timeline := prepared.timeline) and timeline.column == earlier.time and earlier.training.latest is not None:
        is_later[timeline.column] = timeline.valid_times > earlier.training.latest
    counts = {
        date: mask.sum() for date, mask in is_later.items() if date == earlier.time or mask.mean() >= LEAST_LATER_SHARE
    }
    if any(counts.values()):
        date = max(counts, key=counts.__getitem__)
        return is_later[date], f"Only rows count whose {date!r} is later than any that {name} was trained on."
    return np.ones(len(position), bool), (
        f"It cannot be known whether {name} was trained on some of these rows, since a model keeps none. "
        "If it was, this comparison flatters it."
    )
