"""Every kind of model is monotone where it was told to be, for any input, and loses little else by it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from problems import make_problem
from sklearn.isotonic import IsotonicRegression

from growboost.export.monotone import check_monotone
from growboost.metrics import rmse
from growboost.models import InputError, Model, Training
from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.pipeline.kinds import fit_members

DIRECTIONS = {"up": 1, "down": -1, "flag": 1}
GREEDY = {"max_leaf": 150, "l2": 1e-3, "opt_interval": 40}
BRIEF = {"n_stages": 3, "correct_epochs": 4, "device": "cpu"}
SETTINGS = {
    "anchored": RGFSettings(max_leaf=300, l2=1e-3, search="anchored"),
    "greedy": RGFSettings(**GREEDY),
    "several trees at once": RGFSettings(**GREEDY, n_tree_search=3),
    "sibling penalty": RGFSettings(**GREEDY, algorithm="RGF_Sib"),
    "grownet": GrowNetSettings(**BRIEF),
    "deep bag": GrowNetSettings(**BRIEF, n_layers=2, n_bags=2, d_hidden=16),
    "batch norm": GrowNetSettings(**BRIEF, batch_norm=True, d_embedding=0, d_hidden=12),
}


def columns(n_rows, seed, far=0.0):
    """A tenth of `down` and `free` are gaps. A share `far` of all numbers are out of range."""
    rng = np.random.default_rng(seed)
    x = np.where(
        rng.random((4, n_rows)) < far,
        rng.choice([-np.inf, -1e9, 50, np.inf], (4, n_rows)),
        rng.normal(size=(4, n_rows)),
    )
    x[[1, 3]] = np.where(rng.random((2, n_rows)) < 0.1, np.nan, x[[1, 3]])
    texts = rng.choice(["a", "b", "c"], n_rows)
    return pl.DataFrame({"up": x[0], "down": x[1], "flag": (x[2] > 0) * 1.0, "free": x[3], "c": texts})


def wavy(n_classes):
    """The target goes against every constraint somewhere."""
    x = columns(800, 0)
    up, down, flag, free = np.nan_to_num(x.drop("c").to_numpy().T)
    y = up + 2 * np.sin(3 * up) - down + down**2 + 2 * flag * free + (x["c"] == "a").to_numpy()
    return make_problem(x, y > 1 if n_classes else y, n_classes=n_classes)


def constrained(problem, directions=DIRECTIONS, **fields):
    return replace(problem, schema=replace(problem.schema, monotone=directions, **fields))


def count_violations(members, schema):
    first, second, wrong = columns(2000, 1, far=0.1), columns(2000, 2, far=0.1), 0
    before = score(members, schema, first)
    for name, direction in DIRECTIONS.items():
        change = (score(members, schema, first.with_columns(second[name])) - before)[
            :, schema.positive if schema.classes else 0
        ]
        moved = (second[name].to_numpy() > first[name].to_numpy()) * 1 - (
            second[name].to_numpy() < first[name].to_numpy()
        )
        wrong += np.sum(change * direction * moved < -1e-5)
    return wrong


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(("n_classes", "positive"), [(0, 1), (2, 0)])
def test_no_pair_of_rows_breaks_a_constraint_and_the_weights_prove_it(name, n_classes, positive):
    problem = constrained(wavy(n_classes), positive=positive)
    members = fit_members(SETTINGS[name], problem, Run()).members
    assert count_violations(members, problem.schema) == 0
    assert score(members, problem.schema, problem.train.features).std(axis=0).min() > 0.05
    check_monotone(Model(problem.schema, members, None, Training()))


@pytest.mark.parametrize("name", ["anchored", "grownet"])
def test_a_free_model_breaks_them_and_is_not_proven(name):
    members, schema = fit_members(SETTINGS[name], wavy(0), Run()).members, constrained(wavy(0)).schema
    assert count_violations(members, schema) > 100
    with pytest.raises(InputError, match=r"do not prove it (in|de)creasing in '(up|down|flag)'"):
        check_monotone(Model(schema, members, None, Training()))


@pytest.mark.parametrize("settings", [RGFSettings(), RGFSettings(search="greedy"), GrowNetSettings(device="cpu")])
def test_one_column_is_fitted_about_as_isotonic_regression_fits_it(settings):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 2500)
    y = x + np.sin(3 * x) + rng.normal(0, 0.2, 2500)
    problem = constrained(make_problem(pl.DataFrame({"x": x}), y, n_valid=500), {"x": 1})
    members, valid = fit_members(settings, problem, Run()).members, problem.valid
    best = IsotonicRegression(out_of_bounds="clip").fit(x[:2000], y[:2000]).predict(x[2000:])
    assert rmse(valid.y, score(members, problem.schema, valid.features)) < 1.1 * rmse(valid.y, best)


@pytest.mark.parametrize("name", ["greedy", "grownet"])
@pytest.mark.parametrize("gap_y", [-3, 5])
def test_a_gap_is_outside_the_order(name, gap_y):
    x, y = np.tile([0, 1, 2, np.nan], 100), np.tile([0, 1, 2, gap_y], 100)
    problem = constrained(make_problem(pl.DataFrame({"x": x}), y), {"x": 1})
    members = fit_members(SETTINGS[name], problem, Run()).members
    np.testing.assert_allclose(score(members, problem.schema, problem.train.features[:4])[:, 0], y[:4], atol=0.3)
