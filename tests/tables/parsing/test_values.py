"""How single values are read: numbers, gaps, booleans, dates, times and categories."""

import datetime
import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import learn, plain, save, schema_of, score, seconds, train_on

from growboost.models import Column, InputError
from growboost.tables import as_table, conform

NOON = seconds(2024, 1, 31, 12)


def read(values, type, **fields):
    return plain(conform(as_table({"x": values}).read(), [Column("x", type, **fields)]))["x"]


SPELLINGS = {
    "number": {
        " 12 ": 12, "+1e3": 1000, ".5": 0.5, "12,5": 12.5, "0,125": 0.125, "1,234.5": 1234.5, "1.234,5": 1234.5,
        "1,234,567": 1234567, "1.234.567": 1234567, "12,34,567": 1234567, "1\N{NO-BREAK SPACE}234,5": 1234.5,
        "1'234.5": 1234.5, "$1,200.50": 1200.5, "-$5": -5, "12,50 €": 12.5, "(20.25)": -20.25, "20.25-": -20.25,
        "\N{MINUS SIGN}3": -3, "7%": 0.07, "\uff11\uff12": 12, "1.234": 1.234, "-Infinity": -math.inf,
        "NA": None, "n/a": None, "NULL": None, "?": None, "NaN": None, "#N/A": None, "": None, "-": None,
    },
    "boolean": {"TRUE": 1, "false": 0, "Yes": 1, "no": 0, "t": 1, "N": 0, "1": 1, "0.0": 0, "NA": None},
    "datetime": {
        "2024-01-31T12:00:00": NOON, "2024-01-31 12:00": NOON, "2024-01-31T12:00:00Z": NOON,
        "2024-01-31T13:00:00+01:00": NOON, "2024-01-31 06:30:00-0530": NOON, "2024-01-31 14:00:00+02": NOON,
        "2024-01-31 12:00:00 UTC": NOON, "2024-01-31 07:00 EST": NOON, "2024-01-31T12:00:00.250": NOON + 0.25,
        "2024-01-31T13:00+01:00[Europe/Paris]": NOON, "Wed, 31 Jan 2024 12:00:00 GMT": NOON,
        "January 31, 2024 12:00 PM": NOON, "31-Jan-24 12:00 am": NOON - 43_200, "2024/1/31": NOON - 43_200,
        "20240131": NOON - 43_200, "2024-01": seconds(2024, 1, 1), "1969-12-31": -86_400, "NaT": None,
    },
    "time": {"17:30": 63_000, "5:30:01 PM": 63_001, "00:00:00.5": 0.5, "": None},
}  # fmt: skip


@pytest.mark.parametrize("type", SPELLINGS)
def test_each_spelling_reads_the_same_alone_and_among_others(type):
    spellings = SPELLINGS[type]
    assert {text: read([text], type)[0] for text in spellings} == spellings
    together = {text: value for text, value in spellings.items() if text != "1.234"}
    assert read(list(together), type) == list(together.values())


@pytest.mark.parametrize(
    ("type", "value"),
    [
        *(("number", value) for value in ("abc", "1_000", "1,2,3", "12 kg", "true", "#DIV/0!", [1])),
        ("number", datetime.date(2024, 1, 1)),
        *(("boolean", value) for value in ("maybe", "2", 2)),
        *(("date", value) for value in ("2024-02-30", "45306", "2024-01-31 25:00", "2024-01-31 12:00 CST", True)),
        ("time", "13:00 PM"),
        ("category", {"a": 1}),
    ],
)
def test_a_value_of_another_type_is_refused_by_column_and_row(type, value):
    with pytest.raises(InputError, match=r"Column 'x' of the data holds .* in row 3, which is not"):
        read([None, None, value], type)


def test_a_number_is_no_date_in_a_file(tmp_path):
    pl.DataFrame({"x": [45_306]}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="45306 in row 1, which is not a date"):
        score(tmp_path / "a.parquet", schema_of({"x": ["2024-01-15", "2024-01-16"]}))


