"""Given l2, max_leaf and opt_interval, the forest is the reference's."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_forest import NaiveForest
from problems import make_problem

from growboost.train import RGFClassifier, RGFRegressor
from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.forest import grower
from growboost.train.forest.settings import RGFSettings
from growboost.train.pipeline.kinds import fit_members


def table(seed, n_rows, n_values=12):
    """Whole numbers to train on, the last column mostly 0, and halves to score, which lie on thresholds."""
    random = np.random.default_rng(seed)
    x = random.integers(n_values, size=(n_rows, 4)).astype(float)
    x[:, 3] *= random.random(n_rows) < 0.18
    y = (
        np.sin(x[:, 0] * 6 / n_values)
        + (x[:, 1] * x[:, 2] / n_values + x[:, 3]) / n_values
        + random.normal(size=n_rows)
    )
    return x, y, random.uniform(0.5, 2, n_rows), random.integers(2 * n_values, size=(50, 4)) / 2


def fit_and_score(x, y, weight, x_new, **parameters):
    problem = make_problem(x, y, weight=weight)
    members = fit_members(RGFSettings(**parameters), problem, Run()).members
    return score(members, problem.schema, pl.DataFrame(x_new, orient="row"))[:, 0]


@pytest.mark.parametrize("loss", ["LS", "Log", "Expo", "Abs"])
@pytest.mark.parametrize("algorithm", ["RGF", "RGF_Opt", "RGF_Sib"])
@settings(max_examples=4)
@given(
    seed=st.integers(0, 1000),
    parameters=st.fixed_dictionaries(
        {
            "max_leaf": st.sampled_from([21, 3, 14]),
            "l2": st.sampled_from([0.02, 0.3]),
            "sl2": st.sampled_from([None, 0.004]),
            "reg_depth": st.sampled_from([1.0, 1.6]),
            "normalize": st.booleans(),
            "min_samples_leaf": st.sampled_from([9, 20]),
            "n_iter": st.integers(1, 4),
            "n_tree_search": st.integers(1, 3),
            "opt_interval": st.sampled_from([5, 1, 100]),
            "learning_rate": st.sampled_from([0.5, 1.0]),
        }
    ),
)
def test_the_naive_twin_grows_the_same_forest(algorithm, loss, seed, parameters):
    x, y, weight, x_new = table(seed, 120)
    y = np.where(y > np.median(y), 1.0, -1.0) if loss in ("Log", "Expo") else y
    parameters = parameters | {"algorithm": algorithm, "loss": loss}
    expected = NaiveForest(x, y, weight, x_new, **parameters).fit_and_score()
    np.testing.assert_allclose(fit_and_score(x, y, weight, x_new, **parameters), expected, atol=1e-9)


@pytest.mark.parametrize("algorithm", ["RGF", "RGF_Opt", "RGF_Sib"])
def test_rgf_python_users_change_one_import(algorithm):
    reference = pytest.importorskip("rgf.sklearn")
    x, y, weight, x_new = table(1, 1500, n_values=255)
    parameters = {"max_leaf": 250, "l2": 0.01, "opt_interval": 100, "algorithm": algorithm}
    ours, theirs = (cls(**parameters).fit(x, y, weight) for cls in (RGFRegressor, reference.RGFRegressor))
    np.testing.assert_allclose(ours.predict(x_new), theirs.predict(x_new), atol=1e-6, rtol=0)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-3)
    assert set(theirs.get_params()) <= set(ours.get_params())


@pytest.mark.parametrize(("edges", "calc_prob"), [([0.5], "sigmoid"), ([0, 1], "sigmoid"), ([0, 1], "softmax")])
def test_rgf_python_gives_the_same_probabilities(edges, calc_prob):
    reference = pytest.importorskip("rgf.sklearn")
    x, y, weight, x_new = table(2, 600)
    labels = np.array(["pear", "apple", "fig"])[np.digitize(y, edges)]
    parameters = {"max_leaf": 60, "l2": 0.01, "opt_interval": 20, "calc_prob": calc_prob, "n_jobs": 1}
    ours, theirs = (cls(**parameters).fit(x, labels, weight) for cls in (RGFClassifier, reference.RGFClassifier))
    np.testing.assert_allclose(ours.predict_proba(x_new), theirs.predict_proba(x_new), atol=1e-6, rtol=0)
    assert set(theirs.get_params()) <= set(ours.get_params())


@pytest.mark.parametrize("search", ["greedy", "anchored"])
def test_a_small_pool_of_histograms_changes_nothing(search, monkeypatch):
    data = table(3, 3000)
    parameters = {"max_leaf": 400, "l2": 1e-4, "opt_interval": 100, "min_samples_leaf": 25, "search": search}
    roomy = fit_and_score(*data, **parameters)
    monkeypatch.setattr(grower, "_POOL_SLOTS", [3])
    np.testing.assert_allclose(fit_and_score(*data, **parameters), roomy, atol=1e-9)


def test_a_row_without_weight_is_as_good_as_absent():
    x, y, weight, x_new = table(4, 300)
    weight[200:], y[200:] = 0, 1e6
    parameters = {"max_leaf": 40, "l2": 0.01, "opt_interval": 10, "normalize": False}
    expected = fit_and_score(x[:200], y[:200], weight[:200], x_new, **parameters)
    np.testing.assert_allclose(fit_and_score(x, y, weight, x_new, **parameters), expected, atol=1e-9)
