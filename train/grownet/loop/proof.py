"""Proving, before a fit, that a GPU computes its steps rightly: at the fit's own shapes, with made-up weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from growboost.train.grownet.backend.device import HOST, Backend, on_gpu
from growboost.train.grownet.backend.replay import Recorder
from growboost.train.grownet.config.recipe import GROWTH_PACE
from growboost.train.grownet.kernels import plain
from growboost.train.grownet.loop.batches import RowSource
from growboost.train.grownet.loop.blueprint import Blueprint
from growboost.train.grownet.loop.boost import empty_ensemble
from growboost.train.grownet.loop.descent import Descent
from growboost.train.grownet.loop.optimiser import Optimiser, OptimiserState
from growboost.train.grownet.loop.steps import Correction, Growth, Setup, Step
from growboost.train.grownet.network.weights import Weights, new_learner
from growboost.train.losses.regression import SquaredError

# TF32 alone puts scores and gradients off by about 1e-3 of their largest.
SCORE_TOLERANCE, GRADIENT_TOLERANCE, STEP_TOLERANCE = 1e-2, 5e-2, 1e-3
LEAST_SCORE = 0.5  # The made-up heads give scores of about this size, unless they cancel by chance.
TWIN_ROWS = 128  # The twin works on about this many rows, and the GPU on as many copies of them as fill its batch.
N_REPLAYED_STEPS = 4

# Kinds of weight whose gradients have one scale. Judged alone, a kind with one value might be near zero by chance.
_GROUPS = {
    "the embedding's": ("curves", "levels"),
    "the heads'": ("constant", "boost_rates", "heads"),
    "the layers'": ("input_weights", "weights", "biases", "gains"),
}


class Result(NamedTuple):
    """Values on the host. They may be off by `tolerance` times their largest, or times `least` if that is more."""

    values: Tensor
    tolerance: float
    least: float = 0.0


Results = dict[str, Result]


class WrongNumbers(Exception):
    """The GPU computed without complaint, and its results are wrong."""


def prove(backend: Backend, blueprint: Blueprint) -> None:
    """Raise unless `backend` is right at the shapes of the fit's last stage."""
    with on_gpu(backend.device):
        setup = blueprint.setup(backend)
    recipe, n_rows = setup.recipe, setup.batch_size
    twin_rows = next(n for n in range(min(TWIN_ROWS, n_rows), n_rows + 1) if n_rows % n == 0)
    embedding = blueprint.embedding_on(HOST, plain)
    twin = replace(setup, embedding=embedding, kernels=plain, device=HOST, batch_size=twin_rows)
    ensemble, learner = _made_up_weights(twin, blueprint.constant, blueprint.plans[-1].n_learners)
    positions = blueprint.table.sample(recipe.n_bags * twin_rows).positions[:-1]
    positions = np.resize(positions, (recipe.n_bags, twin_rows, positions.shape[1]))
    with torch.no_grad():
        expected = _one_batch(twin, ensemble, learner, positions) | _update(twin, learner)
    with on_gpu(backend.device):
        actual = _one_batch(setup, ensemble, learner, positions) | _update(setup, learner)
        _compare(actual, expected, "the CPU's")
        if backend.rung.replays:
            eager = _few_steps(setup, blueprint, ensemble, learner)
            replayed = _few_steps(replace(setup, recorder=Recorder(_raise)), blueprint, ensemble, learner)
            _compare(replayed, eager, "an eager step's")


def _made_up_weights(twin: Setup, constant: Tensor, n_learners: int) -> tuple[Weights, Weights]:
    """Return an ensemble, and one more learner, in which every other unit fires.

    The biases keep each unit far from its kink. Rounding would tip some across it, which changes a gradient as much
    as a fault does.
    """
    generator, stacking = torch.Generator().manual_seed(0), twin.recipe.stacking
    ensemble = empty_ensemble(twin, constant, seed=0).values
    for _ in range(n_learners):
        learner = new_learner(ensemble.shape, stacking, 1.0, generator)
        learner.flat.mul_(1.0 if twin.recipe.batch_norm else 0.25)  # Batch norm would scale the rounding back up.
        learner.boost_rates.fill_(1)
        learner.gains.fill_(0.1)
        learner.biases.fill_(1)[..., 1::2] = -1
        learner.heads.normal_(std=(n_learners * twin.recipe.d_hidden) ** -0.5, generator=generator)
        ensemble = ensemble.followed_by(learner)
    return ensemble, learner


