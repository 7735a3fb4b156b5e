"""Whole fits through graphs that really replay, against eager ones."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from gpu_rig import Rig
from grownet_cases import make_problem

from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.grownet import fit as fit_module
from growboost.train.grownet.backend.device import GPU_RUNGS, HOST, Backend
from growboost.train.grownet.backend.replay import Recorder
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.loop import descent
from growboost.train.grownet.loop.batches import StreamedRows
from growboost.train.grownet.loop.steps import Correction

FUSED, PLAIN = GPU_RUNGS[:2], GPU_RUNGS[2:]
BRIEF = {"n_stages": 2, "d_hidden": 16, "n_bins": 4, "batch_size": 16, "min_epoch_steps": 1, "average_epochs": 0.5}
BRIEF |= {"grow_epochs": 1.0, "correct_epochs": 1.7, "device": "cpu"}


@pytest.fixture
def rig(monkeypatch):
    monkeypatch.setattr(descent, "BLOCK_STEPS", 2)
    return Rig(monkeypatch)


def scores_on(rung, rig, task="regression", **parameters):
    problem = make_problem(task, n_rows=48)
    problem = replace(problem, schema=replace(problem.schema, quantiles=parameters.get("quantiles", ())))
    rig.monkeypatch.setattr(fit_module, "choose_backend", lambda *arguments: Backend(rung, HOST, 128))
    fit = fit_module.fit_grownet(GrowNetSettings(**BRIEF | parameters), replace(problem, valid=None), Run())
    return score(fit.members, problem.schema, problem.valid.features)


@pytest.mark.parametrize(
    ("rungs", "task", "parameters"),
    [
        (FUSED, "multiclass", {"n_bags": 2, "n_layers": 2}),
        (FUSED, "ranking", {"loss": "lambdarank"}),
        (PLAIN, "regression", {"quantiles": (0.1, 0.9)}),
        (PLAIN, "regression", {"loss": "huber", "stacking": False}),
        (PLAIN, "ranking", {"loss": "softmax"}),
        (PLAIN, "binary", {"batch_norm": True, "n_layers": 2, "subsample": 0.7}),
    ],
)
def test_a_replayed_fit_equals_an_eager_one(rig, rungs, task, parameters):
    replayed, eager = (scores_on(rung, rig, task, **parameters) for rung in rungs)
    assert rig.n_captures == 4
    assert rig.n_replays >= 6
    assert eager.std(0).min() > 1e-3
    assert np.array_equal(replayed, eager)


def test_streamed_rows_replay_too(rig, monkeypatch):
    monkeypatch.setattr(fit_module, "open_source", lambda *arguments: StreamedRows(*arguments, window_bytes=500))
    assert np.array_equal(*(scores_on(rung, rig) for rung in PLAIN))


def test_the_rig_notices_a_mask_that_is_rebound_and_not_overwritten(rig, monkeypatch):
    def redraw(step, generator):
        step.known = torch.rand(step.known.shape, generator=generator).lt_(step.known_share)

    monkeypatch.setattr(Correction, "redraw", redraw)
    with pytest.raises(AssertionError, match="has been freed"):
        scores_on(PLAIN[0], rig)


def test_a_capture_that_fails_in_the_middle_of_a_fit_costs_only_speed(rig):
    rig.failing_captures = (2,)
    assert np.array_equal(*(scores_on(rung, rig) for rung in PLAIN))
    assert rig.n_captures == 3


def test_a_failed_capture_reports_its_first_error_and_keeps_no_memory(rig):
    errors, count = [], torch.zeros(1)
    with Recorder(errors.append).replayed(lambda: count.add_(1).item()) as step:
        for _ in range(3):
            step()
    assert count == 3
    assert ["not permitted" in str(error) for error in errors] == [True]
    rig.empty_cache()
    assert (rig.capturing, rig.pools) == (None, [])


@pytest.mark.parametrize(("seconds", "stages"), [(0, [1, 2]), (math.inf, [2])])
def test_quick_stages_share_a_checkpoint_and_the_last_is_always_saved(rig, seconds, stages, monkeypatch):
    saved = []
    monkeypatch.setattr(fit_module, "GPU_SECONDS_A_SAVE", seconds)
    monkeypatch.setattr(Run, "save", lambda run, state: saved.append(state["stage"]))
    scores_on(PLAIN[1], rig)
    assert saved == stages


def test_many_fits_hold_one_pool_and_one_stream(rig):
    for _ in range(3):
        scores_on(PLAIN[0], rig)
    assert (rig.n_captures, rig.most_pools, rig.n_streams) == (12, 1, 1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="No GPU.")
def test_many_fits_leak_no_memory_on_a_real_gpu():
    def reserved_after(n_fits):
        for _ in range(n_fits):
            fit_module.fit_grownet(GrowNetSettings(n_stages=3, device="cuda"), make_problem(), Run())
        return torch.cuda.memory_reserved()

    before = reserved_after(2)
    assert reserved_after(10) <= before + (1 << 24)
