"""Exposure and monotone columns, from the command line and the estimators to every way of scoring."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from paths import QUICK, Shipped
from servers import serving
from sklearn.metrics import mean_poisson_deviance

from growboost.export import export_onnx, graph_bytes
from growboost.models import InputError
from growboost.serve import Predictor
from growboost.train import GrowBoostClassifier, GrowBoostRegressor, RGFClassifier, RGFRegressor

SMALL = {"max_leaf": 40, "l2": 0.1}


def policies(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    age, years = rng.uniform(18, 80, n_rows).round(), rng.uniform(0.1, 3, n_rows).round(3)
    town, start = rng.choice(["Ghent", "Liège"], n_rows), np.datetime64("2020-01-01") + rng.integers(1500, size=n_rows)
    counts = rng.poisson(years * np.exp(1 - age / 40 + (town == "Ghent")))
    return pl.DataFrame({"age": age, "years": years, "town": town, "start": start, "y": counts})


def with_value(table, name, row, value):
    return table.with_columns(table[name].clone().scatter(row - 1, value))


@pytest.mark.parametrize("kind", QUICK)
def test_a_model_of_claims_on_every_path(kind, cli, tmp_path):
    table, new = policies(), policies(200, 1)
    options = ("--exposure", "years", "--decreasing", "age", "--increasing", "start")
    shipped = Shipped(cli, tmp_path, table, *QUICK[kind], *options)
    predictor, totals = Predictor(shipped.graph), shipped.scores(new)[:, 0]
    assert predictor.predict(table).sum() == pytest.approx(table["y"].sum(), rel=1e-5)
    for factor in (0, 2, 1024):
        scaled = predictor.predict(new.with_columns(pl.col("years") * factor))
        np.testing.assert_array_equal(scaled, factor * predictor.predict(new))
    days = new[[0] * 400].with_columns(start=np.datetime64("2021-01-01") + np.arange(400))
    assert np.diff(predictor.predict(days)).min() > -1e-5
    stated = [predictor.metadata[key] for key in ("exposure", "tweedie_power", "monotone")]
    assert stated == ["years", 1, {"age": -1, "start": 1}]

    new.write_csv(path := tmp_path / "new.csv")
    figures = json.loads(cli("evaluate", shipped.graph, path, "--json").out)["metrics"]
    y, years, rate = new["y"].to_numpy(), new["years"].to_numpy(), shipped.model.training.baseline[0]
    assert figures["deviance"]["value"] == pytest.approx(
        mean_poisson_deviance(y / years, totals / years, sample_weight=years), rel=1e-4
    )
    assert rate == pytest.approx(table["y"].sum() / table["years"].sum(), rel=0.1)
    assert figures["deviance"]["value"] < 0.8 * figures["deviance"]["baseline"]
    lines = [" ".join(line.split()) for line in cli("inspect", shipped.graph).out.splitlines()]
    assert {"Exposure years", "Decreasing in age", "Increasing in start"} <= set(lines)
    cli("report", shipped.path, path, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Proportional to" in page and "Never rises with" in page


@pytest.mark.parametrize(("value", "shown"), [(None, "nothing"), (-1, "-1.0"), (np.inf, "inf")])
def test_a_bad_exposure_is_refused_by_its_row_wherever_it_is_read(value, shown, cli, tmp_path, monkeypatch):
    table = policies().select("age", "years", "y")
    bad, complaint = with_value(table, "years", 7, value), f"'years' of .* holds {shown} in row 7, but an exposure"
    model = RGFRegressor(**SMALL).fit(table.drop("y"), table["y"], exposure="years")
    export_onnx(model, graph := tmp_path / "model.onnx")
    x, predictor = bad.drop("y"), Predictor(graph)
    for attempt in (
        lambda: RGFRegressor(**SMALL).fit(x, bad["y"], exposure="years"),
        lambda: RGFRegressor().fit(table.drop("y"), table["y"], X_val=x, y_val=bad["y"], exposure="years"),
        lambda: model.predict(x),
        *(lambda rows=rows: predictor.predict(rows) for rows in (x, x[:8].to_dicts(), x.to_numpy(), x.to_pandas())),
    ):
        with pytest.raises(InputError, match=complaint):
            attempt()
    bad.write_csv(tmp_path / "bad.csv")
    for command in ("predict", "evaluate"):
        assert "in row 7, but an exposure" in cli(command, graph, tmp_path / "bad.csv", fails=True).err
    monkeypatch.setattr("growboost.serve.scoring.predictor.BLOCK_VALUES", 4)
    with pytest.raises(InputError, match=complaint):
        predictor.predict(x.to_numpy().astype(np.float32))
    assert not np.isfinite(predictor.scores(x.to_numpy(), np.empty((len(x), 0), object))[6, 0])


def test_the_server_refuses_a_bad_exposure_in_records_and_in_tensors():
    table = policies()
    model = RGFRegressor(**SMALL).fit(table.select("age", "years"), table["y"], exposure="years")
    tensor = {"name": "numeric", "datatype": "FP64", "shape": [2, 2], "data": [30, 1, 40, -1]}
    with serving(Predictor(graph_bytes(model.model_))) as server:
        for reply in (
            server.post("/predict", [{"age": 30, "years": 1}, {"age": 40, "years": None}]),
            server.post("/v2/models/model/infer", {"inputs": [tensor]}),
        ):
            assert reply.status == 400 and "in row 2, but an exposure" in reply.json["error"]


def test_the_exposure_is_no_feature_and_may_be_constant():
    table = policies()
    x, rates = table.select("age", "town"), table["y"] / table["years"]
    model = RGFRegressor(**SMALL, loss="poisson")
    expected = model.fit(x, rates, table["years"]).predict(x)
    model.fit(x.with_columns(table["years"]), table["y"], exposure="years")
    np.testing.assert_allclose(model.predict(x.with_columns(years=1)), expected)
    assert model.feature_importances_[-1] == 0
    model.fit(x.with_columns(years=1), table["y"], exposure="years")
    np.testing.assert_allclose(model.predict(x.with_columns(years=3)), 3 * model.predict(x.with_columns(years=1)))


@pytest.mark.parametrize(
    ("factor", "parameters", "power"),
    [(1, {}, 1), (1.5, {}, 1.5), (1, {"tweedie_power": 1.2}, 1.2), (1, {"loss": "gamma"}, 2)],
)
def test_an_exposure_alone_means_poisson_for_counts_and_tweedie_for_amounts(factor, parameters, power):
    table = policies()
    model = RGFRegressor(**SMALL, **parameters).fit(table.drop("y"), factor * (table["y"] + 1), exposure="years")
    assert model.model_.schema.tweedie_power == power


@pytest.mark.parametrize(("positive", "constraint"), [("claimed", {"age": -1}), ("none", [1, 0])])
def test_the_direction_is_that_of_the_positive_class(positive, constraint):
    table = policies()
    x, y = table.select("age", "town"), np.where(table["y"] > 0, "claimed", "none")
    model = RGFClassifier(**SMALL, monotonic_cst=constraint, pos_label=positive).fit(x, y)
    claimed = model.predict_proba(pl.DataFrame({"age": np.arange(100), "town": "Ghent"}))[:, 0]
    assert np.diff(claimed).max() <= 0 and claimed[0] > claimed[-1] + 0.03


def test_the_default_model_keeps_constraints_and_exposure(tmp_path):
    table, quick = policies(300), {"n_folds": 2, "student_gap": 0.5, "device": "cpu"}
    x, ages = table.select("age", "years"), pl.DataFrame({"age": np.arange(100), "years": 2})
    counts = GrowBoostRegressor(**quick, monotonic_cst={"age": -1}).fit(x, table["y"], exposure="years")
    chances = GrowBoostClassifier(**quick, monotonic_cst={"age": 1}, pos_label=False).fit(x, table["y"] > 0)
    for model, scores in ((counts, counts.predict(ages)), (chances, chances.predict_proba(ages)[:, 1])):
        export_onnx(model, tmp_path / "model.onnx")
        assert np.diff(scores).max() < 1e-6 and scores[0] > scores[-1] + 0.1
    assert counts.predict(x).sum() == pytest.approx(table["y"].sum(), rel=1e-5)
    assert counts.oof_prediction_.sum() == pytest.approx(table["y"].sum(), rel=0.15)


def test_export_refuses_a_model_that_does_not_keep_its_promise(tmp_path):
    table = policies()
    model = RGFRegressor(**SMALL).fit(table.select("age"), table["y"]).model_
    with pytest.raises(InputError, match="do not prove it increasing in 'age'"):
        export_onnx(replace(model, schema=replace(model.schema, monotone={"age": 1})), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_constraint_makes_numbers_of_a_column_of_steps_with_bounds():
    steps = np.random.default_rng(0).integers(5, size=300)
    x = pl.DataFrame({"tenure": np.array(["<1", "2", "3", "4", ">5"])[steps]})
    model = RGFRegressor(**SMALL, monotonic_cst={"tenure": 1}).fit(x, steps)
    assert np.diff(model.predict(pl.DataFrame({"tenure": ["<1", "3", ">5"]}))).min() > 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--increasing town", "'town' holds categories, which have no order"),
        ("--increasing age --task multiclass", "needs one score to act on"),
        ("--increasing age --decreasing age", "both increasing and decreasing"),
        ("--increasing age --drop age", "'age' is no feature"),
        ("--increasing years --exposure years", "'years' is no feature"),
        ("--increasing y", "'y' is no feature"),
        ("--increasing agee", "agee"),
        ("--exposure town", "'town' cannot be the exposure"),
        ("--exposure years --weight years", "'years' cannot be the exposure"),
        ("--exposure years --task multiclass", "scales the mean of one count or amount"),
        ("--exposure years --loss absolute_error", "needs a loss with a log link"),
        ("--exposure years --drop age --drop town --drop start", "No column is left"),
        ("--exposure y2", "holds 0.0 in row 3, but an exposure must be a number above 0"),
        ("--loss gamma", "needs targets above 0, but column 'y' has 0 in row"),
        ("--loss poisson --task multiclass", "does not suit a multiclass task"),
        ("--loss poisson --set tweedie_power=1.4", "tweedie_power needs loss='tweedie'"),
        ("--set tweedie_power=3", "tweedie_power must be"),
    ],
)
def test_what_cannot_be_done_is_refused_in_one_sentence(options, complaint, cli, tmp_path):
    table = policies(100)
    table = with_value(table.with_columns(y2="years"), "y2", 3, 0) if "y2" in options else table
    table.write_csv(tmp_path / "train.csv")
    command = ("train", tmp_path / "train.csv", "--target", "y", "-o", tmp_path / "m.growboost", *QUICK["rgf"])
    assert complaint in cli(*command, *options.split(), fails=True).err.splitlines()[-1]


@pytest.mark.parametrize(("constraint", "complaint"), [([1], "X has 2 columns"), ({"age": 2}, "-1, 0 or 1")])
def test_a_malformed_monotonic_cst_is_refused(constraint, complaint):
    table = policies(100)
    with pytest.raises(InputError, match=complaint):
        RGFRegressor(monotonic_cst=constraint).fit(table.select("age", "years"), table["y"])
