"""One batch of each part of a stage: growing a learner by a Newton step, and correcting them all."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import ModuleType

import torch
from torch import Tensor

from growboost.train.grownet.embedding import Embedding
from growboost.train.grownet.learners import Learners
from growboost.train.grownet.optimiser import Optimiser, Trained
from growboost.train.grownet.recipe import GROWTH_PACE, Pace, Recipe
from growboost.train.grownet.weights import Weights
from growboost.train.losses import Loss

MIN_HESSIAN = 1e-3  # Near-zero curvature would blow up the Newton step.


@dataclass(frozen=True)
class Setup:
    """What stays the same from stage to stage.

    `epoch_steps` make one epoch. `batch_size` is this process's, and `table_share` is its share of all the rows.
    """

    recipe: Recipe
    loss: Loss
    embedding: Embedding
    kernels: ModuleType
    device: torch.device
    batch_size: int
    epoch_steps: float
    table_share: float = 1.0

    def learners(self, weights: Weights, n_rows: int | None = None) -> Learners:
        return Learners(weights, self.recipe.stacking, n_rows or self.batch_size, self.kernels)


class Step(ABC):
    """A step touches only tensors that stay in place, so that it can replay as a CUDA graph.

    It draws no random numbers. Its dropout masks serve many batches, whose rows are shuffled, until `redraw`.
    """

    def __init__(self, setup: Setup, trained: Trained, pace: Pace, averaging: float) -> None:
        shape = trained.values.shape
        self.setup, self.weights = setup, trained.values
        self.learners = setup.learners(trained.values)
        self.optimiser = Optimiser(trained, pace, averaging, setup.kernels)
        self.mask = torch.ones(shape.n_bags, shape.n_learners, setup.batch_size, shape.d_hidden, device=setup.device)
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

    def __init__(self, setup: Setup, ensemble: Weights, learner: Trained) -> None:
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
            raw, previous = self.ensemble.raw_scores(x), self.ensemble.last_hidden()
        raw = raw.flatten(0, 1)
        outputs = self.learners.forward(x, previous, self.mask, training=True)
        # The derivative of hessian * (output + gradient / hessian)^2 / 2.
        slope = outputs.reshape(raw.shape)
        if self.setup.recipe.second_order:
            slope = slope * loss.hessian(raw, y).clamp(min=MIN_HESSIAN)
        slope = (slope + loss.gradient(raw, y)).mul_(weight * self.row_share)
        self.learners.backward(slope.reshape(outputs.shape), self.optimiser.gradient)


class Correction(Step):
    """Train the embedding, every learner and every boost rate together, on the task's own loss.

    `unexplained` is the share of the constant's error that is left. A noisy table gains from hiding many of its
    values, and a clean one loses, so the dropout of values follows it.
    """

    def __init__(self, setup: Setup, ensemble: Trained, unexplained: float) -> None:
        recipe, device = setup.recipe, setup.device
        averaging = 1 / max(1.0, recipe.average_epochs * setup.epoch_steps)
        super().__init__(setup, ensemble, recipe.correction_pace(setup.epoch_steps), averaging)
        self.known_share = 1 - recipe.gap_dropout * unexplained * torch.tensor(
            setup.embedding.droppable(), device=device
        )
        self.known = torch.ones(recipe.n_bags, setup.batch_size, len(self.known_share), device=device)

    def redraw(self, generator: torch.Generator) -> None:
        self.known.uniform_(generator=generator).lt_(self.known_share)
        if dropout := self.setup.recipe.dropout:
            self.mask.uniform_(generator=generator).ge_(dropout).div_(1 - dropout)

    def differentiate(self, positions: Tensor, weight: Tensor, y: Tensor) -> None:
        embedding, weights, gradient = self.setup.embedding, self.weights, self.optimiser.gradient
        positions = positions * self.known  # Position 0 is the slot of a gap or an unknown category.
        embedding.load(weights)
        outputs = self.learners.forward(embedding.forward(positions), mask=self.mask, training=True)
        raw = (outputs * weights.boost_rates).sum(1).add_(weights.constant)

        d_raw = (self.setup.loss.gradient(raw.flatten(0, 1), y) * (weight * self.row_share)).reshape(raw.shape)
        torch.sum(d_raw, 1, keepdim=True, out=gradient.constant)
        torch.sum(outputs.mul_(d_raw[:, None]), (2, 3), keepdim=True, out=gradient.boost_rates)
        d_shares = self.learners.backward(d_raw[:, None] * weights.boost_rates, gradient)
        if embedding.n_curve_values or embedding.n_level_values:
            embedding.backward(positions, self.learners.input_gradient(d_shares), gradient)
