"""A category that training never saw scores as its column's average."""

import numpy as np
import polars as pl
import pytest
from problems import make_problem

from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.forest.settings import RGFSettings
from growboost.train.pipeline.kinds import fit_members


def scorer(problem, **parameters):
    members = fit_members(RGFSettings(**parameters), problem, Run()).members
    return lambda features: score(members, problem.schema, pl.DataFrame(features))


@pytest.mark.parametrize("parameters", [{}, {"max_leaf": 50, "l2": 1e-4}])
@pytest.mark.parametrize(("n_levels", "n_classes"), [(2, 2), (10, 2), (6, 3), (40, 2)])
def test_a_column_that_decides_the_class_leaves_an_unseen_level_the_shares(n_levels, n_classes, parameters):
    codes = np.random.default_rng(0).integers(n_levels, size=1000)
    y = np.minimum(codes % 5, n_classes - 1)
    problem = make_problem(pl.DataFrame({"c": codes.astype(str)}), y, n_classes=n_classes, n_valid=200)
    first, unseen, gap = scorer(problem, **parameters)({"c": ["0", "new", ""]})
    assert first[0] > 0.9
    np.testing.assert_allclose([unseen, gap], [np.bincount(y) / len(y)] * 2, atol=0.03)


def test_an_unseen_level_averages_the_levels_interactions_too():
    random = np.random.default_rng(0)
    codes, x = random.integers(2, size=2000), random.uniform(-1, 1, 2000)
    y = 5 * codes + 4 * x * codes + random.normal(0, 0.1, 2000)
    predict = scorer(make_problem(pl.DataFrame({"x": x, "c": codes.astype(str)}), y, n_valid=400))
    grid = np.linspace(-0.8, 0.8, 9)
    np.testing.assert_allclose(predict({"x": grid, "c": ["new"] * 9})[:, 0], 2.5 + 2 * grid, atol=0.6)


def test_many_rare_levels_teach_what_an_unseen_one_means():
    is_rare = np.arange(1000) % 4 == 0
    texts = np.where(is_rare, np.arange(1000).astype(str), "common")
    predict = scorer(make_problem(pl.DataFrame({"c": texts}), is_rare, n_valid=200))
    assert predict({"c": ["new"]})[0, 0] > 0.9
