"""Readying trained weights for scoring: batch norm folded in, and idle units cut off."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from growboost.train.grownet.chain import PlainChain, batch_statistics
from growboost.train.grownet.steps import Setup
from growboost.train.grownet.weights import Weights

IDLE = 1e-3  # A unit is idle if it moves nothing that reads it by more than this. Scores have a scale of about 1.


def fold_batch_norm(setup: Setup, weights: Weights, positions: Tensor) -> Weights:
    """Return weights without batch norm that score as `weights` do with the statistics of these rows."""
    if not weights.shape.batch_norm:
        return weights.copy()
    folded = Weights.zeros(replace(weights.shape, batch_norm=False), setup.device)
    for kind in weights.shape.kinds().keys() - {"gains"}:
        getattr(folded, kind).copy_(getattr(weights, kind))
    for k, layer, linear, _ in _layers(setup, weights, positions):
        mean, scale = batch_statistics(linear)
        scale = scale * weights.gains[layer, :, k, None]
        folded.weights[layer, :, k] *= scale
        folded.biases[layer, :, k] -= (mean * scale)[:, 0]
        if layer == 0:
            folded.input_weights[:, k] *= scale.mT
    return folded


def cut_idle_units(setup: Setup, weights: Weights, positions: Tensor) -> Weights:
    """Zero the outgoing weights of units that never fire on these rows, or too faintly to matter."""
    shape, cut = weights.shape, weights.copy()
    for k, layer, _, output in _layers(setup, weights, positions):
        readers: list[tuple[Tensor, Tensor | float]]
        if layer + 1 < shape.n_layers:
            readers = [(cut.weights[layer + 1, :, k], 1.0)]
        else:
            readers = [(cut.heads[:, k].mT, cut.boost_rates[:, k])]
            readers += [(cut.weights[0, :, k + 1], 1.0)] if k + 1 < shape.n_learners else []
        reach = torch.cat([(outgoing * rate).abs() for outgoing, rate in readers], 2).amax(2)
        active = output.abs().amax(1) * reach > IDLE
        for outgoing, _ in readers:
            outgoing *= active[..., None]
    return cut


def _layers(setup: Setup, weights: Weights, positions: Tensor) -> Iterator[tuple[int, int, Tensor, Tensor]]:
    setup.embedding.load(weights)
    x = setup.embedding.forward(positions.repeat(weights.shape.n_bags, 1, 1))
    shares = torch.bmm(x, weights.input_weights.flatten(1, 2).mT)
    previous = x.new_zeros(*x.shape[:2], weights.shape.d_hidden)
    chain = PlainChain(weights, setup.recipe.stacking)
    return chain.layers(shares, previous, weights.weights, weights.biases, weights.gains)
