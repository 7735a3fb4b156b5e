"""Two processes with unequal shares of a table. Each runs this file."""

import json
import math
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from gpu_rig import Rig
from grownet_cases import make_problem

from growboost.train.core.run import Listener, Run
from growboost.train.ensemble.scoring import score
from growboost.train.grownet.backend import distributed
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.loop import ladder
from growboost.train.pipeline.kinds import fit_members
from growboost.train.runtime.processes import JOINED, Processes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The loopback interface has another name.")


class Ears(Listener):
    def __init__(self):
        self.messages = []
        self.note = self.warn = self.messages.append


def train_share(rank, folder):
    """The second process has a sixth of the rows, whose targets are higher by 6."""
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    assert distributed.total(1) == 1  # A group of the caller's own is left alone.
    JOINED.set(Processes(rank, 2))
    problem, owner = make_problem(), np.arange(600) // 500
    whole = replace(problem.train, y=problem.train.y + 6 * owner[:, None])
    share = replace(problem, train=whole.take(np.flatnonzero(owner == rank)), sample=whole, valid=None)
    outcomes = {}

    def train(name, deadline=math.inf, **parameters):
        settings, ears = GrowNetSettings(n_stages=2, d_hidden=16, batch_norm=True, **parameters), Ears()
        members = fit_members(settings, share, Run(listener=ears, deadline=deadline)).members
        errors = score(members, problem.schema, problem.valid.features) - problem.valid.y
        outcomes[name] = {"errors": errors.tolist(), "said": " ".join(ears.messages)}

    def fail(*arguments):
        raise RuntimeError("planted")

    train("cpu", device="cpu")
    train("late", deadline=(math.inf, 0)[rank], device="cpu", correct_epochs=10)
    if not torch.cuda.is_available():
        monkeypatch = pytest.MonkeyPatch()
        rig = Rig(monkeypatch)
        monkeypatch.setattr(ladder, "SMALL_WORK", 0)
        train("graph")
        ladder._verdicts.clear()
        if rank == 1:
            rig.failing_captures = range(1000)
        train("eager")
        if rank == 1:
            monkeypatch.setattr(ladder, "open_gpu", fail)
        train("no gpu")
    (folder / f"{rank}.json").write_text(json.dumps(outcomes))
    torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(sys.path)}
    processes = [subprocess.Popen([sys.executable, __file__, rank, folder], env=environment) for rank in "01"]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]


def test_every_row_counts_alike_and_both_end_with_the_same_model(outcomes):
    first, second = (own["cpu"]["errors"] for own in outcomes)
    assert first == second
    assert np.mean(first) == pytest.approx(1, abs=0.4)


def test_both_stop_after_the_same_step_when_one_is_late(outcomes):
    assert outcomes[0]["late"]["errors"] == outcomes[1]["late"]["errors"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="A real GPU runs the kernels, so the interpreter is off.")
def test_a_fault_in_one_process_takes_both_down_to_the_same_rung_and_model(outcomes):
    for own in outcomes:
        assert "with fused kernels in a CUDA graph" in own["graph"]["said"]
        assert "slower" not in own["graph"]["said"]  # The rig would refuse to record an all-reduce.
        assert "with eager fused kernels" in own["eager"]["said"]
        assert "in process 1, CUDA error" in own["eager"]["said"]
        assert "in process 1, planted" in own["no gpu"]["said"]
        assert own["graph"]["errors"] == own["eager"]["errors"] == outcomes[0]["graph"]["errors"]
        assert own["no gpu"]["errors"] == own["cpu"]["errors"]


if __name__ == "__main__":
    train_share(int(sys.argv[1]), Path(sys.argv[2]))
