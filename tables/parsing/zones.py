"""Times with a zone or an offset, as a local clock shows them. People keep to that clock when it changes."""

import dataclasses

import polars as pl

from growboost.models import Column
from growboost.tables.core.table import BadValue
from growboost.tables.parsing.dates import read_offsets

_SECONDS_AN_HOUR = 3600


def with_clock(column: Column, values: pl.Series) -> Column:
    """Return the column with the zone or the offsets of its training values, unless all of them are in UTC."""
    zone = getattr(values.dtype, "time_zone", None)
    if zone and "/" in zone and not zone.startswith("Etc/"):  # Etc/GMT-1 is how polars names a bare offset.
        return dataclasses.replace(column, zone=zone)
    hours = tuple(seconds / _SECONDS_AN_HOUR for seconds in offsets_of(values).drop_nulls().unique().sort())
    return dataclasses.replace(column, offsets=hours) if any(hours) else column


def offsets_of(values: pl.Series) -> pl.Series:
    """Return how many seconds each value's clock is ahead of UTC; null where it does not say."""
    if values.dtype == pl.String:
        return read_offsets(values)
    if getattr(values.dtype, "time_zone", None):
        return (values.dt.base_utc_offset() + values.dt.dst_offset()).dt.total_seconds()
    return pl.repeat(None, len(values), dtype=pl.Int64, eager=True)


def on_local_clock(seconds: pl.Series, offsets: pl.Series, column: Column) -> pl.Series:
    """Move UTC `seconds` to the column's clock. A time that came with no offset is on that clock already."""
    if column.zone:
        moments = (seconds.floor() * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms", "UTC"))
        offsets = offsets_of(moments.dt.convert_time_zone(column.zone)).set(offsets.is_null(), None)
    else:
        foreign = [offset for offset in offsets.drop_nulls().unique() if not is_known_clock(offset, column)]
        if (wrong := offsets.is_in(foreign) & seconds.is_not_null()).any():
            cause = "which is not on the local clock that the model was trained on"
            raise BadValue(wrong, cause, "give the local time, with its own offset or with none")
    return seconds + offsets.fill_null(0)


def is_known_clock(offset: float, column: Column) -> bool:
    """Whether a time this many seconds ahead of UTC is a local one. UTC may be just how an exporter writes any time.

    Training on one place admits its other season. Training on several admits every place.
    """
    if offset == 0:
        return 0 in column.offsets
    hours, first, last = offset / _SECONDS_AN_HOUR, column.offsets[0], column.offsets[-1]
    return last - first > 1 or first - 1 <= hours <= last + 1
