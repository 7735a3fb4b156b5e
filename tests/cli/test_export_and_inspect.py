"""`growboost export` and `growboost inspect`, on models that need no training."""

import dataclasses
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from factories import make_frame, make_model
from labelled import labelled_frame

from growboost.export import graph_bytes
from growboost.models import save_model
from growboost.serve import Predictor


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_model("binary", members=("grownet", "rgf"), left_out={"id\x1b[2J": "id-like"})
    validation = {"metrics": {"log_loss": {"value": 0.25}, "auc": {"value": float("nan")}}}
    model = dataclasses.replace(model, training=dataclasses.replace(model.training, validation=validation))
    save_model(model, "model.growboost")
    return model


def test_another_process_exports_the_same_bytes(model, tmp_path):
    command = [sys.executable, "-m", "growboost.cli", "export", "model.growboost", "-o", "model.onnx"]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "123"}, check=True, capture_output=True)
    assert (tmp_path / "model.onnx").read_bytes() == graph_bytes(model)


def test_every_option_reaches_the_file(cli, model, tmp_path):
    frame = make_frame(model.schema, 300)
    positive = Predictor(graph_bytes(model)).predict_proba(frame)[:, 1]
    frame.with_columns(y=np.where(positive > np.quantile(positive, 0.8), "yes", "no")).write_csv("recent.csv")
    options = "--inputs named --input-dtype float32 --triton repository --threshold 0.2 --calibrate recent.csv"
    assert "fitted on 300 rows" in cli("export", "model.growboost", "-o", "churn.onnx", *options.split()).err
    metadata = json.loads(cli("inspect", tmp_path / "repository/churn/1/model.onnx", "--json").out)
    assert metadata["inputs"][0] == {"name": "x0", "type": "float32", "columns": ["x0"]}
    assert metadata["threshold"] == 0.2
    assert Predictor("churn.onnx").predict_proba(frame)[:, 1].mean() == pytest.approx(0.2, abs=0.02)
    shown = cli("inspect", "churn.onnx").out
    assert f"intercept {metadata['calibration']['intercept'][1]:.4g}; fitted on 300 rows" in shown
    assert "log_loss 0.25 (before the threshold and the calibration)" in shown
    for output in ("recent.csv", "model.growboost"):
        assert "also an input" in cli("export", "model.growboost", "-o", output, *options.split(), fails=True).err


def test_both_kinds_of_file_give_the_same_strict_json(cli):
    cli("export", "model.growboost", "-o", "model.onnx")
    text = cli("inspect", "model.onnx", "--json").out
    assert text == cli("inspect", "model.growboost", "--json").out
    metadata = json.loads(text, parse_constant=pytest.fail)
    expected = {"task": "binary", "target": "y", "group": None, "weight": None, "classes": ["no", "yes"]}
    expected |= {"numeric": ["x0", "x1", "x2"], "categorical": ["c0", "c1"], "outputs": ["prediction"]}
    assert {key: metadata[key] for key in expected} == expected
    assert [metadata["columns"][1][key] for key in ("type", "gap_rate", "usual")] == ["number", 0.1, [-3, 3]]


def test_inspect_shows_the_members_and_each_column_as_plain_text(cli):
    save_model(make_model(n_dates=1, n_levels=20), "dated.growboost")
    text = " ".join((cli("inspect", "model.growboost").out + cli("inspect", "dated.growboost").out).split())
    for part in (
        "GrowNet, 3 learners of 2 x 8 units",
        "RGF, 6 trees, 30 leaves",
        "log_loss 0.25",
        "id\\x1b[2J (id-like)",
        "c1 categorical[1] category 10.0% Zürich, 東京",
        "when0 numeric[3] datetime 0.0% 2023-01-01 00:00 to 2024-01-01 00:00",
        "and 12 more",
    ):
        assert part in text


@pytest.mark.parametrize("content", [b"", b"\x08\x08cut short", b'12345678{"cut short'])
def test_inspect_refuses_other_files(cli, tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    assert "other is damaged" in cli("inspect", "other", fails=True).err


def test_a_healthy_file_of_the_wrong_kind_is_not_called_damaged(cli, model):
    cli("export", "model.growboost", "-o", "graph")
    make_frame(model.schema, 3).write_csv("t.csv")
    assert "graph is an ONNX file; pass the .growboost" in cli("export", "graph", "-o", "again.onnx", fails=True).err
    assert "t.csv is not a model file" in cli("predict", "t.csv", "graph", fails=True).err


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("train t.csv --target y", "mine.csv"),
        ("train t.csv --target y", "other.ONNX"),
        ("export model.growboost", "other.growboost"),
        ("predict model.onnx t.csv", "other.growboost"),
        ("report model.growboost t.csv", "mine.parquet"),
    ],
)
def test_no_command_replaces_a_file_of_another_kind(cli, model, tmp_path, command, output):
    cli("export", "model.growboost", "-o", "model.onnx")
    labelled_frame(model, 30)[0].write_csv("t.csv")
    (tmp_path / output).write_text("mine")
    assert "end the name in" in cli(*command.split(), "-o", output, fails=True).err
    assert (tmp_path / output).read_text() == "mine"
