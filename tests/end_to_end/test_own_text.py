"""Plain onnxruntime, given the training file's own values, scores as the command line does."""

import numpy as np
import onnxruntime
import polars as pl
import pytest

from growboost.cli.main import main
from growboost.train.data.sources import reading


@pytest.mark.parametrize("sample_rows", [4000, 100])
def test_the_graph_knows_padded_categories_and_named_gaps(sample_rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reading, "sample_size", lambda n_columns: sample_rows)
    rng = np.random.default_rng(0)
    shelf, x = np.r_[np.arange(900) % 3, 3 + np.arange(100) // 5], rng.integers(-1, 5, 1000)
    texts = np.array([f"s{number}".ljust(6) for number in shelf], object)
    texts[:30] = "void"
    pl.DataFrame({"x": x, "shelf": texts.tolist(), "y": shelf + np.where(x < 0, 9.5, x)}).write_csv("t.csv")
    options = ["--model", "grownet", "--set", "n_stages=2", "--read", "gaps=-1,void"]
    assert main(["train", "t.csv", "--target", "y", *options]) == 0
    assert main(["export", "model.growboost", "-o", "m.onnx"]) == 0
    assert main(["predict", "m.onnx", "t.csv", "-o", "s.csv", "--strict"]) == 0
    inputs = {"numeric": x[:, None].astype(float), "categorical": texts[:, None]}
    (scores,) = onnxruntime.InferenceSession("m.onnx").run(["prediction"], inputs)
    np.testing.assert_allclose(scores[:, 0], pl.read_csv("s.csv")["prediction"], atol=1e-4)
