"""Two processes with unequal shares of a table. Each runs this file."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from grownet_cases import make_problem

from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.grownet.backend import distributed
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.pipeline.kinds import fit_members
from growboost.train.runtime.processes import JOINED, Processes


def train_share(rank, folder):
    """The second process has a sixth of the rows, whose targets are higher by 6."""
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    assert distributed.total(1) == 1  # A group of the caller's own is left alone.
    JOINED.set(Processes(rank, 2))
    problem, owner = make_problem(), np.arange(600) // 500
    whole = replace(problem.train, y=problem.train.y + 6 * owner[:, None])
    problem = replace(problem, train=whole.take(np.flatnonzero(owner == rank)), sample=whole)
    settings = GrowNetSettings(n_stages=2, d_hidden=16, batch_norm=True, device="cpu")
    members = fit_members(settings, replace(problem, valid=None), Run()).members
    np.save(folder / f"{rank}.npy", score(members, problem.schema, problem.valid.features) - problem.valid.y)
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="The loopback interface has another name.")
def test_every_row_counts_alike_and_both_end_with_the_same_model(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(sys.path)}
    processes = [subprocess.Popen([sys.executable, __file__, rank, tmp_path], env=environment) for rank in "01"]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in "01")
    assert np.array_equal(first, second)
    assert first.mean() == pytest.approx(1, abs=0.4)


if __name__ == "__main__":
    train_share(int(sys.argv[1]), Path(sys.argv[2]))
