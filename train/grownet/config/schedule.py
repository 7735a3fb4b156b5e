"""How many steps each stage takes, and at what learning rates."""

from dataclasses import dataclass

import numpy as np

from growboost.train.grownet.config.recipe import Recipe

HALVING_STAGES = 15


@dataclass(frozen=True, eq=False)
class StagePlan:
    """`growth` and `correction` hold the learning rate of each of their steps. The stage ends with `n_learners`."""

    stage: int
    n_learners: int
    growth: np.ndarray
    correction: np.ndarray


def plan_stages(recipe: Recipe, epoch_steps: float) -> list[StagePlan]:
    def steps(epochs: float) -> int:
        return max(1, round(epochs * epoch_steps * recipe.subsample)) if epochs else 0

    stages = np.arange(1, recipe.n_stages + 1)
    counts = np.full(recipe.n_stages, steps(recipe.correct_epochs))
    counts *= stages % recipe.correct_every == 0 if recipe.correct_every else False
    done = np.cumsum(counts + 1) - counts - 1  # A stage's growth counts as one step, so that every stage moves on.
    plans = []
    for stage, first, count in zip(stages.tolist(), done, counts, strict=True):
        progress = (first + np.arange(count + 1)) / (counts + 1).sum()
        shape = {
            "cosine": (1 + np.cos(np.pi * progress)) / 2,
            "halving": np.full(count + 1, 0.5 ** ((stage - 1) // HALVING_STAGES)),
            "constant": np.ones(count + 1),
        }[recipe.schedule]
        rates = recipe.learning_rate * shape
        n_learners = min(stage, recipe.max_learners or stage)
        growth = np.full(steps(recipe.grow_epochs) if n_learners == stage else 0, rates[0])
        plans.append(StagePlan(stage, n_learners, growth, rates[1:] * recipe.correct_rate))
    return plans
