"""Drift counts against hand-made rows and a plain loop."""

import dataclasses
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from factories import make_inputs, make_model, make_schema
from hypothesis import given
from hypothesis import strategies as st
from reading import learn

from growboost.export import graph_bytes
from growboost.models import InputError
from growboost.serve import Predictor
from growboost.serve.scoring.drift import DriftCounter
from growboost.tables import as_table, to_inputs
from growboost.train.data.columns.column_stats import ColumnStats

SCHEMA = make_schema()  # Numbers are usually within 3 of zero. In training, x1 and c1 had one gap in ten rows.


def count(numeric, categorical, schema=SCHEMA, step=None):
    counter = DriftCounter(schema)
    for start in range(0, len(numeric), step or len(numeric)):
        counter.update(numeric[start:][:step], categorical[start:][:step])
    return counter.counts


@given(n_rows=st.integers(1, 60), step=st.integers(1, 60), odd=st.sampled_from([0, 0.05, 0.5]), seed=st.integers(0, 99))
def test_counts_match_a_plain_loop_in_any_batches(n_rows, step, odd, seed):
    schema = make_schema(n_numeric=1, n_categorical=1)
    numeric, categorical = make_inputs(schema, n_rows, seed, odd=odd)
    expected = {
        "x0": Counter("new_gaps" if math.isnan(x) else "out_of_range" for x in numeric[:, 0] if not abs(x) <= 9),
        "c0": Counter({"": "new_gaps", "never seen": "unseen_categories"}.get(text) for text in categorical[:, 0]),
    }
    del expected["c0"][None]
    assert count(numeric, categorical, schema, step) == {name: kinds for name, kinds in expected.items() if kinds}


def test_gaps_at_about_the_training_rate_are_not_new_but_an_empty_column_is():
    numeric, categorical = make_inputs(SCHEMA, 1000)
    numeric[:150, 1], categorical[:80, 1] = np.nan, ""
    assert count(numeric, categorical) == count(numeric[:2], categorical[:2]) == {}
    numeric[:, 1], categorical[:, 1] = np.nan, ""
    assert count(numeric, categorical) == {"x1": {"new_gaps": 900}, "c1": {"new_gaps": 900}}


def test_categories_too_rare_to_store_are_drift_only_beyond_their_training_rate():
    plain, other = SCHEMA.categorical
    schema = dataclasses.replace(SCHEMA, categorical=(dataclasses.replace(plain, rare_rate=0.05), other))
    numeric, categorical = make_inputs(schema, 1000)
    categorical[:70, 0] = [f"shop {index}" for index in range(70)]
    DriftCounter(schema).refuse(numeric, categorical)
    assert count(numeric, categorical, schema) == {}
    categorical[:400, 0] = "renamed"
    assert count(numeric, categorical, schema) == {"c0": {"unseen_categories": 350}}


def test_a_count_never_falls_between_readings():
    counter, (numeric, categorical) = DriftCounter(SCHEMA), make_inputs(SCHEMA, 1000)
    counter.update(numeric[:100] * [1, np.nan, 1], categorical[:100])
    assert counter.counts == {"x1": {"new_gaps": 90}}
    counter.update(numeric, categorical)
    assert counter.counts == {"x1": {"new_gaps": 90}}


def test_a_long_tail_that_training_saw_is_not_drift():
    tailed, free, plain = SCHEMA.numeric
    columns = dataclasses.replace(tailed, extremes=(-4, 500)), dataclasses.replace(free, usual=None), plain
    numeric = np.array([[500, 1e9, 9], [501, 0, 9.1], [-9, 0, -np.inf]])
    counts = count(numeric, make_inputs(SCHEMA, 3)[1], dataclasses.replace(SCHEMA, numeric=columns))
    assert counts == {"x0": {"out_of_range": 1}, "x2": {"out_of_range": 2}}


@pytest.mark.parametrize("counted_again", [False, True])
def test_an_infinity_that_training_saw_is_not_drift_but_the_other_and_far_numbers_are(counted_again):
    features = pl.DataFrame({"up": [1.0, 2, np.inf, None], "down": [-np.inf, 1, 2, 3], "neither": [1.0, 2, 3, 4]})
    schema = dataclasses.replace(SCHEMA, numeric=learn(as_table(features))[0].numeric, categorical=())
    if counted_again:  # As for a table too large to hold, whose sample had no infinity.
        unseen = tuple(dataclasses.replace(column, levels=()) for column in schema.numeric)
        stats = ColumnStats(dataclasses.replace(schema, numeric=unseen), "table")
        stats.add(features)
        schema = stats.completed()
    schema = Predictor(graph_bytes(make_model(schema=schema))).schema
    DriftCounter(schema).refuse(*to_inputs(features, schema))
    numeric, no_texts = np.repeat([[np.inf], [-np.inf], [-np.inf], [1e9]], 3, axis=1), np.empty((4, 0), object)
    expected = {"up": 3, "down": 2, "neither": 4}
    assert count(numeric, no_texts, schema) == {name: {"out_of_range": n} for name, n in expected.items()}
    with pytest.raises(InputError, match=r"'down' has a value far.* in row 1;"):
        DriftCounter(schema).refuse(numeric, no_texts)


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [("x0", np.nan, "a gap"), ("x1", 10.0, "a value far"), ("c0", "", "a gap"), ("c1", "Oslo", "a category")],
)
def test_strict_names_the_first_column_and_row(column, value, cause):
    numeric, categorical = make_inputs(SCHEMA, 10)
    numeric[0, 1], categorical[0, 1] = np.nan, ""
    DriftCounter(SCHEMA).refuse(numeric, categorical)
    (numeric if column[0] == "x" else categorical)[4, int(column[1])] = value
    numeric[7, 0] = 1e6
    with pytest.raises(InputError, match=f"Column '{column}' has {cause}.* in row 105;"):
        DriftCounter(SCHEMA).refuse(numeric, categorical, first_row=101)
