import dataclasses
import html
import re

import numpy as np
import polars as pl
import pytest
from factories import frame_inputs, make_model, reference_scores, with_probe
from labelled import labelled_frame, odd_schema
from pytest import approx

from growboost.export import export_onnx, graph_bytes
from growboost.models import Column, Link, save_model
from growboost.report import write_report
from growboost.report.effects import column_effect
from growboost.report.model_charts import learner_parts
from growboost.serve import Predictor
from growboost.serve.analysis.evaluate import evaluate_table
from growboost.tables import as_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

GROWNET = {"GrowNet error by stage", "Boost rates", "What each learner adds"}
FOREST = {"Forest error by number of leaves"}
CLASSES = {"ROC curve", "Precision and recall", "Calibration", "Confusion matrix"}
CASES = {
    "regression": ({"n_dates": 1, "weight": "w"}, GROWNET | {"Predicted against actual", "Residuals"}),
    "forest": ({"task": "binary", "members": ("rgf",), "positive": 0}, FOREST | CLASSES | {"Gains"}),
    "blend": ({"task": "multiclass", "members": ("grownet", "rgf")}, GROWNET | FOREST | CLASSES | {"Members' weights"}),
    "quantile bag": ({"quantiles": (0.1, 0.9), "members": ("grownet",) * 2}, GROWNET | {"Quantile coverage"}),
    "targets": ({"targets": ("a", "b")}, GROWNET | {"Residuals: a", "Predicted against actual: b"}),
    "ranking": ({"task": "ranking", "weight": "w"}, GROWNET | {"NDCG by rank"}),
}


def small_model(**options):
    return make_model(**{"n_numeric": 1, "n_categorical": 1} | options)


def chart_titles(page):
    return set(map(html.unescape, re.findall(r'<svg role="img" aria-label="([^"]*)"', page)))


def table_rows(page):
    rows = re.findall(r"<tr.*?</tr>", page, re.DOTALL)
    return [list(map(html.unescape, re.findall(r"<bdi>(.*?)</bdi>", row))) for row in rows]


def sample_of(model, frame):
    predictor = Predictor(graph_bytes(model))
    return predictor, evaluate_table(predictor, as_table(frame), sample_rows=len(frame)).rows


