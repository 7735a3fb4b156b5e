"""`growboost train`: what it says, what it refuses, and what it does about time."""

import re
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import torch
from paths import QUICK

from growboost.cli import progress as progress_module
from growboost.models import load_model
from growboost.train.ensemble.scoring import score
from growboost.train.runtime.checkpoints import CheckpointFolder


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    frame = pl.DataFrame({"x": x, "kind": ["a", "b"] * 100, "same": 1, "y": x + rng.normal(size=200)})
    frame.write_csv("t.csv")
    return frame


def train(cli, *options, kind="grownet", fails=False):
    return cli("train", "t.csv", "--target", "y", *QUICK[kind], *options, fails=fails)


def test_the_table_of_a_calibration_is_checked_for_drift_and_known_again(cli, table):
    train(cli, kind="rgf")
    table.with_columns(kind=None).write_csv("recent.csv")
    table.with_columns(kind=pl.lit("a")).write_csv("later.csv")
    assert '"kind" in 100' in cli("export", "model.growboost", "-o", "m.onnx", "--calibrate", "recent.csv").err
    assert "calibrated on this table" in cli("evaluate", "m.onnx", "recent.csv").out
    assert "calibrated on this table" not in cli("evaluate", "m.onnx", "later.csv").out


def test_it_opens_with_what_it_understood_and_ends_with_what_to_do(cli, tmp_path):
    outcome = train(cli, "-o", "my model.growboost")
    assert outcome.out == ""
    lines = [" ".join(line.split()) for line in outcome.err.splitlines()]
    assert lines[:5] == [
        "Task: regression, predicting 'y' (it holds numbers; --task overrides)",
        "Rows: 170 to train on",
        "Validation: 30 random rows",
        "Columns: 1 number, 1 category",
        "Left out: 'same' (constant)",
    ]
    assert all(words in outcome.err for words in ("on the CPU", "95% interval", "Baseline"))
    assert lines[-1].endswith("Next: growboost export 'my model.growboost' -o 'my model.onnx'")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my model.growboost", "t.csv"]


def test_the_seed_decides_the_file(cli, tmp_path):
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        train(cli, "-o", name, "--seed", seed)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes() != (tmp_path / "other").read_bytes()


def test_figures_on_the_training_rows_are_called_in_sample(cli, table):
    table.reverse().write_parquet("copy.parquet")
    assert "In-sample: 200 rows" in train(cli, "--valid", "copy.parquet").err
    table.head(50).write_parquet("part.parquet")
    assert "Validation: 50 rows" in train(cli, "--valid", "part.parquet").err


def test_the_model_names_the_validation_file_without_its_folders(cli, table, tmp_path):
    (tmp_path / "secret-client").mkdir()
    table.head(50).write_csv("secret-client/v.csv")
    train(cli, "--valid", tmp_path / "secret-client/v.csv")
    assert load_model("model.growboost").training.split == "the 50 rows of v.csv"
    assert b"secret-client" not in (tmp_path / "model.growboost").read_bytes()


def test_the_training_table_cannot_calibrate_its_model(cli):
    train(cli)
    refusal = cli("export", "model.growboost", "-o", "model.onnx", "--calibrate", "t.csv", fails=True).err
    assert "t.csv is the training table" in refusal


def test_two_classes_end_with_their_thresholds(cli, table):
    table.with_columns(y=pl.col("y") > 0).write_csv("t.csv")
    assert "Rows flagged" in train(cli).err


def test_a_small_table_may_go_once_it_has_been_read(cli, tmp_path, monkeypatch):
    t = np.arange(600)
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    pl.DataFrame({"t": t, "x": x, "y": x + 8.0 * ((t > 440) & (t < 510)) + 0.3 * noise}).write_csv("t.csv")
    monkeypatch.setattr(CheckpointFolder, "save", lambda *_: (tmp_path / "t.csv").unlink(missing_ok=True))
    assert "raw time is left out" in train(cli, "--time", "t").err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--drop", "kynd"], "whether you mean 'kind'"),
        (["--valid", "absent.csv"], "absent.csv"),
        (["--valid", "t.csv", "--time", "x"], "give one of them"),
        (["--set", "n_stage=3"], "the nearest is 'n_stages'"),
        (["--set", "n_stages"], "NAME=VALUE"),
        (["--set", "dropout=2"], "dropout must be"),
        (["--loss", "poisson"], "in row"),
        (["--model", "blend", "--set", "l2=1"], "the nearest is 'rgf__l2'"),
        (["--model", "rgf", "--group", "kind"], "do not support ranking"),
        (["--model", "rgf", "--target", "x"], "do not support several targets"),
        (["--model", "rgf", "--loss", "quantile"], "do not support quantiles"),
        (["--model", "blend", "--loss", "huber"], "--set grownet__loss=NAME"),
        (["--model", "blend", "--set", "quantiles=0.1,0.9"], "do not support quantiles"),
        (["--model", "blend", "--group", "kind"], "do not support ranking"),
        (["--model", "rgf", "--device", "cuda"], "trains on the CPU"),
        (["-o", "t.csv"], "also an input"),
        (["-o", "absent/model.growboost"], "Cannot write"),
        pytest.param(["--device", "cuda"], "cuda", marks=pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU")),
    ],
)
def test_a_mistake_is_one_sentence_and_harms_nothing(cli, tmp_path, options, words):
    (tmp_path / "model.growboost").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    last = cli("train", "t.csv", "--target", "y", *options, fails=True).err.splitlines()[-1]
    assert last.startswith("Error: ") and words in last
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_validation_file_is_no_output(cli, table):
    table.write_csv("valid")
    assert "also an input" in train(cli, "--valid", "valid", "-o", "valid", fails=True).err


