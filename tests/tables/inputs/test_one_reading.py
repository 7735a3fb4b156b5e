"""A value reads alike, or is refused alike, from a file, a frame and a record."""

import dataclasses
import datetime
import math
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import learn, save, schema_of, score, seconds, train_on

from growboost.models import InputError
from growboost.tables import ReadOptions, as_table, conform, open_table, read_labels, read_truth, to_inputs
from growboost.tables.columns.spellings import SpellingCounts

BERLIN = ZoneInfo("Europe/Berlin")


def readings(value, schema, folder):
    """Return the distinct results of every way to score column x: a value, None for a gap, or "refused"."""
    frame = pl.DataFrame({"x": [value] * 40, "other": 1})
    frame.write_parquet(folder / "t.parquet")
    text = value.isoformat() if isinstance(value, datetime.datetime) else value
    files = [save(folder, f'x,other\n"{text}",1\n'), folder / "t.parquet"]
    data = [{"x": value}, {"x": [value]}, frame, frame[:1], frame.to_pandas(), frame[:1].to_pandas()]
    data += [chunk for file in files for chunk in open_table(file, schema=schema).chunks()]
    ways = [lambda rows=rows: to_inputs(rows, schema)[bool(schema.categorical)][0, 0] for rows in data]
    ways += [lambda rows=rows: conform(rows, schema.columns)[0, 0] for rows in data[-2:]]
    results = set()
    for way in ways:
        try:
            result = way()
            results.add(None if result != result else result)
        except InputError:
            results.add("refused")
    return results


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((value, seconds(2024, 6, 1)) for value in ("2024-06-01", 20240601, "20240601", 1717200000, "1717200000")),
        *((value, "refused") for value in (45444, 45444.5, 202406, 2024, 1717200000000, 1717200000 * 10**9, True)),
    ],
)
def test_a_number_is_a_date_only_if_it_is_a_plausible_one(value, expected, tmp_path):
    assert readings(value, schema_of({"x": ["2023-01-01", "2024-12-31"]}), tmp_path) == {expected}


def test_dates_around_1970_may_be_few_seconds(tmp_path):
    schema = schema_of({"x": ["1950-01-01", "1999-12-31"]})
    assert [readings(value, schema, tmp_path) for value in (-86_400, 25_000)] == [{-86_400}, {"refused"}]


@pytest.mark.parametrize(
    ("levels", "value", "expected"),
    [
        (["Lyon", "Paris"], "LYON", "Lyon"),
        (["Lyon", "lyon", "Paris"], "PARIS", "PARIS"),
        (["01234", "90210"], 1234, "01234"),
        (["01234", "90210"], 1234.0, "01234"),
        (["01234", "1234"], 1234, "1234"),
        (["1234", "90210"], "01234", "01234"),
        (np.float32([0.1, 0.3]), 0.3, "0.3"),
        ([0.1, 0.3], float(np.float32(0.3)), "0.3"),
    ],
)
def test_a_category_answers_to_a_spelling_that_no_other_could_have(levels, value, expected, tmp_path):
    assert readings(value, schema_of({"x": levels}, categorical=["x"]), tmp_path) == {expected}


def test_only_spellings_that_rows_share_are_kept_and_only_with_their_level():
    (column,) = schema_of({"x": ["a ", "a ", " a", "b  ", "b  ", " ", " "]}).categorical
    assert column.spellings == ((" ", ""), ("a ", "a"), ("b  ", "b"))
    assert dataclasses.replace(column, levels=("a",)).spellings == ((" ", ""), ("a ", "a"))


def test_spellings_are_counted_beyond_the_sample_and_past_empty_lines(tmp_path):
    (column,) = schema_of({"x": ["a", "b"]}).categorical
    counts = SpellingCounts([column])
    for content in ("x,y\n c ,1\n\nd ,2\n", "x,y\n c ,1\na,2\n"):
        chunk = open_table(save(tmp_path, content)).read()
        counts.add(chunk, conform(chunk, [column]))
    assert counts.complete(dataclasses.replace(column, levels=tuple("abcd"))).spellings == ((" c ", "c"),)


