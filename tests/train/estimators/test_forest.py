"""The forest's estimators, from raw tables to the graph."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import rgf.sklearn
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from growboost.export import export_onnx
from growboost.serve import Predictor
from growboost.train import RGFClassifier, RGFRegressor
from growboost.train.forest.predict import raw_scores

pytestmark = pytest.mark.filterwarnings("ignore:.*'same':UserWarning")  # The table's constant column.


@pytest.mark.parametrize("cls", [RGFRegressor, RGFClassifier])
def test_scikit_learns_own_checks(cls):
    random = {f"check_sample_weight_equivalence_on_{kind}_data": "A new holdout." for kind in ("dense", "sparse")}
    results = check_estimator(cls(preset="fast"), expected_failed_checks=random, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    day = np.datetime64("2020-01-06") + random.integers(1400, size=800)
    x = pl.DataFrame({"same": 1.0, "city": random.choice(list("abcde"), 800), "noise": random.random(800), "day": day})
    return x, (3.0 * (x["day"].dt.weekday() == 7) + (x["city"] == "b")).to_numpy()


def test_dates_and_text_need_no_preparation_and_the_graph_agrees(table, tmp_path):
    x, y = table
    fitted = RGFRegressor(preset="fast").fit(x[:600], y[:600])
    assert fitted.score(x[600:], y[600:]) > 0.95
    same, city, noise, day = fitted.feature_importances_
    assert same == 0 and noise < 0.05 < city < day and same + city + noise + day == pytest.approx(1)
    export_onnx(fitted, tmp_path / "model.onnx")
    np.testing.assert_allclose(Predictor(tmp_path / "model.onnx").predict(x), fitted.predict(x), atol=1e-5)


def test_rows_are_held_out_only_when_something_is_chosen(table):
    given = {"l2": 0.1, "max_leaf": 20}
    assert RGFRegressor(**given).fit(*table).model_.training.n_rows == 800
    assert RGFRegressor(**given | {"l2": "auto"}).fit(*table).model_.training.n_rows < 800


def test_a_forest_with_no_split_exports_its_constant(table, tmp_path):
    x, y = table
    fitted = RGFRegressor(l2=0.1, max_leaf=20, min_samples_leaf=500).fit(x, y)
    export_onnx(fitted, tmp_path / "model.onnx")
    np.testing.assert_allclose(Predictor(tmp_path / "model.onnx").predict(x), y.mean(), atol=1e-6)
    assert not fitted.feature_importances_.any()


@pytest.mark.parametrize(
    ("name", "given"),
    [("RGFRegressor", {"min_samples_leaf": 0.11}), ("RGFClassifier", {"sl2": 0.5}), ("RGFClassifier", {"loss": "LS"})],
)
def test_the_fitted_attributes_are_rgf_pythons(name, given):
    x = np.random.default_rng(0).random((90, 2))
    y, given = (3 * x[:, 0]).astype(int), given | {"l2": 0.1, "max_leaf": 20, "n_tree_search": 1}
    ours, theirs = globals()[name](**given), getattr(rgf.sklearn, name)(**given)
    names = ["n_features_", "fitted_", "sl2_", "min_samples_leaf_", "n_iter_"] + ["n_classes_"] * ("Class" in name)
    for attribute in [*names, "estimators_", "feature_importances_"]:
        with pytest.raises(NotFittedError):
            getattr(ours, attribute)
    ours.fit(x, y).set_params(l2=7.0)
    theirs.fit(x, y)
    assert [getattr(ours, attribute) for attribute in names] == [getattr(theirs, attribute) for attribute in names]
    assert len(ours.estimators_) == len(theirs.estimators_)

    (member,), features = ours.model_.members, pl.DataFrame(x, ["column_1", "column_2"])
    parts = [raw_scores(replace(member, body=own), ours.model_.schema, features, 1) for own in ours.estimators_]
    np.testing.assert_array_equal(np.hstack(parts), raw_scores(member, ours.model_.schema, features, 1))
