import numpy as np
import polars as pl
import pytest
from factories import frame_inputs, make_model, reference_scores
from labelled import labelled_frame
from pytest import approx
from sklearn import metrics as reference

from growboost.export import export_onnx
from growboost.serve import Predictor


def test_another_file_is_judged_on_the_same_rows_by_its_own_classes_and_threshold(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr("growboost.tables.core.table.CHUNK_VALUES", 1600)
    model, other = make_model("binary"), make_model("binary", seed=1, n_numeric=2, classes=("yes", "no"))
    frame, scores = labelled_frame(model, 900)
    theirs = reference_scores(other, *frame_inputs(frame, other.schema))[:, 0]
    export_onnx(other, tmp_path / "old.onnx", threshold=round(1 - float(np.quantile(theirs, 0.3)), 4))
    holed = frame.with_columns(pl.when(pl.int_range(900) % 3 == 0).then("y"))
    figures = evaluate(model, holed, "--json", "--against", tmp_path / "old.onnx")
    y, against = (frame["y"] == "yes").to_numpy()[::3], figures["against"]
    assert against.keys() == figures["metrics"].keys() and list(against["auc"]) == ["value", "low", "high"]
    expected = reference.log_loss(y, scores[::3, 1]) - reference.log_loss(y, theirs[::3])
    assert against["log_loss"]["value"] == approx(expected, abs=1e-5)
    their_recall = reference.recall_score(y, Predictor(tmp_path / "old.onnx").predict(frame)[::3] == "yes")
    assert figures["metrics"]["recall"]["value"] - against["recall"]["value"] == approx(their_recall)


def test_a_column_is_found_better_or_worse_or_the_same(evaluate):
    model = make_model()
    frame, scores = labelled_frame(model, 300)
    frame = frame.with_columns(zero=0.0, truth="y", copy=pl.Series(scores[:, 0]))
    assert 'This model is better than "zero"' in evaluate(model, frame, "--against", "zero").out
    assert 'This model is worse than "truth"' in evaluate(model, frame, "--against", "truth").out
    assert "no clear difference" in evaluate(model, frame, "--against", "copy").out


@pytest.mark.parametrize(
    ("task", "other", "message"),
    [
        ("regression", "holed", "'holed' of .* in row 3, but a comparison needs"),
        ("regression", "c0", "'c0' of .* is not a column of numbers"),
        ("regression", "nothing", "no column 'nothing'"),
        ("regression", "nothing.onnx", "no model file"),
        ("regression", "old.onnx", "two models of the same thing"),
        ("multiclass", "x0", "3 scores"),
    ],
)
def test_what_cannot_be_compared_gets_one_sentence(evaluate, task, other, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_model(task)
    export_onnx(make_model("binary"), "old.onnx")
    frame = labelled_frame(model, 30)[0].with_columns(holed=pl.when(pl.int_range(30) != 2).then(1.0))
    said = pl.Series(evaluate(model, frame, "--against", other, fails=True).err.splitlines())
    assert said.str.contains(message).to_list() == [True]
