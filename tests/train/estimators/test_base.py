"""The estimators as scikit-learn's users meet them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from growboost.export import export_onnx, graph_bytes
from growboost.models import InputError, load_model, save_model
from growboost.serve import Predictor
from growboost.train import GrowNetClassifier, GrowNetRanker, GrowNetRegressor, RGFClassifier, RGFRegressor

SMALL = {"n_stages": 2, "d_hidden": 16, "device": "cpu"}
FOREST = {"l2": 0.01, "max_leaf": 40}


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


def test_an_estimator_says_what_it_understood(table, caplog, capsys):
    caplog.set_level("INFO", "growboost")
    GrowNetRegressor(**SMALL).fit(table.drop("y"), table["y"])
    assert "30 random rows" in caplog.text and not capsys.readouterr().err
    GrowNetRegressor(**SMALL, verbose=True).fit(table.drop("y"), table["y"])
    said = capsys.readouterr().err
    assert "30 random rows" in said and "100%" in said


def test_a_dropped_column_is_a_warning_from_the_callers_line(table):
    with pytest.warns(UserWarning, match="'same'.*constant") as caught:
        GrowNetRegressor(**SMALL).fit(table.drop("y").with_columns(same=1), table["y"])
    assert [warning.filename for warning in caught] == [__file__]


def test_a_row_scores_exactly_the_same_alone_and_in_any_batch(table):
    x = table.drop("y")
    fitted = GrowNetRegressor(**SMALL | {"d_hidden": 64}).fit(x, table["y"])
    for size in (1, 7, 33):
        np.testing.assert_array_equal(np.hstack([*map(fitted.predict, x.iter_slices(size))]), fitted.predict(x))


@pytest.mark.parametrize("names", [[("a", "max"), ("a", "min"), ("b", "")], [0, 1, 2], [2020, 7, 1.5]])
def test_columns_are_matched_by_name_whatever_its_type(table, names):
    x = table.drop("y").to_pandas().set_axis(names, axis=1)
    fitted = RGFRegressor(**FOREST).fit(x, table["y"])
    for same in (x.iloc[:, ::-1], x.to_numpy(), pd.DataFrame(x.to_numpy())):
        np.testing.assert_array_equal(fitted.predict(same), fitted.predict(x))
    with pytest.raises(InputError, match="no column"):
        fitted.predict(x.set_axis([names[1], names[0], 9], axis=1))
    assert not hasattr(fitted, "feature_names_in_")


@pytest.mark.parametrize("form", ["name", "column", "array"])
def test_the_rows_of_a_group_are_held_out_together(form):
    rng = np.random.default_rng(0)
    person = rng.permutation(600) // 10
    x = pl.DataFrame({"height": rng.random(60)[person], "noise": rng.random(600), "person": person})
    y = rng.normal(size=60)[person]  # Known for a person who was seen, by their height, and for nobody else.
    groups = {"name": "person", "column": x["person"], "array": person}[form]
    fitted = RGFRegressor(preset="fast").fit(x.drop("person") if form == "array" else x, y, groups=groups)
    schema, figures = fitted.model_.schema, fitted.model_.training.validation
    assert figures["rows"] % 10 == 0 and figures["metrics"]["r2"]["value"] < 0.3
    assert [column.name for column in schema.columns] == ["height", "noise"]
    assert schema.entity == (None if form == "array" else "person")
    assert fitted.predict(x.drop("person")).shape == (600,)


def test_groups_go_with_validation_rows_and_must_be_one_for_each_row(table):
    x, y = table.drop("y"), table["y"]
    fitted = RGFRegressor(preset="fast").fit(x[:150], y[:150], groups=np.arange(150), X_val=x[150:], y_val=y[150:])
    assert fitted.model_.training.validation["rows"] == 50
    with pytest.raises(InputError, match="150 groups and y has 200"):
        fitted.fit(x, y, groups=np.arange(150))


def test_a_mistyped_target_is_refused_unless_outliers_are_kept(table):
    x, y = table.drop("y"), table["y"].clone().scatter(7, 1e9)
    with pytest.raises(InputError, match="keep_outliers=True"):
        RGFRegressor(**FOREST).fit(x, y)
    assert RGFRegressor(**FOREST).fit(x, y, keep_outliers=True).model_.training.baseline[0] > 1e6


def test_pos_label_chooses_the_positive_class_and_leaves_the_order(table):
    x, y = table.drop("y"), np.where(table["y"] > 0, "common", "rare")
    rarer, chosen = (RGFClassifier(**FOREST, pos_label=label).fit(x, y) for label in (None, np.str_("common")))
    assert (rarer.model_.schema.positive, chosen.model_.schema.positive) == (1, 0)
    assert list(chosen.classes_) == ["common", "rare"]
    total = chosen.explain(x[:5]).select(pl.sum_horizontal(pl.selectors.numeric()))
    np.testing.assert_allclose(total.to_series(), chosen.predict_proba(x[:5])[:, 0])
    with pytest.raises(InputError, match="'other'"):
        chosen.set_params(pos_label="other").fit(x, y)


@pytest.mark.parametrize("estimator", [GrowNetRegressor(**SMALL), RGFClassifier(**FOREST)], ids=["network", "forest"])
def test_reasons_are_those_of_the_graph(table, estimator):
    x = table.drop("y").with_columns(day=np.datetime64("2024-01-01") + np.arange(200) % 9).to_pandas()
    fitted = clone(estimator).fit(x, table["y"] > 1 if is_classifier(estimator) else table["y"], time="none")
    options = {"k": 2, "adverse": is_classifier(estimator)}
    expected = Predictor(graph_bytes(fitted.model_)).explain(x[:5], **options)
    assert_frame_equal(fitted.explain(x[:5].to_numpy(), **options), expected, abs_tol=1e-5)
