"""`feature_importances_`, by shuffling and by the gains of splits."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from growboost.models import Encoder, Number
from growboost.models.derived import Statistic
from growboost.train import GrowNetRegressor, RGFRegressor
from growboost.train.estimators import importances

RNG = np.random.default_rng(0)
X = pl.DataFrame(
    {"kind": RNG.choice(["a", "b"], 600), "noise": RNG.random(600), "x": RNG.random(600), "rare": np.arange(600) < 30}
)
Y = X.select(y=6 * pl.col("x") + 2 * (pl.col("kind") == "a") + 2 * pl.col("rare"))["y"]


@pytest.fixture
def fitted():
    return GrowNetRegressor(n_stages=2, correct_epochs=8, d_hidden=16, device="cpu").fit(X, Y)


@pytest.mark.parametrize("values_a_call", [1, 10**6])
def test_they_are_the_mean_shifts_of_the_true_function(fitted, values_a_call, monkeypatch):
    monkeypatch.setattr(importances, "_VALUES_A_CALL", values_a_call)
    shifts = np.array([2 * 1 / 2, 0, 6 * 1 / 3, 2 * 2 * 0.05 * 0.95])  # Each effect times E|u - v| of two draws.
    assert fitted.feature_importances_ == pytest.approx(shifts / shifts.sum(), abs=0.04)


def test_they_are_pickled_and_the_rows_are_not(fitted):
    data = pickle.dumps(fitted)
    assert sum(value.tobytes() in data for value in X["noise"].to_numpy()) < 10
    assert "_sample" not in vars(pickle.loads(data))
    np.testing.assert_array_equal(pickle.loads(data).feature_importances_, fitted.feature_importances_)


def test_a_new_fit_measures_them_again(fitted):
    assert fitted.feature_importances_.argmax() == 2
    assert fitted.fit(X, X["noise"].to_numpy()).feature_importances_.argmax() == 1


def test_the_columns_of_a_pair_share_its_gains():
    model = RGFRegressor(l2=0.1, max_leaf=4).fit(X.select("x", "kind", other=pl.col("kind").reverse()), Y).model_
    pair = Statistic((0, 1), np.arange(1), np.zeros((2, 2), np.float32))
    encoder = Encoder((Number(0), Number(1), Number(2)), (), (pair,))
    body = replace(model.members[0].body, feature=np.array([0, 2, 1, -1]), gain=np.array([1.0, 4.0, 2.0, 0.0]))
    model = replace(model, members=(replace(model.members[0], encoder=encoder, body=body),))
    assert importances.split_gains(model) == {"x": 1, "kind": 3, "other": 3}
