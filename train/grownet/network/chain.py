"""The learners' hidden layers, each learner reading the last one of the learner before it.

shares:   (n_bags, n_rows, n_learners * d_hidden), the encoded row's share of each learner's first layer
previous: (n_bags, n_rows, d_hidden), what the first learner is stacked on
mask:     (n_bags, n_learners, n_rows, d_hidden) uint8, the units that the heads see; all of them unless training
hidden:   the same shape, one layer's outputs; `forward` returns the last layer's times the mask
"""

from collections.abc import Iterator
from types import ModuleType

import torch
from torch import Tensor
from torch.nn import functional

from growboost.models import LEAKY_SLOPE
from growboost.train.grownet.network.weights import Weights

NORM_EPSILON = 1e-5


class PlainChain:
    """In torch with autograd. It serves every setting, and is the twin that the fused kernels are tested against."""

    def __init__(self, weights: Weights, stacking: bool) -> None:
        self.weights, self.stacking = weights, stacking

    def layers(
        self, shares: Tensor, previous: Tensor, *parameters: Tensor
    ) -> Iterator[tuple[int, int, Tensor, Tensor]]:
        """Yield (learner, layer, its linear part, its output). `parameters` are the weights, biases and gains."""
        shape = self.weights.shape
        weights, biases, gains = ([layer.unbind(1) for layer in values] for values in parameters)
        h = previous
        for k, share in enumerate(shares.split(shape.d_hidden, 2)):
            for layer in range(shape.n_layers):
                if layer:
                    linear = torch.bmm(h, weights[layer][k])
                else:
                    linear = torch.baddbmm(share, h, weights[0][k]) if self.stacking else share
                z = _normalise(linear) * gains[layer][k][:, None] if shape.batch_norm else linear
                z = z + biases[layer][k][:, None]
                h = z.relu() if layer == shape.n_layers - 1 else functional.leaky_relu(z, LEAKY_SLOPE)
                yield k, layer, linear, h

    def forward(self, shares: Tensor, previous: Tensor, mask: Tensor, training: bool) -> Tensor:
        leaves = (shares, self.weights.weights, self.weights.biases, self.weights.gains)
        self._leaves = [leaf.detach().requires_grad_(training) for leaf in leaves]
        with torch.enable_grad():
            self._outputs = [h for *_, h in self.layers(self._leaves[0], previous, *self._leaves[1:])]
            self._dropped = self.hidden(-1) * mask if training else self.hidden(-1)
        return self._dropped.detach()

    def hidden(self, layer: int) -> Tensor:
        n_layers = self.weights.shape.n_layers
        return torch.stack(self._outputs[layer % n_layers :: n_layers], 1)

    def backward(self, d_dropped: Tensor, gradient: Weights) -> Tensor:
        """Set this chain's part of `gradient`, and return the gradient of the shares."""
        with torch.enable_grad():  # Given `d_dropped` itself, autograd would first spend 0.2 s importing sympy.
            total = (self._dropped * d_dropped).sum()
        d_shares, *parts = torch.autograd.grad(total, self._leaves, materialize_grads=True)
        for target, part in zip((gradient.weights, gradient.biases, gradient.gains), parts, strict=True):
            target.copy_(part)
        return d_shares


class FusedChain:
    """One kernel takes a tile of rows through every learner, and another takes it back.

    They record each layer's `inputs`, and the gradient at its linear part, `deltas`, both shaped
    (n_layers, n_bags, n_learners, n_rows, d_hidden). The weights' gradients are then one batched product.
    """

    def __init__(self, weights: Weights, stacking: bool, n_rows: int, kernels: ModuleType) -> None:
        shape = weights.shape
        self.weights, self.kernels, self.carry = weights, kernels, float(stacking)
        size = (shape.n_bags, shape.n_learners, n_rows, shape.d_hidden)
        self.inputs, self.deltas = (weights.flat.new_empty(shape.n_layers, *size) for _ in range(2))
        self.last, self.dropped = (weights.flat.new_empty(size) for _ in range(2))

    def forward(self, shares: Tensor, previous: Tensor, mask: Tensor, training: bool) -> Tensor:
        self.shares, self.mask = shares, mask
        weights = self.weights
        self.kernels.chain_forward(
            *(shares, previous, weights.weights, weights.biases, mask),
            *(self.inputs, self.last, self.dropped, self.carry),
        )
        return self.dropped

    def hidden(self, layer: int) -> Tensor:
        return [*self.inputs[1:], self.last][layer]

    def backward(self, d_dropped: Tensor, gradient: Weights) -> Tensor:
        d_shares = self.shares  # The shares have served, and their memory is still in the cache.
        self.kernels.chain_backward(
            d_dropped, self.weights.weights, self.mask, self.inputs, self.last, self.deltas, d_shares
        )
        torch.bmm(self.inputs.flatten(0, 2).mT, self.deltas.flatten(0, 2), out=gradient.weights.flatten(0, 2))
        torch.sum(self.deltas, 3, out=gradient.biases)
        return d_shares


def batch_statistics(linear: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean over rows and one over the standard deviation, (n_bags, 1, d_hidden) each."""
    mean = linear.mean(1, keepdim=True)
    return mean, ((linear - mean).square().mean(1, keepdim=True) + NORM_EPSILON).rsqrt()


def _normalise(linear: Tensor) -> Tensor:
    mean, scale = batch_statistics(linear)
    return (linear - mean) * scale
