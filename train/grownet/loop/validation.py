"""Evaluating the ensemble after each stage, and choosing the stage to keep."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from growboost.train.grownet.encoding.encoded import Encoded
from growboost.train.grownet.loop.steps import Setup
from growboost.train.grownet.network.learners import Learners
from growboost.train.grownet.network.weights import Shape, Weights

CPU_BATCH_ROWS = 512
GPU_BATCH_BYTES = 1 << 28
TOLERANCE = 0.25  # In standard errors of the paired difference: a smaller stage this close to the best is as good.


def forward_passes(setup: Setup, weights: Weights, positions: Tensor) -> Iterator[tuple[Tensor, Learners]]:
    """Yield each batch's raw scores, and the learners that hold its hidden layers. Early rows fill up the last one."""
    n_rows = len(positions)
    batch_size = math.ceil(n_rows / math.ceil(n_rows / batch_rows(weights.shape, setup.device)))
    learners = setup.learners(weights, batch_size)
    setup.embedding.load(weights)
    for batch in positions.split(batch_size):
        batch = torch.cat([batch, positions[: batch_size - len(batch)]]).to(setup.device)
        yield learners.raw_scores(setup.embedding.forward(batch.repeat(weights.shape.n_bags, 1, 1))), learners


def batch_rows(shape: Shape, device: torch.device) -> int:
    """Return how many rows to score at a time."""
    if device.type == "cpu":
        return CPU_BATCH_ROWS
    # Floats held for one row of one bag: the plain lookup's indices and fractions, and each learner's buffers.
    n_values = 10 * shape.n_channels + shape.n_learners * (shape.d_hidden * (2 * shape.n_layers + 4) + shape.n_raw)
    return max(1, GPU_BATCH_BYTES // (4 * shape.n_bags * n_values))


class Evaluator:
    """Holds a bounded set of rows on the device."""

    def __init__(self, setup: Setup, rows: Encoded) -> None:
        self._setup = setup
        self.positions, labels = (
            torch.from_numpy(part[:-1]).to(setup.device) for part in (rows.positions, rows.labels)
        )
        self._weight, self._y = labels[:, 0], labels[:, 1:]

    def raw_scores(self, weights: Weights) -> Tensor:
        """Return (n_bags, n_rows, n_raw) for weights that have no batch norm."""
        n_rows = len(self.positions)
        if not weights.shape.n_learners:
            return weights.constant.expand(-1, n_rows, -1)
        return torch.cat([raw for raw, _ in forward_passes(self._setup, weights, self.positions)], 1)[:, :n_rows]

    def errors(self, weights: Weights) -> np.ndarray:
        """Return the loss's `errors` for the bags' mean raw scores."""
        return self._setup.loss.errors(self.raw_scores(weights).mean(0), self._y, self._weight).cpu().numpy()


@dataclass(frozen=True, eq=False)
class Candidate:
    """A snapshot. Correction changes old learners, so an earlier stage is not a prefix of a later one."""

    stage: int
    weights: Weights
    errors: np.ndarray

    @property
    def error(self) -> float:
        return float(self.errors.mean(dtype=np.float64))


def shortlist(candidates: list[Candidate], new: Candidate) -> list[Candidate]:
    """Return the stages that validation cannot tell from the best so far, smallest first and the best last."""

    def gains(old: Candidate) -> np.ndarray:
        return old.errors.astype(np.float64) - new.errors  # Case by case, or one huge error would round the rest away.

    def as_good(old: Candidate) -> bool:
        return bool(gains(old).mean() <= TOLERANCE * gains(old).std() / math.sqrt(len(new.errors)))

    if candidates and not gains(candidates[-1]).mean() > 0:
        return candidates
    return [*filter(as_good, candidates), new]
