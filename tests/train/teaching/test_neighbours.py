"""Made-up rows stay near the real ones, and reach gaps and unseen categories."""

from dataclasses import replace

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import make_problem

from growboost.train.teaching.neighbours import make_neighbours


def real_rows(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.lognormal(size=n_rows), "whole": rng.integers(500, size=n_rows) * 1.0}
    columns |= {"flag": rng.integers(2, size=n_rows) * 1.0, "city": rng.choice(list("abcdef"), n_rows)}
    return make_problem(pl.DataFrame(columns), np.zeros(n_rows))


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_neighbours_keep_to_each_columns_values(seed):
    problem, base = real_rows(seed), np.arange(4000) % 400
    real, made = problem.sample.features, make_neighbours(problem, base, 0.3, np.random.default_rng(seed))
    known = made.fill_nan(None).drop_nulls()
    assert made.columns == real.columns
    assert real["x"].min() <= known["x"].min() and known["x"].max() <= real["x"].max()
    assert (known["whole"] % 1 == 0).all() and set(known["flag"]) == {0, 1}
    assert len(set(made["city"]) - set(real["city"])) == 2 and "" in made["city"] and made["x"].is_nan().any()
    assert 0.8 < (made["city"] == real["city"][base]).mean() < 0.95
    assert 0.7 < np.corrcoef(made["x"].fill_nan(1).rank(), real["x"][base].rank())[0, 1] < 0.95


def test_a_derived_number_moves_with_its_column():
    problem = real_rows(0)
    rows = replace(problem.sample, features=problem.sample.features.with_columns(flag=(pl.col("city") == "a") * 1.0))
    problem = replace(problem, sample=rows, derived_from={"flag": "city"})
    made = make_neighbours(problem, np.arange(4000) % 400, 0.3, np.random.default_rng(0))
    assert (made["flag"] == (made["city"] == "a")).all()
