"""Every trainable number of a bag of GrowNets, stacked across bags and learners in one flat tensor."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from growboost.models import Network
from growboost.train.grownet.kernels import BLOCK


@dataclass(frozen=True)
class Shape:
    """`n_curve_values` and `n_level_values` count the embedding's parameters over all bags.

    The encoded rows have `n_padding` more channels, all zero.
    """

    n_bags: int
    n_learners: int
    n_layers: int
    d_hidden: int
    n_channels: int
    n_raw: int
    n_curve_values: int = 0
    n_level_values: int = 0
    batch_norm: bool = False
    n_padding: int = 0

    def kinds(self) -> dict[str, tuple[int, ...]]:
        learners, width = (self.n_bags, self.n_learners), self.d_hidden
        return {
            "curves": (self.n_curve_values,),
            "levels": (self.n_level_values,),
            "constant": (self.n_bags, 1, self.n_raw),
            "boost_rates": (*learners, 1, 1),
            "heads": (*learners, self.n_raw, width),
            "input_weights": (*learners, width, self.n_channels + self.n_padding),
            "weights": (self.n_layers, *learners, width, width),
            "biases": (self.n_layers, *learners, width),
            "gains": (self.n_layers, *learners, width * self.batch_norm),
        }

    def one_learner(self) -> "Shape":
        return replace(self, n_learners=1, n_curve_values=0, n_level_values=0)


_LEARNER_AXIS = {"boost_rates": 1, "heads": 1, "input_weights": 1, "weights": 2, "biases": 2, "gains": 2}


class Weights:
    """Named views of `flat`, shaped as `Shape.kinds` says. Gradients and the optimiser's moments take this form too."""

    curves: Tensor
    levels: Tensor
    constant: Tensor
    boost_rates: Tensor
    heads: Tensor
    input_weights: Tensor
    weights: Tensor
    biases: Tensor
    gains: Tensor

    def __init__(self, shape: Shape, flat: Tensor) -> None:
        self.shape, self.flat = shape, flat
        parts = flat.split([BLOCK * count for count in _blocks(shape).values()])
        for (kind, size), part in zip(shape.kinds().items(), parts, strict=True):
            setattr(self, kind, part[: math.prod(size)].view(size))

    @classmethod
    def zeros(cls, shape: Shape, device: torch.device) -> "Weights":
        return cls(shape, torch.zeros(BLOCK * sum(_blocks(shape).values()), device=device))

    @classmethod
    def of(cls, network: Network) -> "Weights":
        n_learners, n_layers, d_hidden = network.biases.shape
        shape = Shape(1, n_learners, n_layers, d_hidden, len(network.input_weights), len(network.constant))
        weights = cls.zeros(shape, torch.device("cpu"))
        for name, view in weights._as_network(0).items():
            view.copy_(torch.tensor(getattr(network, name)))
        return weights

    def network(self, bag: int) -> Network:
        return Network(**{name: view.cpu().numpy().copy() for name, view in self._as_network(bag).items()})

    def zeros_like(self) -> "Weights":
        return Weights(self.shape, torch.zeros_like(self.flat))

    def copy(self, device: torch.device | str | None = None) -> "Weights":
        return Weights(self.shape, self.flat.to(device, copy=True))

    def followed_by(self, learner: "Weights") -> "Weights":
        joined = Weights.zeros(replace(self.shape, n_learners=self.shape.n_learners + 1), self.flat.device)
        for kind in self.shape.kinds():
            values = getattr(self, kind)
            if kind in _LEARNER_AXIS:
                values = torch.cat([values, getattr(learner, kind)], _LEARNER_AXIS[kind])
            getattr(joined, kind).copy_(values)
        return joined

    def by_block(self, values: dict[str, tuple[float, float]]) -> Tensor:
        """Spread a pair of numbers for each kind over its blocks: (len(flat) / BLOCK, 2). Other kinds get zeros."""
        blocks = _blocks(self.shape)
        pairs = torch.tensor([values.get(kind, (0.0, 0.0)) for kind in blocks], dtype=torch.float32)
        return pairs.repeat_interleave(torch.tensor(list(blocks.values())), 0).to(self.flat.device)

    def _as_network(self, bag: int) -> dict[str, Tensor]:
        return {
            "input_weights": self.input_weights[bag].permute(2, 0, 1)[: self.shape.n_channels],
            "weights": self.weights[:, bag].transpose(0, 1),
            "biases": self.biases[:, bag].transpose(0, 1),
            "heads": self.heads[bag].mT,
            "boost_rates": self.boost_rates[bag, :, 0, 0],
            "constant": self.constant[bag, 0],
        }


def new_learner(ensemble: Shape, stacking: bool, boost_rate: float, generator: torch.Generator) -> Weights:
    """Return the learner that follows `ensemble`, on the CPU: random, but for a head of zero, so it starts silent."""
    learner = Weights.zeros(ensemble.one_learner(), torch.device("cpu"))

    def draw(values: Tensor, fan_in: float) -> None:
        values.uniform_(-(fan_in**-0.5), fan_in**-0.5, generator=generator)

    draw(learner.input_weights, ensemble.n_channels)
    draw(learner.biases[0], ensemble.n_channels)
    draw(learner.weights[1:], ensemble.d_hidden / 3)
    if stacking and ensemble.n_learners:
        draw(learner.weights[0], ensemble.d_hidden)
    learner.gains.fill_(1)
    learner.boost_rates.fill_(boost_rate)
    return learner


def _blocks(shape: Shape) -> dict[str, int]:
    return {kind: math.ceil(math.prod(size) / BLOCK) for kind, size in shape.kinds().items()}
