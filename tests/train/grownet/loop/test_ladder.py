"""Faults planted in each rung: the ladder steps down, says why, and trains the same model."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from gpu_rig import Graph, Products, Rig, as_tf32
from grownet_cases import make_problem

from growboost.models import InputError
from growboost.train.core.run import Listener, Run
from growboost.train.ensemble.scoring import score
from growboost.train.grownet.backend import device as device_module
from growboost.train.grownet.backend.device import GPU_RUNGS, HOST, Backend
from growboost.train.grownet.config import recipe as recipe_module
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.fit import fit_grownet
from growboost.train.grownet.loop import ladder
from growboost.train.grownet.loop.blueprint import Blueprint
from growboost.train.grownet.loop.proof import WrongNumbers, prove

PROBLEM = make_problem("multiclass", n_rows=16)
# Nothing may be drawn on the device, whose random numbers are not the CPU's; so a batch is the whole table.
BRIEF = {"n_stages": 2, "d_hidden": 16, "n_bins": 4, "dropout": 0, "gap_dropout": 0, "learning_rate": 0.03}
BRIEF |= {"grow_epochs": 0.125, "correct_epochs": 0.25, "average_epochs": 0.1}
FUSED_GRAPH, FUSED_EAGER, PLAIN_GRAPH, PLAIN_EAGER = (f"the GPU (Rig) with {rung.name}" for rung in GPU_RUNGS)


class Ears(Listener):
    def __init__(self):
        self.notes, self.warnings = [], []

    def note(self, message):
        self.notes.append(message)

    def warn(self, message):
        self.warnings += [] if message.startswith("Compiling") else [message]


def train(device="auto", ears=None, **parameters):
    ears, settings = ears or Ears(), GrowNetSettings(**BRIEF | parameters, device=device)
    members = fit_grownet(settings, replace(PROBLEM, valid=None), Run(listener=ears)).members
    return score(members, PROBLEM.schema, PROBLEM.valid.features), ears


@pytest.fixture(scope="module")
def expected():
    scores = train("cpu")[0]
    assert scores.std(0).min() > 0.01
    return scores


@pytest.fixture
def rig(monkeypatch):
    monkeypatch.setattr(ladder, "SMALL_WORK", 0)
    return Rig(monkeypatch)


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def altered(name, index, factor):
    """A fault in which this kernel leaves its argument of that index a little off."""

    def plant(rig):
        kernel = getattr(rig.kernels, name)
        rig.set_kernel(name, lambda *arguments: (kernel(*arguments), arguments[index].mul_(factor)))

    return plant


def no_compiler(rig):
    rig.set_kernel("look_up", raising(RuntimeError("Failed to find C compiler.\nMore lines")))


def no_memory_for_the_chain(rig):
    rig.set_kernel("chain_backward", raising(torch.OutOfMemoryError()))


def no_capture(rig):
    rig.failing_captures = range(100)


def idle_replay(rig):
    rig.monkeypatch.setattr(Graph, "replay", lambda graph: None)


def no_memory_for_a_graph(rig):
    rig.monkeypatch.setattr(Graph, "capture_begin", raising(torch.OutOfMemoryError()))


def wrong_products(rig):
    rig.modes.append(Products(lambda values: values * 1.02))


def no_memory(rig):
    rig.modes.append(Products(raising(torch.OutOfMemoryError())))


def no_start(rig):
    rig.monkeypatch.setattr(ladder, "open_gpu", raising(RuntimeError("CUDA error: no kernel image is available")))


@pytest.mark.parametrize(
    ("faults", "place", "cause"),
    [
        ([no_capture], FUSED_EAGER, "operation not permitted"),
        ([idle_replay], FUSED_EAGER, "replayed gradients in growth are off"),
        ([no_memory_for_a_graph], FUSED_EAGER, "ran out of memory"),
        ([altered("chain_forward", 7, 1.02)], PLAIN_GRAPH, "scores in growth are off"),
        ([altered("chain_backward", 6, 1.3)], PLAIN_GRAPH, "the layers' gradients in growth are off"),
        ([altered("look_up", 4, 0.5)], PLAIN_GRAPH, "are off the CPU's"),
        ([altered("look_up_backward", 0, 1.1)], PLAIN_GRAPH, "the embedding's gradients in correction are off"),
        ([altered("update", 0, 1.002)], PLAIN_GRAPH, "updates are off"),
        ([no_compiler], PLAIN_GRAPH, "(Failed to find C compiler)"),
        ([no_memory_for_the_chain], PLAIN_GRAPH, "ran out of memory"),
        ([no_compiler, no_capture], PLAIN_EAGER, "C compiler) and plain PyTorch in a CUDA graph (CUDA error"),
        ([wrong_products], "the CPU", "are off the CPU's"),
        ([no_memory], "the CPU", "ran out of memory"),
        ([no_start], "the CPU", "no kernel image is available"),
    ],
)
def test_it_steps_down_to_the_same_model(expected, rig, faults, place, cause):
    for plant in faults:
        plant(rig)
    scores, ears = train()
    assert [note.startswith(f"Training GrowNet on {place}") for note in ears.notes] == [True]
    assert [cause in warning for warning in ears.warnings] == [True]
    assert scores == pytest.approx(expected, abs=1e-4)


def test_with_no_fault_every_triton_kernel_trains_the_cpus_model(expected, monkeypatch):
    rig = Rig(monkeypatch, interpret_all=True)
    scores, ears = train("cuda")
    assert (ears.notes, ears.warnings) == ([f"Training GrowNet on {FUSED_GRAPH}."], [])
    assert rig.n_replays > 0
    assert scores == pytest.approx(expected, abs=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="No GPU.")
@pytest.mark.parametrize("index", range(len(GPU_RUNGS)))
def test_each_rung_of_a_real_gpu_trains_the_cpus_model(expected, index, monkeypatch):
    monkeypatch.setattr(ladder, "GPU_RUNGS", GPU_RUNGS[index : index + 1])
    scores, ears = train("cuda")
    assert not ears.warnings
    assert scores == pytest.approx(expected, abs=0.02)  # TF32.


@pytest.mark.parametrize(("fault", "cure"), [(no_memory, "lower batch_size"), (no_start, "run `growboost doctor`")])
def test_cuda_never_steps_down_to_the_cpu(rig, fault, cure):
    fault(rig)
    with pytest.raises(InputError, match=f"Cannot train on cuda: .*; use the device cpu, or {cure}"):
        train("cuda")


def test_later_fits_of_the_same_shapes_repeat_no_proof_and_no_message(rig, monkeypatch):
    proofs, ears = [], Ears()
    monkeypatch.setattr(ladder, "prove", lambda backend, plan: (proofs.append(backend.rung), prove(backend, plan)))
    no_compiler(rig)
    for rate in (0.03, 0.02):
        train(ears=ears, learning_rate=rate)
    assert (proofs, len(ears.notes), len(ears.warnings)) == ([*GPU_RUNGS[:3]], 1, 1)
    train(n_bags=2)
    assert len(proofs) == 6


def test_a_gpu_that_was_full_is_tried_again(rig):
    no_compiler(rig)
    no_memory(rig)
    assert "the CPU" in train()[1].notes[0]
    rig.modes.clear()
    assert PLAIN_GRAPH in train()[1].notes[0]


def test_auto_keeps_a_small_fit_on_the_cpu_and_never_starts_the_gpu(monkeypatch):
    no_start(Rig(monkeypatch))
    ears = train()[1]
    assert not ears.warnings
    assert ["This fit is small" in note for note in ears.notes] == [True, False]
    assert Blueprint(GrowNetSettings(), make_problem(n_rows=5000)).work() < ladder.SMALL_WORK
    assert Blueprint(GrowNetSettings(), make_problem(n_rows=100_000, validate=False)).work() > ladder.SMALL_WORK


@pytest.mark.parametrize("gpus", [(), ("Tesla T4",)])
def test_auto_speaks_of_a_cpu_build_only_where_there_is_a_gpu(gpus, monkeypatch):
    monkeypatch.setattr(ladder, "SMALL_WORK", 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(device_module, "nvidia_gpus", lambda: gpus)
    assert ["a build for the CPU alone" in warning for warning in train()[1].warnings] == [True] * len(gpus)


def test_your_own_loss_runs_eagerly_and_its_errors_stay_its_own(rig):
    def loss(raw, y):
        return torch.nn.functional.cross_entropy(raw, y[:, 0].long(), reduction="none")

    ears = train(loss=loss, n_stages=1)[1]
    assert (rig.n_captures, ears.warnings) == (0, [])
    assert ears.notes[0].startswith("Your own loss") and FUSED_EAGER in ears.notes[1]
    with pytest.raises(ZeroDivisionError):
        train(loss=lambda raw, y: 1 / 0)


@pytest.mark.parametrize(("asked", "width", "note"), [("auto", 64, "have 64 units"), (128, 128, "in plain PyTorch")])
def test_an_old_gpu_gets_a_width_that_it_serves_unless_one_was_asked_for(rig, asked, width, note, monkeypatch):
    rig.capability, ears = (7, 5), Ears()
    monkeypatch.setattr(recipe_module, "_sized", lambda *size: recipe_module.Recipe(d_hidden=128))
    fit = fit_grownet(GrowNetSettings(**BRIEF | {"d_hidden": asked, "n_stages": 1}), PROBLEM, Run(listener=ears))
    assert fit.members[0].body.biases.shape[2] == fit.chosen.d_hidden == width
    assert note in ears.notes[0]


@pytest.mark.parametrize(
    ("task", "n_rows", "parameters"),
    [
        ("regression", 1200, {"d_hidden": 128, "batch_size": 1152}),
        ("multiclass", 300, {"n_bags": 3, "n_layers": 4, "n_stages": 3}),
        ("binary", 300, {"preset": "paper", "n_stages": 10}),
        ("ranking", 60, {"loss": "pairwise", "d_hidden": 1, "n_stages": 1}),
        ("regression", 7, {"loss": "absolute_error", "stacking": False}),
    ],
)
def test_tf32_passes_the_proof_and_a_coarser_rounding_does_not(rig, task, n_rows, parameters):
    blueprint = Blueprint(GrowNetSettings(**parameters), make_problem(task, n_rows, validate=False))
    backend = Backend(GPU_RUNGS[-1], HOST)
    rig.modes = [Products(as_tf32)]
    prove(backend, blueprint)
    rig.modes = [Products(lambda values: as_tf32(values) * np.float32(0.98))]
    with pytest.raises(WrongNumbers):
        prove(backend, blueprint)
