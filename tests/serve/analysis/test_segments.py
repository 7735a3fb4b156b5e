import datetime

import numpy as np
import polars as pl
import pytest
from factories import make_model
from labelled import labelled_frame
from pytest import approx
from sklearn import metrics as reference

from growboost.serve.analysis.segments import read_segments
from growboost.tables import as_table


def sizes(values, **options):
    segments = read_segments(as_table(pl.DataFrame({"v": values})), "v", np.arange(len(values)) + 1, **options)
    return [(name, len(rows)) for name, rows in segments]


def test_each_segment_has_the_figures_of_its_own_rows(evaluate, monkeypatch):
    monkeypatch.setattr("growboost.tables.core.table.CHUNK_VALUES", 1600)
    model = make_model(weight="w")
    frame, scores = labelled_frame(model, 600)
    region = pl.Series(np.random.default_rng(0).choice(["north", "NA", ""], 600, p=[0.6, 0.3, 0.1]))
    frame = frame.with_columns(pl.when(pl.int_range(600) % 5 > 0).then("y"), region=region, score=scores[:, 0])
    segments = evaluate(model, frame, "--json", "--by", "Region")["segments"]
    assert [segment["name"] for segment in segments] == ["north", "NA", "(gap)"]
    for segment, value in zip(segments, ["north", "NA", ""], strict=True):
        rows = frame.filter(region=value).drop_nulls("y")
        expected = reference.root_mean_squared_error(rows["y"], rows["score"], sample_weight=rows["w"])
        assert list(segment) == ["name", "rows", "metrics"]
        assert (segment["rows"], segment["metrics"]["rmse"]["value"]) == (len(rows), approx(expected, rel=1e-5))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("task", ["binary", "multiclass", "ranking"])
def test_a_segment_of_one_row_is_printed_with_what_it_defines(evaluate, task):
    model = make_model(task, weight="w")
    frame = labelled_frame(model, 24)[0].with_row_index("id").with_columns(w=pl.col("id") % 2)
    lines = evaluate(model, frame, "--by", "id").out.split("\n\n")[-1].splitlines()
    assert [line.split()[:2] for line in lines[1:-1]] == [[str(index), "1"] for index in range(24)]


def test_few_numbers_are_segments_in_order_and_many_are_cut_into_ranges():
    assert sizes([10, 9, 10, None]) == [("9", 1), ("10", 2), ("(gap)", 1)]
    ranges = sizes([*map(str, range(1, 1001)), "NA"])
    assert ranges[:2] == [("up to 101", 101), ("over 101 to 201", 100)]
    assert ranges[-2:] == [("over 900", 100), ("(gap)", 1)]


def test_many_dates_are_gathered_by_month():
    days = pl.date_range(datetime.date(2023, 1, 1), datetime.date(2023, 12, 31), eager=True)
    assert sizes(days)[:3] == [("2023-01", 31), ("2023-02", 28), ("2023-03", 31)]


def test_values_beyond_the_limit_or_too_rare_are_pooled():
    assert sizes([f"shop {index}" for index in range(130)])[100:] == [("(other)", 30)]
    assert sizes(range(130), are_codes=True)[100:] == [("(other)", 30)]
    assert sizes(["a"] * 5 + ["b"] * 4 + [None], fewest_rows=5) == [("a", 5)]


def test_the_rows_of_one_entity_count_once_towards_a_name():
    table, entity = as_table(pl.DataFrame({"v": ["own"] * 6 + ["shared"] * 5})), np.array([0] * 6 + [1, 2, 3, 4, 5])
    segments = read_segments(table, "v", np.arange(11) + 1, fewest_rows=5, entity=entity)
    assert [name for name, _ in segments] == ["shared"]
