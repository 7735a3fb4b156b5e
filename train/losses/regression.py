"""Regression losses. Each trains on targets brought to a scale of about 1, which its link undoes."""

import numpy as np
import torch
from torch import Tensor

from growboost.metrics.amounts import GAMMA, POISSON
from growboost.models import Link, Schema
from growboost.train.losses.base import Loss

# The absolute and pinball losses have no curvature. Their stand-in is that of the parabola that touches the loss at the
# current residual, which would be endless at a residual of zero without this floor.
MIN_RESIDUAL = 0.05
ZERO_AMOUNT = 0.02
MAX_LABEL = 1e15  # Sums of squares of labels must stay within float32.


class ScaledLoss(Loss):
    """A loss of `(y - shift) / scale`, each target having its own."""

    shift = np.zeros(1)
    scale = np.ones(1)

    def units(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shift and the scale. These are little moved by outliers."""
        median = np.median(y, axis=0)
        deviation = np.abs(y - median)
        capped = np.minimum(deviation, np.quantile(deviation, 0.9, axis=0)).mean(0)
        return median, 1.5 * np.where(capped > 0, capped, deviation.mean(0))

    def adapt(self, y: np.ndarray) -> Link:
        self.shift, scale = self.units(y)
        self.scale = np.where(scale > 0, scale, 1.0)
        return Link(self.link, tuple(self.scale.tolist()), tuple(self.shift.tolist()))

    def labels(self, y: np.ndarray, queries: np.ndarray | None) -> np.ndarray:
        return ((y - self.shift) / self.scale).clip(-MAX_LABEL, MAX_LABEL)

    def report(self, error: float) -> float:
        return error * float(self.scale.mean())


class SquaredError(ScaledLoss):
    metric = "RMSE"

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return (raw - y).square() / 2

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw - y

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        return torch.ones_like(raw)

    def units(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        power = np.frexp(np.abs(y).max(0))[1]  # Dividing by a power of two is exact, and keeps the squares in range.
        return y.mean(0), np.ldexp(np.ldexp(y, -power).std(0), power)

    def report(self, error: float) -> float:
        return super().report((2 * error) ** 0.5)


class AbsoluteError(ScaledLoss):
    metric = "MAE"

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return (raw - y).abs()

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return (raw - y).sign()

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        return 1 / (raw - y).abs().clamp(min=MIN_RESIDUAL)


class HuberLoss(ScaledLoss):
    """Squared within `delta` of the target and absolute beyond. `delta` is in units of the target's spread."""

    metric = "Huber loss"

    def __init__(self, delta: float) -> None:
        self.delta = delta

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        slope = self.gradient(raw, y)
        return slope * (raw - y - slope / 2)

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return (raw - y).clamp(-self.delta, self.delta)

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        """1 on the squared part; beyond it, the touching parabola's curvature stands in."""
        return self.delta / (raw - y).abs().clamp(min=self.delta)


class QuantileLoss(ScaledLoss):
    """The pinball loss of one target at several ascending levels."""

    link = "sort"
    metric = "pinball loss"

    def __init__(self, levels: tuple[float, ...], device: torch.device) -> None:
        self.levels = torch.tensor(levels, device=device)

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return self.gradient(raw, y) * (raw - y)

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return (raw > y).to(raw.dtype) - self.levels.to(raw)

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        return 0.5 / (raw - y).abs().clamp(min=MIN_RESIDUAL)

    def n_raw(self, schema: Schema) -> int:
        return len(self.levels)


class PoissonLoss(ScaledLoss):
    """Half the Poisson deviance. `raw` is the log of the mean."""

    link = "exp"
    metric = "Poisson deviance"
    needs = "targets of 0 or more"
    power = POISSON

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw.exp() - y * (raw + 1) + torch.xlogy(y, y)

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw.exp() - y

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw.exp()

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return y >= 0

    def units(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(y.shape[1]), y.mean(0)

    def report(self, error: float) -> float:
        return 2 * error * float((self.scale ** (2 - self.power)).mean())


class TweedieLoss(PoissonLoss):
    """Half the deviance of amounts whose variance is their mean to a `power` between 1 and 2."""

    metric = "Tweedie deviance"
    least_label = 0.0

    def __init__(self, power: float) -> None:
        self.power = power

    def adapt(self, y: np.ndarray) -> Link:
        """Where most amounts are zero, training takes those for a small share of the mean.

        A rare kind of row with no amount would otherwise sink without end, and its first claim cost any deviance.
        """
        self.least_label = ZERO_AMOUNT if np.mean(y == 0) > 0.5 else 0.0
        return super().adapt(y)

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        falling, rising = 1 - self.power, 2 - self.power
        return (y**rising / rising - y * (falling * raw).exp()) / falling + (rising * raw).exp() / rising

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return (raw.exp() - y.clamp(min=self.least_label)) * ((1 - self.power) * raw).exp()

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        return ((2 - self.power) * raw.exp() + (self.power - 1) * y) * ((1 - self.power) * raw).exp()


class GammaLoss(TweedieLoss):
    metric = "gamma deviance"
    needs = "targets above 0"

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return y * (-raw).exp() + raw - y.log() - 1

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return y > 0


def log_link_loss(power: float) -> PoissonLoss:
    return PoissonLoss() if power == POISSON else GammaLoss(power) if power == GAMMA else TweedieLoss(power)
