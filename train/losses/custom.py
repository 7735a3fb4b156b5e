"""A user's own loss, which sees the targets in their own units while the network works at a scale of about 1."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from growboost.models import LINKS, InputError, Link, Schema
from growboost.train.losses.base import Loss
from growboost.train.losses.ranking import GRADE, RankingLoss

_CLASS_LINKS = {"binary": "logistic", "multiclass": "softmax"}
_VALUE_LINKS = tuple(name for name in LINKS if name not in (*_CLASS_LINKS.values(), "one_vs_rest"))


class _Function(Loss):
    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.function = function
        self.link = getattr(function, "link", "identity")

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return self.function(raw, y)


class CustomLoss(Loss):
    """Wraps a `Loss`, or a function of (raw, y), whose link is its `link` attribute or else the task's usual one.

    It is always given CPU tensors, so a loss that works on one machine works on one with a GPU too.
    """

    on_host, is_light = True, False

    def __init__(self, loss: Callable[[Tensor, Tensor], Tensor], schema: Schema) -> None:
        self.loss = loss if isinstance(loss, Loss) else _Function(loss)
        self.link, self.metric, self.needs = self.loss.link, self.loss.metric, self.loss.needs
        allowed = (_CLASS_LINKS[schema.task],) if schema.classes else _VALUE_LINKS
        if schema.classes and self.link == "identity":
            self.link = allowed[0]
        if self.link not in allowed:
            raise InputError(f"A {schema.task} loss needs one of the links {', '.join(allowed)}, not {self.link!r}.")
        self.shift, self.scale = 0.0, 1.0
        self.slope = 1.0

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        terms = self.loss(*self._arguments(raw, y))
        if terms.shape[:1] != raw.shape[:1]:
            raise InputError(f"A loss must return a value for each row, but this one gave the shape {[*terms.shape]}.")
        return terms.to(raw)

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return self.loss.gradient(*self._arguments(raw, y)).to(raw) * (self.scale / self.slope)

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        """Where the loss is straight or bends down, a curvature of 1 makes the Newton step a gradient step."""
        hessian = self.loss.hessian(*self._arguments(raw, y)).to(raw) * (self.scale**2 / self.slope)
        return torch.where(hessian > 0, hessian, 1.0)

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return self.loss.accepts(y)

    def adapt(self, y: np.ndarray) -> Link:
        if self.link in ("identity", "sort"):
            self.shift, self.scale = float(y.mean()), float(y.std()) or 1.0
        if self.link == "exp" and y.mean() > 0:
            self.centre = 20.0 * round(np.log(y.mean()) / 20)
        return Link(self.link, (self.scale,), (self.shift,))

    def start(self, y: Tensor, weight: Tensor, n_raw: int) -> Tensor:
        """Also take the gradient's size there as its unit, so that scaling a loss changes nothing."""
        self(torch.zeros(len(y), n_raw), y)
        constant = super().start(y, weight, n_raw)
        self.slope *= float(self.gradient(constant.expand(len(y), -1), y).square().mean().sqrt()) or 1.0
        return constant

    def _arguments(self, raw: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return raw.cpu() * self.scale + self.shift, y.cpu()


class CustomRankingLoss(CustomLoss, RankingLoss):
    """The user's loss of each row's grade. Stages are still compared by NDCG."""

    def __init__(self, loss: Callable[[Tensor, Tensor], Tensor], schema: Schema) -> None:
        super().__init__(loss, schema)
        self.metric, self.needs = RankingLoss.metric, RankingLoss.needs

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return RankingLoss.accepts(self, y)

    def _arguments(self, raw: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return super()._arguments(raw, y[:, GRADE, None])
