"""Encoded rows to each learner's output, and back: one wide product, the chain, and one product for the heads."""

from types import ModuleType

import torch
from torch import Tensor

from growboost.train.grownet.chain import FusedChain, PlainChain
from growboost.train.grownet.kernels import plain
from growboost.train.grownet.weights import Weights


class Learners:
    """A forward and a hand-written backward pass over `weights`, for batches of exactly `n_rows` rows a bag."""

    def __init__(self, weights: Weights, stacking: bool, n_rows: int, kernels: ModuleType) -> None:
        shape = weights.shape
        self.weights = weights
        self.chain: FusedChain | PlainChain = PlainChain(weights, stacking)
        if kernels is not plain and kernels.serves(shape.d_hidden, shape.n_layers, n_rows) and not shape.batch_norm:
            self.chain = FusedChain(weights, stacking, n_rows, kernels)
        self._input_weights, self._heads = weights.input_weights.flatten(1, 2), weights.heads.flatten(0, 1)
        self._shares = weights.flat.new_empty(shape.n_bags, n_rows, shape.n_learners * shape.d_hidden)
        self._nothing = weights.flat.new_zeros(shape.n_bags, n_rows, shape.d_hidden)

    def forward(
        self, x: Tensor, previous: Tensor | None = None, mask: Tensor | None = None, training: bool = False
    ) -> Tensor:
        """Return each learner's output, before its boost rate. Training needs a mask.

        x:       (n_bags, n_rows, n_channels)
        returns: (n_bags, n_learners, n_rows, n_raw)
        """
        self._x = x
        torch.bmm(x, self._input_weights.mT, out=self._shares)
        dropped = self.chain.forward(self._shares, self._nothing if previous is None else previous, mask, training)
        self._dropped = dropped.flatten(0, 1)
        # With few outputs, BLAS is several times as quick when they are the rows of the result.
        return torch.bmm(self._heads, self._dropped.mT).mT.unflatten(0, dropped.shape[:2])

    def raw_scores(self, x: Tensor) -> Tensor:
        """Return the boosted sum, (n_bags, n_rows, n_raw)."""
        return (self.forward(x) * self.weights.boost_rates).sum(1).add_(self.weights.constant)

    def last_hidden(self) -> Tensor:
        """Return the last learner's stacked features from the latest forward pass, (n_bags, n_rows, d_hidden)."""
        return self.chain.hidden[:, -1].contiguous()

    def backward(self, d_outputs: Tensor, gradient: Weights) -> Tensor:
        """Set the learners' part of `gradient`, boost rates aside, and return the gradient of the shares."""
        d_heads = d_outputs.flatten(0, 1)
        torch.bmm(d_heads.mT, self._dropped, out=gradient.heads.flatten(0, 1))
        product = torch.mul if d_heads.shape[2] == 1 else torch.bmm
        d_dropped = product(d_heads, self._heads, out=self._dropped).unflatten(0, d_outputs.shape[:2])
        d_shares = self.chain.backward(d_dropped, gradient)
        torch.bmm(d_shares.mT, self._x, out=gradient.input_weights.flatten(1, 2))
        return d_shares

    def input_gradient(self, d_shares: Tensor) -> Tensor:
        return torch.bmm(d_shares, self._input_weights)
