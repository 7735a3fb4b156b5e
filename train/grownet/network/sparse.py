"""The learners on the CPU: each pass is one call of a kernel that skips the units that do not fire."""

import math

import numba
import numpy as np
import torch
from torch import Tensor

from growboost.train.grownet.kernels import LANES, passes
from growboost.train.grownet.kernels.products import BITS
from growboost.train.grownet.network.learners import Learners
from growboost.train.grownet.network.weights import Weights


class SparseLearners(Learners):
    def __init__(self, weights: Weights, n_rows: int, stacking: bool) -> None:
        super().__init__(weights, n_rows)
        shape = weights.shape
        self._hidden, deltas = torch.empty(2, shape.n_layers, *self.mask.shape)
        raw = torch.empty(shape.n_bags, n_rows, LANES * math.ceil(shape.n_raw / LANES))
        self._raw, self._stacking = raw[..., : shape.n_raw], stacking
        self._buffers = [part.numpy() for part in (self.mask, self._hidden, deltas, raw)]
        self._values = _parameters(weights)._replace(heads=self.heads.numpy())
        turned_heads = (*self.heads.shape[:2], shape.d_hidden, raw.shape[2])
        sizes = (weights.input_weights.mT.shape, weights.weights.shape, (0, 0, 0, 0), turned_heads)
        self._turned = passes.Parameters(*(torch.zeros(size).numpy() for size in sizes))  # torch aligns them.

    def forward(self, x: Tensor, previous: Tensor | None = None, training: bool = False) -> Tensor:
        previous, n_threads = self._nothing if previous is None else previous, numba.get_num_threads()
        n_tiles = n_threads * math.ceil(x.shape[1] / BITS / n_threads)
        self._batch = passes.Batch._make([x.numpy(), previous.numpy(), *self._buffers, self._stacking, n_tiles])
        passes.forward(self._batch, self._values, self._turned)
        return self._raw

    def backward(self, d_raw: Tensor, gradient: Weights, d_x: Tensor | None = None) -> None:
        self._raw.copy_(d_raw)
        target = np.empty((0, 0, 0), np.float32) if d_x is None else d_x
        passes.backward(self._batch, self._values, self._turned, _parameters(gradient), target)

    def hidden(self, layer: int) -> Tensor:
        return self._hidden[layer]


def _parameters(weights: Weights) -> passes.Parameters:
    return passes.Parameters(*(getattr(weights, kind).numpy() for kind in passes.Parameters._fields))
