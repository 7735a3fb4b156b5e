"""Interrupted runs, alone and under torchrun."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from paths import QUICK

from growboost.models import load_model
from growboost.train.runtime.checkpoints import CheckpointFolder

MODEL, FOLDER = Path("model.growboost"), Path("model.growboost.checkpoint")
TRAIN = ("train", "t.csv", "--target", "y")
OPTIONS = {
    "grownet": (*QUICK["grownet"], "--set", "n_stages=4"),
    "rgf": QUICK["rgf"],
    "blend": ("--model", "blend", "--preset", "fast", "--device", "cpu", "--set", "grownet__n_stages=2"),
    "time": (*QUICK["grownet"], "--time", "z"),
}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    frame = pl.DataFrame({"x": x, "z": z, "kind": ["a", "b"] * 200, "y": x - z + 0.5 * noise})
    frame.write_csv("t.csv")
    return frame


@pytest.fixture
def saves(monkeypatch):
    """Counts checkpoints, and sends this process `saves.signal` after the one whose number is `saves.stop_after`."""
    save = CheckpointFolder.save

    def counted(self, name, state):
        save(self, name, state)
        counted.count += 1
        if counted.count == counted.stop_after:
            signal.raise_signal(counted.signal)

    counted.count, counted.stop_after, counted.signal = 0, None, signal.SIGINT
    monkeypatch.setattr(CheckpointFolder, "save", counted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    yield counted
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("kind", OPTIONS)
def test_resuming_ends_with_the_uninterrupted_model_and_redoes_nothing(cli, saves, kind):
    by_stage = kind in ("grownet", "time")  # A forest saves by the clock, so its checkpoints cannot be counted.
    assert "no checkpoint; starting afresh" in cli(*TRAIN, *OPTIONS[kind], "--resume").err
    expected, n_saves = MODEL.read_bytes(), saves.count
    MODEL.write_text("earlier")
    saves.count, saves.stop_after = 0, (n_saves + 1) // 2 if by_stage else 1
    stopped = cli(*TRAIN, *OPTIONS[kind], fails=True)
    assert stopped.status == 130 and "--resume" in stopped.err and MODEL.read_text() == "earlier"
    assert "Resuming" in cli(*TRAIN, *OPTIONS[kind], "--resume").err
    assert MODEL.read_bytes() == expected and not FOLDER.exists()
    if by_stage:
        assert saves.count == n_saves


def test_a_checkpoint_serves_only_its_own_run(cli, saves, table):
    saves.stop_after, saves.signal = 1, signal.SIGTERM
    command = (*TRAIN, *OPTIONS["grownet"])
    stopped = cli(*command, fails=True)
    assert stopped.status == 143 and "no model was written" in stopped.err
    assert "other settings" in cli(*command, "--set", "dropout=0.01", "--resume", fails=True).err
    for other in (table.reverse(), table.with_columns(y=-pl.col("y")), table.with_columns(x=pl.col("x").reverse())):
        other.write_csv("t.csv")
        assert "other data" in cli(*command, "--resume", fails=True).err

    table.write_csv("t.csv")
    (state,) = FOLDER.iterdir()
    state.write_bytes(state.read_bytes()[:-9])
    assert "cannot be read; leave out --resume" in cli(*command, "--resume", fails=True).err
    (FOLDER / "notes.txt").write_text("mine")
    cli(*command)
    assert [path.name for path in FOLDER.iterdir()] == ["notes.txt"]


def test_a_full_disk_leaves_the_earlier_model(cli, monkeypatch):
    def no_space(descriptor):
        raise OSError(28, "No space left on device")

    MODEL.write_text("earlier")
    monkeypatch.setattr(os, "fsync", no_space)
    assert "No space left" in cli(*TRAIN, *QUICK["grownet"], fails=True).err.splitlines()[-1]
    assert MODEL.read_text() == "earlier" and not list(Path().rglob("*.part"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.mark.skipif(sys.platform != "linux", reason="The loopback interface has another name.")
def test_two_processes_stop_when_one_dies_and_resume_under_torchrun(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = [sys.executable, "-m", "growboost.cli", *TRAIN, *QUICK["grownet"], "--set", "n_stages=6"]
    command += ["--set", "patience=None"]
    group = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    first, second = (
        subprocess.Popen(command, env=group | {"RANK": rank}, stderr=subprocess.PIPE, text=True) for rank in "01"
    )
    try:
        while not any(FOLDER.glob("*.state")) and first.poll() is None and second.poll() is None:
            time.sleep(0.01)
        second.kill()
        said = first.communicate(timeout=120)[1]
    finally:
        first.kill()
        second.kill()
    assert second.communicate()[1] == "" and "Traceback" not in said
    assert first.returncode == 1 and "Another training process stopped" in said and not MODEL.exists()

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    torchrun += [f"--master-port={free_port()}", "--no-python"]
    done = subprocess.run([*torchrun, *command, "--resume"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Resuming") == done.stderr.count("Wrote") == 1 and not FOLDER.exists()
    training = load_model(MODEL).training
    assert training.n_rows == 340 and training.validation["metrics"]["r2"]["value"] > 0.8
