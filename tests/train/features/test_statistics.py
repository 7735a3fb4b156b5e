"""Statistics of categories: which are chosen, what they hold, and that no row sees its own target."""

from dataclasses import replace

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import make_problem

from growboost.export import graph_bytes
from growboost.models.derived import coded_levels
from growboost.serve import Predictor
from growboost.train import RGFRegressor
from growboost.train.features.derived import widen_problem
from growboost.train.features.statistics import PRIOR_ROWS, fit_statistics, statistic_values, target_signals


def table(n_rows=3000):
    """The target follows `shop`, and the pair of `shop` and `day`. `noise` tells nothing."""
    rng = np.random.default_rng(0)
    codes = {name: rng.integers(size, size=n_rows) for name, size in (("shop", 40), ("day", 5), ("noise", 40))}
    y = rng.normal(size=40)[codes["shop"]] + rng.normal(size=(40, 5))[codes["shop"], codes["day"]]
    frame = pl.DataFrame({name: [f"k{code}" for code in own] for name, own in codes.items()})
    return frame, y + rng.normal(size=n_rows) / 2


def fitted(problem):
    return fit_statistics(problem.schema, problem.sample, np.arange(len(problem.sample)) % 16)


def test_only_what_helps_is_chosen():
    assert [statistic.columns for statistic, _ in fitted(make_problem(*table()))] == [(0,), (0, 1)]


def test_values_are_the_counts_and_shrunken_means_of_a_plain_group_by():
    problem = make_problem(*table())
    frame = problem.sample.features.with_columns(signal=target_signals(problem.schema, problem.sample)[:, 0])
    count, total = pl.len().over("shop", "day"), pl.col("signal").sum().over("shop", "day")
    expected = frame.select(count.log1p(), total / (count + PRIOR_ROWS)).to_numpy()
    (actual,) = statistic_values([fitted(problem)[1][0]], problem.schema, frame)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 2800))
def test_a_row_does_not_see_its_own_target(row):
    """Trading the targets of two rows of one fold keeps the targets' mean and spread, and so all else."""
    frame, y = table()
    traded, other = y.copy(), row + 16 * 11
    traded[[row, other]] = y[[other, row]]
    before, after = (fitted(make_problem(frame, own))[0][1] for own in (y, traded))
    np.testing.assert_allclose(before[row], after[row], atol=1e-6)
    assert not np.allclose(before, after, atol=1e-6)


def test_no_key_is_held_by_one_row():
    frame, y = table(700)
    problem = make_problem(frame, y)
    pair = fitted(problem)[1][0]
    counts = frame.group_by("shop", "day").len()
    assert counts["len"].min() == 1 and len(pair.keys) == (counts["len"] > 1).sum()
    assert pair.keys.max() < np.prod([1 + len(coded_levels(column)) for column in problem.schema.categorical[:2]])


def test_rows_beyond_the_sample_get_what_scoring_gives():
    problem = make_problem(*table())
    problem = replace(problem, sample=problem.train.take(np.arange(0, 3000, 2)))
    statistics = fitted(problem)
    wide = pl.concat(widen_problem(problem, statistics).train.chunks()).to_numpy()[:, 3:].astype(float)
    scoring = statistic_values([own for own, _ in statistics], problem.schema, problem.train.features)
    np.testing.assert_array_equal(wide[::2], np.hstack([values for _, values in statistics]))
    np.testing.assert_array_equal(wide[1::2], np.hstack(scoring)[1::2])


def test_the_graph_finds_pairs_gaps_and_unseen_texts():
    frame, y = table()
    forest = RGFRegressor(category_statistics=True, max_leaf=100, l2=0.01).fit(frame, y)
    odd = pl.DataFrame({"shop": ["new", None, "k1"], "day": ["k1", "k2", "new"], "noise": ["k1"] * 3})
    rows = pl.concat([frame.head(200), odd])
    assert len(forest.model_.members[0].encoder.derived) == 2
    np.testing.assert_allclose(Predictor(graph_bytes(forest.model_)).predict(rows), forest.predict(rows), atol=1e-5)