def _steps(setup: Setup, ensemble: Weights, learner: Weights) -> dict[str, Step]:
    """Return both kinds of step, each with its own copy of the weights."""
    own, new = (OptimiserState.starting_at(weights.copy(setup.device)) for weights in (ensemble, learner))
    return {"growth": Growth(setup, own.average, new), "correction": Correction(setup, own, unexplained=1.0)}


def _one_batch(setup: Setup, ensemble: Weights, learner: Weights, positions: np.ndarray) -> Results:
    """Return the scores and gradients of a batch of copies of `positions`, (n_bags, n_rows, n_features).

    The loss is the squared error, since the fit's own may have kinks too. The targets lie well above the scores, so
    that the rows' gradients do not cancel and leave only their rounding.
    """
    shape, n_rows, generator = ensemble.shape, positions.shape[1], torch.Generator().manual_seed(0)

    def copies(values: Tensor) -> Tensor:
        return values.to(setup.device).tile(setup.batch_size // n_rows, 1)

    batch, results = copies(torch.from_numpy(positions)), {}
    weight = copies(torch.rand(shape.n_bags, n_rows, 1, generator=generator)).flatten(0, 1)
    y = torch.randn(shape.n_bags, n_rows, shape.n_raw, generator=generator) + ensemble.constant + 4
    y = copies(y).flatten(0, 1)
    for name, step in _steps(replace(setup, loss=SquaredError()), ensemble, learner).items():
        mask = step.learners.mask
        scores = step.learners.forward(setup.embedding.forward(batch)).cpu()
        results[f"scores in {name}"] = Result(scores.unflatten(1, (-1, n_rows)).clone(), SCORE_TOLERANCE, LEAST_SCORE)
        mask.copy_(copies(torch.rand(*mask.shape[:2], n_rows, shape.d_hidden, generator=generator) < 0.8))
        step.differentiate(batch, weight, y)
        gradient = step.optimiser.gradient.copy(HOST)
        for group, kinds in _GROUPS.items():
            values = torch.cat([getattr(gradient, kind).flatten() for kind in kinds])
            results[f"{group} gradients in {name}"] = Result(values, GRADIENT_TOLERANCE)
    return results


def _update(setup: Setup, learner: Weights) -> Results:
    """Return AdamW's step from a random state. After real gradients, it would blow their rounding up."""
    parts = torch.rand(5, len(learner.flat), generator=torch.Generator().manual_seed(0)) + 0.5
    gradient, *state = (Weights(learner.shape, part).copy(setup.device) for part in parts)
    optimiser = Optimiser(OptimiserState(*state), dict.fromkeys(GROWTH_PACE, (1.5, 0.5)), 0.3, setup.kernels)
    optimiser.gradient = gradient
    optimiser.step(torch.full((1,), 0.1, device=setup.device))
    return {"updates": Result(torch.stack([part.flat for part in state]).cpu() - parts[1:], STEP_TOLERANCE)}


def _few_steps(setup: Setup, blueprint: Blueprint, ensemble: Weights, learner: Weights) -> Results:
    """Return where real steps lead. An epoch is two of them, so the host brings new rows and masks on the way."""
    rows = blueprint.table.sample(2 * setup.batch_size)
    source, results = RowSource(rows, setup.batch_size, setup.recipe.n_bags, setup.device), {}
    for name, step in _steps(setup, ensemble, learner).items():
        start = step.weights.flat.clone()
        rates = np.linspace(1e-3, 5e-4, N_REPLAYED_STEPS)
        Descent(source, np.random.default_rng(0), 1.0).run(step, rates, lambda n_steps: None)
        results[f"replayed gradients in {name}"] = Result(step.optimiser.gradient.flat.cpu(), STEP_TOLERANCE)
        results[f"replayed updates in {name}"] = Result((step.weights.flat - start).cpu(), STEP_TOLERANCE)
    return results


def _compare(actual: Results, expected: Results, reference: str) -> None:
    for name, (values, tolerance, least) in expected.items():
        if values.numel():
            gap, largest = float((actual[name].values - values).abs().max()), float(values.abs().max())
            if not gap <= tolerance * max(largest, least):
                raise WrongNumbers(f"{name} are off {reference} by {gap:.2g}, where the largest is {largest:.2g}")


def _raise(error: Exception) -> None:
    raise error
