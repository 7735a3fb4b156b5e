"""The log loss of two classes and of several."""

import torch
from torch import Tensor
from torch.nn import functional

from growboost.train.losses.base import Loss

MAX_STEP = 8.0  # A row of a class with 1% of the rows would ask for a step of 100 in its log-odds.


class BinaryLogLoss(Loss):
    """`raw` is the log-odds of the second class."""

    link = "logistic"
    metric = "log loss"
    max_step = MAX_STEP

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(raw, y, reduction="none")

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw.sigmoid() - y

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw.sigmoid() * (-raw).sigmoid()

    def start(self, y: Tensor, weight: Tensor, n_raw: int) -> Tensor:
        return _log_shares(y, weight, 2).diff()


class SoftmaxLogLoss(Loss):
    link = "softmax"
    metric = "log loss"
    max_step = MAX_STEP

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return -raw.log_softmax(1).gather(1, y.long())

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        probabilities, classes = raw.softmax(1), y.long()
        return probabilities.scatter_(1, classes, probabilities.gather(1, classes) - 1)

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        probabilities = raw.softmax(1)
        return probabilities * (1 - probabilities)

    def start(self, y: Tensor, weight: Tensor, n_raw: int) -> Tensor:
        return _log_shares(y, weight, n_raw)


def _log_shares(y: Tensor, weight: Tensor, n_classes: int) -> Tensor:
    """A class that the sample missed counts as half a row."""
    totals = torch.bincount(y[:, 0].long(), weight / weight.mean(), n_classes)
    return (torch.where(totals > 0, totals, 0.5) / totals.sum()).log()