def test_the_decimal_mark_comes_from_the_column_the_file_or_the_model(tmp_path):
    assert train_on(save(tmp_path, "a;b\n1.234;0,5\n2;1\n"))[1]["a"] == [1234, 2]
    assert train_on(save(tmp_path, "a;b\n1.234;0.5\n2;1\n"))[1]["a"] == [1.234, 2]
    german, values = train_on(save(tmp_path, "a;b\n1.234;1\n2,5;2\n"))
    assert values["a"] == [1234, 2.5]
    assert score(save(tmp_path, "a;b\n1.234;1\n"), german)["a"] == [1234]
    assert score(save(tmp_path, "a,b\n1.234,1\n"), german)["a"] == [1.234]
    english, _ = train_on(save(tmp_path, "a;b\n1.234;1\n2.5;2\n"))
    assert score(save(tmp_path, "a;b\n1.234;1\n"), english)["a"] == [1.234]


def test_day_and_month_come_from_the_column_the_file_or_the_model(tmp_path):
    schema, values = train_on(save(tmp_path, "a,b\n01/02/2024,03.04.2024\n13/02/2024,05.04.2024\n"))
    assert values == {"a": [seconds(2024, 2, 1), seconds(2024, 2, 13)], "b": [seconds(2024, 4, 3), seconds(2024, 4, 5)]}
    assert score(save(tmp_path, "a,b\n01/02/2024,2024-04-03\n"), schema)["a"] == [seconds(2024, 2, 1)]
    american = save(tmp_path, "a,b\n01/02/2024,\n01/02/2024,\n01/13/2024,\n")
    with pytest.raises(InputError, match=r"'01/13/2024' in row 3.*--read dates=mdy"):
        score(american, schema)
    assert score(american, schema, "dates=mdy")["a"][1:] == [seconds(2024, 1, 2), seconds(2024, 1, 13)]
    with pytest.raises(InputError, match="day first"):
        train_on(save(tmp_path, "a,b\n13/01/2024,1\n14/01/2024,2\n01/13/2024,3\n"))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.datetimes(datetime.datetime(1700, 1, 1), datetime.datetime(2200, 1, 1)), min_size=1, max_size=4),
    st.integers(-720, 840),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%m/%Y %I:%M:%S.%f %p %z", "%a, %d %B %Y %H:%M:%S.%f %z"]),
)
def test_dates_agree_with_the_standard_library(moments, minutes, format):
    moments = [moment.replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=minutes))) for moment in moments]
    expected = pytest.approx([moment.timestamp() for moment in moments], abs=1e-6, rel=0)
    assert read([moment.strftime(format) for moment in moments], "datetime", format="%d/%m/%Y") == expected
    assert read(moments, "datetime") == expected


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=4), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_come_back(cents, marks):
    texts = [f"{number / 100:,.2f}".translate(str.maketrans(",.", marks)) for number in cents]
    assert read(texts, "number") == [number / 100 for number in cents]


def test_timestamps_a_second_apart_stay_exact():
    expected = list(range(1_700_000_000, 1_700_000_200))
    moments = [datetime.datetime.fromtimestamp(second, datetime.UTC) for second in expected]
    assert read([moment.isoformat() for moment in moments], "datetime") == expected
    assert read(pl.Series(moments).dt.cast_time_unit("ns").dt.convert_time_zone("Asia/Tokyo"), "datetime") == expected


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        ([1, 2, 3], [2, 2.0, "2", "2.0", " 2 ", "02", "NA", math.nan], ["2"] * 5 + ["02", "", ""]),
        (["1.0", "2.0", "2.0"], [2, "2"], ["2.0", "2.0"]),
        (["01234", "1234"], ["01234", "1234", 1234], ["01234", "1234", "1234"]),
        (["1.1", "1.10", "2.50"], ["1.1", "1.10", 2.5], ["1.1", "1.10", "2.50"]),
        (["True", "False"], [True, "TRUE", "no", 0], ["True", "True", "False", "False"]),
        (["a", None, "None", "NA"], ["a", None, "None", "NA", " ", "c"], ["a", "", "None", "NA", "", "c"]),
        (["Zürich", "東京", "🙂"], ["Zu\u0308rich", "東京\0", "🙂"], ["Zürich", "東京", "🙂"]),
    ],
)
def test_spellings_of_one_category_meet_and_others_stay_apart(trained, given, expected):
    (column,) = schema_of({"x": trained}, categorical=["x"]).categorical
    assert read(given, "category", levels=column.levels) == expected
    assert [read([value], "category", levels=column.levels)[0] for value in given] == expected


def test_training_merges_spellings_under_the_commonest():
    schema, values = learn(as_table({"x": ["2.0", "7", "2", "2", "NA"]}), categorical=["x"])
    assert (schema.categorical[0].levels, values["x"]) == (("2", "7"), ["2", "7", "2", "2", ""])
