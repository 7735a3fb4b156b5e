"""The losses, in terms of a row's misfit (see `Targets`)."""

import math

from growboost.train.forest.kernels.compiler import inner
from growboost.train.forest.kernels.layout import ABS, EXPO, LOG, LS, TWEEDIE

MAX_EXPONENT = 500.0
_MAX_MISFIT = math.exp(MAX_EXPONENT)


@inner
def _is_exponential(loss: int) -> bool:
    return (loss == LOG) | (loss == EXPO) | (loss == TWEEDIE)


@inner
def derivatives(loss: int, power: float, y: float, misfit: float) -> tuple[float, float]:
    """Return the loss's negative slope and its curvature in the score."""
    if loss == LS:
        return misfit, 1.0
    if loss == ABS:
        return (1.0 if misfit > 0 else -1.0), 0.0
    if misfit > _MAX_MISFIT:
        misfit = _MAX_MISFIT
    if loss == EXPO:
        return y * misfit, misfit
    if loss == TWEEDIE:
        return _tweedie_derivatives(power, y, misfit)
    right = 1.0 / (1.0 + misfit)
    wrong = misfit * right
    return y * wrong, wrong * right


@inner
def _tweedie_derivatives(power: float, y: float, mean: float) -> tuple[float, float]:
    """The usual powers are spared the general one, which takes several times as long."""
    if power == 1:
        return y - mean, mean
    scale = 1 / mean if power == 2 else 1 / math.sqrt(mean) if power == 1.5 else mean ** (1 - power)
    return (y - mean) * scale, ((power - 1) * y + (2 - power) * mean) * scale


@inner
def clip_step(loss: int, step: float) -> float:
    """Where the curvature is near zero, a Newton step overshoots."""
    return min(max(step, -1.0), 1.0) if _is_exponential(loss) else step


@inner
def effects(loss: int, step: float) -> tuple[float, float]:
    """Return what `move` needs to raise a score by `step`: for a negative label, and for a positive one."""
    if not _is_exponential(loss):
        return step, step
    factor = math.exp(min(max(step, -MAX_EXPONENT), MAX_EXPONENT))
    return factor, factor if loss == TWEEDIE else 1.0 / factor


@inner
def move(loss: int, misfit: float, effect: float) -> float:
    return misfit * effect if _is_exponential(loss) else misfit - effect
