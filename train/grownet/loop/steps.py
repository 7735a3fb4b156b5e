"""One batch of each part of a stage: growing a learner by a Newton step, and correcting them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from growboost.train.grownet.backend.replay import Recorder
from growboost.train.grownet.backend.threads import Threads
from growboost.train.grownet.config.recipe import GROWTH_PACE, Pace, Recipe
from growboost.train.grownet.loop.optimiser import Optimiser, OptimiserState
from growboost.train.grownet.network.embedding import Embedding
from growboost.train.grownet.network.factory import make_learners
from growboost.train.grownet.network.learners import Learners
from growboost.train.grownet.network.monotone import box_for
from growboost.train.grownet.network.weights import Weights
from growboost.train.losses import Loss

MIN_HESSIAN = 1e-3  # Near-zero curvature would blow up the Newton step.
UNSEEN_ROWS = 100  # However clean the table, about this many rows an epoch teach each category its unknown slot.


@dataclass(frozen=True)
class Setup:
    """What stays the same from stage to stage.

    `epoch_steps` make one epoch. `batch_size` is this process's, and `table_share` is its share of all the rows.
    With a `recorder`, steps replay as CUDA graphs. Once `is_late`, each part of a stage ends at its next block.
    """

    recipe: Recipe
    loss: Loss
    embedding: Embedding
    kernels: ModuleType
    device: torch.device
    batch_size: int
    epoch_steps: float
    table_share: float = 1.0
    threads: Threads = field(default_factory=Threads)
    recorder: Recorder | None = None
    is_late: Callable[[], bool] = lambda: False

    def learners(self, weights: Weights, n_rows: int | None = None) -> Learners:
        return make_learners(weights, self.recipe.stacking, n_rows or self.batch_size, self.kernels)


class Step(ABC):
    """A step touches only tensors that stay in place, so that it can replay as a CUDA graph.

    It draws no random numbers. Its dropout masks serve many batches, whose rows are shuffled, until `redraw`.
    """

    def __init__(self, setup: Setup, trained: OptimiserState, pace: Pace, averaging: float) -> None:
        self.setup, self.weights = setup, trained.values
        self.learners = setup.learners(trained.values)
        self.box = box_for(trained.values, setup.embedding)
        self.optimiser = Optimiser(trained, pace, averaging, setup.kernels, self.box)
        self.row_share = setup.table_share / setup.batch_size

    @abstractmethod
    def redraw(self, generator: torch.Generator) -> None:
        """Draw new dropout masks."""

    @abstractmethod
    def differentiate(self, positions: Tensor, weight: Tensor, y: Tensor) -> None:
        """Set the optimiser's gradient.

        positions: (n_bags, batch_size, n_features)
        weight, y: (n_bags * batch_size, 1) and (n_bags * batch_size, n_labels)
        """


class Growth(Step):
    """Fit one new learner to -gradient / hessian of the fixed ensemble, by least squares weighted by the hessian."""

    def __init__(self, setup: Setup, ensemble: Weights, learner: OptimiserState) -> None:
        super().__init__(setup, learner, GROWTH_PACE, averaging=1.0)
        setup.embedding.load(ensemble)
        self.constant = ensemble.constant.expand(-1, setup.batch_size, -1)
        self.ensemble = setup.learners(ensemble) if ensemble.shape.n_learners else None

    def redraw(self, generator: torch.Generator) -> None:
        """The Newton fit is too short to need dropout."""

    def differentiate(self, positions: Tensor, weight: Tensor, y: Tensor) -> None:
        loss = self.setup.loss
        x = self.setup.embedding.forward(positions)
        raw, previous = self.constant, None
        if self.ensemble:
            raw, previous = self.ensemble.raw_scores(x), self.ensemble.hidden(-1)[:, -1].contiguous()
        raw = raw.flatten(0, 1)
        self.learners.heads.copy_(self.weights.heads)  # The boost rate is no part of this fit.
        outputs = self.learners.forward(x, previous, training=True)
        # The derivative of hessian * (output + gradient / hessian)^2 / 2.
        slope, gradient = outputs.flatten(0, 1), loss.gradient(raw, y)
        if self.setup.recipe.second_order:
            slope = slope * torch.maximum(loss.hessian(raw, y), gradient.abs() / loss.max_step).clamp_(min=MIN_HESSIAN)
        slope = (slope + gradient).mul_(weight * self.row_share)
        self.learners.backward(slope.reshape(outputs.shape), self.optimiser.gradient)


class Correction(Step):
    """Train the embedding, every learner and every boost rate together, on the task's own loss.

    `unexplained` is the share of the constant's error that is left. A noisy table gains from hiding many of its
    values, and a clean one loses, so the dropout of values follows it.
    """

    def __init__(self, setup: Setup, ensemble: OptimiserState, unexplained: float) -> None:
        recipe, device = setup.recipe, setup.device
        averaging = 1 / max(1.0, recipe.average_epochs * setup.epoch_steps)
        super().__init__(setup, ensemble, recipe.correction_pace(setup.epoch_steps), averaging)
        hidden = np.full(len(setup.embedding.droppable()), recipe.gap_dropout * unexplained)
        categories = hidden[len(setup.embedding.blank.numbers) :]
        categories.clip(
            min=min(recipe.gap_dropout, UNSEEN_ROWS / (setup.epoch_steps * setup.batch_size)), out=categories
        )
        self.known_share = torch.tensor(1 - hidden * setup.embedding.droppable(), dtype=torch.float32, device=device)
        self.known = torch.ones(recipe.n_bags, setup.batch_size, len(self.known_share), device=device)

    def redraw(self, generator: torch.Generator) -> None:
        self.known.uniform_(generator=generator).lt_(self.known_share)
        if dropout := self.setup.recipe.dropout:
            mask = self.learners.mask
            mask.copy_(torch.rand(mask.shape, generator=generator, device=mask.device).ge_(dropout))

    def differentiate(self, positions: Tensor, weight: Tensor, y: Tensor) -> None:
        embedding, weights, gradient = self.setup.embedding, self.weights, self.optimiser.gradient
        positions = positions * self.known  # Position 0 is the slot of a gap or an unknown category.
        embedding.load(weights)
        x, make_up = embedding.forward(positions), 1 / (1 - self.setup.recipe.dropout)
        rates = weights.boost_rates * make_up
        torch.mul(weights.heads, rates, out=self.learners.heads)
        raw = self.learners.forward(x, training=True) + weights.constant

        d_raw = (self.setup.loss.gradient(raw.flatten(0, 1), y) * (weight * self.row_share)).reshape(raw.shape)
        d_x = torch.empty_like(x) if embedding.n_curve_values or embedding.n_level_values else None
        self.learners.backward(d_raw, gradient, d_x)
        torch.sum(d_raw, 1, keepdim=True, out=gradient.constant)
        torch.sum(gradient.heads * weights.heads, (2, 3), keepdim=True, out=gradient.boost_rates).mul_(make_up)
        gradient.heads.mul_(rates)
        if d_x is not None:
            embedding.backward(positions, d_x, gradient)
