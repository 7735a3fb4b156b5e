"""A model of a text and a list on other runtimes, given the raw strings."""

import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose
from reviews import ODD_TEXTS, reviews, tagged

from growboost.export import export_onnx
from growboost.train import RGFRegressor

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def estimator():
    texts, lists = reviews(500), tagged(500)
    x = pl.DataFrame({"review": texts["review"], "tags": lists["tags"]})
    return RGFRegressor(max_leaf=200, n_jobs=1, random_state=0).fit(x, texts["y"] + lists["y"])


@pytest.mark.parametrize(
    ("host", "script"),
    [
        (".venv-oldest", "run_onnxruntime.py"),
        (".venv-newest", "run_onnxruntime.py"),
        ("node_modules", "run_onnxruntime.mjs"),
    ],
)
def test_every_runtime_gives_the_trainers_scores(run_in, estimator, tmp_path, monkeypatch, host, script):
    monkeypatch.setenv("LC_ALL", "C")
    export_onnx(estimator, tmp_path / "model.onnx")
    texts = [*reviews(20, seed=1)["review"], *(text.replace("\0", " ") for text in ODD_TEXTS)]  # Node stops at a NUL.
    rows = pl.DataFrame({"review": texts, "tags": tagged(len(texts), seed=1)["tags"]})
    batches = [rows, rows[:-1], rows[20:21].with_columns(tags=pl.col("tags").list.head(0)), rows[:0]]
    cases = []
    for batch in batches:
        strings = batch.with_columns(pl.col("tags").list.join("\n")).to_numpy()
        tensor = {"name": "categorical", "type": "string", "shape": strings.shape, "data": strings.ravel().tolist()}
        cases.append({"path": str(tmp_path / "model.onnx"), "inputs": [tensor]})
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    *results, none = run_in(host, HERE / script, tmp_path / "cases.json")["results"]
    for batch, outputs in zip(batches, results, strict=False):
        assert_allclose(outputs["prediction"], estimator.predict(batch), atol=1e-5, rtol=0)
    assert none["prediction"] == []
