"""A calendar feature is used only where the dates can tell it from a trend."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from preparing import days, noise, prepared

from growboost.train import GrowNetRegressor, RGFRegressor
from growboost.train.features.raw import usable_cycles


@pytest.mark.parametrize(
    ("offsets", "cycles"),
    [
        (np.linspace(0.3, 1.2, 600), []),
        (np.linspace(0, 9, 600), ["day"]),
        (np.linspace(0, 366, 600), ["day", "week"]),
        (np.linspace(100, 600, 600), ["day", "week"]),
        (np.r_[-40_000, np.linspace(0, 366, 599)], ["day", "week"]),
        (np.linspace(100, 820, 600), ["day", "week", "year"]),
        (np.r_[np.linspace(150, 240, 300), np.linspace(515, 605, 300)], ["day", "week", "year"]),
    ],
)
def test_a_cycle_must_recur(offsets, cycles):
    moments = datetime(2024, 1, 1) + pl.duration(seconds=pl.Series((offsets * 86_400).astype(int)))
    schema = prepared(noise(600).with_columns(t=moments)).problem.schema
    assert usable_cycles(schema.numeric[1]) == cycles


@pytest.mark.parametrize(
    ("trend", "season", "is_used"), [(0, 0, True), (10, 10, True), (100, 10, False), (-9, 0, False)]
)
def test_the_yearly_cycle_gives_way_to_a_far_steeper_trend(trend, season, is_used):
    years = np.arange(1100) / 365.25
    y = noise(1100)["y"] + trend * years + season * np.sin(2 * np.pi * years)
    schema = prepared(noise(1100).with_columns(t=days(range(1100)), y=y)).problem.schema
    assert ("year" in usable_cycles(schema.numeric[1])) == is_used


def rising(first, n_days):
    offsets, rng = np.repeat(np.arange(first, first + n_days), 3), np.random.default_rng(0)
    x = rng.normal(size=len(offsets))
    table = pl.DataFrame({"day": days(offsets), "x": x})
    table = table.with_columns(month=pl.col("day").dt.month(), name=pl.col("day").dt.strftime("%b"))
    return table, 100 + 0.3 * offsets + 5 * x + rng.normal(size=len(x))


@pytest.mark.filterwarnings("ignore:These columns were left out")
@pytest.mark.parametrize("model", [GrowNetRegressor(preset="fast", n_stages=4), RGFRegressor(l2=0.01, max_leaf=300)])
@pytest.mark.parametrize("first", [0, 182, -365])
def test_a_rising_series_does_not_fall_on_new_years_day(model, first):
    january, y = rising(366, 31)
    predicted = model.fit(*rising(first, 366 - first)).predict(january)
    assert np.sqrt(np.mean((predicted - y) ** 2)) < 15