@pytest.mark.parametrize("write", ["write_csv", "write_parquet", "write_ndjson"])
def test_the_gaps_that_were_named_hold_in_every_format_and_are_remembered(write, tmp_path):
    frame = pl.DataFrame({"x": [-1.0, 2.5, 4], "kind": ["void", "a", "b"], "y": [3, -1, 5]})
    getattr(frame, write)(tmp_path / "t")
    table = open_table(tmp_path / "t", ReadOptions.parse(["gaps=-1,void"]))
    schema, values = learn(table, "y")
    assert values == score(tmp_path / "t", schema) == {"x": [None, 2.5, 4], "kind": ["", "a", "b"]}
    assert read_labels(table.read(), "y").to_list() == [3, None, 5]
    assert read_truth(as_table(frame).read(), schema).known.tolist() == [True, False, True]
    assert to_inputs({"x": 1, "kind": "void"}, schema)[1].tolist() == [[""]]
    numbers = dataclasses.replace(schema, categorical=())
    assert [readings(value, numbers, tmp_path) for value in (-1, "-1.0", "Void", -2)] == [{None}] * 3 + [{-2}]
    assert math.isnan(to_inputs(np.array([[-1.0]]), numbers)[0].item())


@pytest.mark.parametrize(("separator", "mark", "expected"), [(",", "comma", 1234), (";", "point", 1.234)])
def test_the_decimal_mark_that_was_named_is_remembered(separator, mark, expected, tmp_path):
    path = save(tmp_path, f"x{separator}y\n1.234{separator}1\n7{separator}2\n")
    schema, values = train_on(path, f"decimal={mark}", target="y")
    assert values == score(path, schema) == {"x": [expected, 7]}
    assert readings("1.234", schema, tmp_path) == {expected}


WINTER = [datetime.datetime(2024, 1, day, 8, 30, tzinfo=BERLIN) for day in (1, 2)]
SUMMER = datetime.datetime(2024, 7, 1, 8, 30, tzinfo=BERLIN)
WITH_OFFSETS = {
    "text": [moment.isoformat() for moment in WINTER],
    "names": ["1 Jan 2024 8:30 AM CET", "2 Jan 2024 8:30 AM CET"],
    "pandas": pd.Series(pd.to_datetime(["2024-01-01 08:30+01:30", "2024-01-02 08:30+01:30"])),
}
WITH_ZONE = {"polars": pl.Series(WINTER), "pandas": pd.Series(WINTER)}


@pytest.mark.parametrize(
    ("values", "knows_zone"), [*((v, False) for v in WITH_OFFSETS.values()), *((v, True) for v in WITH_ZONE.values())]
)
def test_the_hour_stays_local_when_the_clocks_change(values, knows_zone, tmp_path):
    schema, learned = learn(as_table({"x": values}))
    assert learned == {"x": [seconds(2024, 1, day, 8, 30) for day in (1, 2)]}
    local = seconds(2024, 7, 1, 8, 30)
    for value in (SUMMER, SUMMER.isoformat(), "2024-07-01 08:30"):
        assert readings(value, schema, tmp_path) == {local}
    for value in (
        "2024-07-01T06:30:00Z",
        "2024-07-01T02:30-04:00",
        SUMMER.astimezone(ZoneInfo("UTC")),
        SUMMER.timestamp(),
    ):
        assert readings(value, schema, tmp_path) == {local if knows_zone else "refused"}


def test_times_from_several_places_each_keep_their_own_clock(tmp_path):
    schema = schema_of({"x": ["2024-01-01T08:30+09:00", "2024-01-02T08:30+01:00"]})
    assert readings("2024-07-01T08:30-04:00", schema, tmp_path) == {seconds(2024, 7, 1, 8, 30)}


def test_a_model_of_times_in_utc_converts_any_offset(tmp_path):
    schema = schema_of({"x": ["2024-01-01T08:30Z", "2024-01-02T08:30+00:00"]})
    assert readings(SUMMER, schema, tmp_path) == {SUMMER.timestamp()}
