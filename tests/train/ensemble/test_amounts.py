"""An amount gets no negative prediction, and a log link matches the training total."""

import numpy as np
import polars as pl
import pytest

from growboost.export import export_onnx
from growboost.serve import Predictor
from growboost.train import BlendRegressor, GrowNetRegressor, RGFRegressor

BRIEF = {"n_stages": 2, "device": "cpu"}


def claims(n_rows, seed=0):
    """Mostly zero, and always so where `a` is low."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    return pl.DataFrame({"a": a, "b": b}), np.exp(3 + a + rng.normal(size=n_rows)) * (a + b > 0.5)


@pytest.mark.parametrize(
    "model",
    [
        GrowNetRegressor(**BRIEF),
        GrowNetRegressor(**BRIEF, quantiles=(0.05, 0.5, 0.95)),
        RGFRegressor(max_leaf=200, l2=0.01),
        BlendRegressor(grownet__n_stages=2, rgf__max_leaf=200, device="cpu"),
    ],
)
def test_no_prediction_is_negative_unless_a_target_was(model, tmp_path):
    x, y = claims(600)
    export_onnx(model.fit(x, y), tmp_path / "model.onnx")
    assert model.predict(x).min() == Predictor(tmp_path / "model.onnx").predict(x).min() >= 0
    assert model.fit(x, y - 0.01).predict(x).min() < -0.01


def test_each_target_has_its_own_floor():
    x, y = claims(600)
    lowest = GrowNetRegressor(**BRIEF).fit(x, np.column_stack([y, -y])).predict(x).min(axis=0)
    assert lowest[0] == 0 and lowest[1] < -10


def test_a_calibration_keeps_the_floor(tmp_path):
    x, y = claims(600)
    model, (recent, outcome) = RGFRegressor(max_leaf=50, l2=1).fit(x, y), claims(600, 1)
    decision = export_onnx(model, tmp_path / "model.onnx", calibrate=recent.with_columns(target=outcome))
    unfloored = decision.calibration.apply(model.predict(x)[:, None], probabilities=False)[:, 0]
    assert unfloored.min() < 0
    np.testing.assert_allclose(Predictor(tmp_path / "model.onnx").predict(x), unfloored.clip(0), atol=1e-4)


def test_a_users_own_loss_may_predict_a_logarithm():
    x, y = claims(600)
    model = GrowNetRegressor(**BRIEF, loss=lambda raw, y: (raw - (y + 0.01).log()).square()).fit(x, y)
    assert model.predict(x).min() < -2


@pytest.mark.parametrize(
    "model",
    [
        GrowNetRegressor(**BRIEF, loss="poisson", n_bags=2),
        GrowNetRegressor(**BRIEF, loss="gamma"),
        RGFRegressor(preset="fast", tweedie_power=1.7),
        BlendRegressor(grownet__n_stages=2, grownet__loss="tweedie", preset="fast", device="cpu"),
    ],
)
def test_a_log_link_matches_the_weighted_total_of_all_rows(model):
    (x, y), weight = claims(600), np.random.default_rng(1).uniform(0.1, 3, 600)
    assert weight @ model.fit(x, y + 1, weight).predict(x) == pytest.approx(weight @ (y + 1), rel=1e-6)
    assert {member.link.name for member in model.model_.members} == {"exp"}


def test_a_table_in_time_order_has_its_total_matched_too():
    x, y = claims(600)
    x, y = x.with_columns(day=np.datetime64("2020-01-01") + np.arange(600)), y * np.linspace(1, 2, 600)
    model = RGFRegressor(preset="fast", loss="tweedie").fit(x, y, time="day")
    assert model.predict(x).sum() == pytest.approx(y.sum(), rel=1e-6)
