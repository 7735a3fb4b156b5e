import dataclasses
import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from factories import frame_inputs, make_model, reference_scores, with_probe
from hypothesis import given
from hypothesis import strategies as st
from labelled import ODD_NAMES, labelled_frame, odd_schema
from pytest import approx
from rich.cells import cell_len
from sklearn import metrics as reference

from growboost.export import graph_bytes
from growboost.serve import Predictor
from growboost.serve.analysis.evaluate import evaluate_table
from growboost.serve.analysis.sample import LabelledRows, Sampler
from growboost.tables import as_table


def test_weighted_figures_over_many_chunks_leave_out_rows_with_no_target(evaluate, monkeypatch):
    monkeypatch.setattr("growboost.tables.core.table.CHUNK_VALUES", 800)
    model = make_model(targets=("a", "b"), weight="w")
    frame, scores = labelled_frame(model, 450)
    holed = frame.with_columns(pl.when(pl.int_range(450) >= 150).then("b"))
    figures = evaluate(model, holed, "--json")
    assert (figures["rows"], figures["rows_without_target"], figures["in_sample"]) == (300, 150, False)
    for index, part in enumerate(figures["targets"]):
        y, weight = frame[part["name"]][150:], frame["w"][150:]
        for key, predicted in (("value", scores[150:, index]), ("baseline", np.zeros(300))):
            expected = reference.root_mean_squared_error(y, predicted, sample_weight=weight)
            assert part["rmse"][key] == approx(expected, rel=1e-5)


@pytest.mark.parametrize(("positive", "label"), [(0, "no"), (1, "yes")])
def test_the_exported_threshold_decides_the_labels(evaluate, cli, tmp_path, positive, label):
    model = make_model("binary", positive=positive)
    frame, scores = labelled_frame(model, 500)
    threshold = round(float(np.quantile(scores[:, positive], 0.9)), 3)
    figures = evaluate(model, frame, "--json", threshold=threshold, inputs="named")
    labels = Predictor(tmp_path / "model.onnx").predict(frame)
    assert (figures["threshold"], figures["positive_class"]) == (threshold, label)
    assert figures["metrics"]["recall"]["value"] == approx(reference.recall_score(frame["y"], labels, pos_label=label))
    assert np.mean(labels == label) == approx(0.1, abs=0.02)
    assert re.search(f"Positive class +{label}", cli("inspect", tmp_path / "model.onnx").out)
    assert f"> {threshold} " in evaluate(model, frame, threshold=threshold).out


def test_interleaved_queries_are_judged_whole_across_chunks(evaluate, monkeypatch):
    monkeypatch.setattr("growboost.tables.core.table.CHUNK_VALUES", 400)
    model = make_model("ranking")
    frame, scores = labelled_frame(model, 240)
    queries = [rows for _, rows in frame.with_columns(score=scores[:, 0]).group_by("query") if rows["y"].max() > 0]
    expected = np.mean([reference.ndcg_score([2 ** rows["y"] - 1], [rows["score"]], k=5) for rows in queries])
    figures = evaluate(model, frame, "--json")
    assert (figures["queries"], figures["metrics"]["ndcg@5"]["value"]) == (len(queries), approx(expected))


def test_intervals_resample_entities_where_the_table_names_them(evaluate, monkeypatch):
    monkeypatch.setattr("growboost.tables.core.table.CHUNK_VALUES", 4000)
    model = make_model(entity="person")
    frame = pl.concat([labelled_frame(model, 150)[0].with_row_index("person")] * 9)
    whole, single = (evaluate(model, rows, "--json") for rows in (frame, frame.drop("person")))
    widths = [figures["metrics"]["mae"]["high"] - figures["metrics"]["mae"]["low"] for figures in (whole, single)]
    assert whole["entities"] == 150 and widths[0] / widths[1] == approx(3, rel=0.25)
    assert 'no column "person"' in evaluate(model, frame.drop("person")).out


def test_the_training_table_is_in_sample_in_any_format_and_order(cli, tmp_path):
    frame = labelled_frame(make_model(), 300)[0].with_columns(pl.when(pl.int_range(300) > 3).then("y"))
    frame.write_csv(tmp_path / "train.csv")
    frame.reverse().write_parquet(tmp_path / "same.parquet")
    frame.with_columns(pl.col("x0") + 1).write_csv(tmp_path / "other.csv")
    model, graph = tmp_path / "model.growboost", tmp_path / "model.onnx"
    cli(
        "train",
        tmp_path / "train.csv",
        "--target",
        "y",
        "--model",
        "grownet",
        "--set",
        "n_stages=1",
        "--device",
        "cpu",
        "-o",
        model,
    )
    cli("export", model, "-o", graph)
    assert "In-sample" in cli("evaluate", graph, tmp_path / "same.parquet").out
    assert "In-sample" not in cli("evaluate", graph, tmp_path / "other.csv").out


