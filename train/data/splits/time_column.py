"""Which column, if any, says when each row came about."""

from collections.abc import Iterable

import numpy as np

from growboost.models import Column, InputError, Schema
from growboost.models.encoder import SECONDS_A_DAY
from growboost.models.schema import LeftOut
from growboost.tables import Chunk, conform, infer_columns
from growboost.train.core.run import Listener
from growboost.train.data.splits.holdout import SHARE

DATE_TYPES = ("date", "datetime")
IN_ORDER = 0.98  # The least correlation of a date's rank with its row's number.

_GENERATION = 20 * 365.25 * SECONDS_A_DAY


def time_column(sampled_chunk: Chunk, schema: Schema, time: str, listener: Listener) -> Column | None:
    """`time` is a column's name, "auto" or "none"."""
    if time == "none":
        return None
    if time == "auto":
        return _ordering_date(sampled_chunk, schema, listener)
    if known := [column for column in schema.numeric if column.name == time and len(set(column.extremes or ())) > 1]:
        return known[0]
    numeric, categorical, left_out = infer_columns(sampled_chunk, [time])
    if categorical or left_out.get(time, LeftOut.ID_LIKE) != LeftOut.ID_LIKE:
        raise InputError(
            f"The time column {time!r} of {sampled_chunk.table.name} is {left_out.get(time, 'text')}; "
            "name a column of dates or numbers that vary."
        )
    return numeric[0] if numeric else Column(time, "number")


def _ordering_date(sampled_chunk: Chunk, schema: Schema, listener: Listener) -> Column | None:
    """The date that the rows follow most closely, unless it seems to describe them rather than date them.

    New rows bring such a date, a birth for one, from all over its range. Taking it for the time would weigh most rows
    down, and could cost the model that column.
    """
    dates = {c: conform(sampled_chunk, [c]).to_series().to_numpy() for c in schema.numeric if c.type in DATE_TYPES}
    order = {column: _order(values) for column, values in dates.items()}
    ordered = sorted((column for column in dates if order[column] > IN_ORDER), key=lambda column: -order[column])
    for column in ordered:
        if not _is_descriptive(dates[column], dates.values()):
            return column
    if ordered:
        listener.note(
            f"The rows are in the order of {ordered[0].name!r}, which does not look like their time; "
            "if it is, name it with --time."
        )
    return None


def _is_descriptive(times: np.ndarray, dates: Iterable[np.ndarray]) -> bool:
    return _are_like_births(times) or any(_long_after(other, times) for other in dates)


def _are_like_births(times: np.ndarray) -> bool:
    """Whether dates span decades, and either thin out towards their end or fall at random without growing denser.

    A log runs on until it is cut, and one that is kept for decades follows a schedule, or grows.
    """
    if np.ptp(times) <= _GENERATION:
        return False
    edges = np.quantile(times, [0.5 - SHARE / 2, 0.5 + SHARE / 2, 0.99 - SHARE, 0.99])
    middle, end = edges[1] - edges[0], edges[3] - edges[2]
    return bool(end > 2 * middle or (end > 0.8 * middle and not _follow_a_schedule(times)))


def _follow_a_schedule(times: np.ndarray) -> bool:
    """Whether the dates come at even steps, with nearly as many rows at each. Chance would scatter one or the other."""
    moments, counts = np.unique(times, return_counts=True)
    steps = np.diff(moments)
    is_even = np.mean(np.abs(steps / np.median(steps) - 1) < 0.15) > 0.7  # Months differ, and weekends are skipped.
    return bool(is_even and np.mean(np.diff(counts) ** 2) < 0.5 * counts.mean())


def _long_after(other: np.ndarray, times: np.ndarray) -> bool:
    """Whether another date starts after these end, in a far shorter span. A due date would spread as they do."""
    return bool(np.nanmin(other) > times.max() and 3 * (np.nanmax(other) - np.nanmin(other)) < np.ptp(times))


def _order(times: np.ndarray) -> float:
    """How closely times run forwards or backwards through the rows, from 0 to 1."""
    if np.isnan(times).any() or len(np.unique(times)) < 1 / SHARE:
        return 0.0
    ranks = np.searchsorted(np.sort(times), times)
    return float(abs(np.corrcoef(ranks, np.arange(len(times)))[0, 1]))
