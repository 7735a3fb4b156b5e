"""GrowNet's two parts, stage by stage (Badirli et al. 2020, Algorithm 1)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from growboost.train.grownet.backend import distributed
from growboost.train.grownet.config.schedule import StagePlan
from growboost.train.grownet.loop.batches import RowSource
from growboost.train.grownet.loop.descent import Descent
from growboost.train.grownet.loop.optimiser import OptimiserState
from growboost.train.grownet.loop.state import State
from growboost.train.grownet.loop.steps import Correction, Growth, Setup
from growboost.train.grownet.network.monotone import start_inside
from growboost.train.grownet.network.weights import Shape, Weights, new_learner


def empty_ensemble(setup: Setup, constant: Tensor, seed: int) -> OptimiserState:
    """Return the best constant and a fresh embedding, with no learner yet."""
    recipe, embedding = setup.recipe, setup.embedding
    shape = Shape(
        *(recipe.n_bags, 0, recipe.n_layers, recipe.d_hidden, embedding.n_channels, len(constant)),
        *(embedding.n_curve_values, embedding.n_level_values, recipe.batch_norm, embedding.n_padding),
    )
    weights = Weights.zeros(shape, torch.device("cpu"))
    weights.constant.copy_(constant)
    embedding.initialise(weights, _generator(seed, 0))
    return OptimiserState.starting_at(start_inside(weights, embedding).copy(setup.device))


def run_stage(
    setup: Setup, source: RowSource, state: State, plan: StagePlan, seed: int, advance: Callable[[int], None]
) -> OptimiserState:
    """Return the ensemble grown by one learner and corrected. Nothing else carries over, so resuming needs no more."""
    recipe, ensemble, shape = setup.recipe, state.ensemble, state.ensemble.values.shape
    descent = Descent(source, np.random.default_rng([seed, plan.stage, distributed.rank()]), recipe.subsample)
    if shape.n_learners < plan.n_learners:
        weights = new_learner(shape, recipe.stacking, recipe.boost_rate, _generator(seed, plan.stage))
        learner = OptimiserState.starting_at(start_inside(weights, setup.embedding).copy(setup.device))
        descent.run(Growth(setup, ensemble.values, learner), plan.growth, advance)
        ensemble = ensemble.followed_by(learner.values)
    correction = Correction(setup, ensemble, state.unexplained)
    descent.run(correction, plan.correction, advance)
    if correction.box:
        correction.box.clamp_(ensemble.average)
    return ensemble


def _generator(seed: int, stage: int) -> torch.Generator:
    """The same in every process and on every device."""
    return torch.Generator().manual_seed(int(np.random.default_rng([stage, seed]).integers(2**63)))
