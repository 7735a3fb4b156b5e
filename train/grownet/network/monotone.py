"""The box of weights inside which a GrowNet is monotone for every input.

Each hidden unit has a fixed sign: it rises with the raw score's direction in every constrained column, falls with it,
or ignores those columns. The activations all rise, so the signs hold as long as each weight agrees with those of its
two ends. Rising units give convex shapes, and falling ones concave.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from growboost.train.grownet.network.embedding import Embedding
from growboost.train.grownet.network.weights import Weights

UNIT_SIGNS = (1, -1, 0, 1, -1, 1, -1, 0)  # Repeated along each layer.
STACKED_START = 0.25  # Weights of one sign do not cancel, so those between units start smaller.


@dataclass(frozen=True)
class Box:
    """Each weight's lowest and highest value, laid out as `Weights.flat`."""

    low: Tensor
    high: Tensor

    def clamp_(self, weights: Weights) -> None:
        weights.flat.clamp_(self.low, self.high)


def box_for(weights: Weights, embedding: Embedding) -> Box | None:
    """Return the box of weights of this shape, on their device, or None if no column is constrained."""
    channel = embedding.directions()
    if not channel.any():
        return None
    shape, device = weights.shape, weights.flat.device
    low, high = (Weights.zeros(shape, torch.device("cpu")) for _ in range(2))
    low.flat.fill_(-math.inf)
    high.flat.fill_(math.inf)

    def bind(kind: str, is_bound: Tensor, sign: Tensor) -> None:
        getattr(low, kind).masked_fill_(is_bound & (sign >= 0), 0)
        getattr(high, kind).masked_fill_(is_bound & (sign <= 0), 0)

    unit = torch.tensor(UNIT_SIGNS)[torch.arange(shape.d_hidden) % len(UNIT_SIGNS)]
    bind("input_weights", channel != 0, unit[:, None] * channel)
    bind("weights", unit[:, None] != 0, unit[:, None] * unit)
    bind("heads", unit != 0, unit)
    low.boost_rates.zero_()
    low.gains.zero_()
    if shape.n_curve_values:
        low.curves.masked_fill_(embedding.rising_parameters(), 0)
    return Box(low.flat.to(device), high.flat.to(device))


def start_inside(weights: Weights, embedding: Embedding) -> Weights:
    """Reflect fresh random weights into their box, if they have one."""
    if box := box_for(weights, embedding):
        weights.flat.copy_(
            torch.where((weights.flat < box.low) | (weights.flat > box.high), -weights.flat, weights.flat)
        )
        weights.weights.mul_(STACKED_START)
        box.clamp_(weights)
    return weights
