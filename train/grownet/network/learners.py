"""Encoded rows to the sum of the learners' outputs, and back."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from growboost.train.grownet.network.chain import FusedChain, PlainChain
from growboost.train.grownet.network.weights import Weights


class Learners(ABC):
    """A forward and a hand-written backward pass over `weights`, for batches of exactly `n_rows` rows a bag.

    heads: a copy of the weights' heads, which the caller scales; at first, by the boost rates
    mask:  (n_bags, n_learners, n_rows, d_hidden) uint8, 1 for each unit that the heads see; at first, all
    """

    def __init__(self, weights: Weights, n_rows: int) -> None:
        shape, flat = weights.shape, weights.flat
        self.weights, self.heads = weights, weights.heads * weights.boost_rates
        self.mask = flat.new_ones(shape.n_bags, shape.n_learners, n_rows, shape.d_hidden, dtype=torch.uint8)
        self._nothing = flat.new_zeros(shape.n_bags, n_rows, shape.d_hidden)

    @abstractmethod
    def forward(self, x: Tensor, previous: Tensor | None = None, training: bool = False) -> Tensor:
        """Return the sum of the heads' outputs, which lasts until the next pass.

        x:        (n_bags, n_rows, n_channels)
        previous: (n_bags, n_rows, d_hidden), what the first learner is stacked on
        returns:  (n_bags, n_rows, n_raw)
        """

    @abstractmethod
    def backward(self, d_raw: Tensor, gradient: Weights, d_x: Tensor | None = None) -> None:
        """Set the layers' part of `gradient`, as its heads the gradient of `self.heads`, and `d_x` if it is given."""

    @abstractmethod
    def hidden(self, layer: int) -> Tensor:
        """Return this layer's outputs in the latest pass, (n_bags, n_learners, n_rows, d_hidden)."""

    def raw_scores(self, x: Tensor) -> Tensor:
        return self.forward(x) + self.weights.constant


class DenseLearners(Learners):
    """One wide product, the chain, and one product for the heads."""

    def __init__(self, weights: Weights, n_rows: int, chain: FusedChain | PlainChain) -> None:
        super().__init__(weights, n_rows)
        shape = weights.shape
        self._chain, self._input_weights = chain, weights.input_weights.flatten(1, 2)
        self._shares = weights.flat.new_empty(shape.n_bags, n_rows, shape.n_learners * shape.d_hidden)

    def forward(self, x: Tensor, previous: Tensor | None = None, training: bool = False) -> Tensor:
        self._x = x
        torch.bmm(x, self._input_weights.mT, out=self._shares)
        previous = self._nothing if previous is None else previous
        self._dropped = self._chain.forward(self._shares, previous, self.mask, training)
        # With few outputs, BLAS is several times as quick when they are the rows of the result.
        return (self.heads @ self._dropped.mT).sum(1).mT

    def backward(self, d_raw: Tensor, gradient: Weights, d_x: Tensor | None = None) -> None:
        torch.matmul(d_raw.mT[:, None], self._dropped, out=gradient.heads)
        product = torch.mul if d_raw.shape[2] == 1 else torch.matmul
        d_shares = self._chain.backward(product(d_raw[:, None], self.heads, out=self._dropped), gradient)
        torch.bmm(d_shares.mT, self._x, out=gradient.input_weights.flatten(1, 2))
        if d_x is not None:
            torch.bmm(d_shares, self._input_weights, out=d_x)

    def hidden(self, layer: int) -> Tensor:
        return self._chain.hidden(layer).detach()