def test_a_column_that_arrives_empty_is_named_beside_the_figures(evaluate):
    model = make_model()
    frame = labelled_frame(model, 100)[0].with_columns(x0=pl.lit(None, pl.Float64))
    assert '"x0" in 100.0% of rows' in evaluate(model, frame).out


def test_importance_matches_plain_shuffling_and_is_zero_for_an_unread_column(evaluate):
    model = make_model(n_categorical=1)
    [member] = model.members
    weights = member.body.input_weights.copy()
    weights[:3] = 0  # The channels of x0.
    member = dataclasses.replace(member, body=dataclasses.replace(member.body, input_weights=weights))
    model = with_probe(dataclasses.replace(model, members=(member,)))
    frame, scores = labelled_frame(model, 4000)
    columns = evaluate(model, frame, "--json", "--importance")["importance"]["columns"]
    assert columns[-1] == {"name": "x0", "loss": 0, "spread": 0}
    for column in columns[:-1]:
        shuffled = frame_inputs(frame.with_columns(pl.col(column["name"]).shuffle(0)), model.schema)
        worse = reference.root_mean_squared_error(frame["y"], reference_scores(model, *shuffled))
        assert column["loss"] == approx(worse - reference.root_mean_squared_error(frame["y"], scores), rel=0.15)
        assert 0 < column["spread"] < column["loss"]


def test_importance_is_the_same_with_or_without_a_sample_for_the_figures(monkeypatch):
    monkeypatch.setattr("growboost.serve.analysis.importance.MAX_ROUND_ROWS", 100)
    model = make_model("ranking")
    predictor, table = Predictor(graph_bytes(model)), as_table(labelled_frame(model, 3000)[0])
    whole, *sampled = (evaluate_table(predictor, table, importance=True, sample_rows=n) for n in (None, 200, 1000))
    assert 480 < whole.figures["importance"]["rows"] <= 500
    assert all(evaluation.figures["importance"] == whole.figures["importance"] for evaluation in sampled)


@given(groups=st.lists(st.integers(0, 30), min_size=1), chunk_rows=st.integers(1, 20), n_rows=st.integers(1, 15))
def test_a_sample_is_the_first_whole_queries_however_it_is_chunked(groups, chunk_rows, n_rows):
    numbers = np.arange(len(groups))[:, None]
    rows, sampler = LabelledRows(numbers, numbers, numbers, None, numbers, np.array(groups, np.uint64)), Sampler(n_rows)
    for start in range(0, len(rows), chunk_rows):
        sampler.add(rows[start : start + chunk_rows])
    expected = []
    for query in sorted(set(groups)):
        members = [number for number, group in enumerate(groups) if group == query]
        if len(expected) + len(members) > n_rows:
            expected = expected or members[:n_rows]
            break
        expected += members
    assert sampler.sample().head(n_rows).y[:, 0].tolist() == expected


def test_names_are_printed_as_aligned_text_and_given_back_exactly_in_json(evaluate):
    model = make_model(schema=odd_schema(7))
    frame, _ = labelled_frame(model, 200)
    printed = evaluate(model, frame, "--importance").out
    assert "\x1b" not in printed and "\\x1b[2Jtwo\\nlines" in printed and ODD_NAMES[2] in printed
    by_class = printed.split("\n\n")[2].splitlines()
    assert len(by_class) == 8 and len(set(map(cell_len, by_class))) == 1
    figures = evaluate(model, frame, "--importance", "--json")
    assert {column["name"] for column in figures["importance"]["columns"]} == set(ODD_NAMES)


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ("regression", lambda frame: frame.drop("y"), "'y'"),
        ("regression", lambda frame: frame.clear(), "no row with a value for 'y'"),
        ("regression", lambda frame: frame.with_columns(w=0.0), "Every weight in column 'w'"),
        ("binary", lambda frame: frame.with_columns(y=pl.lit("maybe")), "not one of the model's classes"),
        ("ranking", lambda frame: frame.with_columns(y=0), "grade above 0"),
    ],
)
def test_a_table_that_cannot_be_judged_gets_one_sentence(evaluate, task, change, message):
    model = make_model(task, weight="w")
    outcome = evaluate(model, change(labelled_frame(model, 30)[0]), fails=True)
    assert message in outcome.err and outcome.out == "" and len(outcome.err.splitlines()) == 1


def test_importance_needs_nothing_from_the_train_extra(evaluate, tmp_path):
    model = make_model(quantiles=(0.1, 0.5, 0.9))
    expected = evaluate(model, labelled_frame(model, 100)[0], "--importance", "--json")
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'numba', 'sklearn', 'scipy', 'onnx', 'matplotlib']));"
        "from growboost.cli.main import main; sys.exit(main())"
    )
    arguments = ["evaluate", "model.onnx", "rows.parquet", "--importance", "--json"]
    assert json.loads(subprocess.check_output([sys.executable, "-c", program, *arguments], cwd=tmp_path)) == expected
