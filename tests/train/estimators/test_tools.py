"""scikit-learn's and shap's tools, on a frame with gaps, text and dates, as docs/python.md uses them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate

from growboost.train import RGFRegressor

RNG = np.random.default_rng(0)
DAYS = pd.date_range("2024-01-01", periods=4)
X = pd.DataFrame({"x": RNG.random(300), "city": RNG.choice(["Lyon", "Oslo"], 300), "day": RNG.choice(DAYS, 300)})
EFFECTS = pd.DataFrame({"x": X["x"], "city": 2.0 * (X["city"] == "Oslo"), "day": 1.0 * (X["day"] == DAYS[2])})
Y = EFFECTS.sum(axis=1)
X.loc[299, "x"] = np.nan


@pytest.fixture(scope="module")
def fitted():
    return RGFRegressor(l2=0.001, max_leaf=100).fit(X, Y)


@pytest.mark.parametrize("frame", [X, pl.from_pandas(X)], ids=["pandas", "polars"])
def test_cross_validation(fitted, frame):
    assert cross_val_score(fitted, frame, Y, cv=2, error_score="raise").min() > 0.95


def test_metadata_routing_hands_the_groups_to_the_folds_and_to_the_fit():
    with sklearn.config_context(enable_metadata_routing=True):
        model, groups = RGFRegressor(preset="fast").set_fit_request(groups=True), pd.Series(X.index // 5, name="who")
        results = cross_validate(model, X, Y, cv=GroupKFold(2), params={"groups": groups}, return_estimator=True)
    assert [own.model_.schema.entity for own in results["estimator"]] == ["who", "who"]


@pytest.mark.parametrize(
    ("column", "options", "expected"),
    [
        ("x", {"grid_resolution": 2, "percentiles": (0.25, 0.75)}, [0, 0.5]),
        ("city", {"categorical_features": ["city"]}, [0, 2]),
        ("day", {"categorical_features": ["day"]}, [0, 0, 1, 0]),
    ],
)
def test_partial_dependence(fitted, column, options, expected):
    (curve,) = partial_dependence(fitted, X[:299], [column], **options)["average"]
    assert curve - curve[0] == pytest.approx(expected, abs=0.1)


def test_shap(fitted):
    shap = pytest.importorskip("shap")
    background = X[:20].to_numpy()
    explainer = shap.Explainer(fitted.predict, lambda mask, row: (np.where(mask, row, background),))
    values = explainer(X[20:24], max_evals=20).values
    np.testing.assert_allclose(values, EFFECTS[20:24] - EFFECTS[:20].mean(), atol=0.1)
