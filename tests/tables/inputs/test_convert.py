"""Every kind of data gives the graph the inputs that `conform` gives the trainer."""

import dataclasses
import datetime
import decimal
import gc
import math
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import EXPECTED, as_csv, learn, save, schema_of

from growboost.models import Column, InputError, Schema
from growboost.tables import as_table, conform, quick_inputs, to_inputs
from growboost.tables.inputs import convert

FRAME = pl.read_csv(as_csv().encode(), try_parse_dates=True)
SCHEMA = schema_of(FRAME)
CONTAINERS = {
    "polars": lambda frame: frame,
    "polars categories": lambda frame: frame.cast({"city": pl.Categorical}),
    "polars text": lambda frame: frame.cast(pl.String),
    "lazy": lambda frame: frame.lazy(),
    "arrow": lambda frame: frame[:, ::-1].to_arrow(),
    "chunk": lambda frame: as_table(frame).read(),
    "records": lambda frame: frame.to_dicts(),
    "columns": lambda frame: frame.to_dict(as_series=False),
    "reordered, renamed, with an extra": lambda frame: frame[:, ::-1].rename(str.upper).with_columns(extra=[1]),
    "pandas": lambda frame: frame.to_pandas(),
    "pandas objects": lambda frame: frame.to_pandas().astype(object),
    "pandas categories": lambda frame: frame.to_pandas().astype({"city": "category", "age": "category"}),
    "pandas nullable": lambda frame: frame.to_pandas().convert_dtypes().astype({"city": "string[python]"}),
    "pandas arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "pandas zoned": lambda frame: frame.with_columns(
        pl.col("signup").cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone("Asia/Tokyo")
    ).to_pandas(),
}


def assert_inputs(inputs, expected, schema):
    numeric, categorical = inputs
    assert (numeric.dtype, categorical.dtype) == (np.float64, object)
    np.testing.assert_array_equal(numeric.T, np.array([expected[column.name] for column in schema.numeric], float))
    assert categorical.T.tolist() == [list(expected[column.name]) for column in schema.categorical]
    assert all(type(text) is str for text in categorical.flat)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_inputs_at_any_length(container):
    for rows in ([], [0], [2], [3], [0, 1, 2, 3], [0, 1, 2, 3] * 20):
        data = CONTAINERS[container](FRAME[rows] if rows else FRAME.clear())
        expected = {name: [values[row] for row in rows] for name, values in EXPECTED.items()}
        assert_inputs(to_inputs(data, SCHEMA), expected, SCHEMA)
        if rows and container != "chunk":
            assert_inputs(to_inputs(as_table(data).read(), SCHEMA), expected, SCHEMA)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("n_repeats", [1, 300])
def test_codes_are_places_among_the_levels(container, n_repeats):
    schema = dataclasses.replace(SCHEMA, categorical=(Column("city", "category", levels=("Bern", "Zürich")),))
    for cities, expected in [
        (["Zürich", None, "Bern", ""], [2, 3, 1, 3]),
        ([" Bern", "Oslo", None, "Bern"], [1, 0, 3, 1]),
    ]:
        frame = pl.concat([FRAME.with_columns(city=pl.Series(cities))] * n_repeats)
        assert to_inputs(CONTAINERS[container](frame), schema, coded=True)[1].T.tolist() == [expected * n_repeats]


@pytest.mark.parametrize(("last", "value"), [("TRUE", 1), (" no", 0), ("n/a", np.nan), ("1", 1)])
def test_truth_words_are_read_in_any_spelling(last, value):
    words = pl.DataFrame({"active": ["Yes", "no", None, "", "F"] * 300 + [last]})
    numeric, _ = to_inputs(words, Schema("regression", ("y",), (Column("active", "boolean"),), ()))
    np.testing.assert_array_equal(numeric[:, 0], [1, 0, np.nan, np.nan, 0] * 300 + [value])


def test_one_pandas_row_keeps_a_long_whole_number_beside_a_double():
    schema = Schema("regression", ("y",), (Column("x", "number"),), (Column("id", "category", levels=("7",)),))
    for others in ({}, {"name": ["a"], "small": np.int8([1])}):
        assert to_inputs(pd.DataFrame({"x": [0.5], "id": [2**60 + 1]} | others), schema)[1].item() == str(2**60 + 1)


