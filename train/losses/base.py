"""What a loss is. It holds its own mathematics, so the trainer never branches on the task."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from growboost.models import Link, Schema


class Loss(ABC):
    """Subclass this, name the `link` and write `__call__`; derivatives come from autograd unless you give them too.

    raw: (n_rows, n_raw) float32, the scores before the link
    y:   (n_rows, n_labels) float32: the targets, or for a classifier one column of class indices
    """

    link = "identity"
    metric = "loss"
    needs = ""
    on_host = False  # Whether it computes on the CPU whatever the device, so that no CUDA graph can hold it.
    is_light = True  # Whether one thread is enough for it.
    longest_query = 1  # Of those that batches hold; the trainer sets it.
    max_step = math.inf  # No row's Newton step is longer than this.
    centre = 0.0  # The best constant is sought within 20 of this.

    @abstractmethod
    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        """Return each row's loss, (n_rows,), or each of its terms, (n_rows, n_raw)."""

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        """Return the derivative of the summed loss in each raw score."""
        with torch.enable_grad():
            raw = raw.detach().requires_grad_()
            return torch.autograd.grad(self(raw, y).sum(), raw)[0]

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        """Return the second derivative in each raw score. A loss with no curvature returns a positive stand-in."""
        with torch.enable_grad():
            raw = raw.detach().requires_grad_()
            (gradient,) = torch.autograd.grad(self(raw, y).sum(), raw, create_graph=True)
            if not gradient.requires_grad:
                return torch.zeros_like(raw)
            columns = [
                torch.autograd.grad(column.sum(), raw, retain_graph=True, materialize_grads=True)[0][:, index]
                for index, column in enumerate(gradient.unbind(1))
            ]
        return torch.stack(columns, 1)

    def accepts(self, y: np.ndarray) -> np.ndarray:
        """Return which targets this loss can take. `needs` says the same in words."""
        return np.ones(y.shape, dtype=bool)

    def n_raw(self, schema: Schema) -> int:
        return {"binary": 1, "multiclass": len(schema.classes)}.get(schema.task, len(schema.targets))

    def adapt(self, y: np.ndarray) -> Link:
        """Take the targets' units from a sample of them, and return the link that leads back to those units."""
        return Link(self.link)

    def labels(self, y: np.ndarray, queries: np.ndarray | None) -> np.ndarray:
        """Return the `y` that the other methods will be given. Query q owns the rows queries[q]:queries[q + 1]."""
        return y

    def start(self, y: Tensor, weight: Tensor, n_raw: int) -> Tensor:
        """Return the best constant raw scores, (n_raw,), here by bisection on the mean gradient."""
        low, high = torch.full((n_raw,), self.centre - 20), torch.full((n_raw,), self.centre + 20)
        for _ in range(24):
            middle = (low + high) / 2
            rising = weight @ self.gradient(middle.expand(len(y), -1), y) > 0
            low, high = torch.where(rising, low, middle), torch.where(rising, middle, high)
        return (low + high) / 2

    def errors(self, raw: Tensor, y: Tensor, weight: Tensor) -> Tensor:
        """Return terms whose mean is the error that stages are compared by, one for each independent case."""
        return self(raw, y).reshape(len(raw), -1).mean(1) * (weight / weight.mean())

    def report(self, error: float) -> float:
        """Return the mean of `errors` as the `metric` that users see."""
        return error
