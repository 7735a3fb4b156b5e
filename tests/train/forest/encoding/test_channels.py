"""Bins, gaps and categories: a forest routes raw values as it routed the bins that it grew on."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import make_problem

from growboost.metrics import log_loss, rmse
from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.forest.encoding.bins import choose_bins
from growboost.train.forest.encoding.encode import encode
from growboost.train.forest.settings import RGFSettings
from growboost.train.pipeline.kinds import fit_members

EXACT = {"max_leaf": 30, "l2": 1e-3, "opt_interval": 10, "min_samples_leaf": 1}


def fit(problem, **parameters):
    members = fit_members(RGFSettings(**parameters), problem, Run()).members
    return members[0], lambda features: score(members, problem.schema, pl.DataFrame(features))


@settings(max_examples=60)
@given(st.lists(st.floats(), min_size=1, max_size=12), st.integers(0, 1000), st.sampled_from(["greedy", "anchored"]))
def test_raw_values_reach_the_leaves_that_their_bins_did(values, seed, search):
    random = np.random.default_rng(seed)
    with np.errstate(over="ignore"):
        close = np.append(values, np.nextafter(values, np.inf))
    many = np.where(random.random(600) < 0.1, np.nan, random.lognormal(0, 8, 600))
    problem = make_problem(np.column_stack([random.choice(close, 600), many]), random.normal(size=600))
    problem = replace(problem, sample=problem.train.take(np.arange(400)))
    member, predict = fit(problem, **EXACT, search=search)
    assert rmse(problem.train.y, predict(problem.train.features)) == pytest.approx(member.history.train[-1], rel=1e-12)


def test_a_common_value_leaves_the_other_bins_to_the_rest():
    values = np.append(np.zeros(90_000), np.arange(1.0, 10_001))
    counts = np.bincount(choose_bins(values)(values))
    assert counts[1] == 90_000 and len(counts) > 250 and counts[2:].max() < 50


def test_a_value_that_the_sample_missed_gets_its_own_bin():
    problem = make_problem(np.append(np.arange(98.0) % 2, [5, 5])[:, None], np.arange(100) >= 98)
    member, _ = fit(replace(problem, sample=problem.train.take(np.arange(50))), **EXACT)
    assert member.body.threshold[0] == 3


@pytest.mark.parametrize(("gap_y", "expected"), [(0, [0, 1, 0]), (1, [0, 1, 1]), (5, [0, 1, 5])])
def test_gaps_learn_a_side(gap_y, expected):
    x, y = np.tile([-1, 1, np.nan], 100), np.tile([0, 1, gap_y], 100)
    _, predict = fit(make_problem(pl.DataFrame({"x": x}), y), **EXACT)
    np.testing.assert_allclose(predict({"x": [-np.inf, np.inf, np.nan]})[:, 0], expected, atol=0.02)


@pytest.mark.parametrize("majority", [0.0, 1.0])
def test_a_gap_unseen_in_training_goes_with_the_majority(majority):
    x = np.where(np.arange(100) < 80, majority, 1 - majority)
    _, predict = fit(make_problem(pl.DataFrame({"x": x}), x), **EXACT)
    assert predict({"x": [np.nan]})[0, 0] == pytest.approx(majority, abs=0.02)


def test_many_levels_are_learned_and_an_unseen_one_scores_near_the_mean():
    random = np.random.default_rng(0)
    effects, codes = random.normal(size=400), random.integers(400, size=8000)
    x = pl.DataFrame({"shop": codes.astype(str)})
    _, predict = fit(make_problem(x, 10 + effects[codes] + random.normal(0, 0.3, 8000), n_valid=1000), preset="fast")
    assert rmse(10 + effects[:, None], predict({"shop": np.arange(400).astype(str)})) < 0.25
    np.testing.assert_allclose(predict({"shop": ["new", ""]}), 10, atol=0.5)


def test_a_level_does_not_reveal_its_own_rows_target():
    random = np.random.default_rng(0)
    x = pl.DataFrame({"id": random.integers(10**6, size=3000).astype(str)})
    member, _ = fit(make_problem(x, random.normal(size=3000)), **EXACT)
    assert member.history.train[-1] > 0.95


def test_a_level_does_not_reveal_the_target_of_a_rows_copies():
    random = np.random.default_rng(0)
    unit = np.repeat(np.arange(600), 5)
    problem = make_problem(pl.DataFrame({"id": unit.astype(str)}), random.normal(size=600)[unit])
    apart, _ = fit(problem, **EXACT)
    together, _ = fit(replace(problem, train=replace(problem.train, unit=unit)), **EXACT)
    assert apart.history.train[-1] < 0.5 and together.history.train[-1] > 0.9


def test_a_column_with_no_levels_keeps_only_its_gaps():
    x = pl.DataFrame({"note": ["", "one row's own"] * 50})
    problem = make_problem(x, [0, 1] * 50)
    schema = replace(problem.schema, categorical=(replace(problem.schema.categorical[0], levels=()),))
    member, predict = fit(replace(problem, schema=schema), **EXACT)
    assert member.encoder.categories[0].levels == ("",)
    assert predict({"note": [""]})[0, 0] == pytest.approx(0, abs=0.02)


def test_many_classes_learn_from_a_few_channels():
    random = np.random.default_rng(0)
    codes = random.integers(200, size=5000)
    problem = make_problem(pl.DataFrame({"word": codes.astype(str)}), codes % 40, n_classes=40, n_valid=500)
    member, predict = fit(problem, max_leaf=150, l2=1e-4, search="anchored", preset="fast")
    assert member.encoder.categories[0].values.shape[1] < 20
    assert log_loss(problem.valid.y, predict(problem.valid.features)) < 0.3


def test_wide_tables_get_coarse_bins_and_few_indicators():
    random = np.random.default_rng(0)
    numbers = {f"x{index}": random.random(300) for index in range(300)}
    texts = {f"t{index}": random.integers(30, size=300).astype(str) for index in range(300)}
    problem = make_problem(pl.DataFrame(numbers | texts), random.random(300))
    coarse, fine = (encode(problem, 0, coarse).train for coarse in (True, False))
    assert len(coarse.columns) <= 300 + 5 * 300
    assert (np.diff(coarse.offsets).max(), np.diff(fine.offsets).max()) == (32, 256)
