"""`export --mlflow` under real MLflow: loaded, registered in a local store, and served. `make hosts` runs these."""

import contextlib
import os
import signal
import subprocess
import sys
import sysconfig
import time

import numpy as np
import polars as pl
import pytest
from factories import frame_inputs, make_frame, make_model, reference_scores
from numpy.testing import assert_allclose
from servers import HOST, PATIENCE, Server

from growboost.export import export_onnx
from growboost.models import InputError, save_model
from growboost.serve.http.launch import listen

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
mlflow = pytest.importorskip("mlflow", reason="run `make hosts`")

MODEL = make_model("binary", members=("grownet", "rgf"), n_dates=1)
ROWS = make_frame(MODEL.schema, 60).with_columns(
    pl.col("x0").cast(pl.Int64), *(pl.when(pl.int_range(60) % 7 > 0).then(name) for name in ("x1", "when0", "c0"))
)
ROWS = ROWS.with_columns(pl.col(pl.String).replace("None", "a"))  # MLflow reads that word in a CSV as a gap.
EXPECTED = reference_scores(MODEL, *frame_inputs(ROWS, MODEL.schema))
COLUMNS = ["prediction", "probability_no", "probability_yes"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    work = tmp_path_factory.mktemp("mlflow")
    export_onnx(MODEL, work / "model.onnx", mlflow=work / "model")
    (work / "model.onnx").unlink()
    return work / "model"


@pytest.mark.parametrize("types", [{}, {"c0": "category", "x0": "Int32", "x1": "Float64"}, {"when0": "string"}])
def test_raw_frames_get_the_reference_scores(folder, types):
    frame = ROWS.to_pandas().astype(types).assign(other=1).set_axis(range(100, 160))
    scores = mlflow.pyfunc.load_model(str(folder)).predict(frame)
    assert list(scores.columns) == COLUMNS and scores.index.equals(frame.index)
    assert_allclose(scores[COLUMNS[1:]], EXPECTED, atol=1e-5)
    assert scores["prediction"].tolist() == [MODEL.schema.classes[index] for index in EXPECTED.argmax(axis=1)]


def test_the_signature_names_every_column(folder):
    signature = mlflow.models.get_model_info(str(folder)).signature
    assert signature.inputs.required_input_names() == [column.name for column in MODEL.schema.columns]
    assert signature.outputs.input_names() == COLUMNS
    assert [kind.name for kind in signature.outputs.input_types()] == ["string", "float", "float"]


def test_the_command_replaces_a_model_and_requires_nothing_that_trains(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("uv.lock", "pyproject.toml"):
        (tmp_path / name).write_text("# torch\n")
    for model in (make_model(), MODEL):
        save_model(model, "m.growboost")
        cli("export", "m.growboost", "-o", "m.onnx", "--mlflow", "out")
    assert list(mlflow.pyfunc.load_model("out").predict(ROWS.to_pandas()).columns) == COLUMNS
    requirements = (tmp_path / "out" / "requirements.txt").read_text().split()
    assert {line.partition("==")[0] for line in requirements} == {"growboost[cpu]", "mlflow"}
    assert not [path for path in (tmp_path / "out").glob("*") if path.is_file() and "torch" in path.read_text()]


@pytest.mark.parametrize(("name", "words"), [(".", "holds files"), ("notes.txt", "Cannot write an MLflow model")])
def test_a_folder_that_is_for_something_else_is_refused(tmp_path, name, words):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match=words):
        export_onnx(MODEL, tmp_path / "model.onnx", mlflow=tmp_path / name)
    assert os.listdir(tmp_path) == ["notes.txt"]


def test_a_registered_model_scores_the_same(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/store.db")
    with mlflow.start_run() as run:
        mlflow.log_artifacts(str(folder), "model")
        mlflow.register_model(f"{run.info.artifact_uri}/model", "churn")
    scores = mlflow.pyfunc.load_model("models:/churn/1").predict(ROWS.to_pandas())
    assert_allclose(scores[COLUMNS[1:]], EXPECTED, atol=1e-5)


@contextlib.contextmanager
def served(folder):
    with listen(HOST, 0) as free:
        server = Server(free.getsockname()[1])
    options = ["-m", str(folder), "--host", HOST, "--port", str(server.port), "--env-manager", "local"]
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    command = [sys.executable, "-m", "mlflow", "models", "serve", *options]
    with subprocess.Popen(command, cwd=folder.parent, env=environment, start_new_session=True) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not is_up(server):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            yield server
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def is_up(server):
    with contextlib.suppress(ConnectionError):
        return server.get("/ping").status == 200


def test_mlflows_server_scores_json_and_csv_and_names_a_bad_value(folder):
    as_json, records = {"Content-Type": "application/json"}, ROWS.to_dicts()
    with served(folder) as server:
        replies = [
            server.post("/invocations", {"dataframe_records": records}, as_json),
            server.post("/invocations", ROWS.write_csv().encode(), {"Content-Type": "text/csv"}),
        ]
        example = server.post("/invocations", (folder / "serving_input_example.json").read_bytes(), as_json)
        refusal = server.post("/invocations", {"dataframe_records": [records[1] | {"x2": "lots"}]}, as_json)
    for reply in replies:
        scores = np.array([[row[name] for name in COLUMNS[1:]] for row in reply.json["predictions"]])
        assert_allclose(scores, EXPECTED, atol=1e-5)
    assert list(example.json["predictions"][0]) == COLUMNS
    assert refusal.status == 400 and "Column 'x2'" in refusal.json["message"]