def test_a_forest_refuses_torchrun_before_it_joins(cli, monkeypatch):
    for name, value in {"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    assert "do not support torchrun" in train(cli, kind="rgf", fails=True).err


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "growboost.train.grownet.fit", raising=False)
    assert "growboost[train]" in train(cli, fails=True).err


@pytest.mark.parametrize("kind", QUICK)
def test_raw_time_is_kept_only_if_the_latest_rows_say_so(cli, kind):
    rng, t = np.random.default_rng(0), np.arange(600)
    x = rng.normal(size=600)

    def fit(level, time):
        pl.DataFrame({"t": time, "x": x, "y": x + level + 0.3 * rng.normal(size=600)}).write_csv("t.csv")
        said = train(cli, "--time", "t", kind=kind).err
        assert "the latest 90 rows by 't'" in said
        return said, load_model("model.growboost")

    lasting_shift, passing_spike = 5.0 * (t > 300), 8.0 * ((t > 440) & (t < 510))
    said, model = fit(lasting_shift, t)
    assert "raw time is kept" in said and "t" not in model.schema.left_out
    said, model = fit(passing_spike, t)
    assert "raw time is left out" in said and "t" in model.schema.left_out
    cli("export", "model.growboost", "-o", "model.onnx")
    assert "in-sample" in cli("evaluate", "model.onnx", "t.csv").out.lower()
    said, model = fit(passing_spike, [date(2020, 1, 1) + timedelta(weeks=int(week)) for week in t])
    cycles = [number.cycle for number in model.members[0].encoder.numbers if number.column == 0]
    assert "raw time is left out" in said and cycles and None not in cycles


@pytest.mark.parametrize("kind", QUICK)
def test_the_latest_rows_are_trained_on_in_the_end(cli, kind):
    t = np.arange(400)
    y = 20.0 * (t % 2) + 10.0 * (t >= 340) + np.random.default_rng(0).normal(size=400)
    pl.DataFrame({"t": t, "kind": ["a", "b"] * 200, "y": y}).write_csv("t.csv")
    train(cli, "--time", "t", "--drop", "t", kind=kind)
    model = load_model("model.growboost")
    mean = score(model, model.schema, pl.DataFrame({"kind": ["a", "b"]})).mean()
    assert y[:340].mean() + 1 < mean < y[340:].mean()
    assert model.training.n_rows == 400 and model.training.validation["metrics"]["rmse"]["value"] > 9
    assert model.members[0].history.valid and model.training.baseline == pytest.approx([y.mean()])


@pytest.mark.parametrize("kind", QUICK)
def test_recent_rows_weigh_more_only_if_the_latest_rows_say_so(cli, kind):
    rng, t = np.random.default_rng(0), np.arange(600)
    x = rng.normal(size=600)
    lasting_change, passing_change = t > 350, (t > 400) & (t < 510)
    for changed, helps in ((lasting_change, True), (passing_change, False)):
        y = x + 5 * changed + 0.3 * rng.normal(size=600)
        pl.DataFrame({"t": t, "x": x, "y": y}).write_csv("t.csv")
        said = train(cli, "--time", "t", "--drop", "t", kind=kind).err
        assert ("with more weight on recent ones" in said) == helps
        model = load_model("model.growboost")
        level = score(model, model.schema, pl.DataFrame({"x": x})).mean()
        assert level > y.mean() + 1.5 if helps else level == pytest.approx(y.mean(), abs=0.4)


@pytest.mark.parametrize(
    "options",
    [
        ["--loss", "absolute_error", "--set", "n_stages=2", "--preset", "fast"],
        ["--model", "rgf", "--loss", "Abs", "--set", "max_leaf=30"],
        ["--model", "rgf", "--loss", "absolute_error", "--set", "max_leaf=30"],
        ["--model", "blend", "--set", "grownet_weight=0", "--loss", "absolute_error", "--set", "rgf__max_leaf=30"],
    ],
)
def test_the_fits_of_a_time_split_are_compared_by_the_named_loss(cli, options):
    rng, t = np.random.default_rng(0), np.arange(300)
    x = rng.normal(size=300)
    pl.DataFrame({"t": t, "x": x, "y": x + 0.3 * rng.normal(size=300) + 100 * (t % 20 == 0)}).write_csv("t.csv")
    said = cli("train", "t.csv", "--target", "y", "--time", "t", *options).err
    kept, timed, timeless = re.search(r"time is (kept|left out): .* is (\S+) with it and (\S+) without", said).groups()
    assert "the MAE is" in said
    mae = load_model("model.growboost").training.validation["metrics"]["mae"]["value"]
    assert float(timed if kept == "kept" else timeless) == pytest.approx(mae, rel=0.01)


@pytest.mark.parametrize("in_terminal", [False, True])
def test_progress_is_plain_lines_in_a_log_and_a_bar_in_a_terminal(in_terminal, capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress_module, "monotonic", lambda: now[0])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: in_terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress_module.progress("Fitting") as bar:
        for second in range(1, 13):
            now[0] = second
            bar.update(second / 20, f"[stage {second}]")
    shown = capsys.readouterr().err
    if in_terminal:
        assert "\x1b[" in shown and "[stage 12], 0:00:08 left" in shown
    else:
        assert shown == "Fitting 25% [stage 5], 0:00:15 left\nFitting 50% [stage 10], 0:00:10 left\n"
