"""The choice of threads follows a made-up clock, and never shows in the model."""

import numba
import numpy as np
import pytest
import torch
from grownet_cases import make_problem

from growboost.train.core.run import Run
from growboost.train.grownet.backend import threads
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.pipeline.kinds import fit_members


class Machine:
    """A clock that moves by what a step costs with the threads in use."""

    def __init__(self, monkeypatch, counts):
        self.now, self.count = 0.0, counts[-1]
        self.threads = threads.Threads(counts, lambda count: setattr(self, "count", count))
        monkeypatch.setattr(threads, "perf_counter", lambda: self.now)

    def run(self, costs, n_blocks):
        """Return the time taken over the least possible."""
        start = self.now
        for _ in range(n_blocks):
            with self.threads.block(48):
                self.now += costs[self.count]
        return (self.now - start) / n_blocks / min(costs.values())


@pytest.mark.parametrize("best", [1, 2, 4, 6])
def test_it_settles_on_the_quickest_count(best, monkeypatch):
    machine = Machine(monkeypatch, (1, 2, 4, 6))
    costs = {count: max(count / best, best / count) for count in (1, 2, 4, 6)}
    machine.run(costs, 30)
    assert machine.run(costs, 200) < 1.1


def test_it_leaves_a_busy_core_and_comes_back(monkeypatch):
    machine, quiet, busy = Machine(monkeypatch, (1, 2)), {1: 2, 2: 1}, {1: 2, 2: 8}
    for costs, best in ((quiet, 2), (busy, 1), (quiet, 2)):
        machine.run(costs, 2 * threads.LONGEST_WAIT + 2)
        assert machine.count == best


def test_lighter_work_is_not_taken_for_a_gain(monkeypatch):
    machine = Machine(monkeypatch, (1, 2))
    for work in (100, 10, 1):
        machine.threads.forget_pace()
        machine.run({1: 2 * work, 2: work}, 1)
        assert machine.count == 2


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="One core.")
def test_the_model_is_the_same_with_any_threads_and_their_counts_are_restored():
    def fit(n_threads):
        torch.set_num_threads(n_threads)
        settings = GrowNetSettings(n_stages=3, batch_size=100, device="cpu")
        network = fit_members(settings, make_problem("multiclass"), Run(0)).members[0].body
        assert (torch.get_num_threads(), numba.get_num_threads()) == (n_threads, for_numba)
        return network.input_weights

    for_torch, for_numba = torch.get_num_threads(), numba.get_num_threads()
    try:
        assert np.array_equal(fit(1), fit(2))
    finally:
        torch.set_num_threads(for_torch)
