"""`growboost serve` as a process: workers, signals, what it prints, and what it refuses."""

import contextlib
import signal
import subprocess
import sys

import psutil
import pytest
from factories import make_model
from servers import HOST, PATIENCE, receive, serving_command, to_json

from growboost.export import export_onnx
from growboost.serve import Predictor
from growboost.serve.http.launch import listen

ROW = {"x0": 0.5, "x1": 1.0, "x2": 2.0, "c0": "a", "c1": "a"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "churn.onnx"
    export_onnx(make_model(), path)
    return path


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_finishes_requests_and_nothing_is_logged_or_left(path, workers, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    body, folders = to_json(ROW), {"TMPDIR": str(tmp_path), "HOME": str(tmp_path / "home")}
    with serving_command(path, "--workers", workers, environment=folders) as server:
        assert server.post("/predict?x0=private", ROW | {"x0": "private"}).status == 400
        assert server.post("/predict", ROW | {"x0": "private"}).status == 400
        with server.connect() as abandoned:
            abandoned.request("POST", "/predict", body[:5], {"Content-Length": len(body)})
        with server.connect() as unfinished, server.connect() as idle:
            idle.request("GET", "/v2/models/churn/ready")
            assert receive(idle).status == 200
            unfinished.request("POST", "/predict", headers={"Content-Length": len(body), "Expect": "100-continue"})
            assert b"100 Continue" in unfinished.sock.recv(100)
            server.process.terminate()
            assert idle.sock.recv(1) == b""  # The server has begun to stop.
            unfinished.send(body)
            assert receive(unfinished).json["prediction"] == pytest.approx(Predictor(path).predict(ROW)[0])
        assert server.process.wait(PATIENCE) == 0
        assert server.process.stdout.read() == ""
    assert not list(tmp_path.glob("growboost*")) and not (tmp_path / "home").exists()


def test_every_worker_reports_the_totals_of_all(path, tmp_path):
    @contextlib.contextmanager
    def paused(worker):
        worker.suspend()
        yield
        worker.resume()

    with serving_command(path, "--workers", "2", environment={"TMPDIR": str(tmp_path)}) as server:
        assert server.get("/v2/health/live").status == 200
        workers = [
            child for child in psutil.Process(server.process.pid).children() if "spawn_main" in str(child.cmdline())
        ]
        assert len(workers) == 2
        # Training had gaps in a tenth of x1. Six in a row could be chance; twelve are eleven too many.
        for worker in workers:
            with paused(worker):
                assert server.post("/predict", [ROW | {"x1": None, "x2": 1e9, "c0": "new"}] * 6).status == 200
        for worker in workers:
            with paused(worker):
                metrics = server.metrics()
            assert metrics["growboost_request_seconds_count", "predict", "200"] == 2
            assert metrics["growboost_rows_total",] == metrics["growboost_gaps_total", "x1"] == 12
            assert metrics["growboost_out_of_range_total", "x2"] == 12
            assert metrics["growboost_unseen_categories_total", "c0"] == 12
            assert metrics["growboost_new_gaps", "x1"] == 11
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE) == 0


def test_workers_end_when_their_supervisor_is_killed(path, tmp_path):
    with serving_command(path, "--workers", "2", environment={"TMPDIR": str(tmp_path)}) as server:
        assert server.post("/predict", ROW).status == 200
        children = psutil.Process(server.process.pid).children()
        server.process.kill()
        try:
            server.process.communicate(timeout=PATIENCE)  # The pipe stays open while any worker lives.
        finally:
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
        with pytest.raises(ConnectionError):
            server.get("/v2/health/live")
    assert not list(tmp_path.glob("growboost*"))


@pytest.mark.parametrize(
    ("option", "value"), [("--name", "a/b"), ("--workers", 0), ("--workers", 9999), ("--port", 70_000), ("--host", "")]
)
def test_a_bad_option_is_named(cli, path, option, value):
    assert option in cli("serve", path, option, value, fails=True).err


def test_several_workers_need_a_temporary_folder(path, tmp_path):
    code = "import sys, tempfile; from growboost.cli.main import main; tempfile.tempdir = 'absent'; sys.exit(main())"
    command = [sys.executable, "-c", code, "serve", path, "--port", "0", "--workers", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1 and "set TMPDIR" in done.stderr.splitlines()[-1]


def test_a_port_in_use_and_a_missing_file_are_one_sentence(cli, path):
    with listen(HOST, 0) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on {HOST}, port {port}" in cli("serve", path, "--port", port, fails=True).err
    assert "no model file" in cli("serve", path.with_name("absent.onnx"), fails=True).err
