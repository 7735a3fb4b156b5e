"""`growboost predict`, on models that need no training."""

import io

import numpy as np
import polars as pl
import pytest
from factories import frame_inputs, make_frame, make_model, reference_scores

from growboost.export import export_onnx


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("growboost.tables.core.table.CHUNK_VALUES", 800)
    monkeypatch.setattr("growboost.serve.scoring.batch.SCORES_A_WRITE", 120)


def prepare(model, n_rows=250, odd=0.0):
    """Write model.onnx, new.csv and new.parquet; return the rows and their reference scores."""
    export_onnx(model, "model.onnx")
    frame = make_frame(model.schema, n_rows, odd=odd).with_columns(id=pl.int_range(n_rows).cast(pl.String).str.zfill(4))
    frame.write_csv("new.csv")
    frame.write_parquet("new.parquet")
    return frame, reference_scores(model, *frame_inputs(frame, model.schema))


@pytest.mark.parametrize("source", ["new.csv", "new.parquet"])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet", None])
def test_one_row_comes_out_for_each_that_goes_in(cli, source, output):
    frame, expected = prepare(make_model("multiclass", n_dates=1), odd=0.1)
    outcome = cli("predict", "model.onnx", source, "--keep", "id", *(["-o", output] if output else []))
    if output == "out.parquet":
        scored = pl.read_parquet(output)
    else:
        scored = pl.read_csv(output or io.StringIO(outcome.out), schema_overrides={"id": pl.String})
    assert scored.columns == ["id", "prediction", "probability_apple", "probability_fig", "probability_pear"]
    assert scored["id"].to_list() == frame["id"].to_list()
    assert scored["prediction"].to_list() == [("apple", "fig", "pear")[index] for index in expected.argmax(axis=1)]
    np.testing.assert_allclose(scored[:, 2:], expected, atol=1e-5)
    assert "Scored 250 rows on the CPU" in outcome.err


@pytest.mark.parametrize(
    ("options", "header"),
    [
        ({}, "prediction"),
        ({"targets": ("a", "b")}, "prediction_a,prediction_b"),
        ({"quantiles": (0.1, 0.9)}, "prediction_q0.1,prediction_q0.9"),
        ({"task": "binary", "classes": (False, True)}, "prediction,probability_false,probability_true"),
        ({"task": "binary", "classes": (-1, 10)}, "prediction,probability_-1,probability_10"),
        ({"task": "binary"}, "prediction,probability_no,probability_yes"),
    ],
)
def test_a_table_with_no_rows_gives_the_header(cli, options, header):
    prepare(make_model(**options), 0)
    assert cli("predict", "model.onnx", "new.csv").out == header + "\n"


def test_reasons_follow_the_prediction_and_add_up_to_it(cli):
    prepare(make_model(), 5)
    scored = pl.read_csv(io.StringIO(cli("predict", "model.onnx", "new.csv", "--explain", 1).out))
    assert scored.columns == ["prediction", "reason_1", "contribution_1", "contribution_rest", "baseline"]
    np.testing.assert_allclose(scored[:, 2:].sum_horizontal(), scored["prediction"], atol=1e-5)


def test_drift_is_counted_by_column_and_strict_refuses_it(cli, tmp_path):
    frame, _ = prepare(make_model())
    assert "differ" not in cli("predict", "model.onnx", "new.csv", "--strict").err
    frame[219, "c0"] = "Oslo"
    frame.with_columns(x1=None).write_parquet("drifted.parquet")
    frame.with_columns(x1=None, c0=pl.lit("a")).write_parquet("empty.parquet")
    lines = cli("predict", "model.onnx", "drifted.parquet").err.splitlines()
    assert lines[-2:] == ["  'x1'  new gaps: 225 (90.0%)", "  'c0'  unseen categories: 1 (0.4%)"]
    for source, message in [("drifted", "'c0' has a category that training never saw in row 220"), ("empty", "'x1'")]:
        assert message in cli("predict", "model.onnx", f"{source}.parquet", "--strict", "-o", "out.csv", fails=True).err
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new.csv", "-o", "new.csv"], "also an input"),
        (["new.csv", "-o", "model.onnx"], "also an input"),
        (["absent.csv", "-o", "out.csv"], "absent.csv"),
        (["new.csv", "-o", "out.csv", "--keep", "idd"], "'id'"),
        (["new.csv", "-o", "out.csv", "--explain", "0"], "1 or more"),
        (["new.csv", "-o", "out.csv", "--threads", "0"], "1 or more"),
        (["bad.parquet", "-o", "out.csv", "--keep", "prediction"], "cannot be kept"),
        (["bad.parquet", "-o", "out.csv"], "'x0' of bad.parquet holds 'abc' in row 231"),
    ],
)
def test_a_mistake_gets_one_sentence_and_harms_no_file(cli, tmp_path, arguments, message):
    frame, _ = prepare(make_model())
    frame.with_columns(prediction=1, x0=frame["x0"].cast(pl.String).scatter(230, "abc")).write_parquet("bad.parquet")
    (tmp_path / "out.csv").write_text("earlier")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    [line] = cli("predict", "model.onnx", *arguments, fails=True).err.splitlines()
    assert message in line
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
