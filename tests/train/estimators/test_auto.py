"""The default model's estimators."""

import pickle

import numpy as np
import polars as pl
from sklearn.metrics import r2_score

from growboost.train import GrowBoostClassifier, GrowBoostRegressor

RNG = np.random.default_rng(0)
X = pl.DataFrame({"x": RNG.normal(size=200), "kind": RNG.choice(["a", "b"], 200)})
SIGNAL = (X["x"] + (X["kind"] == "a")).to_numpy()


def test_out_of_fold_predictions_are_in_the_order_of_the_rows_and_are_pickled():
    y = np.where(np.arange(200) == 5, np.nan, SIGNAL)
    fitted = pickle.loads(pickle.dumps(GrowBoostRegressor(n_folds=2, device="cpu").fit(X, y)))
    np.testing.assert_array_equal(np.isnan(fitted.oof_prediction_), np.isnan(y))
    assert r2_score(np.delete(y, 5), np.delete(fitted.oof_prediction_, 5)) > 0.9
    assert fitted.feature_importances_.argmax() == 0


def test_out_of_fold_probabilities_know_nothing_of_random_labels():
    y = np.random.default_rng(1).choice(["down", "up"], 200)
    fitted = GrowBoostClassifier(n_folds=2, device="cpu").fit(X, y)
    np.testing.assert_allclose(fitted.oof_prediction_.sum(axis=1), np.ones(200))
    assert np.mean(fitted.classes_[fitted.oof_prediction_.argmax(axis=1)] == y) < 0.62
