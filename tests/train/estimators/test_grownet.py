"""Every loss and every parameter trains through the estimators, and its graph scores as the trainer does."""

import numpy as np
import polars as pl
import pytest
from grownet_cases import DEVICES, make_features

from growboost.export import graph_bytes
from growboost.serve import Predictor
from growboost.train import GrowNetClassifier, GrowNetRanker, GrowNetRegressor
from growboost.train.losses import Loss

X, SIGNAL = make_features(800, seed=0)
NEW, NEW_SIGNAL = make_features(2000, seed=1)
NOISE = np.random.default_rng(2).normal(size=2800) / 2
SMALL = {"n_stages": 2, "correct_epochs": 8, "d_hidden": 16, "device": "cpu"}


def shipped(estimator, method="predict"):
    """Return the estimator's scores for new rows, having checked the graph's against them."""
    expected = getattr(estimator, method)(NEW)
    actual = getattr(Predictor(graph_bytes(estimator.model_), threads=1, device="cpu"), method)(NEW)
    assert (np.abs(actual - expected) <= 1e-5 * np.array(estimator.model_.training.spread)).all()
    return expected


def explained(scores, truth=NEW_SIGNAL):
    return 1 - np.mean((scores - truth) ** 2) / truth.var()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "parameters",
    [
        {"second_order": False},
        {"learn_boost_rates": False, "boost_rate": 0.1},
        {"stacking": False},
        {"correct_every": 0, "grow_epochs": 8},
        {"correct_every": 2},
        {"n_layers": 2},
        {"n_layers": 4},
        {"d_hidden": 7},
        {"batch_norm": True},
        {"subsample": 0.6},
        {"d_embedding": 0},
        {"n_bins": 1, "dropout": 0, "average_epochs": 0, "schedule": "constant", "batch_size": 37},
        {"preset": "fast"},
        {"preset": "best"},
        {"preset": "paper", "n_stages": 8, "batch_size": 64},
        {"loss": "absolute_error"},
        {"loss": "huber"},
    ],
    ids=str,
)
def test_each_setting_trains_and_exports(parameters, device):
    estimator = GrowNetRegressor(**SMALL | parameters | {"device": device}).fit(X, 1e6 + 1e3 * SIGNAL)
    assert explained((shipped(estimator) - 1e6) / 1e3) > 0.55


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_shrug_off_outliers(loss):
    y = np.where(np.arange(len(X)) % 25 == 0, 1e4, SIGNAL)
    assert explained(GrowNetRegressor(**SMALL, loss=loss).fit(X, y).predict(NEW)) > 0.8


def test_poisson_predicts_the_mean_count():
    counts = np.random.default_rng(0).poisson(20 * np.exp(SIGNAL / 2))
    means = shipped(GrowNetRegressor(**SMALL, loss="poisson").fit(X, counts))
    assert explained(means, 20 * np.exp(NEW_SIGNAL / 2)) > 0.75


@pytest.mark.parametrize("device", DEVICES)
def test_quantiles_cover_their_share_and_never_cross(device):
    estimator = GrowNetRegressor(**SMALL | {"device": device}, quantiles=[0.9, 0.1, 0.5, 0.501])
    scores = shipped(estimator.fit(X, SIGNAL + NOISE[:800]))
    assert (np.diff(scores) >= 0).all()
    below = ((NEW_SIGNAL + NOISE[800:])[:, None] < scores).mean(0)
    assert below == pytest.approx([0.1, 0.5, 0.5, 0.9], abs=0.08)
    assert estimator.score(NEW, NEW_SIGNAL + NOISE[800:]) > 0.3 > 0 > estimator.score(NEW, NOISE[800:])


def test_several_targets_keep_their_own_units():
    estimator = GrowNetRegressor(**SMALL).fit(X, pl.DataFrame({"small": SIGNAL / 1e3, "large": -1e5 * SIGNAL}))
    small, large = shipped(estimator).T
    assert min(explained(small * 1e3), explained(large / -1e5)) > 0.8


class Gamma(Loss):
    link = "exp"

    def __call__(self, raw, y):
        return raw + y * (-raw).exp()


@pytest.mark.parametrize("device", DEVICES)
def test_a_users_loss_trains_by_autograd_and_exports_its_link(device):
    means = shipped(GrowNetRegressor(**SMALL | {"device": device}, loss=Gamma()).fit(X, 500 * np.exp(SIGNAL)))
    assert explained(np.log(means / 500)) > 0.8


@pytest.mark.parametrize("device", DEVICES)
def test_a_users_function_sees_the_targets_own_units(device):
    def aim_high(raw, y):
        return 1e-9 * (raw - y - 1000).square()

    scores = shipped(GrowNetRegressor(**SMALL | {"device": device}, loss=aim_high).fit(X, 1e6 + 1e3 * SIGNAL))
    assert explained((scores - 1e6 - 1000) / 1e3) > 0.8


def test_a_users_loss_serves_classes_and_ranking():
    def brier(raw, y):
        return (raw.sigmoid() - y).square()

    probabilities = shipped(GrowNetClassifier(**SMALL, loss=brier).fit(X, SIGNAL > 0), "predict_proba")
    assert np.mean((probabilities[:, 1] > 0.5) == (NEW_SIGNAL > 0)) > 0.85
    ranker = GrowNetRanker(**SMALL, loss=brier).fit(X, (SIGNAL > 0) * 1, group=np.arange(800) % 80)
    assert np.mean((shipped(ranker) > 0) == (NEW_SIGNAL > 0)) > 0.8


@pytest.mark.parametrize("loss", ["squared_error", "pairwise", "i_divergence", "lambdarank", "softmax"])
def test_each_ranking_loss_exports(loss):
    ranker = GrowNetRanker(**SMALL, loss=loss).fit(X, np.digitize(SIGNAL, [0, 1]), group=np.arange(800) % 80)
    assert np.corrcoef(shipped(ranker), NEW_SIGNAL)[0, 1] > 0.6
