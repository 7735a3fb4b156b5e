"""`growboost train` says truly which rows its figures are on, and warns of what flatters them."""

import numpy as np
import pandas as pd
import pytest

from growboost.models import load_model
from growboost.train.core.run import Listener, Run
from growboost.train.teaching.parts import Parts

FOREST = ("--model", "rgf", "--preset", "fast", "--set", "max_leaf=20")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(n_rows=300, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, n_rows))
    return pd.DataFrame({"x": x, "y": x + noise})


def train(cli, frame, *options, kind=FOREST):
    frame.to_parquet("t.parquet")
    return " ".join(cli("train", "t.parquet", "--target", "y", *kind, *options).err.split())


@pytest.mark.parametrize(("name", "inputs"), [(None, ["x"]), ("rank", ["x", "rank"])])
def test_an_index_is_a_feature_only_if_it_has_a_name(cli, name, inputs):
    train(cli, rows().sort_values("y", ignore_index=True).sample(frac=0.8, random_state=0).rename_axis(name))
    assert [column.name for column in load_model("model.growboost").schema.columns] == inputs


def test_a_model_that_reads_the_index_still_scores_it(cli):
    train(cli, rows().sample(frac=0.8, random_state=0), "--increasing", "__index_level_0__")
    assert len(load_model("model.growboost").schema.columns) == 2
    cli("export", "model.growboost", "-o", "model.onnx")
    assert len(cli("predict", "model.onnx", "t.parquet").out.splitlines()) == 241


@pytest.mark.parametrize(("who", "overlaps"), [(np.arange(300) // 3, False), (np.arange(300) % 100, True)])
def test_a_time_split_of_entities_warns_if_the_periods_overlap(cli, who, overlaps):
    said = train(cli, rows().assign(t=range(300), who=who), "--time", "t", "--entity", "who")
    assert "the 45 rows whose 'who' is newest by its first 't'" in said
    assert "only if it gains over 1%" in said
    assert ("170 of the 255 training rows are later" in said) == ("rows are later" in said) == overlaps


def test_folds_that_a_time_limit_leaves_out_are_counted_and_keep_their_rows(cli):
    said = train(cli, rows(), "--time-limit", 0.001, "--oof", "oof.csv", kind=("--set", "n_folds=5"))
    oof = pd.read_csv("oof.csv")
    assert (len(oof), oof["prediction"].count()) == (300, 60)
    assert "240 of the 300 rows of oof.csv are empty" in said
    assert load_model("model.growboost").training.split == "out-of-fold on 60 of the 300 rows"


def test_a_validation_table_that_shares_entities_or_rows_is_warned_of(cli):
    known, options = rows().assign(who=np.arange(300) // 3), ("--valid", "v.csv", "--entity", "who")
    rows(100, 1).assign(who=range(70, 170)).to_csv("v.csv", index=False)
    said = train(cli, known, *options)
    assert "30 of the 100 rows of v.csv share their 'who'" in said and "copies" not in said
    pd.concat([rows(60, 1), rows()[:40]]).to_csv("v.csv", index=False)
    said = train(cli, known, *options)
    assert "40 of the 100 rows of v.csv are copies" in said and "share their" not in said


def test_rows_that_are_equal_for_want_of_values_are_no_copies(cli):
    rows(100, 1).round({"x": 1}).to_csv("v.csv", index=False)
    assert "Warning" not in train(cli, rows().round({"x": 1}), "--valid", "v.csv")


def test_the_fits_of_several_jobs_name_their_device_once():
    notes, listener = [], Listener()
    listener.note = notes.append
    for quiet in (True, False, False):
        with Parts(Run(listener=listener), "", 1, 0, 1).part("fit", [0], quiet) as run:
            run.listener.once("On the CPU.")
    assert notes == ["On the CPU."]


def test_the_lift_table_names_its_unit_under_an_exposure(cli):
    train(cli, rows().abs().assign(years=np.linspace(0.5, 2, 300)), "--exposure", "years")
    cli("export", "model.growboost", "-o", "model.onnx")
    assert "Means are per unit of exposure" in " ".join(cli("evaluate", "model.onnx", "t.parquet").out.split())


def test_a_column_of_the_wrong_kind_is_blamed_as_a_whole(cli):
    train(cli, rows())
    cli("export", "model.growboost", "-o", "model.onnx")
    rows().assign(grade="B", tags=[["a", "b"]] * 300).to_parquet("v.parquet")
    command = ("evaluate", "model.onnx", "v.parquet")
    assert "not a column of numbers" in cli(*command, "--against", "grade", fails=True).err
    assert "a column of collections" in cli(*command, "--by", "tags", fails=True).err
