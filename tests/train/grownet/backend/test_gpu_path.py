"""What can be known of training on a GPU without one."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from grownet_cases import kernels_and_device, make_problem, make_setup
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from growboost.models import InputError
from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.grownet import fit as fit_module
from growboost.train.grownet.backend import device as device_module
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.config.schedule import StagePlan
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.kernels import plain
from growboost.train.grownet.loop import validation as validation
from growboost.train.grownet.loop.batches import RowSource, StreamedRows
from growboost.train.grownet.loop.boost import run_stage
from growboost.train.grownet.loop.postprocess import fold_batch_norm
from growboost.train.grownet.loop.state import State
from growboost.train.losses.regression import QuantileLoss
from growboost.train.pipeline.kinds import fit_members

META = torch.device("meta")
aten = torch.ops.aten


class Rules(TorchDispatchMode):
    """CUDA's rules, on the meta device, which has no values and so already refuses whatever would read them."""

    def __init__(self):
        super().__init__()
        self.recording, self.graphs = False, []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        devices = {leaf.device.type for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)}
        if self.recording:
            assert devices <= {"meta"}, f"{function} involves the host."
            assert torch.Tag.nondeterministic_seeded not in function.tags, f"{function} draws random numbers."
        assert len(devices) < 2 or function in (aten._to_copy.default, aten.copy_.default), f"{function} mixes devices."
        return result


class Graph:
    """As in PyTorch, the end of one graph takes the cuBLAS workspace from every other that is already recorded."""

    def __init__(self, rules):
        self.rules, self.alive, self.intact, self.n_replays = rules, True, True, 0

    def capture_begin(self, pool, capture_error_mode):
        assert pool is None or pool.alive
        self.rules.recording = True
        self.rules.graphs.append(self)

    def capture_end(self):
        self.rules.recording = False

    def pool(self):
        return self

    def replay(self):
        assert self.intact
        self.n_replays += 1

    def reset(self):
        self.alive = False
        for graph in self.rules.graphs:
            graph.intact = False


class HostGenerator(torch.Generator):
    """The meta device has none of its own."""

    def __new__(cls, device=None):
        return super().__new__(cls)


def launch(*arguments):
    """A Triton kernel sees only where each tensor starts."""
    assert all(value.is_meta and value.is_contiguous() for value in arguments if isinstance(value, torch.Tensor))


FUSED = SimpleNamespace(
    HAS_CHAIN=True,
    HAS_PASSES=False,
    serves=lambda *shape: True,
    **dict.fromkeys(("look_up", "look_up_backward", "update", "chain_forward", "chain_backward"), launch),
)


@pytest.mark.parametrize(
    ("task", "loss", "kernels", "parameters"),
    [
        *(("regression", loss, FUSED, {}) for loss in ("squared_error", "absolute_error", "huber", "poisson")),
        *(("ranking", loss, FUSED, {}) for loss in ("i_divergence", "pairwise", "lambdarank", "softmax")),
        ("regression", "quantile", FUSED, {"d_embedding": 0}),
        ("binary", "log_loss", plain, {"batch_norm": True, "n_layers": 2, "subsample": 0.5}),
        ("multiclass", "log_loss", FUSED, {"n_bags": 2, "n_layers": 2}),
    ],
)
def test_a_stage_keeps_to_its_device_and_its_steps_can_be_recorded(task, loss, kernels, parameters, monkeypatch):
    problem, rules = make_problem(task, n_rows=120), Rules()
    if loss == "quantile":
        problem = replace(problem, schema=replace(problem.schema, quantiles=(0.1, 0.9)))
    with torch.no_grad():
        setup, table, ensemble = make_setup(problem, Recipe(batch_size=32, **parameters), kernels, META, loss)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", partial(Graph, rules))
    monkeypatch.setattr(torch, "Generator", HostGenerator)
    monkeypatch.setattr(device_module, "_thread", threading.local())
    monkeypatch.setitem(validation.BATCH_ROWS, "meta", 64)
    arguments = (table, setup.batch_size, setup.recipe.n_bags, META)
    with torch.no_grad(), rules:
        for stage, source in enumerate([RowSource(*arguments), StreamedRows(*arguments, window_bytes=2000)], 1):
            plan = StagePlan(stage, stage, np.ones(3), np.ones(3))
            ensemble = run_stage(setup, source, State(ensemble), plan, 0, lambda n_steps: None)
        rows = validation.Evaluator(setup, table)
        assert rows.raw_scores(fold_batch_norm(setup, ensemble.average, rows.positions)).is_meta
    assert [(graph.alive, graph.n_replays) for graph in rules.graphs] == [(True, 0)] + [(False, 2)] * 4


def test_the_rules_notice_a_copy_from_the_host():
    rules, raw = Rules(), torch.zeros(4, 1, device=META)
    loss, rules.recording = QuantileLoss((0.5,), torch.device("cpu")), True
    with rules, pytest.raises(AssertionError, match="involves the host"):
        loss.gradient(raw, raw)


def test_a_fit_with_the_triton_kernels_agrees_with_the_cpus(monkeypatch):
    kernels, device = kernels_and_device("cuda")
    problem = make_problem("multiclass", n_rows=96)
    # Nothing may be drawn on the device, whose random numbers are not the CPU's; so a batch is the whole table.
    settings = GrowNetSettings(n_stages=2, d_hidden=16, n_bins=4, batch_size=96, dropout=0, gap_dropout=0)
    settings = replace(settings, grow_epochs=0.125, correct_epochs=0.25, average_epochs=0.1, learning_rate=0.03)

    def scores(device):
        members = fit_members(replace(settings, device=device), replace(problem, valid=None), Run()).members
        return score(members, problem.schema, problem.valid.features)

    expected = scores("cpu")
    monkeypatch.setattr(fit_module, "kernels_for", lambda *arguments: kernels)
    assert expected.std(0).min() > 0.05
    assert scores(device.type) == pytest.approx(expected, abs=1e-4 if device.type == "cpu" else 0.02)  # TF32.


def test_the_default_shapes_compile_and_fit_in_shared_memory(tmp_path):
    pytest.importorskip("triton")
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), "86", "1,64,256", "1,128,1024"]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    needs = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout.split()
    assert [0 < int(need) <= 99 * 1024 for need in needs] == [True, True]


def test_without_a_working_triton_a_gpu_gets_the_plain_kernels(monkeypatch):
    def fail(*arguments):
        raise RuntimeError("Failed to find C compiler.")

    warnings = []
    kernels, listener = kernels_and_device("cuda")[0], SimpleNamespace(warn=warnings.append)
    monkeypatch.setattr(kernels, "update", lambda values, gradient, mean, square, average, blocks, rate, share: None)
    assert device_module.kernels_for(META, listener) is kernels
    monkeypatch.setattr(kernels, "update", fail)
    assert device_module.kernels_for(META, listener) is plain
    assert warnings[0].endswith("Failed to find C compiler.")


def test_auto_passes_over_a_gpu_that_cannot_run_a_kernel(monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, ...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert device_module.pick_device("auto").type == "cpu"
    with pytest.raises(InputError, match="no kernel image is available; use the device cpu"):
        device_module.pick_device("cuda")
