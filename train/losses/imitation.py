"""A student's losses against its teachers' probabilities. Both are zero where it agrees with them."""

import torch
from torch import Tensor
from torch.nn import functional

from growboost.train.losses.classification import BinaryLogLoss, SoftmaxLogLoss

_TINY = 1e-12


class BinaryDivergence(BinaryLogLoss):
    """`y` is the probability of the second class."""

    metric = "divergence"

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return super().__call__(raw, y) + torch.xlogy(y, y) + torch.xlogy(1 - y, 1 - y)

    def start(self, y: Tensor, weight: Tensor, n_raw: int) -> Tensor:
        return (weight @ y / weight.sum()).logit(1e-6)


class SoftmaxDivergence(SoftmaxLogLoss):
    """`y` holds a probability for each class."""

    metric = "divergence"

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return functional.kl_div(raw.log_softmax(1), y, reduction="none").sum(1, keepdim=True)

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw.softmax(1) - y

    def start(self, y: Tensor, weight: Tensor, n_raw: int) -> Tensor:
        return (weight @ y / weight.sum() + _TINY).log()
