"""Which calendar features the training dates can tell from a trend."""

from dataclasses import replace

import numpy as np
import polars as pl

from growboost.models import Column, Cycle, Schema
from growboost.tables import Chunk, conform
from growboost.train.features.raw import CYCLES, usable_cycles

N_PHASES = 12
ELSEWHERE = 0.1  # A phase recurs if this share of its rows lie outside the period that has most of them.
RECURRING = 0.9  # The share of the rows that must lie in such phases.
FEWEST_NAMES = 3
RECENT_YEARS = 3
FEWEST_ROWS = 2 * N_PHASES
NOTABLE_TREND = 0.2  # A year's change, in standard deviations of the target.
TREND_OVER_SEASON = 4.0  # Beyond this, the share of a year's change that a model undoes costs more than seasons gain.


def with_supported_cycles(schema: Schema, sampled_chunk: Chunk, target: pl.Series | None) -> Schema:
    """In a single year, the day of the year is the date itself: it would learn the trend, and undo it on 1 January.

    Over several years it still takes a part of a steep trend. `target` is for the chunk's rows, or None for ranking.
    """

    def checked(column: Column) -> Column:
        if not (cycles := usable_cycles(column)):
            return column
        values = conform(sampled_chunk, [column]).to_series()
        seconds = values.to_numpy()
        unused = [name for name in cycles if not _recurs(CYCLES[name], seconds[np.isfinite(seconds)])]
        if "year" not in unused and target is not None and _is_mostly_trend(seconds, _as_numbers(target, schema)):
            unused.append("year")
        column = replace(column, unused_cycles=tuple(unused))
        sampled_chunk.conformed[column.name] = column, values  # Or the dates would be parsed again.
        return column

    return replace(schema, numeric=tuple(map(checked, schema.numeric)))


def without_parts_of(time: Column, schema: Schema, sampled_chunk: Chunk) -> Schema:
    """Leave out the columns that spell out an unused cycle of the table's time, such as its month beside one year."""
    if not time.unused_cycles:
        return schema
    moment = pl.from_epoch(conform(sampled_chunk, [time]).to_series().floor().cast(pl.Int64, strict=False)).dt
    parts = {
        "year": (moment.month(), moment.quarter(), moment.week(), moment.ordinal_day()),
        "week": (moment.weekday(),),
        "day": (moment.hour(),),
    }
    unused = [part for name in time.unused_cycles for part in parts[name]]
    others = [column for column in schema.columns if column.type in ("number", "category")]
    values = conform(sampled_chunk, others)
    names = {column.name for column in others if any(_spells(values[column.name], part) for part in unused)}
    return replace(
        schema,
        numeric=tuple(column for column in schema.numeric if column.name not in names),
        categorical=tuple(column for column in schema.categorical if column.name not in names),
        left_out=schema.left_out
        | dict.fromkeys(sorted(names), f"a part of {time.name!r} that would stand in for a trend"),
    )


def _recurs(cycle: Cycle, seconds: np.ndarray) -> bool:
    """Whether nearly every row lies at a phase of the cycle that the table sees in more than one period."""
    n_phases = min(N_PHASES, int(cycle.length))
    phase = (cycle(seconds) * n_phases / cycle.length).astype(np.int64)
    period = np.floor(np.floor(seconds / cycle.unit) / cycle.length)
    counts = pl.DataFrame({"phase": phase, "period": period}).group_by("phase", "period").len()
    by_phase = counts.group_by("phase").agg(total=pl.col("len").sum(), most=pl.col("len").max())
    recurring = by_phase.filter(pl.col("most") <= (1 - ELSEWHERE) * pl.col("total"))
    return bool(recurring["total"].sum() >= RECURRING * len(seconds))


def _as_numbers(target: pl.Series, schema: Schema) -> np.ndarray:
    """A classifier's target counts as whether it is the commonest class. A gap is NaN."""
    if schema.classes:
        target = target == target.drop_nulls().mode().min()
    return target.cast(pl.Float64, strict=False).to_numpy()


def _is_mostly_trend(seconds: np.ndarray, y: np.ndarray) -> bool:
    """Whether in the last years the target changes far more from year to year than from season to season."""
    year = CYCLES["year"]
    years = (seconds - np.nanquantile(seconds, 0.99)) / (year.unit * year.length)
    recent = np.isfinite(y) & (years > -RECENT_YEARS) & (years <= 0)
    years, y = years[recent], y[recent]
    phase = np.unique(np.floor(years % 1 * N_PHASES), return_inverse=True)[1]
    if len(y) < FEWEST_ROWS:
        return False

    def by_phase(values: np.ndarray) -> np.ndarray:
        return np.asarray((np.bincount(phase, values) / np.bincount(phase))[phase])

    apart = years - by_phase(years)
    if apart.std() < 1 / N_PHASES:
        return False
    trend = apart @ y / (apart @ apart)
    return bool(abs(trend) > max(NOTABLE_TREND * y.std(), TREND_OVER_SEASON * by_phase(y - trend * years).std()))


def _spells(values: pl.Series, part: pl.Series) -> bool:
    """Whether `values` are this part of a date: its number, from 0 or from 1, or a name for each of its values."""
    if values.dtype != pl.String:
        return any(
            ((values[:1] == part[:1].cast(pl.Int32) - shift).all() and (values == part.cast(pl.Int32) - shift).all())
            for shift in (0, 1)
        )
    n_parts = part.n_unique()
    is_as_many = n_parts >= FEWEST_NAMES and values.n_unique() == n_parts
    return is_as_many and pl.DataFrame([values.alias("value"), part.alias("part")]).n_unique() == n_parts