@pytest.fixture
def render(tmp_path):
    def run(model, frame):
        write_report(model, as_table(frame), tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return run


@pytest.mark.parametrize("case", CASES)
def test_the_page_has_its_charts_and_every_line_that_evaluate_prints(case, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options, titles = CASES[case]
    model = small_model(**options)
    save_model(model, "model.growboost")
    export_onnx(model, "model.onnx")
    labelled_frame(model, 400, odd=0.05)[0].write_parquet("rows.parquet")
    cli("report", "model.growboost", tmp_path / "rows.parquet")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert titles | {"Permutation importance", "x0", "c0"} <= chart_titles(page)
    printed = cli("evaluate", "model.onnx", "rows.parquet", "--importance").out.splitlines()
    rows = [re.split(r" {3,}", line[2:].strip()) for line in printed if "   " in line]
    assert len(rows) >= 6 and all(row in table_rows(page) for row in rows)
    assert str(tmp_path) not in page


@pytest.mark.parametrize("case", ["regression", "forest", "blend", "quantile bag", "ranking"])
def test_one_row_is_enough(case, render):
    model = small_model(**CASES[case][0])
    frame = labelled_frame(model, 100)[0].sort("y").tail(1)
    assert CASES[case][1] <= chart_titles(render(model, frame))


def test_amounts_are_compared_and_divided_and_no_rare_text_names_a_segment(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = small_model(link="exp")
    save_model(model, "model.growboost")
    frame, scores = labelled_frame(model, 400)
    notes = ["Ann Example, 1 High Street"] + ["she called about her divorce"] * 4 + ["north"] * 395
    frame.with_columns(y=np.random.default_rng(0).poisson(scores[:, 0]), old=50.0, note=pl.Series(notes)).write_csv(
        "rows.csv"
    )
    cli("report", "model.growboost", "rows.csv", "--against", "old", "--by", "note")
    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert {"Lift by decile", "Lorenz curve"} <= chart_titles(page)
    assert 'This model is better than "old"' in page
    assert "Ann Example" not in page and "divorce" not in page
    assert all(start in [row[:2] for row in table_rows(page)] for start in (["north", "395"], ["(other)", "5"]))


def test_rare_positives_get_logarithmic_calibration_and_a_confusion_matrix_that_flags_some(render):
    model = small_model(task="binary")
    [member] = model.members
    body = dataclasses.replace(member.body, heads=3 * member.body.heads, constant=np.float32([-4.5]))
    model = with_probe(dataclasses.replace(model, members=(dataclasses.replace(member, body=body),)))
    frame, _ = labelled_frame(model, 5000)
    assert 0.003 < (frame["y"] == "yes").mean() < 0.03
    page = render(model, frame)
    assert "The axes are logarithmic" in page and "where F1 is highest" in page
    assert "0.0% to 1.0%" in [row[0] for row in table_rows(page)]


def test_a_model_with_no_learner_and_no_history_has_a_report(render):
    model = small_model(task="binary", size={"n_learners": 0})
    [member] = model.members
    history = dataclasses.replace(member.history, steps=(), train=(), valid=(), chosen=0)
    model = with_probe(dataclasses.replace(model, members=(dataclasses.replace(member, history=history),)))
    titles = chart_titles(render(model, labelled_frame(model, 100)[0]))
    assert titles >= CLASSES and not titles & GROWNET


def test_a_large_table_is_sampled_and_says_so_but_its_drift_is_counted_in_full(render, monkeypatch):
    monkeypatch.setattr("growboost.report.page.MAX_SAMPLE_ROWS", 500)
    model = small_model()
    frame, row = labelled_frame(model, 2000)[0], pl.int_range(2000)
    frame = frame.with_columns(
        x0=pl.when(row < 100).then(None).when(row < 140).then(1e6).otherwise("x0"),
        c0=pl.when(row < 500).then(pl.lit("Oslo")).otherwise("c0"),
    )
    page = render(model, frame)
    assert "random sample of 500 rows, out of 2,000 rows" in page
    assert ["x0", "0.0%", "100 (5.0%)", "-", "40 (2.0%)"] in table_rows(page)
    assert ["c0", "0.0%", "-", "500 (25.0%)", "-"] in table_rows(page)


def test_the_page_holds_no_value_of_a_row_and_repeats_exactly(render):
    model = small_model(n_levels=6)
    frame, row = labelled_frame(model, 60)[0].filter(pl.col("c0") != "level 5"), pl.int_range(pl.len())
    rare = pl.when(row == 0).then(pl.lit("level 5")).when(row < 10).then(pl.lit("private text")).otherwise("c0")
    page = render(model, frame := frame.with_columns(c0=rare))
    text = re.sub(r"<[^>]*>", " ", page)
    assert "Zürich" in text and "level 5" not in page and "private text" not in page
    assert not any(f"{abs(value):.12f}"[:7] in text for value in [*frame["x0"], *frame["y"]] if abs(value) > 0.1)
    assert render(model, frame) == page
    typical = model.schema.categorical[0].typical
    assert typical not in render(model, frame.with_columns(c0=pl.when(row == 0).then(pl.lit(typical))))


def test_the_snippet_runs_whatever_the_names(render, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_model(schema=odd_schema(2))
    page = render(model, labelled_frame(model, 80)[0])
    export_onnx(model, "model.onnx")
    exec(html.unescape(re.search(r'<code id="snippet">(.*?)</code>', page, re.DOTALL)[1]), names := {})
    typical = np.zeros((1, 5)), np.array([[column.typical for column in model.schema.categorical]], object)
    assert names["probabilities"] == approx(reference_scores(model, *typical), abs=1e-5)


def test_booleans_times_and_wide_ranges_get_axes_of_their_own(render):
    columns = [("flag", "boolean", (0, 1)), ("clock", "time", (0, 86_000)), ("money", "number", (1, 1e7))]
    numeric = tuple(Column(name, kind, usual=usual) for name, kind, usual in columns)
    model = make_model(numeric=numeric, categorical=())
    frame, row = labelled_frame(model, 200)[0], pl.int_range(200)
    page = render(model, frame.with_columns(flag=row % 2 == 0, clock=row * 400.0, money=1.08**row))
    assert {"true", "false", "12:00", "100", "1M"} <= set(re.findall(r">([^<>]+)</text>", page))


@pytest.mark.parametrize("name", ["x1", "c1"])
def test_an_effect_is_the_weighted_mean_score_with_the_column_set_to_each_value(name):
    model = make_model("multiclass", weight="w")
    frame, _ = labelled_frame(model, 200)
    effect = column_effect(*sample_of(model, frame), name)
    assert len(effect.values) >= 5
    for value, scores in zip([*effect.values, None], [*effect.scores, effect.at_gap], strict=True):
        inputs = frame_inputs(frame.with_columns(pl.lit(value, frame[name].dtype).alias(name)), model.schema)
        assert scores == approx(np.average(reference_scores(model, *inputs), axis=0, weights=frame["w"]), abs=1e-5)


def test_a_learners_part_is_the_raw_score_of_that_learner_alone():
    model = make_model("multiclass")
    [member] = model.members
    _, sample = sample_of(model, labelled_frame(model, 50)[0])
    parts = learner_parts(model, member, sample)
    for index, alone in enumerate(np.diag(member.body.boost_rates)):
        body = dataclasses.replace(member.body, boost_rates=alone, constant=np.zeros(3))
        single = dataclasses.replace(model, members=(dataclasses.replace(member, body=body, link=Link("identity")),))
        assert parts[:, index] == approx(reference_scores(single, sample.numeric, sample.categorical), abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model.growboost", "rows.csv", "-o", "rows.csv"], "also an input"),
        (["model.growboost", "rows.csv", "-o", "model.growboost"], "also an input"),
        (["model.onnx", "rows.csv"], ".growboost file"),
        (["model.growboost", "unlabelled.csv"], "'y'"),
    ],
)
def test_a_mistake_harms_no_file(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = small_model()
    save_model(model, "model.growboost")
    export_onnx(model, "model.onnx")
    frame, _ = labelled_frame(model, 10)
    frame.write_csv("rows.csv")
    frame.drop("y").write_csv("unlabelled.csv")
    (tmp_path / "report.html").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in cli("report", *arguments, fails=True).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
