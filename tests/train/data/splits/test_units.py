"""Copies of a row and the rows of an entity stay on one side of a split; rows that are merely alike need not."""

import numpy as np
import polars as pl
import pytest
from preparing import days, noise, prepared

from growboost.models import InputError


def sides(result, ids):
    return [set(np.asarray(ids)[rows.position - 1]) for rows in (result.problem.train, result.problem.valid)]


def few_values(n_rows, n_columns, n_values):
    rng = np.random.default_rng(0)
    x = rng.integers(n_values, size=(n_rows, n_columns))
    return pl.DataFrame(x).with_columns(y=x[:, 0] - n_values / 2 + rng.logistic(size=n_rows) > 0)


@pytest.mark.parametrize(
    "table",
    [
        noise(300),
        noise(300).with_columns(y=pl.col("y") > 0),
        few_values(300, 10, 4),
        few_values(300, 1, 30).with_columns(y=noise(300)["y"]),
    ],
)
@pytest.mark.parametrize("share", [0.2, 1.0])
def test_copies_stay_together_even_with_row_ids_of_their_own(table, share):
    rng = np.random.default_rng(1)
    origin = rng.permutation(np.r_[np.arange(300), np.repeat(np.arange(int(300 * share)), 3)])
    result = prepared(table[origin].with_columns(key=pl.format("k{}", pl.int_range(len(origin)))))
    train, valid = sides(result, origin)
    assert not train & valid and "copies of a row kept together" in result.training.split
    assert len(result.problem.valid) == pytest.approx(0.15 * len(origin), abs=5)


@pytest.mark.parametrize(
    "table",
    [
        noise(500),
        pl.DataFrame({"zip": ["a", "b"] * 60, "size": [0.5, 1.5] * 60, "y": [2.5, 7.5] * 60}),
        few_values(3000, 1, 200).select(shop=pl.format("s{}", "column_0"), y=pl.col("column_0") % 2),
        few_values(3000, 3, 4),
        few_values(1000, 5, 4),
        few_values(3000, 2, 5).with_columns(y=pl.col("column_0") > pl.col("column_1")),
        few_values(3000, 1, 40).with_columns(name=pl.format("n{}", "column_0"), size=pl.col("column_0") ** 0.5),
    ],
)
def test_rows_that_are_alike_for_want_of_values_are_no_copies(table):
    assert prepared(table).problem.train.unit is None


def test_an_entity_is_no_feature_and_stays_whole_with_any_copies_of_its_rows():
    people = [None if row < 50 else f"p{row % 70}" for row in range(600)]
    table = noise(600).with_columns(who=pl.Series(people), z=pl.col("x") * 2)
    table = pl.concat([table, table[100:110].with_columns(who=pl.format("q{}", pl.int_range(10)))])
    result = prepared(table, entity="WHO")
    assert result.problem.schema.entity == "who" and len(result.problem.schema.columns) == 2
    assert set.intersection(*sides(result, table["who"])) == {None}
    assert not set.intersection(*sides(result, table["x"]))
    with pytest.raises(InputError, match="'y' is given twice"):
        prepared(table, entity="y")


def test_time_holds_out_entities_only_where_they_come_and_go():
    table = noise(600).with_columns(day=days(np.arange(600) // 3))
    for who, is_timed in ((np.arange(600) // 7, True), (np.arange(600) % 50, False)):
        result = prepared(table.with_columns(who=who), entity="who")
        assert (result.timeline is not None) == is_timed and not set.intersection(*sides(result, who))
