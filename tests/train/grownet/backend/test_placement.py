"""Every tensor of a stage and of a proof stays on its device, which only a second device can show: the meta one."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gpu_rig import Rig
from grownet_cases import make_problem, make_setup
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from growboost.train.core.run import Run
from growboost.train.grownet import fit, predict
from growboost.train.grownet.backend.device import GPU_RUNGS, TRAINED_ON, Backend
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.config.schedule import StagePlan
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.kernels import plain
from growboost.train.grownet.loop import proof, validation
from growboost.train.grownet.loop.batches import RowSource, StreamedRows
from growboost.train.grownet.loop.blueprint import Blueprint
from growboost.train.grownet.loop.boost import run_stage
from growboost.train.grownet.loop.postprocess import fold_batch_norm
from growboost.train.grownet.loop.state import State
from growboost.train.grownet.network.weights import Shape
from growboost.train.losses.regression import QuantileLoss

META = torch.device("meta")
aten = torch.ops.aten


class Rules(TorchDispatchMode):
    """CUDA's rules, on the meta device, which has no values and so already refuses whatever would read them."""

    def __init__(self):
        super().__init__()
        self.recording, self.n_recorded = False, 0

    @contextmanager
    def replayed(self, step):
        def run():
            self.recording, self.n_recorded = True, self.n_recorded + 1
            step()
            self.recording = False

        yield run

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        devices = {leaf.device.type for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)}
        if self.recording:
            assert devices <= {"meta"}, f"{function} involves the host."
            assert torch.Tag.nondeterministic_seeded not in function.tags, f"{function} draws random numbers."
        assert len(devices) < 2 or function in (aten._to_copy.default, aten.copy_.default), f"{function} mixes devices."
        return result


class Blank(Rules):
    """What comes back to the host is all zero."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is aten._to_copy.default and args[0].is_meta and kwargs.get("device") == torch.device("cpu"):
            return torch.zeros(args[0].shape)
        return super().__torch_dispatch__(function, types, args, kwargs)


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
    setup = replace(setup, recorder=rules)
    monkeypatch.setattr(torch, "Generator", HostGenerator)
    arguments = (table, setup.batch_size, setup.recipe.n_bags, META)
    with torch.no_grad(), rules:
        for stage, source in enumerate([RowSource(*arguments), StreamedRows(*arguments, window_bytes=2000)], 1):
            plan = StagePlan(stage, stage, np.ones(1), np.ones(1))
            ensemble = run_stage(setup, source, State(ensemble), plan, 0, lambda n_steps: None)
        rows = validation.Evaluator(setup, table)
        assert rows.raw_scores(fold_batch_norm(setup, ensemble.average, rows.positions)).is_meta
    assert rules.n_recorded == 4


def test_the_rules_notice_a_copy_from_the_host():
    rules, raw = Rules(), torch.zeros(4, 1, device=META)
    loss, rules.recording = QuantileLoss((0.5,), torch.device("cpu")), True
    with rules, pytest.raises(AssertionError, match="involves the host"):
        loss.gradient(raw, raw)


def test_a_proof_keeps_to_its_device(monkeypatch):
    problem, rules = make_problem(n_rows=64), Blank()
    problem = replace(problem, schema=replace(problem.schema, quantiles=(0.1, 0.9)))
    blueprint = Blueprint(GrowNetSettings(n_stages=1, d_hidden=16), problem)
    monkeypatch.setattr(torch, "Generator", HostGenerator)
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: None)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(proof, "Recorder", lambda on_failure: rules)
    monkeypatch.setattr(proof, "_compare", lambda *arguments: None)
    with rules:
        proof.prove(Backend(GPU_RUNGS[2], META), blueprint)
    assert rules.n_recorded == 2 * proof.N_REPLAYED_STEPS


def test_held_out_rows_are_scored_on_the_gpu_that_trained_and_exact_scores_never(monkeypatch):
    Rig(monkeypatch)
    monkeypatch.setattr(fit, "choose_backend", lambda *arguments: Backend(GPU_RUNGS[-1]))
    problem = make_problem(n_rows=64)
    (member,) = fit.fit_grownet(GrowNetSettings(n_stages=1, d_hidden=16), problem, Run()).members
    scores = partial(predict.raw_scores, member, problem.schema, problem.valid.features)
    assert scores(exact=False) == pytest.approx(scores(), abs=1e-5)
    assert member.body in TRAINED_ON
    TRAINED_ON[member.body] = META
    with Blank():
        assert scores().all() and not scores(exact=False).any()


@pytest.mark.parametrize("shape", [Shape(1, 8, 1, 128, 160, 1), Shape(8, 40, 2, 128, 4000, 2000)])
def test_a_validation_batch_is_sized_by_bytes(shape):
    class Allocations(TorchDispatchMode):
        sizes = ()

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if not (function.is_view or function._schema.is_mutable or "view" in function.__name__):
                self.sizes += (result.nbytes,)
            return result

    weights = validation.Weights.zeros(shape, META)
    embedding = SimpleNamespace(load=lambda weights: None, forward=lambda batch: batch)
    setup = validation.Setup(Recipe(), None, embedding, FUSED, META, 1, 1.0)
    positions = torch.empty(1_000_000, shape.n_channels, device=META)
    with Allocations() as seen:
        next(validation.forward_passes(setup, weights, positions))
    heads = weights.heads.nbytes
    assert validation.GPU_BATCH_BYTES / 4 < sum(seen.sizes) - heads < validation.GPU_BATCH_BYTES * 1.1
