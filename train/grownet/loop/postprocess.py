"""Readying trained weights for scoring: batch norm folded in, and idle units cut off."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from growboost.train.grownet.backend import distributed
from growboost.train.grownet.loop.steps import Setup
from growboost.train.grownet.loop.validation import forward_passes
from growboost.train.grownet.network.chain import PlainChain, batch_statistics
from growboost.train.grownet.network.weights import Weights

# A unit is idle if it moves nothing that reads it by more than IDLE on a sample of rows, nor by more than RARE on any
# row at all, such as the few of a rare class. Scores have a scale of about 1.
IDLE, RARE = 1e-3, 0.05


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
    distributed.broadcast_(
        folded.flat
    )  # Each process has statistics of its own, and all must evaluate the same weights.
    return folded


def cut_idle_units(setup: Setup, weights: Weights, sample: Tensor, table: np.ndarray) -> Weights:
    """Zero the outgoing weights of units that never fire, or too faintly to matter.

    sample, table: the positions of some training rows, and of them all
    """
    shape, cut = weights.shape, weights.copy()
    peaks = _peaks(setup, weights, sample).maximum(_peaks(setup, weights, torch.from_numpy(table)) * (IDLE / RARE))
    distributed.all_reduce_max_(peaks)
    for k, layer in itertools.product(range(shape.n_learners), range(shape.n_layers)):
        readers: list[tuple[Tensor, Tensor | float]]
        if layer + 1 < shape.n_layers:
            readers = [(cut.weights[layer + 1, :, k], 1.0)]
        else:
            readers = [(cut.heads[:, k].mT, cut.boost_rates[:, k])]
            readers += [(cut.weights[0, :, k + 1], 1.0)] if k + 1 < shape.n_learners else []
        reach = torch.cat([(outgoing * rate).abs() for outgoing, rate in readers], 2).amax(2)
        active = peaks[layer, :, k] * reach > IDLE
        for outgoing, _ in readers:
            outgoing *= active[..., None]
    return cut


def _peaks(setup: Setup, weights: Weights, positions: Tensor) -> Tensor:
    """Return the size of each unit's largest output, (n_layers, n_bags, n_learners, d_hidden)."""
    peaks = torch.zeros_like(weights.biases)
    for _, learners in forward_passes(setup, weights, positions):
        for layer, own in enumerate(peaks):
            torch.maximum(own, learners.hidden(layer).abs().amax(2), out=own)
    return peaks


def _layers(setup: Setup, weights: Weights, positions: Tensor) -> Iterator[tuple[int, int, Tensor, Tensor]]:
    setup.embedding.load(weights)
    x = setup.embedding.forward(positions.repeat(weights.shape.n_bags, 1, 1))
    shares = torch.bmm(x, weights.input_weights.flatten(1, 2).mT)
    previous = x.new_zeros(*x.shape[:2], weights.shape.d_hidden)
    chain = PlainChain(weights, setup.recipe.stacking)
    return chain.layers(shares, previous, weights.weights, weights.biases, weights.gains)
