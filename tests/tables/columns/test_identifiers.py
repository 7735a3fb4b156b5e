"""Whole numbers that are identifiers, and those that only resemble them."""

import numpy as np
import polars as pl
import pytest

from growboost.tables import as_table, infer_columns

N, N_CODES = 3000, 300


def type_of(values, y, name="v", copies=1):
    rng = np.random.default_rng(1)
    frame = pl.concat([pl.DataFrame({name: values, "other": rng.normal(size=len(y)), "y": y})] * copies)
    numeric, categorical, left_out = infer_columns(as_table(frame).read(), [name], target=frame["y"])
    return left_out.get(name) or (numeric + categorical)[0].type


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["sparse", "counted", "clustered", "floats with gaps", "padded"])
def test_numbers_that_each_have_a_target_of_their_own_are_categories(form, seed):
    rng = np.random.default_rng(seed)
    codes = {
        "sparse": rng.permutation(90_000)[:N_CODES],
        "counted": np.arange(N_CODES),
        "clustered": 117_000 + np.cumsum(rng.pareto(1, N_CODES).astype(int) + 1),
        "floats with gaps": np.r_[np.nan, np.arange(1.0, N_CODES)],
        "padded": np.array([f"{code:05}" for code in range(N_CODES)]),
    }[form]
    rows = rng.integers(0, N_CODES, N)
    y = rng.normal(size=N_CODES)[rows] + rng.normal(size=N)
    for target in (y, y > 0.5, np.array(list("abc"))[np.digitize(y, [-1, 1])]):
        assert type_of(codes[rows], target) == "category"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("effect", ["none", "slope", "bend", "weekly", "slope and own"])
def test_repeating_amounts_stay_numbers(effect, seed):
    rng = np.random.default_rng(seed)
    v = rng.integers(0, N_CODES, N)
    own = rng.normal(size=N_CODES)[v]
    y = {"none": 0, "slope": v / 100, "bend": np.sin(v / 5), "weekly": 2 * (v % 7 == 3), "slope and own": v / 100 + own}
    assert type_of(v, y[effect] + rng.normal(size=N), "customer_id") == "number"


def test_copies_of_rows_do_not_make_codes_of_amounts():
    rng = np.random.default_rng(0)
    assert type_of(rng.integers(0, 2000, N), rng.normal(size=N), copies=3) == "number"


@pytest.mark.parametrize("name", ["amount_paid", "ticket", "user_id"])
def test_distinct_numbers_are_left_out_only_if_they_tell_nothing(name):
    rng = np.random.default_rng(0)
    v, noise = rng.permutation(800)[:500], rng.normal(size=500)
    assert type_of(v, noise, name) == "id-like"
    assert type_of(v, v / 400 + noise, name) == type_of(v, np.sin(v / 20) + noise, name) == "number"


def test_the_row_numbers_of_a_sorted_table_are_an_id_only_if_so_called():
    rows = np.arange(150)
    assert [type_of(rows, rows // 50, name) for name in ("Id", "day")] == ["id-like", "number"]
