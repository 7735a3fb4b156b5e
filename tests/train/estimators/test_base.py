"""The estimators as scikit-learn's users meet them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from growboost.export import export_onnx
from growboost.models import InputError, load_model, save_model
from growboost.serve import Predictor
from growboost.train import GrowNetClassifier, GrowNetRanker, GrowNetRegressor

SMALL = {"n_stages": 2, "d_hidden": 16, "device": "cpu"}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x, kind = rng.normal(size=200), rng.choice(["a", "b", "c"], 200)
    return pl.DataFrame({"x": x, "z": rng.normal(size=200), "kind": kind, "y": x + (kind == "a") + rng.random(200)})


@pytest.mark.parametrize("cls", [GrowNetRegressor, GrowNetClassifier])
def test_scikit_learns_own_checks(cls):
    reason = "Repeated rows change the holdout and the batches."
    random = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    results = check_estimator(cls(**SMALL), expected_failed_checks=random, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_the_command_line_and_an_estimator_fit_the_same_model(table, cli, tmp_path):
    table.write_parquet(tmp_path / "t.parquet")
    options = [text for name, value in SMALL.items() for text in ("--set", f"{name}={value}")]
    cli("train", tmp_path / "t.parquet", "--target", "y", "-o", tmp_path / "m", *options)
    fitted = GrowNetRegressor(**SMALL).fit(table.drop("y"), table["y"])
    np.testing.assert_array_equal(load_model(tmp_path / "m").probe.scores, fitted.model_.probe.scores)
    export_onnx(fitted, tmp_path / "m.onnx")
    np.testing.assert_allclose(Predictor(tmp_path / "m.onnx").predict(table), fitted.predict(table), atol=1e-5)


def test_polars_pandas_and_numpy_give_one_model(table):
    x, y = table.drop("y"), table["y"]
    forms = [(x, y), (x.to_pandas(), y.to_pandas()), (x.to_numpy(), y.to_numpy()), (x.rows(), y.to_list())]
    first, *others = (GrowNetRegressor(**SMALL).fit(x, y) for x, y in forms)
    expected = first.predict(x)
    for fitted in (first, *others):
        for new, _ in forms:
            np.testing.assert_array_equal(fitted.predict(new), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).predict(table.select(reversed(table))), expected)
    with pytest.raises(InputError, match="no column 'z'"):
        first.predict(x.drop("z"))


def test_pipeline_and_grid_search(table):
    pipeline = make_pipeline(StandardScaler(), GrowNetClassifier(**SMALL))
    search = GridSearchCV(pipeline, {"grownetclassifier__learning_rate": [1e-9, 0.01]}, cv=2)
    search.fit(table.select("x", "z").to_numpy(), np.where(table["x"] > 0, "up", "down"))
    assert search.best_params_ == {"grownetclassifier__learning_rate": 0.01} and search.best_score_ > 0.85
    assert list(search.classes_) == ["down", "up"]


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_rows_with_no_label_are_left_out_aloud(table, dtype, caplog):
    y = pd.Series(["up", "down", None, "up"] * 50, dtype=dtype)
    fitted = GrowNetClassifier(**SMALL).fit(table.to_pandas(), y)
    assert list(fitted.classes_) == ["down", "up"] and "Left out 50 of the 200 rows" in caplog.text


def test_validation_rows_and_their_weights_are_used(table):
    x, y, weight = table.drop("y"), table["y"].to_numpy(), np.arange(1.0, 51.0)
    fitted = GrowNetRegressor(**SMALL).fit(x[:150], y[:150], X_val=x[150:], y_val=y[150:], sample_weight_val=weight)
    by_hand = np.sqrt(np.average((fitted.predict(x[150:]) - y[150:]) ** 2, weights=weight))
    assert fitted.model_.training.n_rows == 150
    assert fitted.model_.training.validation["metrics"]["rmse"]["value"] == pytest.approx(by_hand)


def test_the_ranker_scores_itself_by_ndcg(table):
    x, grades, group = table.drop("y"), np.digitize(table["y"], [0.5, 1.5]), np.arange(200) % 10
    fitted = GrowNetRanker(**SMALL).fit(x, grades, group=group)
    by_query = [(2.0**grades - 1).reshape(20, 10).T, fitted.predict(x).reshape(20, 10).T]
    assert 0.85 < fitted.score(x, grades, group=group) == pytest.approx(ndcg_score(*by_query, k=10))
    with pytest.raises(InputError, match="group="):
        fitted.fit(x, grades)


def test_no_probe_row_is_a_training_row(table):
    model = GrowNetRegressor(**SMALL).fit(table.drop("y"), table["y"]).model_
    distances = np.abs(model.probe.numeric[:, None] - table.select("x", "z").to_numpy()).max(axis=2)
    assert not (distances == 0).any() and np.isnan(model.probe.numeric[0]).all()
    texts = {text for (text,) in model.probe.categorical}
    assert texts > {"a", "b", "c", ""}


def test_labels_that_x_holds_too_are_no_features_as_on_the_command_line(table):
    rows = table.with_columns(y=(pl.col("y") > 1).cast(int), query=pl.int_range(200) % 10).to_pandas()
    fitted = GrowNetRanker(**SMALL).fit(rows, rows["y"], group=rows["query"])
    schema = fitted.model_.schema
    assert (schema.targets, schema.group) == (("y",), "query")
    assert [column.name for column in schema.columns] == ["x", "z", "kind"]


def test_evaluate_takes_no_feature_for_the_target_or_the_weights(table, cli, tmp_path):
    def evaluate(fitted, rows, fails=False):
        export_onnx(fitted, tmp_path / "m.onnx")
        rows.write_parquet(tmp_path / "t.parquet")
        return cli("evaluate", tmp_path / "m.onnx", tmp_path / "t.parquet", fails=fails)

    rows = table.with_columns(weight=pl.col("z").exp(), w=1.0 + pl.int_range(200) % 3)
    x, y = rows.drop("y", "w"), rows["y"]
    assert "200 rows" in evaluate(GrowNetRegressor(**SMALL).fit(x, y, rows["w"].to_numpy()), rows).out
    assert "200 weighted rows" in evaluate(GrowNetRegressor(**SMALL).fit(x, y, rows["w"]), rows).out
    shifted = GrowNetRegressor(**SMALL).fit(table, y.shift(-1))
    assert "y" in [column.name for column in shifted.model_.schema.numeric]
    assert "no column 'y_2'" in evaluate(shifted, rows, fails=True).err


def test_a_target_called_weight_takes_sample_weights(table):
    fitted = GrowNetRegressor(**SMALL).fit(table.drop("y"), table["y"].alias("weight"), np.arange(1.0, 201.0))
    assert fitted.model_.schema.targets == ("weight",) and fitted.model_.training.validation["weighted"]


def test_several_targets_may_have_gaps_of_any_kind(table):
    y = pd.DataFrame({"a": table["y"], "b": [None, 1, 2, 3] * 50}).convert_dtypes()
    fitted = GrowNetRegressor(**SMALL).fit(table.drop("y"), y)
    assert fitted.model_.training.n_rows + fitted.model_.training.validation["rows"] == 150


def test_a_failed_fit_leaves_no_earlier_model_behind(table):
    fitted = GrowNetRegressor(**SMALL).fit(table.drop("y"), table["y"], categorical="kind")
    with pytest.raises(InputError, match="by name"):
        fitted.fit(table.select("z", "x", "kind"), table["y"], categorical=[2])
    with pytest.raises(NotFittedError):
        fitted.predict(table.drop("y").to_numpy())


def cubic_error(raw, y):
    return (raw - y).abs() ** 3


def test_a_custom_loss_is_pickled_with_its_estimator_and_only_named_in_the_model_file(table, tmp_path):
    fitted = pickle.loads(pickle.dumps(GrowNetRegressor(**SMALL, loss=cubic_error).fit(table.drop("y"), table["y"])))
    assert fitted.loss is cubic_error
    save_model(fitted.model_, tmp_path / "m")
    export_onnx(load_model(tmp_path / "m"), tmp_path / "m.onnx")
    predictor = Predictor(tmp_path / "m.onnx")
    assert predictor.training.settings["loss"] == "cubic_error"
    np.testing.assert_allclose(predictor.predict(table), fitted.predict(table), atol=1e-5)


def test_an_estimator_says_what_it_understood(table, caplog):
    caplog.set_level("INFO", "growboost")
    GrowNetRegressor(**SMALL).fit(table.drop("y").with_columns(same=1), table["y"])
    assert "30 random rows" in caplog.text and "'same' (constant)" in caplog.text