GAPS = st.sampled_from([None, math.nan, "", "NA", pd.NA, pd.NaT])
WHOLE = st.integers(-(2**70), 2**70) | st.integers(0, 3) | st.integers(0, 3).map(np.int64)
MOMENTS = st.datetimes(
    datetime.datetime(1700, 1, 1), datetime.datetime(2200, 1, 1), timezones=st.none() | st.timezones()
)
VALUES = {
    "number": st.floats()
    | WHOLE
    | st.sampled_from(["1.5", "-41", "inf", "0,5", decimal.Decimal("2.5"), np.float32(0.5)]),
    "boolean": st.sampled_from([True, False, 0, 1.0, "yes", "F", " true", np.True_]),
    "datetime": MOMENTS.filter(lambda moment: (moment.utcoffset() or datetime.timedelta()).seconds % 60 == 0).flatmap(
        lambda moment: st.sampled_from([moment, moment.isoformat(), moment.date(), pd.Timestamp(moment)])
    ),
    "time": st.times().flatmap(lambda time: st.sampled_from([time, time.isoformat()])),
    "category": st.text(max_size=3) | WHOLE | st.floats() | st.booleans() | st.sampled_from(["a", "2.0", "TRUE"]),
}
MIXED = Schema(
    "regression",
    ("y",),
    tuple(Column(name, name) for name in VALUES if name != "category"),
    (Column("category", "category", levels=("a", "2", "True")),),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.fixed_dictionaries({name: values | GAPS for name, values in VALUES.items()}), min_size=1, max_size=3)
)
def test_a_record_reads_the_same_alone_in_a_batch_and_through_conform(records):
    expected = conform(as_table(records).read(), MIXED.columns)
    assert_inputs(to_inputs(records, MIXED), expected, MIXED)
    for number, record in enumerate(records):
        assert_inputs(to_inputs(record, MIXED), expected[number], MIXED)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row | {"age": "abc"}, "Column 'age' of the data holds 'abc' in row 2"),
        (lambda row: row | {"age": [1, 2]}, r"Column 'age' of the data holds .* in row 2"),
        (lambda row: row | {"active": 7}, r"Column 'active' .* row 2, which is not true or false"),
        (lambda row: {"agee" if key == "age" else key: row[key] for key in row}, "no column 'age' in row 2 .* 'agee'"),
    ],
)
def test_a_bad_record_is_refused_by_column_and_row(change, message):
    row = FRAME.row(0, named=True)
    with pytest.raises(InputError, match=message):
        to_inputs([row, change(row)], SCHEMA)


def test_quick_inputs_reads_plain_text_refuses_words_and_declines_the_rest():
    row = FRAME.row(0, named=True)
    assert quick_inputs([row | {"age": "41"}], SCHEMA)[0][0, 0] == 41
    assert quick_inputs([row | {"age": "1.234"}], SCHEMA) is None
    with pytest.raises(InputError, match="'abc' in row 1, which is not a number"):
        quick_inputs([row | {"age": "abc"}], SCHEMA)


def test_an_array_has_the_columns_of_the_training_array():
    x = np.array([[1, 5, 2], [3, 5, 4]], np.float32)
    schema = schema_of(x)
    assert schema.left_out == {"column_2": "constant"}
    for data in (x, x.tolist(), x.astype(object), x.astype(">i4")):
        assert to_inputs(data, schema)[0].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(InputError, match="An array of 4 columns"):
        to_inputs(np.zeros((1, 4)), schema)


def test_an_array_serves_a_model_with_names_only_if_the_order_is_known():
    assert to_inputs(np.array([[7, 8]]), schema_of({"b": [1, 2], "a": [3, 4]}))[0].tolist() == [[7, 8]]
    with pytest.raises(InputError, match="pass a frame with names"):
        to_inputs(FRAME.to_numpy(), SCHEMA)


def test_an_array_too_narrow_for_its_left_out_columns_is_refused():
    with pytest.raises(InputError, match="An array of 2 columns"):
        to_inputs(np.zeros((1, 2)), schema_of(np.array([[1, 5, 2], [3, 5, 4]])))


def test_what_is_cached_for_a_schema_goes_with_it():
    schema = schema_of(FRAME)
    to_inputs(FRAME, schema)
    column = weakref.ref(schema.categorical[0])
    del schema
    gc.collect()
    assert column() is None


def test_a_plain_csv_and_pandas_need_no_optional_library(tmp_path):
    script = """
import sys
sys.modules["pyarrow"] = None
from growboost.models import Schema
from growboost.tables import infer_columns, open_table, to_inputs
schema = Schema("regression", ("y",), *infer_columns(open_table(sys.argv[1]).read(), ["x", "city"])[:2])
assert not {"pandas", "python_calamine"} & set(sys.modules)
import pandas
frame = pandas.read_csv(sys.argv[1])
for data in (frame, frame.astype({"city": "category"}), pandas.concat([frame] * 50)):
    print(*(part[:3, 0].tolist() for part in to_inputs(data, schema)))
"""
    path = save(tmp_path, "x,city\n1,a\n2,\n3,b\n")
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert result.stdout.splitlines() == ["[1.0, 2.0, 3.0] ['a', '', 'b']"] * 3, result.stderr


def test_a_number_among_texts_never_has_a_thousands_point():
    german = Column("x", "number", format="1.234,5")
    schema = Schema("regression", ("y",), (german,), (Column("code", "category", levels=("1.234", "a")),))
    numeric, categorical = to_inputs({"x": [1.234, "NA"], "code": [1.234, "a"]}, schema)
    np.testing.assert_array_equal(numeric[:, 0], [1.234, math.nan])
    assert categorical[:, 0].tolist() == ["1.234", "a"]
    assert learn(as_table({"x": [1.234, "2,5"]}))[1] == {"x": [1.234, 2.5]}


@pytest.mark.parametrize("container", [name for name in CONTAINERS if name.startswith("pandas")])
def test_one_row_of_a_pandas_frame_needs_no_full_parse(container, monkeypatch):
    data = CONTAINERS[container](FRAME)
    monkeypatch.delattr(convert, "as_table")
    for row in range(len(data)):
        expected = {name: [values[row]] for name, values in EXPECTED.items()}
        assert_inputs(to_inputs(data.iloc[[row]], SCHEMA), expected, SCHEMA)
